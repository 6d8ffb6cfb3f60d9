//! What a scenario measured, and which of its targets it met.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    scenario: &'static str,
    figures: Vec<Figure>,
    checks: Vec<Check>,
    /// Whether every check was met.
    pub met: bool,
}

#[derive(Serialize)]
struct Figure {
    name: String,
    unit: &'static str,
    median: f64,
    samples: Vec<f64>,
}

#[derive(Serialize)]
struct Check {
    name: String,
    value: f64,
    target: Target,
    met: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Below(f64),
}

impl Target {
    /// A value that is not a finite number comes of a failed measurement, and meets nothing.
    pub fn is_met_by(self, value: f64) -> bool {
        value.is_finite()
            && match self {
                Self::AtLeast(bound) => value >= bound,
                Self::AtMost(bound) => value <= bound,
                Self::Below(bound) => value < bound,
            }
    }
}

pub fn millis(span: Duration) -> f64 {
    span.as_secs_f64() * 1e3
}

impl Report {
    pub fn new(scenario: &'static str) -> Self {
        Self { scenario, figures: Vec::new(), checks: Vec::new(), met: true }
    }

    /// Records one or more samples, and returns their median.
    pub fn figure(&mut self, name: impl Into<String>, unit: &'static str, samples: &[f64]) -> f64 {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        self.figures.push(Figure { name: name.into(), unit, median, samples: samples.to_vec() });
        median
    }

    pub fn check(&mut self, name: impl Into<String>, value: f64, target: Target) {
        let met = target.is_met_by(value);
        self.met &= met;
        self.checks.push(Check { name: name.into(), value, target, met });
    }
}

/// Three or more significant digits, and a count as it is.
fn number(value: f64) -> String {
    let decimals = match value.abs() {
        size if size >= 100.0 || size.fract() == 0.0 => 0,
        10.0.. => 1,
        1.0.. => 2,
        _ => 3,
    };
    format!("{value:.decimals$}")
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::AtLeast(bound) => format!("at least {}", number(bound)),
            Self::AtMost(bound) => format!("at most {}", number(bound)),
            Self::Below(bound) => format!("below {}", number(bound)),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names =
            self.figures.iter().map(|it| &it.name).chain(self.checks.iter().map(|it| &it.name));
        let width = names.map(String::len).max().unwrap_or_default();
        for Figure { name, unit, median, samples } in &self.figures {
            write!(f, "{name:width$}  {:>8}  {unit}", number(*median))?;
            if let [first, rest @ ..] = &samples[..]
                && !rest.is_empty()
            {
                let extreme = |pick| number(rest.iter().copied().fold(*first, pick));
                let [least, most] = [f64::min, f64::max].map(extreme);
                write!(f, " (median of {}, {least} to {most})", samples.len())?;
            }
            writeln!(f)?;
        }
        writeln!(f)?;
        for Check { name, value, target, met } in &self.checks {
            let verdict = if *met { "met" } else { "MISSED" };
            writeln!(f, "{name:width$}  {:>8}  {target:16}  {verdict}", number(*value))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_missed_check_fails_the_report() {
        let mut report = Report::new("test");
        report.check("at the bound", 1.0, Target::AtMost(1.0));
        assert!(report.met);
        report.check("a division by zero", f64::INFINITY, Target::AtLeast(1.0));
        report.check("well within", 0.0, Target::Below(1.0));
        assert!(!report.met);
        assert_eq!(report.to_string().matches("MISSED").count(), 1);
    }

    #[test]
    fn a_figure_is_the_median_of_its_samples() {
        let mut report = Report::new("test");
        assert_eq!(report.figure("odd", "ms", &[9.0, 1.0, 2.0]), 2.0);
        assert_eq!(report.figure("even", "ms", &[9.0, 1.0, 2.0, 4.0]), 3.0);
    }
}

//! What a scenario measured, and which of its targets it met.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

/// A scenario's figures and checks, to be printed as tables or as JSON.
#[derive(Serialize)]
pub struct Report {
    scenario: &'static str,
    pub figures: Vec<Figure>,
    checks: Vec<Check>,
    /// Whether every check was met.
    pub met: bool,
}

/// One measure, with all its samples and their median.
#[derive(Serialize)]
pub struct Figure {
    pub name: String,
    /// Whose it is, if several were measured alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<&'static str>,
    pub unit: &'static str,
    pub median: f64,
    samples: Vec<f64>,
}

impl Figure {
    /// The least and the greatest sample.
    pub fn range(&self) -> (f64, f64) {
        let extreme = |pick| self.samples.iter().copied().fold(self.median, pick);
        [f64::min, f64::max].map(extreme).into()
    }

    fn label(&self) -> String {
        self.peer.map_or_else(|| self.name.clone(), |peer| format!("{}: {peer}", self.name))
    }
}

#[derive(Serialize)]
struct Check {
    name: String,
    value: f64,
    target: Target,
    met: bool,
}

/// The bound that a checked value must keep to.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Below(f64),
}

impl Target {
    /// Whether `value` keeps to the bound. A value that is not a finite number comes of a failed
    /// measurement, and meets nothing.
    pub fn is_met_by(self, value: f64) -> bool {
        value.is_finite()
            && match self {
                Self::AtLeast(bound) => value >= bound,
                Self::AtMost(bound) => value <= bound,
                Self::Below(bound) => value < bound,
            }
    }
}

/// A duration in milliseconds, with its fraction.
pub fn millis(span: Duration) -> f64 {
    span.as_secs_f64() * 1e3
}

impl Report {
    /// An empty report, which counts as met until a check is missed.
    pub fn new(scenario: &'static str) -> Self {
        Self { scenario, figures: Vec::new(), checks: Vec::new(), met: true }
    }

    /// Records one or more samples, and returns their median.
    pub fn figure(&mut self, name: impl Into<String>, unit: &'static str, samples: &[f64]) -> f64 {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let median = sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]);
        let (name, samples) = (name.into(), samples.to_vec());
        self.figures.push(Figure { name, peer: None, unit, median, samples });
        median
    }

    /// As [`Report::figure`], for one of several peers.
    pub fn peer_figure(
        &mut self,
        name: &str,
        peer: &'static str,
        unit: &'static str,
        samples: &[f64],
    ) -> f64 {
        let median = self.figure(name, unit, samples);
        self.figures.last_mut().into_iter().for_each(|figure| figure.peer = Some(peer));
        median
    }

    /// Takes over the figures and the checks of `other`.
    pub fn append(&mut self, other: Self) {
        self.figures.extend(other.figures);
        self.checks.extend(other.checks);
        self.met &= other.met;
    }

    /// Records whether `value` meets `target`. One miss fails the whole report.
    pub fn check(&mut self, name: impl Into<String>, value: f64, target: Target) {
        let met = target.is_met_by(value);
        self.met &= met;
        self.checks.push(Check { name: name.into(), value, target, met });
    }
}

/// Three or more significant digits, and a count as it is.
pub fn number(value: f64) -> String {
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
        let names = self.figures.iter().map(|it| it.label().len());
        let width = names.chain(self.checks.iter().map(|it| it.name.len())).max().unwrap_or(0);
        for figure in &self.figures {
            write!(f, "{:width$}  {:>8}  {}", figure.label(), number(figure.median), figure.unit)?;
            if let count @ 2.. = figure.samples.len() {
                let (least, most) = figure.range();
                write!(f, " (median of {count}, {} to {})", number(least), number(most))?;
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

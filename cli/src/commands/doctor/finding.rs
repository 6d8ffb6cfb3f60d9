//! What one check found, and what to do about it.

use serde::Serialize;

use crate::output::{escape, name};

/// How grave a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    /// Berth works, with less than it could give.
    Warning,
    /// Something does not work.
    Problem,
}

/// The result of one check, with its fix.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Status,
    pub message: String,
    /// Absent only when all is well.
    pub fix: Option<String>,
}

/// The name of a check, from which its findings are made.
#[derive(Clone, Copy)]
pub struct Check(pub &'static str);

impl Check {
    /// A finding that all is well.
    pub fn ok(self, message: impl Into<String>) -> Finding {
        Finding { check: self.0, status: Status::Ok, message: message.into(), fix: None }
    }

    /// A finding that Berth works, with less than it could give.
    pub fn warning(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Warning, fix: Some(fix.into()), ..self.ok(message) }
    }

    /// A finding that something does not work.
    pub fn problem(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { status: Status::Problem, ..self.warning(message, fix) }
    }

    /// `otherwise` is the fix for an error that has no hint.
    pub fn failure(self, error: berth_shared::Error, otherwise: &str) -> Finding {
        self.problem(error.message, error.hint.unwrap_or_else(|| otherwise.to_owned()))
    }
}

/// The findings as aligned text, each fix on a line below its finding.
pub fn describe(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or_default();
    let mut text = String::new();
    for Finding { check, status, message, fix } in findings {
        text += &format!("{:7}  {check:width$}  {}\n", name(status), escape(message));
        text.extend(
            fix.iter().map(|fix| format!("{:7}  {:width$}  fix: {}\n", "", "", escape(fix))),
        );
    }
    text
}

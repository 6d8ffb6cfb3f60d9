//! Amounts of memory and CPU, the limits made of them, and what happens at a limit.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::error::{Error, Result, quote};
use crate::time::Timestamp;

/// How an amount may be written in JSON.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number, or text such as \"512M\"")]
enum Written {
    Number(serde_json::Number),
    Text(String),
}

/// Some models' APIs refuse an argument that has no single type, and text can say all that a number can.
impl JsonSchema for Written {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string" })
    }
}

impl Written {
    fn read<T: FromStr<Err = Error>>(self) -> Result<T> {
        match self {
            Self::Number(number) => number.to_string().parse(),
            Self::Text(text) => text.parse(),
        }
    }
}

/// A number of bytes, or text with units of 1024 however they are spelt: `4M`, `4 MB`, `4MiB`.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, TS, JsonSchema,
)]
#[serde(try_from = "Written")]
#[ts(type = "number | string")]
pub struct Bytes(pub u64);

impl FromStr for Bytes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        /// Sums of sizes up to this neither overflow nor lose digits in JavaScript.
        const MOST: f64 = (1u64 << 50) as f64;
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let shift = match unit.trim().to_ascii_lowercase().as_str() {
            "" | "b" => Some(0),
            "k" | "kb" | "kib" => Some(10),
            "m" | "mb" | "mib" => Some(20),
            "g" | "gb" | "gib" => Some(30),
            "t" | "tb" | "tib" => Some(40),
            _ => None,
        };
        let read = number.trim().parse::<f64>().ok().zip(shift);
        let whole = read.filter(|(number, shift)| *shift > 0 || number.fract() == 0.0);
        let bytes = whole.map(|(number, shift)| number * (1u64 << shift) as f64);
        let bytes = bytes.filter(|bytes| (0.0..=MOST).contains(bytes));
        bytes.map(|bytes| Self(bytes as u64)).ok_or_else(|| {
            Error::invalid(format!("{} is not a size: write 512K, 4M or 1G", quote(text)))
        })
    }
}

impl TryFrom<Written> for Bytes {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        written.read()
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GiB", 1u64 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
        match units.into_iter().find(|(_, size)| self.0 >= *size) {
            Some((unit, size)) => write!(out, "{:.1} {unit}", self.0 as f64 / size as f64),
            None => write!(out, "{} B", self.0),
        }
    }
}

/// A share of the CPU: a number of cores, or text such as `150%`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS, JsonSchema)]
#[serde(try_from = "Written", into = "f64")]
#[ts(type = "number | string")]
pub struct Cores {
    pub percent: u32,
}

impl FromStr for Cores {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let percent = match text.trim().strip_suffix('%') {
            Some(percent) => percent.trim().parse::<f64>(),
            None => text.trim().parse().map(|cores: f64| cores * 100.0),
        };
        // The kernel's least quota is 1 ms in each 100.
        let percent = percent.ok().map(f64::round).filter(|percent| (1.0..=1e6).contains(percent));
        percent.map(|percent| Self { percent: percent as u32 }).ok_or_else(|| {
            let text = quote(text);
            Error::invalid(format!("{text} is not a number of cores: write 2, 0.5 or 150%"))
        })
    }
}

impl TryFrom<Written> for Cores {
    type Error = Error;

    fn try_from(written: Written) -> Result<Self> {
        written.read()
    }
}

impl From<Cores> for f64 {
    fn from(cores: Cores) -> Self {
        Self::from(cores.percent) / 100.0
    }
}

/// Limits on a terminal's processes, or on all terminals together. Null is no limit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    #[ts(type = "number | null")]
    pub memory_max: Option<Bytes>,
    #[ts(type = "number | null")]
    pub swap_max: Option<Bytes>,
    /// In cores.
    #[ts(type = "number | null")]
    pub cpu_max: Option<Cores>,
    /// Processes and threads.
    pub pids_max: Option<u32>,
}

impl Limits {
    /// Under this not even a shell starts, and a bare `512` was meant as `512M`.
    pub const LEAST_MEMORY: Bytes = Bytes(4 << 20);
    /// Up to the kernel's greatest pid.
    pub const PIDS: std::ops::RangeInclusive<u32> = 1..=1 << 22;

    /// These, with `others` for the ones that are not set.
    #[must_use]
    pub fn or(self, others: Self) -> Self {
        Self {
            memory_max: self.memory_max.or(others.memory_max),
            swap_max: self.swap_max.or(others.swap_max),
            cpu_max: self.cpu_max.or(others.cpu_max),
            pids_max: self.pids_max.or(others.pids_max),
        }
    }

    /// Returns the limits, unless the memory limit is too small or the number of processes out of
    /// range.
    pub fn check(self) -> Result<Self> {
        let fault = match (self.memory_max, self.pids_max) {
            (Some(memory), _) if memory < Self::LEAST_MEMORY => format!(
                "a memory limit of {memory} is under {}; write a unit, as in 512M",
                Self::LEAST_MEMORY
            ),
            (_, Some(pids)) if !Self::PIDS.contains(&pids) => {
                format!("a limit of {pids} processes is not between 1 and {}", Self::PIDS.end())
            }
            _ => return Ok(self),
        };
        Err(Error::invalid(fault))
    }
}

/// The processes of one run of a terminal that were killed for their memory.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "camelCase")]
pub struct OutOfMemory {
    pub kills: u64,
    /// Of the latest kill, as are the other fields.
    pub at: Timestamp,
    pub shortage: Shortage,
    /// What happened, as the terminal itself was told.
    pub message: String,
}

/// Whose memory ran out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    Terminal,
    /// That of all terminals together, or the host's.
    Shared,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_as_people_write_them() {
        for text in ["4M", "4m", "4 MB", "4MiB", "4096K", "4194304"] {
            assert_eq!(text.parse(), Ok(Bytes(4 << 20)), "{text}");
        }
        assert_eq!("1.5G".parse(), Ok(Bytes(3 << 29)));
        for text in ["", "M", "-1M", "4X", "1,5G", "1.5", "inf", "4M4", "99999999T"] {
            assert!(text.parse::<Bytes>().is_err(), "{text}");
        }
    }

    #[test]
    fn limits_come_as_numbers_or_text_and_go_as_numbers() {
        let json = r#"{"memoryMax":"1K","swapMax":0,"cpuMax":"150%","pidsMax":null}"#;
        let limits: Limits = serde_json::from_str(json).unwrap();
        let plain = r#"{"memoryMax":1024,"swapMax":0,"cpuMax":1.5,"pidsMax":null}"#;
        assert_eq!(serde_json::to_string(&limits).unwrap(), plain);
        assert_eq!(serde_json::from_str::<Limits>(plain).unwrap(), limits);
        for text in ["0", "-1", "nan", "1%%", "two"] {
            assert!(text.parse::<Cores>().is_err(), "{text}");
        }
    }
}

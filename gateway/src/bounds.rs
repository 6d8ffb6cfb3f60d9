//! Checks of a call's parameters against their limits.

use std::fmt::{Arguments, Display};
use std::ops::RangeInclusive;

use berth_shared::{Error, Result};

/// Fails if `text` has more than `limit` bytes. `what` completes "the ...".
pub fn check_length(what: &str, text: &str, limit: usize) -> Result<()> {
    if text.len() > limit {
        return Err(Error::invalid(format!("the {what} is longer than {limit} bytes")));
    }
    Ok(())
}

/// Fails unless `value` is in `range`. `what` names both, as in "a ratio of 2".
pub fn check_range<T: PartialOrd + Display>(
    what: Arguments,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if !range.contains(&value) {
        let (least, most) = range.into_inner();
        return Err(Error::invalid(format!("{what} is not between {least} and {most}")));
    }
    Ok(())
}

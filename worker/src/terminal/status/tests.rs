//! The rules of the tracker, in virtual time.

//! Readers of the files that users write, and the faults that they report.

pub(crate) mod fault;
pub(crate) mod file;
mod profile;
pub(crate) mod tree;

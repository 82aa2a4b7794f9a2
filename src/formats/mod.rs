//! Readers of the files that users write, and the faults that they report.

pub(crate) mod cfrm;
pub(crate) mod definitions;
pub(crate) mod diagnostic;
pub(crate) mod file;
pub(crate) mod finding;
mod jcl;
mod key;
mod listing;
pub(crate) mod mqsc;
pub(crate) mod places;
pub(crate) mod profile;
pub(crate) mod smf;
pub(crate) mod tree;

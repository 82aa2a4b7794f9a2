//! What a coupling facility holds: lists of messages, the space that they take, and units of work.
//!
//! All of it is synchronous, and knows no clock, file or task.

pub(crate) mod admin;
pub(crate) mod entry;
mod index;
pub(crate) mod list;
pub(crate) mod pile;
pub(crate) mod space;

//! The program, as its users run it.
#![cfg(feature = "cli")]
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests touch real files and processes"
)]

mod advice;
mod check;
mod compare;
mod import;
mod mqsc;
mod planning;
mod rehearsal;
mod report;
mod results;
mod support;
mod sweep;
mod verify;

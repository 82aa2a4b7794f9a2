//! Experiments: a scenario goes in, each of its layouts runs under the same load and failures, and results come out.

mod compare;
mod effect;
mod error;
pub(crate) mod exposure;
pub(crate) mod faults;
mod footprint;
pub(crate) mod ledger;
pub(crate) mod modelling;
mod monitor;
pub mod results;
mod run;
mod sweep;
mod verify;
mod windows;

pub use compare::Compare;
pub use error::RunError;
pub use monitor::{Estimate, Monitor};
pub(crate) use sweep::MAX_POINTS;
pub use sweep::{Sweep, SweepError};
pub use verify::Verify;

pub use crate::scenario::Scenario;

/// Tells one piece of work from another by what the user gave, for a given version.
fn fingerprint(given: serde_json::Value) -> String {
    let text = format!("{} {given}", env!("CARGO_PKG_VERSION"));
    format!("{:08x}", crc32fast::hash(text.as_bytes()))
}
pub(crate) use self::run::setup::load_backlog;

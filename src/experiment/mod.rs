//! Experiments: a scenario goes in, each of its layouts runs under the same load and failures, and results come out.

mod compare;
mod error;
pub(crate) mod faults;
mod footprint;
pub(crate) mod ledger;
pub(crate) mod operator;
pub mod results;
mod run;
pub(crate) mod scenario;
mod verify;

pub use compare::Compare;
pub use error::RunError;
pub use scenario::Scenario;
pub use verify::Verify;

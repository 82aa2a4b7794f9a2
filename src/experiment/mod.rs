//! Experiments: a scenario goes in, each of its layouts runs under the same load and failures, and results come out.

mod compare;
mod error;
mod footprint;
mod ledger;
pub mod results;
mod run;
mod scenario;

pub use compare::Compare;
pub use error::RunError;
pub use scenario::{Fault as ScenarioFault, Scenario, ScenarioError};

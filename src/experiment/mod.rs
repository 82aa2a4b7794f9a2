//! Experiments: a scenario goes in, each of its layouts runs under the same load and failures, and results come out.

pub mod results;
mod scenario;

pub use scenario::{Fault as ScenarioFault, Scenario, ScenarioError};

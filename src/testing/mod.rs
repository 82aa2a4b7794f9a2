//! Property tests of your own async code, against a simulated group under seeded faults.
//!
#![doc = include_str!("../../docs/testing.md")]

mod ledger;
mod strategy;
mod trial;

pub use self::{
    ledger::{Ledger, LedgerError},
    strategy::{FaultPlan, fault_plans, layouts},
    trial::{Trial, TrialError, World},
};

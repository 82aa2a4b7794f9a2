//! Property tests of your own async code, against a simulated group under seeded faults.
//!
#![doc = include_str!("../../docs/guides/rust.md")]

mod ledger;
mod plan;
#[cfg(feature = "testing")]
mod strategy;
mod timeline;
mod trial;

#[cfg(feature = "testing")]
pub use self::strategy::{QueueError, fault_plans, layouts};
pub use self::{
    ledger::{Ledger, LedgerError},
    plan::FaultPlan,
    trial::{Trial, TrialError, World},
};

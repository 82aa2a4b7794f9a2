//! The engine, through its public API.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests touch real files and processes"
)]

mod calls;
mod capacity;
mod damage;
mod definitions;
mod delivery;
mod descriptors;
mod disk;
mod encryption;
mod formats;
mod kill;
mod members;
mod model;
mod private;
mod recovery;
mod runbook;
mod support;
mod topology;
mod user_tests;

//! The only engine code that awaits, locks or touches a disk.
//!
//! One mutex guards the queue managers' state. Each protocol here is straight-line `async` code that takes that lock
//! for one short step at a time, and does its waiting, reading and writing outside it.

pub(crate) mod backup;
pub(crate) mod calls;
pub(crate) mod catalogue;
pub(crate) mod expiry;
pub(crate) mod forces;
mod jobs;
mod lock;
mod log_writer;
pub(crate) mod members;
pub(crate) mod open;
pub(crate) mod opening;
pub(crate) mod recovery;
mod replay;
pub(crate) mod stated;

pub(crate) use self::lock::{ExpiryObserver, ReplayForecast, Runtime};

//! How a call ends.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::constants::{MQCC_FAILED, MQCC_WARNING};

pub type Outcome<T = ()> = Result<T, Codes>;

/// A completion code that is not OK, and its reason. A reason alone converts to a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codes {
    pub completion: i32,
    pub reason: i32,
}

impl From<i32> for Codes {
    fn from(reason: i32) -> Self {
        Self {
            completion: MQCC_FAILED,
            reason,
        }
    }
}

pub fn warning<T>(reason: i32) -> Outcome<T> {
    Err(Codes {
        completion: MQCC_WARNING,
        reason,
    })
}

pub fn require(holds: bool, reason: i32) -> Outcome {
    if holds { Ok(()) } else { Err(reason.into()) }
}

/// A panic has been reported to its own caller already, and must not fail every later call too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

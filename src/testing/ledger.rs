//! The experiments' ledger, as a checker for users' tests.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use super::timeline::{Timeline, number_in};
use crate::{
    client::CommitError,
    experiment::ledger::{self, Serial},
    model::id::Id,
};

/// Follows messages by identity, to find those lost, consumed twice or never put. Clones share one ledger.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<ledger::Ledger>>);

/// A ledger that does not balance. In a trial, it also tells what happened to the first message that went wrong.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{lost} lost, {duplicated} duplicated and {invented} invented, of {put} put{story}")]
#[non_exhaustive]
pub struct LedgerError {
    /// Messages whose puts were committed.
    pub put: u64,
    /// Those that were neither consumed nor left on a queue.
    pub lost: u64,
    /// Consumptions after a message's first.
    pub duplicated: u64,
    /// Messages that were seen without a committed put.
    pub invented: u64,
    story: String,
}

impl Ledger {
    /// An id for a message that is about to be put, to carry as its CorrelId. Until [`put`](Self::put) says
    /// otherwise, the put may or may not have happened, so a task can crash at any point.
    pub fn issue(&self) -> Id {
        Id::from(u64::from(self.0.lock().issue(0).number) + 1)
    }

    /// Enters what came of the commit that the put was in.
    pub fn put(&self, id: Id, outcome: Result<(), CommitError>) {
        match outcome {
            Ok(()) => self.0.lock().put(serial(id)),
            Err(CommitError::BackedOut(_)) => self.0.lock().not_put(serial(id)),
            Err(CommitError::OutcomeUnknown | CommitError::Refused(_)) => {}
        }
    }

    /// Enters that the message had its effect, such as a reply that was found for it.
    pub fn consumed(&self, id: Id) {
        self.0.lock().consumed(serial(id));
    }

    /// Enters that the message was still on its queue at the end.
    pub fn remaining(&self, id: Id) {
        self.0.lock().remaining(serial(id), false);
    }

    /// Checks that each message put was consumed once or remains, and says how many were put.
    ///
    /// # Errors
    /// If that is not so.
    pub fn check(&self) -> Result<u64, LedgerError> {
        let ledger::Balance {
            put,
            duplicated,
            invented,
            lost_by_head,
            ..
        } = self.0.lock().balance();
        let lost = lost_by_head.into_values().sum();
        if lost + duplicated + invented == 0 {
            Ok(put)
        } else {
            Err(LedgerError {
                put,
                lost,
                duplicated,
                invented,
                story: self.story().unwrap_or_default(),
            })
        }
    }

    fn story(&self) -> Option<String> {
        let timeline = Timeline::current()?;
        let Some((serial, fate)) = self.0.lock().first_wrong() else {
            return Some(format!(
                ". A message has a CorrelId that this ledger never issued.\n{}",
                timeline.tell(None)
            ));
        };
        let number = serial.number + 1;
        Some(format!(
            ". Message {number} is {fate}:\n{}",
            timeline.tell(Some(number))
        ))
    }
}

/// An id that this ledger cannot have issued falls under another head, where it counts as invented.
fn serial(id: Id) -> Serial {
    match number_in(id) {
        Some(number) => Serial {
            head: 0,
            number: number - 1,
        },
        None => Serial { head: 1, number: 0 },
    }
}

/// `unwrap` shows this, so it is the sentence too.
impl fmt::Debug for LedgerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}

//! The experiments' ledger, as a checker for users' tests.

use std::{fmt, sync::Arc};

use parking_lot::Mutex;

use crate::{
    client::CommitError,
    experiment::ledger::{self, Serial},
    model::id::Id,
};

/// Follows messages by identity, to find those lost, consumed twice or never put. Clones share one ledger.
#[derive(Clone, Default)]
pub struct Ledger(Arc<Mutex<ledger::Ledger>>);

/// A ledger that does not balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{lost} lost, {duplicated} duplicated and {invented} invented, of {put} put")]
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
            })
        }
    }
}

/// An id that this ledger cannot have issued falls under another head, where it counts as invented.
fn serial(id: Id) -> Serial {
    let number =
        id.0.last_chunk()
            .map_or(0, |&bytes| u32::from_be_bytes(bytes));
    Serial {
        head: (id != Id::from(u64::from(number))).into(),
        number: number.wrapping_sub(1),
    }
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger").finish_non_exhaustive()
    }
}

//! Where an entry's message is: in memory since its put, or in a log since a recovery.

use std::sync::Arc;

use crate::{
    facility::entry::{Content, Entry, Slot},
    log::{error::StorageError, segment::Location},
    model::{
        id::IdStem,
        message::{Envelope, Ids, Received},
        time::Time,
    },
};

#[derive(Clone)]
pub(super) enum Stored {
    InMemory(Arc<Envelope>),
    /// With its ids, if a get could select by them.
    InLog(Location, Option<Box<Ids>>),
}

impl Content for Stored {
    type Shortcut = Arc<Envelope>;

    fn ids(&self) -> Option<&Ids> {
        match self {
            Self::InMemory(envelope) => Some(&envelope.ids),
            Self::InLog(_, ids) => ids.as_deref(),
        }
    }

    fn is_in_memory(&self) -> bool {
        !self.is_in_log()
    }

    fn shortcut(&self) -> Option<Arc<Envelope>> {
        match self {
            Self::InMemory(envelope) => Some(Arc::clone(envelope)),
            Self::InLog(..) => None,
        }
    }

    fn warm(envelope: &Arc<Envelope>) {
        std::hint::black_box((Arc::strong_count(envelope), envelope.ids));
    }
}

impl Stored {
    /// May read the disk, so it is never called under the lock.
    pub fn load(&self) -> Result<Arc<Envelope>, StorageError> {
        match self {
            Self::InMemory(envelope) => Ok(Arc::clone(envelope)),
            Self::InLog(location, _) => location.read().map(Arc::new),
        }
    }

    pub fn is_in_log(&self) -> bool {
        matches!(self, Self::InLog(..))
    }
}

impl Entry<Stored> {
    /// The message as an application sees it.
    pub(super) fn received(&self, slot: Slot, envelope: Arc<Envelope>, stem: IdStem, now: Time) -> Received {
        Received {
            envelope,
            slot,
            id: self.message_id(stem),
            persistent: self.is_persistent(),
            backout_count: self.backouts,
            key: self.key,
            deadline: self.deadline,
            received_at: now,
            restored: self.content.is_in_log(),
        }
    }
}

//! Where an entry's message is: in memory since its put, or in a log since a recovery.

use std::sync::Arc;

use crate::{
    facility::{Content, Entry, Slot},
    log::{
        error::StorageError,
        record::{Address, Put},
        segment::Location,
    },
    model::{
        id::IdStem,
        message::{Envelope, Ids, Received},
        time::Time,
    },
};

#[derive(Clone)]
pub(crate) enum Stored {
    InMemory {
        envelope: Arc<Envelope>,
        /// When its put ends on modelled hardware. A get that comes sooner waits until then.
        written_at: Time,
    },
    /// With its ids, if a get could select by them.
    InLog(Location, Option<Box<Ids>>),
}

impl Content for Stored {
    type Shortcut = Arc<Envelope>;

    fn ids(&self) -> Option<&Ids> {
        match self {
            Self::InMemory { envelope, .. } => Some(&envelope.ids),
            Self::InLog(_, ids) => ids.as_deref(),
        }
    }

    fn is_in_memory(&self) -> bool {
        matches!(self, Self::InMemory { .. })
    }

    fn shortcut(&self) -> Option<Arc<Envelope>> {
        match self {
            Self::InMemory { envelope, .. } => Some(Arc::clone(envelope)),
            Self::InLog(..) => None,
        }
    }

    fn prefetch(envelope: &Arc<Envelope>) {
        std::hint::black_box((Arc::strong_count(envelope), envelope.ids));
    }
}

impl Stored {
    pub fn in_memory(envelope: Arc<Envelope>) -> Self {
        Self::InMemory {
            envelope,
            written_at: Time::default(),
        }
    }

    /// May read the disk, so it is never called under the lock.
    pub fn load(&self) -> Result<Arc<Envelope>, StorageError> {
        match self {
            Self::InMemory { envelope, .. } => Ok(Arc::clone(envelope)),
            Self::InLog(location, _) => location.read().map(Arc::new),
        }
    }
}

/// The message as an application sees it.
#[inline]
pub(crate) fn received(
    entry: &Entry<Stored>,
    slot: Slot,
    envelope: Arc<Envelope>,
    stem: IdStem,
    now: Time,
) -> Received {
    Received {
        envelope,
        slot,
        id: entry.message_id(stem),
        persistent: entry.is_persistent(),
        backout_count: entry.backouts,
        key: entry.key,
        deadline: entry.deadline,
        received_at: now,
        restored: !entry.content.is_in_memory(),
    }
}

/// What a log must hold of an entry, beside its message.
#[inline]
pub(super) fn put_record(entry: &Entry<Stored>, address: Address, sealed: bool) -> Put {
    Put {
        address,
        length: entry.length,
        level: entry.level,
        backouts: entry.backouts,
        residence: entry.residence,
        deadline: entry.deadline,
        backup: None,
        sealed,
    }
}

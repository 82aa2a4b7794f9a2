//! The leases that are out: gets under syncpoint, or operators' locks, each until its time has passed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::{moves::Taken, policy};
use crate::{
    client::{CommitError, Connection, Group, Queue},
    model::{
        id::Id,
        message::Received,
        name::QueueName,
        reason::Reason,
        time::{Time, nanos},
    },
};

/// As many as Anypoint MQ has in flight.
const MAX_LEASES: usize = 120_000;

/// Names a lease. No broker gives the same one twice, on any opening of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeaseId(pub(crate) u64);

/// A message that is hidden from others for a time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lease {
    /// What to acknowledge, reject or extend.
    pub id: LeaseId,
    /// The message.
    pub message: Received,
    /// How often it has been delivered, this time included. It may fall in a structure recovery.
    pub deliveries: u32,
}

/// A lease could not be settled or extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LeaseError {
    /// It has lapsed or been settled, or never was.
    #[error("the lease has lapsed or been settled")]
    Lapsed,
    /// A failure ended it. Unless the outcome is unknown, the message will be delivered again if it survived.
    #[error(transparent)]
    Broken(#[from] CommitError),
}

impl fmt::Display for LeaseId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// How a lease holds its message.
pub(super) enum Holding {
    Get(Taken),
    /// It is no get, so giving it up counts as no delivery.
    Lock(Lock),
}

/// An operator's browse lock.
pub(super) struct Lock {
    pub connection: Connection,
    pub handle: Queue,
    pub queue: QueueName,
    pub message: Received,
}

pub(super) struct Leases {
    group: Group,
    table: Mutex<Table>,
    /// The first to end has changed.
    shortened: Notify,
}

#[derive(Default)]
struct Table {
    held: BTreeMap<LeaseId, (Holding, Time)>,
    by_end: BTreeSet<(Time, LeaseId)>,
    issued: u64,
}

impl Holding {
    fn queue_and_message(&self) -> (&QueueName, &Received) {
        match self {
            Self::Get(Taken { queue, message, .. }) | Self::Lock(Lock { queue, message, .. }) => {
                (queue, message)
            }
        }
    }

    fn check(&mut self) -> Result<(), Reason> {
        match self {
            Self::Get(taken) => taken.unit.check(),
            Self::Lock(lock) => lock.connection.unit().check(),
        }
    }
}

impl Leases {
    pub fn new(group: &Group) -> Self {
        // Counting on from the clock keeps a lease of an earlier broker from being taken for one of these.
        let table = Table {
            issued: nanos(group.now()),
            ..Table::default()
        };
        Self {
            group: group.clone(),
            table: Mutex::new(table),
            shortened: Notify::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.table.lock().held.len()
    }

    pub fn check_room(&self) -> Result<(), Reason> {
        if self.len() < MAX_LEASES {
            Ok(())
        } else {
            Err(Reason::SyncpointLimitReached)
        }
    }

    pub fn grant(&self, holding: Holding, time: Duration) -> Lease {
        let (queue, message) = holding.queue_and_message();
        let deliveries = policy::deliveries_of(&self.group, queue, message);
        let message = message.clone();
        let mut table = self.table.lock();
        table.issued += 1;
        let id = LeaseId(table.issued);
        if table.insert(id, holding, self.group.platform().now() + time) {
            self.shortened.notify_one();
        }
        Lease {
            id,
            deliveries,
            message,
        }
    }

    pub fn extend(&self, id: LeaseId, time: Duration) -> Result<(), LeaseError> {
        let now = self.group.platform().now();
        let mut table = self.table.lock();
        let mut holding = table.remove_current(id, now)?;
        holding.check().map_err(CommitError::BackedOut)?;
        if table.insert(id, holding, now + time) {
            self.shortened.notify_one();
        }
        Ok(())
    }

    pub fn end(&self, id: LeaseId) -> Result<Holding, LeaseError> {
        self.table
            .lock()
            .remove_current(id, self.group.platform().now())
    }

    /// As [`end`](Self::end), and says when it would have lapsed.
    pub fn take(&self, id: LeaseId) -> Result<(Holding, Time), LeaseError> {
        let mut table = self.table.lock();
        let &(_, until) = table.held.get(&id).ok_or(LeaseError::Lapsed)?;
        Ok((
            table.remove_current(id, self.group.platform().now())?,
            until,
        ))
    }

    pub fn put_back(&self, id: LeaseId, holding: Holding, until: Time) {
        if self.table.lock().insert(id, holding, until) {
            self.shortened.notify_one();
        }
    }

    /// Gives every message back.
    pub fn end_all(&self) {
        let table = std::mem::take(&mut *self.table.lock());
        drop(table);
    }

    /// Waits for one to lapse, and ends it.
    pub async fn next_lapsed(&self) -> Holding {
        let platform = self.group.platform();
        loop {
            let first = self.table.lock().by_end.first().copied();
            let Some((_, id)) = first.filter(|&(until, _)| until <= platform.now()) else {
                let until = first.map_or(Time::NEVER, |(until, _)| until);
                platform.before(until, self.shortened.notified()).await;
                continue;
            };
            let lapsed = self.table.lock().remove(id);
            if let Some(holding) = lapsed {
                return holding;
            }
        }
    }

    /// What operators hold on a queue, with the time that each has left.
    pub fn locks_on(&self, queue: &str) -> Vec<(LeaseId, Received, Duration)> {
        let now = self.group.platform().now();
        let mut locks = Vec::new();
        for (&id, (holding, until)) in &self.table.lock().held {
            if let Holding::Lock(lock) = holding
                && *lock.queue == *queue
                && lock.handle.is_usable()
            {
                locks.push((id, lock.message.clone(), *until - now));
            }
        }
        locks
    }

    pub fn is_on(&self, lease: LeaseId, queue: &str, id: Option<Id>) -> bool {
        let table = self.table.lock();
        let Some((holding, _)) = table.held.get(&lease) else {
            return false;
        };
        let (own_queue, message) = holding.queue_and_message();
        **own_queue == *queue && id.is_none_or(|id| id == message.id())
    }
}

impl Table {
    /// Says whether it is the first to end.
    fn insert(&mut self, id: LeaseId, holding: Holding, until: Time) -> bool {
        self.by_end.insert((until, id));
        self.held.insert(id, (holding, until));
        self.by_end.first() == Some(&(until, id))
    }

    fn remove(&mut self, id: LeaseId) -> Option<Holding> {
        let (holding, until) = self.held.remove(&id)?;
        self.by_end.remove(&(until, id));
        Some(holding)
    }

    /// One whose time has passed is left to lapse.
    fn remove_current(&mut self, id: LeaseId, now: Time) -> Result<Holding, LeaseError> {
        match self.held.get(&id) {
            Some(&(_, until)) if until > now => self.remove(id).ok_or(LeaseError::Lapsed),
            _ => Err(LeaseError::Lapsed),
        }
    }
}

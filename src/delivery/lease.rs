//! Leases: gets under syncpoint that the broker holds, and gives up when their time has passed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
    time::Duration,
};

use super::{Broker, Shared, queue_name, retry::Taken};
use crate::{
    group::{Access, CallError, CommitError, Get, Mark, Placed, Queue, Syncpoint},
    model::{
        id::Id,
        message::Received,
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

#[derive(Default)]
pub(super) struct Leases {
    held: BTreeMap<LeaseId, Held>,
    by_end: BTreeSet<(Time, LeaseId)>,
    issued: u64,
}

struct Held {
    taken: Taken,
    /// An operator's hold is this handle's browse lock, and no get, so giving it up counts as no delivery.
    lock: Option<Queue>,
    until: Time,
}

impl Leases {
    /// Counting on from the clock keeps a lease of an earlier broker from being taken for one of these.
    pub fn starting(now: Duration) -> Self {
        Self { issued: nanos(now), ..Self::default() }
    }

    fn insert(&mut self, id: LeaseId, held: Held) -> bool {
        self.by_end.insert((held.until, id));
        self.held.insert(id, held);
        self.by_end.first().is_some_and(|&(_, first)| first == id)
    }

    fn remove(&mut self, id: LeaseId) -> Option<Held> {
        self.held.remove(&id).inspect(|held| _ = self.by_end.remove(&(held.until, id)))
    }

    /// One whose time has passed is left to lapse.
    fn remove_current(&mut self, id: LeaseId, now: Time) -> Result<Held, LeaseError> {
        self.held.get(&id).filter(|held| held.until > now).ok_or(LeaseError::Lapsed)?;
        self.remove(id).ok_or(LeaseError::Lapsed)
    }
}

impl Broker {
    /// Leases the first message on a queue for `time`, waiting up to `wait` for one.
    ///
    /// # Errors
    /// As for a get, with 2033 if there is no message; and 2024 with 120,000 leases out.
    pub async fn lease(&self, queue: &str, time: Duration, wait: Duration) -> Result<Lease, CallError> {
        self.lease_by(queue, Get::new(Syncpoint::Yes), time, wait).await
    }

    /// Leases the message with this MsgId. Unless the queue has INDXTYPE(MSGID), that is a scan.
    ///
    /// # Errors
    /// As for [`lease`](Self::lease).
    pub async fn lease_id(&self, queue: &str, id: Id, time: Duration) -> Result<Lease, CallError> {
        if id == Id::NONE {
            return Err(Reason::NoMessageAvailable.into());
        }
        self.lease_by(queue, Get::new(Syncpoint::Yes).id_on_any_queue(id), time, Duration::ZERO).await
    }

    /// Removes the message for good. For a persistent one, this returns once that is durable.
    ///
    /// # Errors
    /// If the lease has lapsed, or a failure has ended it.
    pub async fn acknowledge(&self, lease: LeaseId) -> Result<(), LeaseError> {
        let Held { taken: Taken { mut work, queue, message }, lock, .. } = self.shared().end_lease(lease)?;
        if lock.is_some() {
            let refused = |error: CallError| CommitError::BackedOut(error.reason());
            let input = work.open(&queue, Access::INPUT_SHARED).await.map_err(refused)?;
            work.get(&input, Get::placed(Syncpoint::Yes, Placed::from(&message))).await.map_err(refused)?;
        }
        Ok(work.commit().await?)
    }

    /// Returns the message as a failed delivery, to which its queue's retry policy applies.
    ///
    /// # Errors
    /// As for [`acknowledge`](Self::acknowledge).
    pub async fn reject(&self, lease: LeaseId, reason: &str) -> Result<(), LeaseError> {
        match self.shared().end_lease(lease)? {
            Held { taken, lock: None, .. } => Ok(self.fail(taken, reason).await?),
            _ => Ok(()),
        }
    }

    /// Has the lease last for `time` from now.
    ///
    /// # Errors
    /// As for [`acknowledge`](Self::acknowledge).
    pub fn extend(&self, lease: LeaseId, time: Duration) -> Result<(), LeaseError> {
        let (shared, now) = (self.shared(), self.shared().group.platform().now());
        let mut leases = shared.leases.lock();
        let held = leases.remove_current(lease, now)?;
        held.taken.work.check().map_err(CommitError::BackedOut)?;
        if leases.insert(lease, Held { until: now + time, ..held }) {
            shared.lease_shortened.notify_one();
        }
        Ok(())
    }

    async fn lease_by(&self, name: &str, get: Get, time: Duration, wait: Duration) -> Result<Lease, CallError> {
        let (shared, platform) = (self.shared(), self.shared().group.platform());
        let (mut connection, deadline) = (shared.group.connect()?, platform.now() + wait);
        let queue = connection.open(name, Access::INPUT_SHARED).await?;
        loop {
            shared.check_room_for_lease()?;
            let message = connection.get(&queue, get.wait(deadline - platform.now())).await?;
            let taken = Taken { work: connection.split_off_get()?, queue: queue_name(name)?, message };
            if let Some(taken) = self.screen(taken).await {
                return Ok(shared.grant(taken, None, time));
            }
        }
    }
}

#[cfg(feature = "server")]
impl Broker {
    /// Holds a message for an operator. Rejecting it or letting it lapse leaves the message exactly as it was.
    /// It is not open for input meanwhile, which could shut consumers out.
    pub(crate) async fn lock(
        &self,
        name: &str,
        browse: crate::group::Browse,
        time: Duration,
    ) -> Result<Lease, CallError> {
        let shared = self.shared();
        shared.check_room_for_lease()?;
        let mut work = shared.group.connect()?;
        let queue = work.open(name, Access::BROWSE).await?;
        let message = work.browse(&queue, browse.lock()).await?;
        Ok(shared.grant(Taken { work, queue: queue_name(name)?, message }, Some(queue), time))
    }

    /// Gives back a message that never reached its consumer, with no delivery counted.
    pub(crate) fn withdraw(&self, lease: LeaseId) {
        if let Ok(mut held) = self.shared().end_lease(lease) {
            held.taken.work.withdraw();
        }
    }

    /// What operators hold on a queue, with the time that each has left.
    pub(crate) fn locks_on(&self, queue: &str) -> Vec<(LeaseId, Received, Duration)> {
        let (leases, now) = (self.shared().leases.lock(), self.shared().group.platform().now());
        let locks = leases.held.iter().filter(|(_, Held { taken, lock, .. })| {
            *taken.queue == *queue && lock.as_ref().is_some_and(|lock| taken.work.can_use(lock))
        });
        locks.map(|(&id, held)| (id, held.taken.message.clone(), held.until - now)).collect()
    }

    /// Whether the lease is on that message of that queue.
    pub(crate) fn is_lease_on(&self, lease: LeaseId, queue: &str, id: Option<Id>) -> bool {
        let is_it = |Held { taken, .. }: &Held| id.is_none_or(|id| id == taken.message.id()) && *taken.queue == *queue;
        self.shared().leases.lock().held.get(&lease).is_some_and(is_it)
    }

    pub(crate) fn lease_count(&self) -> usize {
        self.shared().leases.lock().held.len()
    }
}

impl Shared {
    fn check_room_for_lease(&self) -> Result<(), Reason> {
        if self.leases.lock().held.len() < MAX_LEASES { Ok(()) } else { Err(Reason::SyncpointLimitReached) }
    }

    fn grant(&self, taken: Taken, lock: Option<Queue>, time: Duration) -> Lease {
        let (message, until) = (taken.message.clone(), self.group.platform().now() + time);
        let deliveries = self.deliveries_of(&taken.queue, &message);
        let mut leases = self.leases.lock();
        leases.issued += 1;
        let id = LeaseId(leases.issued);
        if leases.insert(id, Held { taken, lock, until }) {
            self.lease_shortened.notify_one();
        }
        Lease { id, deliveries, message }
    }

    fn end_lease(&self, lease: LeaseId) -> Result<Held, LeaseError> {
        self.leases.lock().remove_current(lease, self.group.platform().now())
    }

    pub(super) async fn end_lapsed_leases(self: Arc<Self>) {
        let platform = self.group.platform();
        loop {
            let (until, first) = self.leases.lock().by_end.first().copied().unwrap_or((Time::NEVER, LeaseId(0)));
            if until > platform.now() {
                platform.before(until, self.lease_shortened.notified()).await;
                continue;
            }
            let lapsed = self.leases.lock().remove(first);
            if let Some(Held { taken, lock: None, .. }) = lapsed {
                self.group.mark(Mark::LeaseLapsed);
                self.count(&taken.queue, |counts| counts.lapsed += 1);
                let shared = Arc::clone(&self);
                // If a failure has ended its unit of work, the message is back already.
                self.spawn(async move { _ = shared.fail(taken, "the lease lapsed").await });
            }
        }
    }
}

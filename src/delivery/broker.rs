//! The broker, which puts the parts of this module together.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    leases::{Holding, Lease, LeaseError, LeaseId, Leases, Lock},
    moves::Taken,
    policy,
    retry::Retries,
    scheduler::Scheduler,
    send_back::{SentBack, send_back},
    tally::{Counts, Tally},
    tasks::Tasks,
    waiting::{self, queue_name},
};
use crate::{
    client::{Access, Browse, CallError, CommitError, Get, Group, Placed, Syncpoint, UnitOfWork},
    model::{
        id::Id,
        message::{Message, Received},
        name::QueueName,
        reason::Reason,
    },
};

/// Hands out leases, applies each queue's retry policy, and moves waiting messages when they are due. Clones are
/// handles on the same broker.
///
/// Everything that matters is in the group: when the last handle is dropped its leases return, and a later broker
/// finds the messages that were waiting.
#[derive(Clone)]
pub struct Broker {
    parts: Arc<Parts>,
    /// The handle by which it sends and leases for its callers.
    for_callers: Group,
}

/// Dropping it stops the broker. Each of the broker's tasks holds only the parts that it needs.
struct Parts {
    group: Group,
    tasks: Arc<Tasks>,
    tally: Arc<Tally>,
    scheduler: Arc<Scheduler>,
    retries: Arc<Retries>,
    leases: Arc<Leases>,
}

impl Broker {
    /// Starts a broker on the group's platform.
    pub fn new(group: &Group) -> Self {
        Self::reporting_every(group, Duration::from_secs(1))
    }

    /// Puts a message that reaches its queue after `delay`, and returns its MsgId. Meanwhile it is on the queue
    /// `PLEXQ.DELAYED.` and its structure's name, which is defined when it is first needed. Its expiry counts from now.
    ///
    /// # Errors
    /// As for a put to that queue now.
    pub async fn send(
        &self,
        queue: &str,
        message: Message,
        delay: Duration,
    ) -> Result<Id, CallError> {
        if delay.is_zero() {
            return self
                .for_callers
                .connect_for(queue)?
                .put_one(queue, message, Syncpoint::No)
                .await;
        }
        let (id, scheduled) = waiting::send_later(&self.for_callers, queue, message, delay).await?;
        self.parts.scheduler.add(scheduled);
        Ok(id)
    }

    /// Leases the first message on a queue for `time`, waiting up to `wait` for one.
    ///
    /// # Errors
    /// As for a get, with 2033 if there is no message; and 2024 with 120,000 leases out.
    pub async fn lease(
        &self,
        queue: &str,
        time: Duration,
        wait: Duration,
    ) -> Result<Lease, CallError> {
        self.lease_by(queue, Get::new(Syncpoint::Yes), time, wait)
            .await
    }

    /// Leases the message with this MsgId. Unless the queue has INDXTYPE(MSGID), that is a scan.
    ///
    /// # Errors
    /// As for [`lease`](Self::lease).
    pub async fn lease_id(&self, queue: &str, id: Id, time: Duration) -> Result<Lease, CallError> {
        if id == Id::NONE {
            return Err(Reason::NoMessageAvailable.into());
        }
        self.lease_by(
            queue,
            Get::new(Syncpoint::Yes).id_on_any_queue(id),
            time,
            Duration::ZERO,
        )
        .await
    }

    /// Removes the message for good. For a persistent one, this returns once that is durable.
    ///
    /// # Errors
    /// If the lease has lapsed, or a failure has ended it.
    pub async fn acknowledge(&self, lease: LeaseId) -> Result<(), LeaseError> {
        let (mut lock, until) = match self.parts.leases.take(lease)? {
            (Holding::Get(mut taken), _) => return Ok(taken.unit.commit().await?),
            (Holding::Lock(lock), until) => (lock, until),
        };
        // A failure ends a lock, and a recovery gives its message another place.
        if !lock.handle.is_usable() {
            return Err(LeaseError::Lapsed);
        }
        let outcome = remove_locked(&mut lock).await;
        // The operator still wants it kept from consumers.
        if outcome.is_err() && lock.handle.is_usable() {
            self.parts
                .leases
                .put_back(lease, Holding::Lock(lock), until);
        }
        Ok(outcome?)
    }

    /// Returns the message as a failed delivery, to which its queue's retry policy applies.
    ///
    /// # Errors
    /// As for [`acknowledge`](Self::acknowledge).
    pub async fn reject(&self, lease: LeaseId, reason: &str) -> Result<(), LeaseError> {
        match self.parts.leases.end(lease)? {
            Holding::Get(taken) => Ok(self.fail(taken, reason).await?),
            Holding::Lock(_) => Ok(()),
        }
    }

    /// Has the lease last for `time` from now.
    ///
    /// # Errors
    /// As for [`acknowledge`](Self::acknowledge).
    pub fn extend(&self, lease: LeaseId, time: Duration) -> Result<(), LeaseError> {
        self.parts.leases.extend(lease, time)
    }

    /// Sends messages from a poison queue back to the queues that they failed on, for a new set of attempts. It sends
    /// those with this MsgId or else all that are there now, each in a unit of work.
    ///
    /// # Errors
    /// If the poison queue cannot be read, or a commit fails. The later messages stay where they are.
    pub async fn send_back(
        &self,
        poison_queue: &str,
        only: Option<Id>,
    ) -> Result<SentBack, CallError> {
        let depth = self
            .parts
            .group
            .queue(poison_queue)
            .map_or(0, |status| status.depth);
        self.send_back_found(
            poison_queue,
            Browse::next().id_on_any_queue(only.unwrap_or_default()),
            depth,
        )
        .await
    }

    /// A queue's arrivals of poison make at most one event in each `interval`.
    pub(crate) fn reporting_every(group: &Group, interval: Duration) -> Self {
        let tasks = Tasks::on(group);
        let tally = Arc::new(Tally::reporting_every(group, interval));
        let scheduler = Arc::new(Scheduler::new(group, &tally));
        let retries = Arc::new(Retries::new(group, &tasks, &tally, &scheduler));
        let leases = Arc::new(Leases::new(group));
        tasks.spawn(fail_lapsed_leases(
            Arc::clone(&leases),
            Arc::clone(&retries),
            Arc::clone(&tally),
            Arc::clone(&tasks),
        ));
        tasks.spawn(Arc::clone(&scheduler).move_due_messages());
        tasks.spawn(Arc::clone(&scheduler).find_missed_messages());
        let parts = Parts {
            group: group.clone(),
            tasks,
            tally,
            scheduler,
            retries,
            leases,
        };
        Self {
            parts: Arc::new(parts),
            for_callers: group.clone(),
        }
    }

    /// The same broker, whose sends and leases connect through another handle on its group.
    pub(crate) fn connecting_through(&self, group: &Group) -> Self {
        Self {
            parts: Arc::clone(&self.parts),
            for_callers: group.clone(),
        }
    }

    /// Once this returns it holds nothing and starts no more moves. One that has reached a log finishes by itself.
    pub(crate) async fn stop(&self) {
        self.parts.stop();
        self.parts.tasks.ended().await;
        self.parts.tally.report_all();
    }

    /// Of the messages that `browse` finds in up to `most` calls.
    pub(crate) async fn send_back_found(
        &self,
        name: &str,
        browse: Browse,
        most: u64,
    ) -> Result<SentBack, CallError> {
        send_back(&self.parts.group, name, browse, most).await
    }

    /// Holds a message for an operator. Rejecting it or letting it lapse leaves the message exactly as it was.
    /// It is not open for input meanwhile, which could shut consumers out.
    pub(crate) async fn lock(
        &self,
        name: &str,
        browse: Browse,
        time: Duration,
    ) -> Result<Lease, CallError> {
        self.parts.leases.check_room()?;
        let mut connection = self.parts.group.connect_for(name)?;
        let handle = connection.open(name, Access::BROWSE).await?;
        let message = connection.browse(&handle, browse.lock()).await?;
        let lock = Lock {
            connection,
            handle,
            queue: queue_name(name)?,
            message,
        };
        Ok(self.parts.leases.grant(Holding::Lock(lock), time))
    }

    /// Gives back a message that never reached its consumer, with no delivery counted.
    pub(crate) fn withdraw(&self, lease: LeaseId) {
        if let Ok(Holding::Get(mut taken)) = self.parts.leases.end(lease) {
            taken.unit.withdraw();
        }
    }

    /// What operators hold on a queue, with the time that each has left.
    pub(crate) fn locks_on(&self, queue: &str) -> Vec<(LeaseId, Received, Duration)> {
        self.parts.leases.locks_on(queue)
    }

    /// Whether the lease is on that message of that queue.
    pub(crate) fn is_lease_on(&self, lease: LeaseId, queue: &str, id: Option<Id>) -> bool {
        self.parts.leases.is_on(lease, queue, id)
    }

    pub(crate) fn lease_count(&self) -> usize {
        self.parts.leases.len()
    }

    pub(crate) fn counts(&self, queue: &str) -> Counts {
        self.parts.tally.counts(queue)
    }

    /// Applies its queue's retry policy to a delivery that has failed.
    pub(crate) async fn fail(&self, taken: Taken, reason: &str) -> Result<(), CommitError> {
        self.parts.retries.fail(taken, reason).await
    }

    /// Commits a unit together with the moves of the messages that it has returned, each with its reason.
    pub(crate) async fn commit_returning(
        &self,
        unit: UnitOfWork,
        returned: Vec<(Taken, String)>,
    ) -> Result<(), CommitError> {
        self.parts.retries.commit_returning(unit, returned).await
    }

    /// Passes on a message, unless it is spent. That one goes to the poison queue.
    pub(crate) async fn screen(&self, taken: Taken) -> Option<Taken> {
        self.parts.retries.screen(taken).await
    }

    pub(crate) fn deliveries_of(&self, taken: &Taken) -> u32 {
        policy::deliveries_of(&self.parts.group, &taken.queue, &taken.message)
    }

    /// Whether its queue has `retry`, and it has used up its attempts in back-outs.
    pub(crate) fn is_spent(&self, queue: &QueueName, message: &Received) -> bool {
        policy::is_spent(&self.parts.group, queue, message)
    }

    async fn lease_by(
        &self,
        name: &str,
        get: Get,
        time: Duration,
        wait: Duration,
    ) -> Result<Lease, CallError> {
        let platform = self.parts.group.platform();
        let deadline = platform.now() + wait;
        let mut connection = self.for_callers.connect_for(name)?;
        let queue = connection.open(name, Access::INPUT_SHARED).await?;
        loop {
            self.parts.leases.check_room()?;
            let message = connection
                .get(&queue, get.wait(deadline - platform.now()))
                .await?;
            let taken = Taken {
                unit: connection.unit().split_off_get()?,
                queue: queue_name(name)?,
                message,
            };
            if let Some(taken) = self.screen(taken).await {
                return Ok(self.parts.leases.grant(Holding::Get(taken), time));
            }
        }
    }
}

async fn remove_locked(lock: &mut Lock) -> Result<(), CommitError> {
    let refused = |error: CallError| CommitError::BackedOut(error.reason());
    let input = lock
        .connection
        .open(&lock.queue, Access::OPERATORS_INPUT)
        .await
        .map_err(refused)?;
    let get = Get::placed(Syncpoint::Yes, Placed::from(&lock.message));
    lock.connection.get(&input, get).await.map_err(refused)?;
    lock.connection.commit().await
}

async fn fail_lapsed_leases(
    leases: Arc<Leases>,
    retries: Arc<Retries>,
    tally: Arc<Tally>,
    tasks: Arc<Tasks>,
) {
    loop {
        let Holding::Get(taken) = leases.next_lapsed().await else {
            continue;
        };
        tally.note_lapsed(&taken.queue);
        let retries = Arc::clone(&retries);
        tasks.spawn(async move {
            // If a failure has ended its unit of work, the message is back already.
            let _ = retries.fail(taken, "the lease lapsed").await;
        });
    }
}

impl Parts {
    fn stop(&self) {
        self.tasks.stop();
        self.leases.end_all();
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.stop();
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Broker").field(&self.parts.group).finish()
    }
}

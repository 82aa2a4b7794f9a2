//! What becomes of a delivery that fails: another try, a wait on the error queue, or the poison queue.
//!
//! A move is the get and its puts in one unit of work. The puts are made in a sibling first, so that a refusal leaves
//! the get as it was.

use std::{sync::Arc, time::Duration};

use super::{Broker, Shared, annotations, courier::Errand, notice::notice};
use crate::{
    group::{Access, CallError, CommitError, Connection, Mark, Plant, Syncpoint},
    model::{
        message::{Message, Received},
        name::QueueName,
        reason::Reason,
        retry::RetryPolicy,
    },
};

/// A message that cannot be moved is held this long at first, and twice as long each time, up to the longest.
const FIRST_HOLD: Duration = Duration::from_millis(100);
const LONGEST_HOLD: Duration = Duration::from_secs(30);

pub(super) const WOULD_EXPOSE: &str = "its structure is not encrypted, and the message's is";

/// A message, and the unit of work that holds nothing but its get.
pub(crate) struct Taken {
    pub work: Connection,
    /// As it was opened, so perhaps an alias.
    pub queue: QueueName,
    pub message: Received,
}

/// What a try at a move came to.
enum Step {
    /// Its puts have joined the get's unit of work, which is to be committed.
    Staged(Move),
    Unmoved(Sequel),
}

/// What to note once a move is committed.
struct Move {
    origin: QueueName,
    /// `None` if it goes to the error queue.
    poison_queue: Option<QueueName>,
    errand: Option<Errand>,
}

/// What becomes of a message that was not moved.
#[derive(Clone, Copy)]
enum Sequel {
    BackOut,
    BackOutAfter(Duration),
    TryAgain,
}

enum Hindrance {
    /// The get stands.
    Refused(String),
    Ended(CommitError),
}

impl From<CallError> for Hindrance {
    fn from(error: CallError) -> Self {
        match error.reason() {
            Reason::ConnectionBroken => Self::Ended(CommitError::BackedOut(Reason::ConnectionBroken)),
            _ => Self::Refused(error.to_string()),
        }
    }
}

impl Broker {
    pub(crate) async fn fail(&self, taken: Taken, reason: &str) -> Result<(), CommitError> {
        self.shared().fail(taken, reason).await
    }

    /// Commits `work` together with the moves of the messages that it has returned, each with its reason.
    #[cfg(feature = "server")]
    pub(crate) async fn commit_returning(
        &self,
        mut work: Connection,
        returned: Vec<(Taken, String)>,
    ) -> Result<(), CommitError> {
        let shared = self.shared();
        let mut moves = Vec::new();
        let mut unmoved = Vec::new();
        for (mut taken, reason) in returned {
            match shared.stage(&mut taken, &reason).await? {
                Step::Staged(staged) => {
                    work.absorb(&mut taken.work).map_err(CommitError::BackedOut)?;
                    moves.push(staged);
                }
                Step::Unmoved(sequel) => unmoved.push((taken, reason, sequel)),
            }
        }
        work.commit().await?;
        for committed in moves {
            shared.note_move(committed);
        }
        for (taken, reason, sequel) in unmoved {
            // The commit stands, and a failure from here on backs this get out all the same.
            let _ = shared.follow(taken, reason, sequel).await;
        }
        Ok(())
    }

    /// Passes on a message, unless its queue has `retry` and it used up its attempts in back-outs, which no consumer
    /// may have lived to report. That one goes to the poison queue.
    pub(crate) async fn screen(&self, mut taken: Taken) -> Option<Taken> {
        if !self.is_spent(&taken.queue, &taken.message) {
            return Some(taken);
        }
        taken.work.count_back_outs(false);
        // After a failure it is back on its queue, and is screened again.
        let _ = self.fail(taken, "its deliveries were backed out").await;
        None
    }

    #[cfg(feature = "server")]
    pub(crate) fn deliveries_of(&self, taken: &Taken) -> u32 {
        self.shared().deliveries_of(&taken.queue, &taken.message)
    }

    /// Whether it is to be moved though nobody has returned it. BOTHRESH alone never has that effect.
    pub(crate) fn is_spent(&self, queue: &QueueName, message: &Received) -> bool {
        let shared = self.shared();
        let deliveries = shared.deliveries_of(queue, message);
        deliveries > 1
            && shared.has_retry(queue)
            && shared.policy_of(queue).is_some_and(|(_, policy)| deliveries > policy.attempts)
    }
}

impl Shared {
    fn has_retry(&self, queue: &str) -> bool {
        self.group.with_layout(|layout| layout.resolve(queue).is_some_and(|(_, queue)| queue.retry.is_some()))
    }

    /// With the queue's own name, after any alias. A poison queue that names itself has none.
    fn policy_of(&self, queue: &str) -> Option<(QueueName, RetryPolicy)> {
        self.group.with_layout(|layout| {
            let (name, definition) = layout.resolve(queue)?;
            let policy = definition.retry_policy()?;
            let poison_queue = policy.poison_queue.as_ref().and_then(|target| layout.resolve(target));
            poison_queue.is_none_or(|(base, _)| base != name).then(|| (name.clone(), policy.into_owned()))
        })
    }

    pub(super) fn deliveries_of(&self, queue: &QueueName, message: &Received) -> u32 {
        annotations::deliveries_of(message, || self.base_of(queue))
    }

    pub(super) fn base_of(&self, queue: &QueueName) -> QueueName {
        self.group.with_layout(|layout| layout.resolve(queue).map_or(queue, |(base, _)| base).clone())
    }

    pub(super) async fn fail(self: &Arc<Self>, mut taken: Taken, reason: &str) -> Result<(), CommitError> {
        let reason = annotations::shortened(reason);
        match self.try_move(&mut taken, &reason).await? {
            Some(sequel) => self.follow(taken, reason, sequel).await,
            None => Ok(()),
        }
    }

    async fn follow(self: &Arc<Self>, mut taken: Taken, reason: String, sequel: Sequel) -> Result<(), CommitError> {
        if let Sequel::BackOut = sequel {
            return taken.work.back_out().await.map_err(|error| CommitError::BackedOut(error.reason()));
        }
        // Backed out at once, it would be the next delivery, and fail again and again ahead of healthy messages.
        let shared = Arc::clone(self);
        self.spawn(async move {
            let mut sequel = Some(sequel);
            let mut hold = FIRST_HOLD;
            while let Some(Sequel::TryAgain) = sequel {
                shared.group.sleep(hold).await;
                hold = LONGEST_HOLD.min(2 * hold);
                // After a failure it is back on its queue.
                sequel = shared.try_move(&mut taken, &reason).await.unwrap_or(None);
            }
            if let Some(Sequel::BackOutAfter(delay)) = sequel {
                shared.group.sleep(delay.max(FIRST_HOLD)).await;
            }
        });
        Ok(())
    }

    /// `None` if it was moved.
    async fn try_move(&self, taken: &mut Taken, reason: &str) -> Result<Option<Sequel>, CommitError> {
        match self.stage(taken, reason).await? {
            Step::Staged(staged) => {
                taken.work.commit().await?;
                self.note_move(staged);
                Ok(None)
            }
            Step::Unmoved(sequel) => Ok(Some(sequel)),
        }
    }

    fn note_move(&self, Move { origin, poison_queue, errand }: Move) {
        if let Some(errand) = errand {
            self.schedule(errand);
        }
        match poison_queue {
            Some(poison_queue) => self.note_poisoned(&origin, &poison_queue),
            None => {
                self.group.mark(Mark::MessageDeferred);
                self.count(&origin, |counts| counts.deferred += 1);
            }
        }
    }

    /// By the policy as it stands now.
    async fn stage(&self, taken: &mut Taken, reason: &str) -> Result<Step, CommitError> {
        taken.work.check().map_err(CommitError::BackedOut)?;
        let lifetime = taken.message.lifetime_after(self.group.platform().now());
        let policy = self.policy_of(&taken.queue).filter(|_| lifetime != Some(Duration::ZERO));
        let Some((origin, policy)) = policy else { return Ok(Step::Unmoved(Sequel::BackOut)) };
        taken.queue = origin;
        let deliveries = self.deliveries_of(&taken.queue, &taken.message);
        let attempt = deliveries.min(policy.attempts);
        let mut message = annotations::failed(&taken.message, &taken.queue, attempt, reason, self.group.now());
        message.expiry = lifetime;
        // With its history it must fit the queue again.
        let fits = self.group.with_layout(|layout| {
            layout.queues.get(&taken.queue).is_some_and(|queue| message.length() <= queue.maxmsgl.into())
        });
        let (target, outcome, if_refused) = match (&policy.error_queue, &policy.poison_queue) {
            (_, Some(target)) if deliveries >= policy.attempts => {
                (target, self.poison(taken, target, message, reason).await, Sequel::TryAgain)
            }
            (Some(target), _) if deliveries > policy.immediate && fits => {
                (target, self.defer(taken, target, message, policy.delay).await, Sequel::BackOutAfter(policy.delay))
            }
            _ => return Ok(Step::Unmoved(Sequel::BackOut)),
        };
        match outcome {
            Ok(staged) => Ok(Step::Staged(staged)),
            Err(Hindrance::Ended(error)) => Err(error),
            Err(Hindrance::Refused(cause)) => {
                self.note_blocked(&taken.queue, target, &cause);
                Ok(Step::Unmoved(if_refused))
            }
        }
    }

    async fn defer(
        &self,
        taken: &mut Taken,
        error_queue: &QueueName,
        message: Message,
        delay: Duration,
    ) -> Result<Move, Hindrance> {
        let mut puts = self.begin_move(taken, error_queue).await?;
        let (_, errand) = self.put_to_wait(&mut puts, error_queue, &taken.queue, message, delay).await?;
        taken.work.absorb(&mut puts).map_err(CallError::from)?;
        Ok(Move { origin: taken.queue.clone(), poison_queue: None, errand: Some(errand) })
    }

    async fn poison(
        &self,
        taken: &mut Taken,
        poison_queue: &QueueName,
        message: Message,
        reason: &str,
    ) -> Result<Move, Hindrance> {
        let mut puts = self.begin_move(taken, poison_queue).await?;
        let queue = puts.open(poison_queue, Access::OUTPUT).await?;
        let message = self.bound_for(&taken.queue, poison_queue, message);
        let bare = Message { expiry: message.expiry, ..annotations::pardoned(&taken.message) };
        let mut forms = [message.clone(), bare].into_iter();
        let mut outcome = puts.put(&queue, message, Syncpoint::Yes).await;
        while outcome.as_ref().is_err_and(|error| error.reason() == Reason::MessageTooBigForQueue)
            && let Some(shorter) = forms.next()
        {
            outcome = puts.put(&queue, annotations::abridged(shorter), Syncpoint::Yes).await;
        }
        outcome?;

        let mut errand = None;
        let notice =
            self.group.with_layout(|layout| notice(layout, &taken.queue, &taken.message, poison_queue, reason));
        if let Some((reply_to, notice)) = notice {
            // A sender whose queue cannot take it now is told later, and holds nothing up.
            if puts.put_one(&reply_to, notice.clone(), Syncpoint::Yes).await.is_err() {
                let delay_queue = self.delay_queue_beside(poison_queue).await?;
                errand = Some(self.put_to_wait(&mut puts, &delay_queue, &reply_to, notice, Duration::ZERO).await?.1);
            }
        }
        taken.work.absorb(&mut puts).map_err(CallError::from)?;
        Ok(Move { origin: taken.queue.clone(), poison_queue: Some(poison_queue.clone()), errand })
    }

    async fn begin_move(&self, taken: &mut Taken, target: &str) -> Result<Connection, Hindrance> {
        if self.group.with_layout(|layout| layout.would_expose(&taken.queue, target)) {
            return Err(Hindrance::Refused(WOULD_EXPOSE.to_owned()));
        }
        if self.group.with_layout(|layout| layout.resolve(target).is_some_and(|(base, _)| *base == taken.queue)) {
            return Err(Hindrance::Refused("it is the queue that the message is on".to_owned()));
        }
        if Plant::MoveInTwoUnits.is_planted() {
            taken.work.commit().await.map_err(Hindrance::Ended)?;
        }
        Ok(taken.work.sibling())
    }
}

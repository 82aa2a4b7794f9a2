//! What becomes of a delivery that fails: another try, a wait on the error queue, or the poison queue.
//!
//! A move is the get and its puts in one unit of work. The puts are made in a sibling first, so that a refusal leaves
//! the get as it was.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::{Broker, Shared, annotations};
use crate::{
    group::{Access, CallError, CommitError, Connection, Mark, Plant, Syncpoint},
    model::{
        id::Id,
        message::{CORRELATION_TEXT, ID_TEXT, Message, Received},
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

/// What is left to do after a try at a move.
#[derive(Clone, Copy)]
enum Sequel {
    Done,
    TryAgain,
    BackOutAfter(Duration),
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

    /// Passes on a message that has attempts left. One that used them up in back-outs, which no consumer may have
    /// lived to report, goes to the poison queue.
    pub(crate) async fn screen(&self, taken: Taken) -> Option<Taken> {
        if !self.is_spent(&taken.queue, &taken.message) {
            return Some(taken);
        }
        // After a failure it is back on its queue, and is screened again.
        let _ = self.fail(taken, "its deliveries were backed out").await;
        None
    }

    #[cfg(feature = "server")]
    pub(crate) fn deliveries_of(&self, taken: &Taken) -> u32 {
        self.shared().deliveries_of(&taken.queue, &taken.message)
    }

    pub(crate) fn is_spent(&self, queue: &QueueName, message: &Received) -> bool {
        let deliveries = self.shared().deliveries_of(queue, message);
        deliveries > 1 && self.shared().policy_of(queue).is_some_and(|(_, policy)| deliveries > policy.attempts)
    }
}

impl Shared {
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
        let mut sequel = self.try_move(&mut taken, &reason).await?;
        if let Sequel::Done = sequel {
            return Ok(());
        }
        // Backed out at once, it would be the next delivery, and fail again and again ahead of healthy messages.
        let shared = Arc::clone(self);
        self.spawn(async move {
            let mut hold = FIRST_HOLD;
            while let Sequel::TryAgain = sequel {
                shared.group.sleep(hold).await;
                hold = LONGEST_HOLD.min(2 * hold);
                // After a failure it is back on its queue, and is screened.
                sequel = shared.try_move(&mut taken, &reason).await.unwrap_or(Sequel::Done);
            }
            if let Sequel::BackOutAfter(delay) = sequel {
                shared.group.sleep(delay.max(FIRST_HOLD)).await;
            }
        });
        Ok(())
    }

    /// By the policy as it stands now.
    async fn try_move(&self, taken: &mut Taken, reason: &str) -> Result<Sequel, CommitError> {
        taken.work.check().map_err(CommitError::BackedOut)?;
        let lifetime = taken.message.lifetime_after(self.group.platform().now());
        let policy = self.policy_of(&taken.queue).filter(|_| lifetime != Some(Duration::ZERO));
        let Some((origin, policy)) = policy else { return back_out(taken).await };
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
            _ => return back_out(taken).await,
        };
        match outcome {
            Ok(()) => Ok(Sequel::Done),
            Err(Hindrance::Ended(error)) => Err(error),
            Err(Hindrance::Refused(cause)) => {
                self.note_blocked(&taken.queue, target, &cause);
                Ok(if_refused)
            }
        }
    }

    async fn defer(
        &self,
        taken: &mut Taken,
        error_queue: &QueueName,
        message: Message,
        delay: Duration,
    ) -> Result<(), Hindrance> {
        let mut puts = self.begin_move(taken, error_queue).await?;
        let (_, errand) = self.put_to_wait(&mut puts, error_queue, &taken.queue, message, delay).await?;
        commit_move(taken, puts).await?;
        self.schedule(errand);
        self.group.mark(Mark::MessageDeferred);
        self.count(&taken.queue, |counts| counts.deferred += 1);
        Ok(())
    }

    async fn poison(
        &self,
        taken: &mut Taken,
        poison_queue: &QueueName,
        message: Message,
        reason: &str,
    ) -> Result<(), Hindrance> {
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
        if let Some((reply_to, notice)) = self.notice(taken, poison_queue, reason) {
            // A sender whose queue cannot take it now is told later, and holds nothing up.
            if puts.put_one(&reply_to, notice.clone(), Syncpoint::Yes).await.is_err() {
                let delay_queue = self.delay_queue_beside(poison_queue).await?;
                errand = Some(self.put_to_wait(&mut puts, &delay_queue, &reply_to, notice, Duration::ZERO).await?.1);
            }
        }
        commit_move(taken, puts).await?;
        errand.into_iter().for_each(|errand| self.schedule(errand));
        self.note_poisoned(&taken.queue, poison_queue);
        Ok(())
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

    /// What tells the sender, if it named a queue for replies and that exists. It is correlated as a reply would be.
    fn notice(
        &self,
        Taken { queue, message, .. }: &Taken,
        poison_queue: &str,
        reason: &str,
    ) -> Option<(QueueName, Message)> {
        let reply_to = message.reply_to()?;
        let (is_recoverable, is_exposed) = self.group.with_layout(|layout| {
            Some((layout.structure_of(reply_to)?.1.recover, layout.would_expose(queue, reply_to)))
        })?;
        let body = json!({
            "poisoned": message.id().to_string(),
            "queue": queue,
            "poison_queue": poison_queue,
            "reason": (!is_exposed).then_some(reason),
        });
        let correl_id = Some(message.correl_id()).filter(|&id| id != Id::NONE).unwrap_or(message.id());
        let notice =
            Message::new(body.to_string()).persistent(message.is_persistent() && is_recoverable).correl_id(correl_id);
        let text = if message.correl_id() == Id::NONE { ID_TEXT } else { CORRELATION_TEXT };
        let text = message.property(text).filter(|_| !is_exposed).cloned();
        Some((reply_to.clone(), text.into_iter().fold(notice, |notice, text| notice.property(CORRELATION_TEXT, text))))
    }
}

async fn back_out(taken: &mut Taken) -> Result<Sequel, CommitError> {
    taken.work.back_out().await.map(|()| Sequel::Done).map_err(|error| CommitError::BackedOut(error.reason()))
}

async fn commit_move(taken: &mut Taken, mut puts: Connection) -> Result<(), Hindrance> {
    taken.work.absorb(&mut puts).map_err(CallError::from)?;
    taken.work.commit().await.map_err(Hindrance::Ended)
}

//! What becomes of a delivery that fails: another try, a wait on the error queue, or the poison queue.
//!
//! A move is the get and its puts in one unit of work. The puts are made in a sibling first, so that a refusal leaves
//! the get as it was.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::{
    Broker, Shared,
    annotations::{self, deliveries_of, origin_of},
};
use crate::{
    group::{Access, Browse, CallError, CommitError, Connection, Get, Mark, Plant, Syncpoint},
    model::{
        id::Id,
        message::{CORRELATION_TEXT, Message, Received},
        name::QueueName,
        reason::Reason,
        retry::RetryPolicy,
    },
};

/// A message that cannot be moved is held this long at first, and twice as long each time, up to the longest.
const FIRST_HOLD: Duration = Duration::from_millis(100);
const LONGEST_HOLD: Duration = Duration::from_secs(30);

/// A message, and the unit of work that holds nothing but its get.
pub(crate) struct Taken {
    pub work: Connection,
    /// As it was opened, so perhaps an alias.
    pub queue: QueueName,
    pub message: Received,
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
    /// Sends messages from a poison queue back to the queues that they failed on, for a new set of attempts. It sends
    /// the one with this MsgId or else all that are there now, each in a unit of work, and says how many.
    ///
    /// # Errors
    /// If a get or a put is refused. That message and the later ones stay where they are.
    pub async fn send_back(&self, poison_queue: &str, only: Option<Id>) -> Result<u64, CallError> {
        let (group, mut sent) = (&self.shared().group, 0);
        let mut connection = group.connect()?;
        let queue = connection.open(poison_queue, Access::BROWSE | Access::INPUT_SHARED).await?;
        for _ in 0..group.queue(poison_queue).map_or(0, |status| status.depth) {
            let message = match connection
                .browse(&queue, Browse::next().lock().id_on_any_queue(only.unwrap_or_default()))
                .await
            {
                Err(error) if error.reason() == Reason::NoMessageAvailable => break,
                browsed => browsed?,
            };
            let Some(origin) = origin_of(&message).filter(|_| annotations::is_poisoned(&message)) else { continue };
            connection.put_one(&origin, annotations::pardoned(&message), Syncpoint::Yes).await?;
            match connection.get(&queue, Get::under_cursor(Syncpoint::Yes)).await {
                // It has expired since it was browsed.
                Err(error) if error.reason() == Reason::NoMessageUnderCursor => connection.back_out().await?,
                got => {
                    got?;
                    connection.commit().await.map_err(CommitError::reason)?;
                    sent += 1;
                }
            }
        }
        Ok(sent)
    }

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

    pub(crate) fn is_spent(&self, queue: &str, message: &Received) -> bool {
        let deliveries = deliveries_of(message);
        deliveries > 1 && self.shared().policy_of(queue).is_some_and(|(_, policy)| deliveries > policy.attempts)
    }
}

impl Shared {
    /// With the queue's own name, after any alias.
    fn policy_of(&self, queue: &str) -> Option<(QueueName, RetryPolicy)> {
        self.group.with_layout(|layout| {
            let (name, definition) = layout.resolve(queue)?;
            Some((name.clone(), definition.retry_policy()?.into_owned()))
        })
    }

    pub(super) async fn fail(self: &Arc<Self>, mut taken: Taken, reason: &str) -> Result<(), CommitError> {
        let (deliveries, reason) = (deliveries_of(&taken.message), annotations::shortened(reason));
        let Some((origin, policy)) = self.policy_of(&taken.queue) else { return back_out(taken).await };
        taken.queue = origin;
        let attempt = deliveries.min(policy.attempts);
        let message = annotations::failed(&taken.message, &taken.queue, attempt, &reason, self.group.now());
        // With its history it must fit the queue again.
        let fits = self.group.with_layout(|layout| {
            layout.queues.get(&taken.queue).is_some_and(|queue| message.length() <= queue.maxmsgl.into())
        });
        let (target, outcome) = match (&policy.error_queue, &policy.poison_queue) {
            (_, Some(target)) if deliveries >= policy.attempts => {
                (target, self.poison(&mut taken, target, message.clone(), &reason).await)
            }
            (Some(target), _) if deliveries > policy.immediate && fits => {
                (target, self.defer(&mut taken, target, message.clone(), policy.delay).await)
            }
            _ => return back_out(taken).await,
        };
        let cause = match outcome {
            Err(Hindrance::Refused(cause)) => cause,
            Err(Hindrance::Ended(error)) => return Err(error),
            Ok(()) => return Ok(()),
        };
        // Backed out at once, it would be the next delivery, and fail again and again ahead of healthy messages.
        self.note_blocked(&taken.queue, target, &cause);
        let (shared, target) = (Arc::clone(self), target.clone());
        self.spawn(async move {
            let Some(repeats) = deliveries.checked_sub(policy.attempts) else {
                return shared.group.sleep(policy.delay.max(FIRST_HOLD)).await;
            };
            shared.group.sleep(LONGEST_HOLD.min(FIRST_HOLD * (1 << repeats.min(16)))).await;
            let _ = shared.poison(&mut taken, &target, message, &reason).await;
        });
        Ok(())
    }

    async fn defer(
        &self,
        taken: &mut Taken,
        error_queue: &QueueName,
        message: Message,
        delay: Duration,
    ) -> Result<(), Hindrance> {
        let mut puts = self.begin_move(taken, error_queue).await?;
        let errand = self.put_to_wait(&mut puts, error_queue, &taken.queue, message, delay).await?;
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
        let mut forms = [annotations::abridged(message.clone()), annotations::pardoned(&taken.message)].into_iter();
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
                errand = Some(self.put_to_wait(&mut puts, &delay_queue, &reply_to, notice, Duration::ZERO).await?);
            }
        }
        commit_move(taken, puts).await?;
        errand.into_iter().for_each(|errand| self.schedule(errand));
        self.note_poisoned(&taken.queue, poison_queue);
        Ok(())
    }

    async fn begin_move(&self, taken: &mut Taken, target: &str) -> Result<Connection, Hindrance> {
        if self.group.with_layout(|layout| layout.would_expose(&taken.queue, target)) {
            return Err(Hindrance::Refused("its structure is not encrypted, and the message's is".to_owned()));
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
        let text = message.property(CORRELATION_TEXT).filter(|_| !is_exposed).cloned();
        Some((reply_to.clone(), text.into_iter().fold(notice, |notice, text| notice.property(CORRELATION_TEXT, text))))
    }
}

async fn back_out(mut taken: Taken) -> Result<(), CommitError> {
    taken.work.back_out().await.map_err(|error| CommitError::BackedOut(error.reason()))
}

async fn commit_move(taken: &mut Taken, mut puts: Connection) -> Result<(), Hindrance> {
    taken.work.absorb(&mut puts).map_err(CallError::from)?;
    taken.work.commit().await.map_err(Hindrance::Ended)
}

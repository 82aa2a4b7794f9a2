//! What becomes of a delivery that fails: another try, a wait on the error queue, or the poison queue.

use std::{sync::Arc, time::Duration};

use super::{
    annotations,
    error::MoveError,
    moves::{self, Staged, Taken},
    policy,
    scheduler::Scheduler,
    tally::Tally,
    tasks::Tasks,
};
use crate::client::{CommitError, Group, UnitOfWork};

/// A message that cannot be moved is held this long at first, and twice as long each time, up to the longest.
const FIRST_HOLD: Duration = Duration::from_millis(100);
const LONGEST_HOLD: Duration = Duration::from_secs(30);

pub(super) struct Retries {
    group: Group,
    tasks: Arc<Tasks>,
    tally: Arc<Tally>,
    scheduler: Arc<Scheduler>,
}

/// What a try at a move came to.
enum Attempt {
    Staged(Staged),
    Unmoved(NextStep),
}

/// For a message that was not moved.
#[derive(Clone, Copy)]
enum NextStep {
    BackOut,
    BackOutAfter(Duration),
    TryAgain,
}

impl Retries {
    pub fn new(
        group: &Group,
        tasks: &Arc<Tasks>,
        tally: &Arc<Tally>,
        scheduler: &Arc<Scheduler>,
    ) -> Self {
        Self {
            group: group.clone(),
            tasks: Arc::clone(tasks),
            tally: Arc::clone(tally),
            scheduler: Arc::clone(scheduler),
        }
    }

    pub async fn fail(self: &Arc<Self>, mut taken: Taken, reason: &str) -> Result<(), CommitError> {
        let reason = annotations::shortened(reason);
        match self.try_move(&mut taken, &reason).await? {
            Some(next) => self.take_step(taken, reason, next).await,
            None => Ok(()),
        }
    }

    /// Commits a unit together with the moves of the messages that it has returned, each with its reason.
    pub async fn commit_returning(
        self: &Arc<Self>,
        mut unit: UnitOfWork,
        returned: Vec<(Taken, String)>,
    ) -> Result<(), CommitError> {
        let mut moves = Vec::new();
        let mut unmoved = Vec::new();
        for (mut taken, reason) in returned {
            match self.stage(&mut taken, &reason).await? {
                Attempt::Staged(staged) => {
                    unit.absorb(&mut taken.unit)
                        .map_err(CommitError::BackedOut)?;
                    moves.push(staged);
                }
                Attempt::Unmoved(next) => unmoved.push((taken, reason, next)),
            }
        }
        unit.commit().await?;
        for committed in moves {
            self.note_move(committed);
        }
        for (taken, reason, next) in unmoved {
            // The commit stands, and a failure from here on backs this get out all the same.
            let _ = self.take_step(taken, reason, next).await;
        }
        Ok(())
    }

    /// Passes on a message, unless its queue has `retry` and it used up its attempts in back-outs, which no consumer
    /// may have lived to report. That one goes to the poison queue.
    pub async fn screen(self: &Arc<Self>, mut taken: Taken) -> Option<Taken> {
        if !policy::is_spent(&self.group, &taken.queue, &taken.message) {
            return Some(taken);
        }
        taken.unit.count_back_outs(false);
        // After a failure it is back on its queue, and is screened again.
        let _ = self.fail(taken, "its deliveries were backed out").await;
        None
    }

    async fn take_step(
        self: &Arc<Self>,
        mut taken: Taken,
        reason: String,
        next: NextStep,
    ) -> Result<(), CommitError> {
        if let NextStep::BackOut = next {
            return taken
                .unit
                .back_out()
                .await
                .map_err(|error| CommitError::BackedOut(error.reason()));
        }
        // Backed out at once, it would be the next delivery, and fail again and again ahead of healthy messages.
        self.tasks.spawn(Arc::clone(self).hold(taken, reason, next));
        Ok(())
    }

    async fn hold(self: Arc<Self>, mut taken: Taken, reason: String, next: NextStep) {
        let mut next = Some(next);
        let mut hold = FIRST_HOLD;
        while let Some(NextStep::TryAgain) = next {
            self.group.sleep(hold).await;
            hold = LONGEST_HOLD.min(2 * hold);
            // After a failure it is back on its queue.
            next = self.try_move(&mut taken, &reason).await.unwrap_or(None);
        }
        if let Some(NextStep::BackOutAfter(delay)) = next {
            self.group.sleep(delay.max(FIRST_HOLD)).await;
        }
    }

    /// `None` if it was moved.
    async fn try_move(
        &self,
        taken: &mut Taken,
        reason: &str,
    ) -> Result<Option<NextStep>, CommitError> {
        match self.stage(taken, reason).await? {
            Attempt::Staged(staged) => {
                taken.unit.commit().await?;
                self.note_move(staged);
                Ok(None)
            }
            Attempt::Unmoved(next) => Ok(Some(next)),
        }
    }

    fn note_move(&self, committed: Staged) {
        if let Some(later_move) = committed.later_move {
            self.scheduler.add(later_move);
        }
        match &committed.poison_queue {
            Some(poison_queue) => self.tally.note_poisoned(&committed.origin, poison_queue),
            None => self.tally.note_deferred(&committed.origin),
        }
    }

    /// By the policy as it stands now.
    async fn stage(&self, taken: &mut Taken, reason: &str) -> Result<Attempt, CommitError> {
        let group = &self.group;
        taken.unit.check().map_err(CommitError::BackedOut)?;
        let lifetime = taken.message.lifetime_after(group.platform().now());
        let policy =
            policy::policy_of(group, &taken.queue).filter(|_| lifetime != Some(Duration::ZERO));
        let Some((origin, policy)) = policy else {
            return Ok(Attempt::Unmoved(NextStep::BackOut));
        };
        taken.queue = origin;
        let deliveries = policy::deliveries_of(group, &taken.queue, &taken.message);
        let attempt = deliveries.min(policy.attempts);
        let mut message =
            annotations::failed(&taken.message, &taken.queue, attempt, reason, group.now());
        message.expiry = lifetime;
        // With its history it must fit the queue again.
        let longest =
            group.with_layout(|layout| layout.queues.get(&taken.queue).map(|queue| queue.maxmsgl));
        let fits = longest.is_some_and(|longest| message.length() <= longest.into());
        let (target, outcome, if_refused) = match (&policy.error_queue, &policy.poison_queue) {
            (_, Some(target)) if deliveries >= policy.attempts => {
                let outcome = moves::to_poison_queue(group, taken, target, message, reason).await;
                (target, outcome, NextStep::TryAgain)
            }
            (Some(target), _) if deliveries > policy.immediate && fits => {
                let outcome =
                    moves::to_error_queue(group, taken, target, message, policy.delay).await;
                (target, outcome, NextStep::BackOutAfter(policy.delay))
            }
            _ => return Ok(Attempt::Unmoved(NextStep::BackOut)),
        };
        match outcome {
            Ok(staged) => Ok(Attempt::Staged(staged)),
            Err(MoveError::Ended(error)) => Err(error),
            Err(refusal) => {
                self.tally.note_blocked(&taken.queue, target, &refusal);
                Ok(Attempt::Unmoved(if_refused))
            }
        }
    }
}

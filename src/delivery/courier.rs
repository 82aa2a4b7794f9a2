//! Moving waiting messages when they are due.
//!
//! The schedule is only an index. Whenever a queue's depth shows that it has missed something, as after a restart, a
//! recovery or a commit of unknown outcome, it is read again from the messages themselves.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use super::{Shared, annotations, retry::WOULD_EXPOSE, waiting::waiting_queues};
use crate::{
    group::{Access, Browse, CallError, Get, Mark, Placed, Syncpoint},
    model::{name::QueueName, reason::Reason, time::Time},
};

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// Reading queues again takes at most one part in this many of the time.
const REST_PER_READING: u32 = 20;
/// A target that refuses is left alone this long at first, and twice as long each time, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const MISFIT_PAUSE: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Errand {
    pub due: Time,
    pub waits_on: QueueName,
    pub placed: Placed,
    pub target: QueueName,
}

/// Why a message was not moved.
enum Obstacle {
    /// It is no longer where it was.
    Gone,
    /// It is refused for being what it is.
    Misfit(String),
    /// Any other would be refused too.
    Closed(String),
}

impl From<CallError> for Obstacle {
    fn from(error: CallError) -> Self {
        match error.reason() {
            Reason::NoMessageAvailable => Self::Gone,
            Reason::MessageTooBigForQueue | Reason::PersistentNotAllowed | Reason::DataSetNotAvailable => {
                Self::Misfit(error.to_string())
            }
            _ => Self::Closed(error.to_string()),
        }
    }
}

#[derive(Default)]
pub(super) struct Schedule {
    /// By target and the queue waited on, so that trouble with one queue holds up no other.
    lanes: BTreeMap<(QueueName, QueueName), Lane>,
    /// By queue: the messages on it that are not waiting for anything.
    strangers: BTreeMap<QueueName, usize>,
}

#[derive(Default)]
struct Lane {
    errands: BTreeSet<Errand>,
    pause: Duration,
    paused_until: Time,
}

impl Schedule {
    fn lane_of(&mut self, errand: &Errand) -> &mut Lane {
        self.lanes.entry((errand.target.clone(), errand.waits_on.clone())).or_default()
    }

    /// The errand that may go first, and when.
    fn first(&mut self) -> Option<(Time, Errand)> {
        self.lanes.retain(|_, lane| !lane.errands.is_empty());
        let heads = self
            .lanes
            .values()
            .filter_map(|lane| lane.errands.first().map(|first| (first.due.max(lane.paused_until), first)));
        heads.min().map(|(at, errand)| (at, errand.clone()))
    }

    fn known_on(&self, queue: &QueueName) -> usize {
        let lanes = self.lanes.iter().filter(|((_, waits_on), _)| waits_on == queue);
        lanes.map(|(_, lane)| lane.errands.len()).sum::<usize>() + self.strangers.get(queue).unwrap_or(&0)
    }
}

impl Shared {
    pub(super) fn schedule(&self, errand: Errand) {
        self.schedule.lock().lane_of(&errand).errands.insert(errand);
        self.rescheduled.notify_one();
    }

    pub(super) async fn carry_due_messages(self: Arc<Self>) {
        let platform = self.group.platform();
        loop {
            let first = self.schedule.lock().first();
            match first {
                Some((at, errand)) if at <= platform.now() => self.run_errand(errand).await,
                later => {
                    _ = platform.before(later.map_or(Time::NEVER, |(at, _)| at), self.rescheduled.notified()).await
                }
            }
        }
    }

    async fn run_errand(&self, errand: Errand) {
        let outcome = self.carry(&errand).await;
        if let Err(Obstacle::Misfit(cause) | Obstacle::Closed(cause)) = &outcome {
            self.note_blocked(&errand.waits_on, &errand.target, cause);
        }
        let (now, mut schedule) = (self.group.platform().now(), self.schedule.lock());
        let lane = schedule.lane_of(&errand);
        match outcome {
            Ok(()) | Err(Obstacle::Gone) => (lane.pause, _) = (Duration::ZERO, lane.errands.remove(&errand)),
            Err(Obstacle::Misfit(_)) => {
                lane.errands.remove(&errand);
                lane.errands.insert(Errand { due: now + MISFIT_PAUSE, ..errand });
            }
            Err(Obstacle::Closed(_)) => {
                lane.pause = (2 * lane.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                lane.paused_until = now + lane.pause;
            }
        }
    }

    async fn carry(&self, Errand { waits_on, placed, target, .. }: &Errand) -> Result<(), Obstacle> {
        let mut connection = self.group.connect()?;
        // A refusal by the target is no failure of the message.
        connection.count_back_outs(false);
        let output = connection.open(target, Access::OUTPUT).await?;
        let input = connection.open(waits_on, Access::INPUT_SHARED).await?;
        let message = connection.get(&input, Get::placed(Syncpoint::Yes, *placed)).await?;
        if self.would_expose(waits_on, target, &message) {
            return Err(Obstacle::Misfit(WOULD_EXPOSE.to_owned()));
        }
        connection.put(&output, annotations::released(&message), Syncpoint::Yes).await?;
        connection.commit().await.map_err(|error| Obstacle::Closed(error.to_string()))
    }

    pub(super) async fn keep_books(self: Arc<Self>) {
        loop {
            let began = self.group.now();
            let queues: BTreeSet<_> = self.group.with_layout(|layout| waiting_queues(layout).cloned().collect());
            for name in &queues {
                let Ok(status) = self.group.queue(name) else { continue };
                let available = status.depth - u64::from(status.uncommitted_puts + status.locked);
                let held = u64::from(status.uncommitted_gets + status.locked);
                // Too many matter as well: errands for what has gone would hide as many that were missed.
                let known = self.schedule.lock().known_on(name) as u64;
                if !(available..=available + held).contains(&known) {
                    // A queue that cannot be read now is tried again at the next look.
                    let _ = self.read_again(name).await;
                }
            }
            self.report(false);
            self.group.sleep(LOOK_EVERY.max((self.group.now() - began) * REST_PER_READING)).await;
        }
    }

    async fn read_again(&self, name: &QueueName) -> Result<(), CallError> {
        let mut connection = self.group.connect()?;
        let (queue, mut strangers) = (connection.open(name, Access::BROWSE).await?, 0);
        self.schedule
            .lock()
            .lanes
            .iter_mut()
            .filter(|((_, on), _)| on == name)
            .for_each(|(_, lane)| lane.errands.clear());
        let end = loop {
            match connection.browse(&queue, Browse::next()).await {
                Ok(message) => match annotations::errand_of(&message) {
                    Some((due, target)) => {
                        self.group.mark(Mark::WaitingFound);
                        self.schedule(Errand { due, waits_on: name.clone(), placed: Placed::from(&message), target });
                    }
                    None => strangers += 1,
                },
                Err(error) => break error,
            }
        };
        self.schedule.lock().strangers.insert(name.clone(), strangers);
        if end.reason() == Reason::NoMessageAvailable { Ok(()) } else { Err(end) }
    }
}

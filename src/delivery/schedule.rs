//! The waiting messages, in the order in which they are due.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    client::Placed,
    model::{name::QueueName, time::Time},
};

/// A target that refuses is left alone this long at first, and twice as long each time, up to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ScheduledMove {
    pub due: Time,
    pub waits_on: QueueName,
    pub placed: Placed,
    pub target: QueueName,
}

#[derive(Default)]
pub(super) struct Schedule {
    /// By target and the queue waited on, so that trouble with one queue holds up no other.
    queues: BTreeMap<(QueueName, QueueName), MoveQueue>,
    /// By queue: the messages on it that are not waiting for anything.
    others: BTreeMap<QueueName, usize>,
}

#[derive(Default)]
struct MoveQueue {
    moves: BTreeSet<ScheduledMove>,
    pause: Duration,
    paused_until: Time,
}

impl Schedule {
    pub fn add(&mut self, scheduled: ScheduledMove) {
        self.queue_of(&scheduled).moves.insert(scheduled);
    }

    /// The move that may go first, and when.
    pub fn first(&mut self) -> Option<(Time, ScheduledMove)> {
        self.queues.retain(|_, queue| !queue.moves.is_empty());
        let firsts = self.queues.values().filter_map(|queue| {
            let first = queue.moves.first()?;
            Some((first.due.max(queue.paused_until), first))
        });
        let (at, first) = firsts.min()?;
        Some((at, first.clone()))
    }

    /// It was made, or its message has gone.
    pub fn finish(&mut self, scheduled: &ScheduledMove) {
        let queue = self.queue_of(scheduled);
        queue.moves.remove(scheduled);
        queue.pause = Duration::ZERO;
    }

    pub fn postpone(&mut self, scheduled: ScheduledMove, due: Time) {
        let queue = self.queue_of(&scheduled);
        queue.moves.remove(&scheduled);
        queue.moves.insert(ScheduledMove { due, ..scheduled });
    }

    /// Holds up every move between the same two queues.
    pub fn pause(&mut self, scheduled: &ScheduledMove, now: Time) {
        let queue = self.queue_of(scheduled);
        queue.pause = (2 * queue.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        queue.paused_until = now + queue.pause;
    }

    /// How many of a queue's messages it knows of.
    pub fn known_on(&self, name: &QueueName) -> usize {
        let queues = self
            .queues
            .iter()
            .filter(|((_, waits_on), _)| waits_on == name);
        let moves: usize = queues.map(|(_, queue)| queue.moves.len()).sum();
        moves + self.others.get(name).unwrap_or(&0)
    }

    pub fn forget_moves_from(&mut self, name: &QueueName) {
        for ((_, waits_on), queue) in &mut self.queues {
            if waits_on == name {
                queue.moves.clear();
            }
        }
    }

    pub fn set_others_on(&mut self, name: &QueueName, messages: usize) {
        self.others.insert(name.clone(), messages);
    }

    fn queue_of(&mut self, scheduled: &ScheduledMove) -> &mut MoveQueue {
        self.queues
            .entry((scheduled.target.clone(), scheduled.waits_on.clone()))
            .or_default()
    }
}

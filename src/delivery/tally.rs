//! What a broker has done, as counts and as events that a flood of poison cannot multiply.

use std::{collections::BTreeMap, time::Duration};

use super::Shared;
use crate::{
    group::{EventKind, Mark},
    model::{name::QueueName, time::Time},
};

/// A blockage lasts, so it is reported this many times less often than poison.
const BLOCKAGE_QUIET: u32 = 60;

/// By the queue that the messages were on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub lapsed: u64,
    pub deferred: u64,
    pub poisoned: u64,
    pub blocked: u64,
}

pub(super) struct Tally {
    interval: Duration,
    counts: BTreeMap<QueueName, Counts>,
    /// By queue and poison queue: the arrivals not reported yet, and when they may be.
    poison: BTreeMap<(QueueName, QueueName), (u64, Time)>,
    /// By target: when its next refusal may be reported.
    blockages: BTreeMap<QueueName, Time>,
}

impl Tally {
    pub fn reporting_every(interval: Duration) -> Self {
        Self { interval, counts: BTreeMap::new(), poison: BTreeMap::new(), blockages: BTreeMap::new() }
    }
}

#[cfg(feature = "server")]
impl super::Broker {
    pub(crate) fn counts(&self, queue: &str) -> Counts {
        self.shared().tally.lock().counts.get(queue).copied().unwrap_or_default()
    }
}

impl Shared {
    pub(super) fn count(&self, queue: &QueueName, change: impl FnOnce(&mut Counts)) {
        let base = self.base_of(queue);
        change(self.tally.lock().counts.entry(base).or_default());
    }

    pub(super) fn note_poisoned(&self, queue: &QueueName, poison_queue: &QueueName) {
        self.group.mark(Mark::MessagePoisoned);
        self.count(queue, |counts| counts.poisoned += 1);
        self.tally.lock().poison.entry((queue.clone(), poison_queue.clone())).or_default().0 += 1;
        self.report(false);
    }

    pub(super) fn note_blocked(&self, queue: &QueueName, target: &QueueName, cause: &str) {
        self.group.mark(Mark::MoveBlocked);
        self.count(queue, |counts| counts.blocked += 1);
        let (now, mut tally) = (self.group.platform().now(), self.tally.lock());
        if tally.blockages.get(target).is_none_or(|&next| next <= now) {
            let next = now + tally.interval * BLOCKAGE_QUIET;
            tally.blockages.insert(target.clone(), next);
            let text = format!("messages stay on {queue}, since they cannot be moved to {target}: {cause}");
            self.group.publish(EventKind::MoveBlocked, target, text);
        }
    }

    /// Publishes the arrivals of poison whose turn has come, or with `all` every one.
    pub(super) fn report(&self, all: bool) {
        let (now, tally) = (self.group.platform().now(), &mut *self.tally.lock());
        for ((queue, poison_queue), (count, next)) in &mut tally.poison {
            if *count > 0 && (all || *next <= now) {
                let what = if *count == 1 { "1 message".to_owned() } else { format!("{count} messages") };
                self.group.publish(
                    EventKind::Poisoned,
                    queue,
                    format!("{what} of {queue} moved to poison queue {poison_queue}"),
                );
                (*count, *next) = (0, now + tally.interval);
            }
        }
    }
}

//! What a broker has done, as counts and as events that a flood of poison cannot multiply.

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;

use super::{error::MoveError, policy};
use crate::{
    client::{EventKind, Group, Mark},
    model::text::counted,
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
    group: Group,
    interval: Duration,
    counts: Mutex<BTreeMap<QueueName, Counts>>,
    /// By queue and poison queue.
    poison: Mutex<BTreeMap<(QueueName, QueueName), Unreported>>,
    /// By target: when its next refusal may be reported.
    blockages: Mutex<BTreeMap<QueueName, Time>>,
}

#[derive(Default)]
struct Unreported {
    messages: u64,
    not_before: Time,
}

impl Tally {
    pub fn reporting_every(group: &Group, interval: Duration) -> Self {
        Self {
            group: group.clone(),
            interval,
            counts: Mutex::default(),
            poison: Mutex::default(),
            blockages: Mutex::default(),
        }
    }

    pub fn counts(&self, queue: &str) -> Counts {
        self.counts.lock().get(queue).copied().unwrap_or_default()
    }

    pub fn note_lapsed(&self, queue: &QueueName) {
        self.count(Mark::LeaseLapsed, queue, |counts| counts.lapsed += 1);
    }

    pub fn note_deferred(&self, queue: &QueueName) {
        self.count(Mark::MessageDeferred, queue, |counts| counts.deferred += 1);
    }

    pub fn note_poisoned(&self, queue: &QueueName, poison_queue: &QueueName) {
        self.count(Mark::MessagePoisoned, queue, |counts| counts.poisoned += 1);
        self.poison
            .lock()
            .entry((queue.clone(), poison_queue.clone()))
            .or_default()
            .messages += 1;
        self.report_due();
    }

    pub fn note_blocked(&self, queue: &QueueName, target: &QueueName, cause: &MoveError) {
        self.count(Mark::MoveBlocked, queue, |counts| counts.blocked += 1);
        let now = self.group.platform().now();
        let mut blockages = self.blockages.lock();
        if blockages.get(target).is_none_or(|&next| next <= now) {
            blockages.insert(target.clone(), now + self.interval * BLOCKAGE_QUIET);
            let text = format!(
                "messages stay on {queue}, since they cannot be moved to {target}: {cause}"
            );
            self.group
                .operator()
                .publish(EventKind::MoveBlocked, target, text);
        }
    }

    /// Publishes the arrivals of poison whose turn has come.
    pub fn report_due(&self) {
        self.report(self.group.platform().now());
    }

    pub fn report_all(&self) {
        self.report(Time::NEVER);
    }

    fn report(&self, due_by: Time) {
        for ((queue, poison_queue), unreported) in &mut *self.poison.lock() {
            let what = match unreported.messages {
                _ if unreported.not_before > due_by => continue,
                0 => continue,
                messages => counted(messages, "message"),
            };
            let text = format!("{what} of {queue} moved to poison queue {poison_queue}");
            self.group
                .operator()
                .publish(EventKind::Poisoned, queue, text);
            *unreported = Unreported {
                messages: 0,
                not_before: self.group.platform().now() + self.interval,
            };
        }
    }

    fn count(&self, mark: Mark, queue: &QueueName, change: impl FnOnce(&mut Counts)) {
        self.group.probe().mark(mark);
        let base = policy::base_of(&self.group, queue);
        change(self.counts.lock().entry(base).or_default());
    }
}

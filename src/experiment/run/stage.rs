//! What every task of a run shares, from the start of the clock.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::books::Books;
use crate::{
    experiment::scenario::plan::Plan,
    group::Group,
    model::{name::QueueName, time::Time},
    platform::Platform,
};

pub(super) struct Stage {
    pub group: Group,
    pub plan: Plan,
    pub books: Arc<Books>,
    pub seed: u64,
    pub start: Time,
    pub end: Time,
    pub stations: Vec<Station>,
    /// By flow.
    station_of: Vec<usize>,
    cancelled: AtomicBool,
}

/// A queue that flows use, after any alias, and how its servers are doing.
pub(super) struct Station {
    pub queue: QueueName,
    pub waiting_on_commit: AtomicU32,
    /// Producers that are still making up for refused puts.
    pub producers_behind: AtomicU32,
    /// Something has upset the load, and no server has found the queue empty since.
    disturbed: AtomicBool,
    caught_up: Mutex<Option<Time>>,
}

/// Counts one more for as long as it lives.
pub(super) struct Counted<'a>(&'a AtomicU32);

impl Stage {
    /// Starts the clock.
    pub fn new(group: Group, plan: Plan, books: Arc<Books>, seed: u64) -> Self {
        let mut stations: Vec<Station> = Vec::new();
        let mut station_of = Vec::new();
        for flow in &plan.flows {
            let queue = plan.queue_of(flow);
            let known = stations.iter().position(|station| station.queue == *queue);
            station_of.push(known.unwrap_or(stations.len()));
            stations.extend(known.is_none().then(|| Station::new(queue.clone())));
            if flow.backlog > 0 {
                stations[station_of[station_of.len() - 1]].disturb();
            }
        }
        let start = group.platform().now();
        Self {
            end: start + plan.run.duration,
            group,
            plan,
            books,
            seed,
            start,
            stations,
            station_of,
            cancelled: AtomicBool::new(false),
        }
    }

    pub fn platform(&self) -> &Platform {
        self.group.platform()
    }

    pub fn now(&self) -> Time {
        self.platform().now()
    }

    /// Has every task of the run end at its next step.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_past(&self, time: Time) -> bool {
        self.now() >= time || self.cancelled.load(Relaxed)
    }

    pub fn station(&self, flow: usize) -> &Station {
        &self.stations[self.station_of[flow]]
    }

    /// A time on the group's clock, as seconds into the run.
    pub fn seconds_at(&self, time: Duration) -> f64 {
        time.saturating_sub(self.start.since_zero()).as_secs_f64()
    }
}

/// A stream of its own for each use, so that every layout meets the same load whatever else differs.
pub(super) fn random_stream(seed: u64, purpose: [u64; 3]) -> Xoshiro256PlusPlus {
    let mixed = purpose
        .into_iter()
        .fold(seed, |mixed, part| (mixed ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29));
    Xoshiro256PlusPlus::seed_from_u64(mixed)
}

impl Station {
    fn new(queue: QueueName) -> Self {
        let (waiting_on_commit, producers_behind) = (AtomicU32::new(0), AtomicU32::new(0));
        Self {
            queue,
            waiting_on_commit,
            producers_behind,
            disturbed: AtomicBool::new(false),
            caught_up: Mutex::new(None),
        }
    }

    pub fn disturb(&self) {
        *self.caught_up.lock() = None;
        self.disturbed.store(true, Relaxed);
    }

    pub fn is_disturbed(&self) -> bool {
        self.disturbed.load(Relaxed)
    }

    pub fn found_empty(&self, now: Time) {
        if self.producers_behind.load(Relaxed) == 0 && self.is_disturbed() {
            self.disturbed.store(false, Relaxed);
            *self.caught_up.lock() = Some(now);
        }
    }

    pub fn caught_up(&self) -> Option<Time> {
        *self.caught_up.lock()
    }
}

impl<'a> Counted<'a> {
    pub fn among(count: &'a AtomicU32) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

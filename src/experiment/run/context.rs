//! What every task of a run shares, from the start of the clock.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    failures::Failures,
    queue_progress::{QueueProgress, Stations},
    stats::RunStats,
};
use crate::{
    client::Group,
    model::{name::StructureName, time::Time},
    platform::Platform,
    scenario::plan::Plan,
};

pub(super) struct RunContext {
    pub group: Group,
    pub plan: Arc<Plan>,
    pub stats: Arc<RunStats>,
    pub seed: u64,
    pub start: Time,
    pub end: Time,
    pub queues: Stations,
    pub failures: Option<Failures>,
    /// When the events at "worst" came, where they waited for a backup.
    worst_at: OnceLock<Duration>,
    cancelled: AtomicBool,
}

impl RunContext {
    /// Starts the clock.
    pub fn new(group: Group, plan: Arc<Plan>, stats: Arc<RunStats>, seed: u64) -> Self {
        let queues = Stations::of(&plan);
        let cancelled = AtomicBool::new(false);
        let failures = Failures::of(&group, &plan);
        let start = group.platform().now();
        Self {
            end: start + plan.run.duration,
            group,
            plan,
            stats,
            seed,
            start,
            queues,
            failures,
            worst_at: OnceLock::new(),
            cancelled,
        }
    }

    pub fn platform(&self) -> &Platform {
        self.group.platform()
    }

    pub fn now(&self) -> Time {
        self.platform().now()
    }

    pub fn note_worst_moment(&self) {
        self.worst_at.get_or_init(|| self.now() - self.start);
    }

    pub fn worst_at(&self) -> Option<Duration> {
        self.worst_at.get().copied()
    }

    /// Has every task of the run end at its next step.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn is_past(&self, time: Time) -> bool {
        self.now() >= time || self.cancelled.load(Relaxed)
    }

    pub fn progress(&self, flow: usize) -> &QueueProgress {
        self.queues.of_flow(flow)
    }

    /// The queues that are on these structures.
    pub fn queues_on(&self, structures: &[StructureName]) -> Vec<&QueueProgress> {
        let home = |progress: &QueueProgress| self.plan.layout.structure_of(&progress.queue);
        self.queues
            .iter()
            .filter(|progress| home(progress).is_some_and(|(name, _)| structures.contains(name)))
            .collect()
    }

    /// So many seconds into the run, or [`Time::NEVER`] if that is no number.
    pub fn time_at(&self, seconds: f64) -> Time {
        match Duration::try_from_secs_f64(seconds.abs()) {
            Ok(span) if seconds < 0.0 => self.start - span,
            Ok(span) => self.start + span,
            Err(_) => Time::NEVER,
        }
    }

    /// A time on the group's clock, as seconds into the run.
    pub fn seconds_at(&self, time: Duration) -> f64 {
        time.saturating_sub(self.start.since_zero()).as_secs_f64()
    }
}

/// A stream of its own for each use, so that every layout meets the same load whatever else differs.
pub(super) fn random_stream(seed: u64, purpose: [u64; 3]) -> Xoshiro256PlusPlus {
    let mixed = purpose.into_iter().fold(seed, |mixed, part| {
        (mixed ^ part)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    });
    Xoshiro256PlusPlus::seed_from_u64(mixed)
}

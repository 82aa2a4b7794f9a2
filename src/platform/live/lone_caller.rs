//! Keeps awake a caller that has the logs to itself and commits back to back.
//!
//! Waking a core that has gone idle can take as long as a fast sync. Among several callers that wait overlaps with the
//! next force, but a lone one would pay it at every commit.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// Forces further apart than this mean a slow disk or a light load, and neither is worth a busy core.
const CYCLE: Duration = Duration::from_micros(750);
const FORCES_TO_BE_SURE: u32 = 8;

#[derive(Default)]
pub(super) struct LoneCaller {
    last_force: Mutex<Option<(usize, Instant)>>,
    streak: AtomicU32,
}

impl LoneCaller {
    pub fn note_force(&self, log: usize, was_alone: bool, now: Instant) {
        let last = self.last_force.lock().replace((log, now));
        let goes_on = was_alone && last.is_some_and(|(last_log, at)| last_log == log && now - at < CYCLE);
        self.streak.store(if goes_on { self.streak.load(Relaxed).saturating_add(1) } else { 0 }, Relaxed);
    }

    fn is_present(&self) -> bool {
        self.streak.load(Relaxed) >= FORCES_TO_BE_SURE
    }

    /// Other tasks run meanwhile.
    pub async fn stay_awake_until(&self, is_ready: impl Fn() -> bool) {
        let Some(began) = self.is_present().then(Instant::now) else { return };
        while !is_ready() && began.elapsed() < CYCLE {
            tokio::task::yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn company_another_log_or_a_pause_ends_it() {
        for (log, was_alone, pause) in [(0, false, CYCLE / 2), (1, true, CYCLE / 2), (0, true, CYCLE)] {
            let (caller, now) = (LoneCaller::default(), Instant::now());
            (0..=FORCES_TO_BE_SURE).for_each(|_| caller.note_force(0, true, now));
            assert!(caller.is_present());
            caller.note_force(log, was_alone, now + pause);
            assert!(!caller.is_present());
        }
    }
}

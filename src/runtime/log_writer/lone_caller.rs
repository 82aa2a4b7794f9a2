//! Keeps awake a caller that has a real disk's logs to itself and commits back to back.
//!
//! Waking a core that has gone idle can take as long as a fast sync. Among several callers that wait overlaps with the
//! next force, but a lone one would pay it at every commit.

use std::{
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{
    model::{index::MemberIndex, time::Time},
    platform::Platform,
};

/// Forces further apart than this mean a slow disk or a light load, and neither is worth a busy core.
const CYCLE: Duration = Duration::from_micros(750);
const FORCES_TO_BE_SURE: u32 = 8;

#[derive(Default)]
pub(in crate::runtime) struct LoneCaller {
    last_force: Mutex<Option<(MemberIndex, Time)>>,
    streak: AtomicU32,
}

impl LoneCaller {
    /// `was_alone` if it served one append, and no other was waiting.
    pub(super) fn note_force(&self, log: MemberIndex, was_alone: bool, now: Time) {
        let last = self.last_force.lock().replace((log, now));
        let goes_on =
            was_alone && last.is_some_and(|(last_log, at)| last_log == log && now - at < CYCLE);
        let streak = if goes_on {
            self.streak.load(Relaxed).saturating_add(1)
        } else {
            0
        };
        self.streak.store(streak, Relaxed);
    }

    #[inline]
    pub fn is_present(&self) -> bool {
        self.streak.load(Relaxed) >= FORCES_TO_BE_SURE
    }

    /// Other tasks run meanwhile. It may return early.
    pub async fn stay_awake_until(&self, platform: &Platform, is_ready: impl Fn() -> bool) {
        let deadline = platform.now() + CYCLE;
        while !is_ready() && platform.now() < deadline {
            platform.yield_now().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::index::Index;

    #[test]
    fn company_another_log_or_a_pause_ends_it() {
        for (log, was_alone, pause) in [
            (0, false, CYCLE / 2),
            (1, true, CYCLE / 2),
            (0, true, CYCLE),
        ] {
            let caller = LoneCaller::default();
            for _ in 0..=FORCES_TO_BE_SURE {
                caller.note_force(MemberIndex::new(0), true, Time::default());
            }
            assert!(caller.is_present());
            caller.note_force(MemberIndex::new(log), was_alone, Time::default() + pause);
            assert!(!caller.is_present());
        }
    }
}

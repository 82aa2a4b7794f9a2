//! When the writer of a real disk's log waits for a moment, on its own thread, before it takes the next batch.

use std::{sync::Arc, thread, time::Duration};

use crate::{model::time::Time, platform::Platform, qmgr::tables::log_queue::Progress};

/// How long the writer looks for more work before it sleeps. A caller that has just been answered is usually back
/// within this, and waking a sleeping thread costs a fifth of a fast sync.
const LINGER: Duration = Duration::from_micros(80);
const WAIT_FOR_COMPANY: Duration = Duration::from_micros(160);
const FORCES_AFTER_VAIN_WAIT: u32 = 8;

pub(super) struct Pacing {
    progress: Arc<Progress>,
    /// The appends that the last force answered, and those that were waiting then.
    company: u64,
    forces_without_waiting: u32,
    idle_since: Option<Time>,
    /// Lingering stops while it does not pay, so a light load burns no time.
    lingers: bool,
}

impl Pacing {
    pub fn new(progress: Arc<Progress>) -> Self {
        Self {
            progress,
            company: 0,
            forces_without_waiting: 0,
            idle_since: None,
            lingers: false,
        }
    }

    /// Callers that have just been answered are often back at once. Without this they would fall into two parties,
    /// each of which waits out the other's force.
    pub fn before_batch(&mut self, platform: &Platform) {
        if self.forces_without_waiting > 0 {
            self.forces_without_waiting -= 1;
        } else if self.company > 1 && !self.spin_until(self.company, WAIT_FOR_COMPANY, platform) {
            self.forces_without_waiting = FORCES_AFTER_VAIN_WAIT;
        }
        self.idle_since = (self.unforced() == 0).then(|| platform.now());
        if self.lingers {
            self.spin_until(1, LINGER, platform);
        }
    }

    pub fn after_batch(&mut self, platform: &Platform) {
        if let Some(since) = self.idle_since {
            self.lingers = platform.now() - since < 2 * LINGER;
        }
    }

    /// Call it before the force's appends are applied. Says whether there was only one.
    pub fn after_force(&mut self) -> bool {
        self.company = self.unforced();
        self.company == 1
    }

    fn unforced(&self) -> u64 {
        self.progress.appended() - self.progress.forced()
    }

    /// Says whether that many appends came in time.
    fn spin_until(&self, appends: u64, limit: Duration, platform: &Platform) -> bool {
        let deadline = platform.now() + limit;
        while self.unforced() < appends {
            if platform.now() >= deadline {
                return false;
            }
            thread::yield_now();
        }
        true
    }
}

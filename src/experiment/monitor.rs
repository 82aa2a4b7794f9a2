//! Telling the caller what some runs will take, and how far they have come.

use std::{fmt, sync::Arc, time::Duration};

/// What some runs are expected to take of this machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// Until all have ended.
    pub time: Duration,
    /// The most memory at once.
    pub bytes: u64,
}

/// Observers of a long piece of work. By default there are none.
#[derive(Clone, Default)]
#[must_use]
pub struct Monitor {
    estimate: Option<Arc<dyn Fn(Estimate) + Send + Sync>>,
    progress: Option<Arc<dyn Fn(f64) + Send + Sync>>,
}

impl Monitor {
    /// Tells `observer` what runs will take, before the first starts. Planning makes several sets of runs.
    pub fn on_estimate(mut self, observer: impl Fn(Estimate) + Send + Sync + 'static) -> Self {
        self.estimate = Some(Arc::new(observer));
        self
    }

    /// Tells `observer` now and then how much of those runs is done, from 0 to 1.
    pub fn on_progress(mut self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(observer));
        self
    }

    pub(super) fn estimate(&self, estimate: Estimate) {
        if let Some(observer) = &self.estimate {
            observer(estimate);
        }
    }

    pub(super) fn progress(&self, done: f64) {
        if let Some(observer) = &self.progress {
            observer(done);
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

//! Instruments for testing the engine itself.

use std::sync::Arc;

use crate::{qmgr::Mark, runtime::Runtime};

pub(crate) struct Probe<'a>(&'a Arc<Runtime>);

impl<'a> Probe<'a> {
    pub(super) fn of(runtime: &'a Arc<Runtime>) -> Self {
        Self(runtime)
    }

    pub fn mark(self, mark: Mark) {
        self.0.lock().mark(mark);
    }

    pub fn has_reached(self, mark: Mark) -> bool {
        self.0.lock().marks().has(mark)
    }

    /// How often each rare path has run.
    pub fn rare_paths(self) -> Vec<(&'static str, u64)> {
        self.0.lock().marks().counts().collect()
    }

    /// From now on, checks after each turn at the lock that the state agrees with itself.
    pub fn start_self_check(self) {
        self.0.lock().start_self_check();
    }

    /// The first thing that the check found wrong.
    pub fn self_check_fault(self) -> Option<String> {
        self.0.lock().self_check_fault()
    }
}

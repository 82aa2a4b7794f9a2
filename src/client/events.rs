//! Reading a group's events.

use std::{fmt, sync::Arc};

use crate::{qmgr::Event, runtime::Runtime};

/// A reader of a group's events. One that falls 10,000 behind misses the oldest.
pub struct Events {
    runtime: Arc<Runtime>,
    next: u64,
}

impl Events {
    pub(super) fn starting_at(runtime: &Arc<Runtime>, next: u64) -> Self {
        Self {
            runtime: Arc::clone(runtime),
            next,
        }
    }

    /// The number of the event that comes next.
    pub(crate) fn position(&self) -> u64 {
        self.next
    }

    /// The next event, if it has happened yet.
    pub fn try_next(&mut self) -> Option<Event> {
        self.runtime.lock().journal().read(&mut self.next)
    }

    /// Waits for the next event. `None` once the group has stopped.
    pub async fn next(&mut self) -> Option<Event> {
        let reading = self
            .runtime
            .until(|state| match state.journal().read(&mut self.next) {
                None if !state.is_stopped() => None,
                event => Some(event),
            });
        reading.await
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("next", &self.next)
            .finish_non_exhaustive()
    }
}

//! Halting the group when its own code panics. It must not run on with half-changed state or without a log writer.

use std::{sync::Arc, thread};

use super::{EventKind, shared::Shared, state::State};

/// Halts the group if a panic unwinds through it.
pub(super) struct PanicGuard(Arc<Shared>);

impl Shared {
    /// For a task that others wait on.
    pub fn halt_on_panic(self: &Arc<Self>) -> PanicGuard {
        PanicGuard(Arc::clone(self))
    }
}

impl Drop for PanicGuard {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.lock().halt_after_panic();
        }
    }
}

impl State {
    /// Answers everyone who waits. It relies on no count or index, since a second panic would abort the process.
    #[cold]
    pub fn halt_after_panic(&mut self) {
        if std::mem::replace(&mut self.panicked, true) {
            return;
        }
        self.stopped = true;
        self.powered = false;
        self.self_check = None;
        self.effects.jobs.clear();
        self.fence_everyone();
        for (_, queue) in &mut self.queues {
            self.effects.wakers.extend(queue.waiters.take_all().map(|(_, waker)| waker));
        }
        let group = self.catalogue.group.clone();
        let text = "the group has halted after an internal error; open it again to recover from its logs".to_owned();
        self.publish(EventKind::Halted, &group, text);
    }
}

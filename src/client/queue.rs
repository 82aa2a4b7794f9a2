//! An open queue.

use std::{fmt, sync::Arc};

use super::unit_of_work::UnitOfWork;
use crate::{
    model::{
        index::{HandleIndex, SessionIndex},
        message::Received,
        time::Time,
    },
    qmgr::{
        CallError, Get,
        calls::{Caller, open},
    },
    runtime::{Runtime, calls},
};

/// An open queue. It belongs to the connection that opened it, and closes when dropped.
///
/// Once its structure has failed, it gives 2373 for good: open the queue again.
pub struct Queue {
    runtime: Arc<Runtime>,
    session: SessionIndex,
    handle: HandleIndex,
}

impl Queue {
    pub(super) fn new(runtime: &Arc<Runtime>, session: SessionIndex, handle: HandleIndex) -> Self {
        Self {
            runtime: Arc::clone(runtime),
            session,
            handle,
        }
    }

    /// Its handle, if it is one of this group's.
    #[inline]
    pub(super) fn handle_in(&self, runtime: &Arc<Runtime>) -> Option<HandleIndex> {
        Arc::ptr_eq(&self.runtime, runtime).then_some(self.handle)
    }

    /// Whether it and its connection still work.
    pub(crate) fn is_usable(&self) -> bool {
        open::port(&self.runtime.lock(), self.session, self.handle).is_ok()
    }

    /// A get in a unit that its connection began, which leaves the connection free for other calls meanwhile.
    pub(crate) async fn get_in(
        &mut self,
        unit: &mut UnitOfWork,
        options: Get,
    ) -> Result<Received, CallError> {
        let caller = Caller {
            session: self.session,
            handle: self.handle,
            context: unit.context(),
        };
        calls::get(&self.runtime, caller, &options.into(), &mut Time::default()).await
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        open::close(&mut self.runtime.lock(), self.handle);
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").finish_non_exhaustive()
    }
}

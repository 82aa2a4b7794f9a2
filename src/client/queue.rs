//! An open queue.

use std::{fmt, sync::Arc};

use super::{
    observed::Observed,
    observer::{CallKind, Handled},
    unit_of_work::UnitOfWork,
};
use crate::{
    model::{
        definition::{PropertyControl, QueueDefinition},
        id::Id,
        index::{HandleIndex, SessionIndex},
        message::{Message, Received},
        name::QueueName,
        reason::Reason,
        time::Time,
    },
    qmgr::{
        CallError, Get, Placed, Request, Syncpoint,
        calls::{Caller, dynamic, open},
        tables::sessions::Destination,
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
    /// Set if its connection is observed.
    opened_as: Option<Arc<str>>,
}

/// The local queue that a handle leads to.
pub(crate) struct OpenQueue<'a> {
    pub name: &'a QueueName,
    pub definition: &'a QueueDefinition,
    /// The alias's, if it was opened through one.
    pub propctl: PropertyControl,
    /// Set if it is a transmission queue on the way to this.
    pub destination: Option<&'a Destination>,
}

impl Queue {
    pub(super) fn new(runtime: &Arc<Runtime>, session: SessionIndex, handle: HandleIndex) -> Self {
        Self {
            runtime: Arc::clone(runtime),
            session,
            handle,
            opened_as: None,
        }
    }

    pub(super) fn opened_as(mut self, name: Arc<str>) -> Self {
        self.opened_as = Some(name);
        self
    }

    pub(super) async fn put_observed(
        &self,
        observed: &Observed,
        caller: Caller,
        message: Message,
        syncpoint: Syncpoint,
    ) -> Result<(Id, Placed), CallError> {
        let in_syncpoint = syncpoint.covers(message.persistent == Some(true));
        let handled = Handled::to_put(&message, in_syncpoint, self.name());
        let putting = async { Ok(calls::put(&self.runtime, caller, message, syncpoint).await?) };
        let message_of = |&(id, _): &(Id, Placed)| Some(Handled { id, ..handled });
        observed
            .call(CallKind::Put, self.opened_as.clone(), putting, message_of)
            .await
    }

    pub(super) async fn get_observed(
        &self,
        observed: &Observed,
        caller: Caller,
        request: Request,
    ) -> Result<Received, CallError> {
        let syncpoint = request.syncpoint();
        let kind = syncpoint.map_or(CallKind::Browse, |_| CallKind::Get);
        let getting =
            async { calls::get(&self.runtime, caller, &request, &mut Time::default()).await };
        let message_of = |message: &Received| {
            let in_syncpoint =
                syncpoint.is_some_and(|syncpoint| syncpoint.covers(message.is_persistent()));
            Some(Handled::received(message, in_syncpoint, self.name()))
        };
        observed
            .call(kind, self.opened_as.clone(), getting, message_of)
            .await
    }

    /// The name of the local queue that it leads to, unless that has failed or gone.
    pub fn name(&self) -> Option<QueueName> {
        self.with_details(|queue| queue.name.clone()).ok()
    }

    /// Looks, under the group's lock, at what it leads to.
    pub(crate) fn with_details<T>(&self, look: impl FnOnce(OpenQueue) -> T) -> Result<T, Reason> {
        let state = self.runtime.lock();
        let port = open::port(&state, self.session, self.handle)?;
        let queue = &state.objects()[port.list.index];
        let path = state.sessions()[self.handle].path();
        let alias = path
            .alias
            .as_ref()
            .and_then(|name| state.objects().layout().aliases.get(name));
        Ok(look(OpenQueue {
            name: queue.name(),
            definition: queue.definition(),
            propctl: alias.map_or(queue.definition().propctl, |alias| alias.propctl),
            destination: path.destination.as_deref(),
        }))
    }

    /// For a temporary queue, which no command can reach.
    pub(crate) fn redefine(&self, change: impl FnOnce(&mut QueueDefinition)) -> Result<(), Reason> {
        dynamic::redefine(&mut self.runtime.lock(), self.session, self.handle, change)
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
        if let Some(observed) = unit.observed() {
            return self.get_observed(observed, caller, options.into()).await;
        }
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

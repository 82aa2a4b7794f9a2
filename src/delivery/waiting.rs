//! Putting a message on a queue to wait: an error queue, or the delay queue of its structure.

use std::time::Duration;

use super::{Broker, Shared, annotations, courier::Errand, queue_name};
use crate::{
    group::{Access, AdminError, CallError, CommitError, Connection, StructureStatus, Syncpoint},
    model::{
        definition::{QueueDefinition, expiry_cap},
        id::Id,
        layout::Layout,
        message::{MAX_MESSAGE_BYTES, Message, Received},
        name::QueueName,
        reason::Reason,
        space::{self, MAX_IN_FACILITY_BYTES},
    },
};

/// With a structure's name. On the same structure, a delayed message is as recoverable and as secret as it will be.
const DELAY_QUEUE_STEM: &str = "PLEXQ.DELAYED.";

/// Every queue on which messages may be waiting.
pub(crate) fn waiting_queues(layout: &Layout) -> impl Iterator<Item = &QueueName> {
    layout.queues.iter().flat_map(|(name, queue)| {
        let error_queue = queue.retry.as_ref().and_then(|policy| policy.error_queue.as_ref());
        error_queue.into_iter().chain(name.starts_with(DELAY_QUEUE_STEM).then_some(name))
    })
}

/// A move holds its message twice until it commits. A structure full of waiting messages would never drain.
pub(crate) fn has_room_for_move(status: &StructureStatus) -> bool {
    let longest = u64::from(space::elements(MAX_IN_FACILITY_BYTES));
    status.entries_used < status.entries && status.elements_used + longest <= status.elements
}

impl Broker {
    /// Puts a message that reaches its queue after `delay`, and returns its MsgId. Meanwhile it is on the queue
    /// `PLEXQ.DELAYED.` and its structure's name, which is defined when it is first needed. Its expiry counts from now.
    ///
    /// # Errors
    /// As for a put to that queue now.
    pub async fn send(&self, queue: &str, mut message: Message, delay: Duration) -> Result<Id, CallError> {
        let shared = self.shared();
        let mut connection = shared.group.connect()?;
        if delay.is_zero() {
            return connection.put_one(queue, message, Syncpoint::No).await;
        }
        // A put that is backed out meets every check that the real one will.
        connection.put_one(queue, message.clone(), Syncpoint::Yes).await?;
        connection.back_out().await?;
        shared.group.with_layout(|layout| settle(&mut message, queue, layout)).ok_or(Reason::UnknownObjectName)?;

        let delay_queue = shared.delay_queue_beside(queue).await?;
        let (id, errand) =
            shared.put_to_wait(&mut connection, &delay_queue, &queue_name(queue)?, message, delay).await?;
        connection.commit().await.map_err(CommitError::reason)?;
        shared.schedule(errand);
        Ok(id)
    }
}

/// Gives a message what a put to that queue or alias would.
fn settle(message: &mut Message, name: &str, layout: &Layout) -> Option<()> {
    let (alias, (_, queue)) = (layout.aliases.get(name), layout.resolve(name)?);
    message.persistent.get_or_insert(alias.map_or(queue.defpsist, |alias| alias.defpsist));
    message.priority.get_or_insert(alias.map_or(queue.defprty, |alias| alias.defprty));
    let caps = [queue.capexpry, alias.and_then(|alias| alias.capexpry)].map(expiry_cap);
    message.expiry = caps.into_iter().chain([message.expiry]).flatten().min();
    Some(())
}

impl Shared {
    /// Notes whether a message that is to lie on one queue may go on to the other in the clear, since the definitions
    /// can change meanwhile.
    pub(super) fn bound_for(&self, target: &str, lies_on: &str, message: Message) -> Message {
        annotations::marked_plain(message, self.group.with_layout(|layout| layout.would_expose(lies_on, target)))
    }

    pub(super) fn would_expose(&self, lies_on: &str, target: &str, message: &Received) -> bool {
        !annotations::is_plain(message) && self.group.with_layout(|layout| layout.would_expose(lies_on, target))
    }

    /// Under syncpoint, which is to be backed out after an error. Once it is committed, the errand is to be scheduled.
    pub(super) async fn put_to_wait(
        &self,
        connection: &mut Connection,
        waits_on: &QueueName,
        target: &QueueName,
        message: Message,
        delay: Duration,
    ) -> Result<(Id, Errand), CallError> {
        let (queue, due) = (connection.open(waits_on, Access::OUTPUT).await?, self.group.platform().now() + delay);
        let message = self.bound_for(target, waits_on, annotations::waiting(message, target, due));
        let (id, placed) = connection.place(&queue, message, Syncpoint::Yes).await?;
        let structure = self.group.with_layout(|layout| layout.structure_of(waits_on).map(|(name, _)| name.clone()));
        if !structure.and_then(|name| self.group.structure(&name).ok()).as_ref().is_some_and(has_room_for_move) {
            return Err(Reason::StorageMediumFull.into());
        }
        Ok((id, Errand { due, waits_on: waits_on.clone(), placed, target: target.clone() }))
    }

    pub(super) async fn delay_queue_beside(&self, queue: &str) -> Result<QueueName, CallError> {
        let structure = self.group.with_layout(|layout| layout.structure_of(queue).map(|(name, _)| name.clone()));
        let structure = structure.ok_or(Reason::StructureError)?;
        let name = queue_name(&format!("{DELAY_QUEUE_STEM}{structure}"))?;
        if !self.group.with_layout(|layout| layout.queues.contains_key(&name)) {
            let descr = "Messages that wait for their time".to_owned();
            let definition = QueueDefinition { descr, maxmsgl: MAX_MESSAGE_BYTES, ..QueueDefinition::on(structure) };
            self.group.define_queue(&name, definition).await.map_err(|error| match error {
                AdminError::Definition(_) => Reason::StorageMediumFull,
                _ => Reason::QueueManagerNotAvailable,
            })?;
        }
        Ok(name)
    }
}

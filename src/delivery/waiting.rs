//! Putting a message on a queue to wait: an error queue, or the delay queue of its structure.

use std::time::Duration;

use super::{Broker, Shared, annotations, courier::Errand, queue_name};
use crate::{
    group::{Access, AdminError, CallError, CommitError, Connection, Syncpoint},
    model::{
        definition::QueueDefinition,
        id::Id,
        layout::Layout,
        message::{MAX_MESSAGE_BYTES, Message},
        name::QueueName,
        reason::Reason,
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
        let defaults = shared.group.with_layout(|layout| match layout.aliases.get(queue) {
            Some(alias) => Some((alias.defpsist, alias.defprty)),
            None => layout.queues.get(queue).map(|queue| (queue.defpsist, queue.defprty)),
        });
        let (persistent, priority) = defaults.ok_or(Reason::UnknownObjectName)?;
        (message.persistent, message.priority) =
            (message.persistent.or(Some(persistent)), message.priority.or(Some(priority)));

        let delay_queue = shared.delay_queue_beside(queue).await?;
        let errand = shared.put_to_wait(&mut connection, &delay_queue, &queue_name(queue)?, message, delay).await?;
        connection.commit().await.map_err(CommitError::reason)?;
        let id = errand.placed.id;
        shared.schedule(errand);
        Ok(id)
    }
}

impl Shared {
    /// Under syncpoint. Once that is committed, the errand is to be scheduled.
    pub(super) async fn put_to_wait(
        &self,
        connection: &mut Connection,
        waits_on: &QueueName,
        target: &QueueName,
        message: Message,
        delay: Duration,
    ) -> Result<Errand, CallError> {
        let (queue, due) = (connection.open(waits_on, Access::OUTPUT).await?, self.group.platform().now() + delay);
        let message = annotations::waiting(message, target, due);
        let placed = connection.place(&queue, message, Syncpoint::Yes).await?;
        Ok(Errand { due, waits_on: waits_on.clone(), placed, target: target.clone() })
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

//! Putting a message on a queue to wait: an error queue, or the delay queue of its structure.

use std::time::Duration;

use super::{annotations, schedule::ScheduledMove};
use crate::{
    client::{
        Access, AdminError, CallError, CommitError, Connection, Group, StructureStatus, Syncpoint,
    },
    model::{
        definition::{QueueDefinition, expiry_cap},
        id::Id,
        layout::Layout,
        message::{MAX_MESSAGE_BYTES, Message},
        name::{QueueName, StructureName},
        reason::Reason,
        space::{self, MAX_IN_FACILITY_BYTES},
    },
};

/// With a structure's name. On the same structure, a delayed message is as recoverable and as secret as it will be.
const DELAY_QUEUE_STEM: &str = "PLEXQ.DELAYED.";

/// Every queue on which messages may be waiting.
pub(crate) fn waiting_queues(layout: &Layout) -> impl Iterator<Item = &QueueName> {
    layout.queues.iter().flat_map(|(name, queue)| {
        let error_queue = queue
            .retry
            .as_ref()
            .and_then(|policy| policy.error_queue.as_ref());
        error_queue
            .into_iter()
            .chain(name.starts_with(DELAY_QUEUE_STEM).then_some(name))
    })
}

/// A move holds its message twice until it commits. A structure full of waiting messages would never drain.
pub(crate) fn has_room_for_move(status: &StructureStatus) -> bool {
    let longest = u64::from(space::elements(MAX_IN_FACILITY_BYTES));
    status.entries_used < status.entries && status.elements_used + longest <= status.elements
}

/// Puts a message on its structure's delay queue, and commits.
pub(super) async fn send_later(
    group: &Group,
    queue: &str,
    mut message: Message,
    delay: Duration,
) -> Result<(Id, ScheduledMove), CallError> {
    let mut connection = group.connect_for(queue)?;
    // A put that is backed out meets every check that the real one will.
    connection
        .put_one(queue, message.clone(), Syncpoint::Yes)
        .await?;
    connection.back_out().await?;
    group
        .with_layout(|layout| settle(&mut message, queue, layout))
        .ok_or(Reason::UnknownObjectName)?;

    let delay_queue = delay_queue_beside(group, queue).await?;
    let sent = put(
        group,
        &mut connection,
        &delay_queue,
        &queue_name(queue)?,
        message,
        delay,
    )
    .await?;
    connection.commit().await.map_err(CommitError::reason)?;
    Ok(sent)
}

/// Gives a message what a put to that queue or alias would.
fn settle(message: &mut Message, name: &str, layout: &Layout) -> Option<()> {
    let alias = layout.aliases.get(name);
    let (_, queue) = layout.resolve(name)?;
    message
        .persistent
        .get_or_insert(alias.map_or(queue.defpsist, |alias| alias.defpsist));
    message
        .priority
        .get_or_insert(alias.map_or(queue.defprty, |alias| alias.defprty));
    let caps = [queue.capexpry, alias.and_then(|alias| alias.capexpry)].map(expiry_cap);
    message.expiry = caps.into_iter().chain([message.expiry]).flatten().min();
    Some(())
}

/// Notes whether a message that is to lie on one queue may go on to the other in the clear, since the definitions can
/// change meanwhile.
pub(super) fn bound_for(group: &Group, target: &str, lies_on: &str, message: Message) -> Message {
    annotations::marked_plain(
        message,
        group.with_layout(|layout| layout.would_expose(lies_on, target)),
    )
}

/// Under syncpoint, which is to be backed out after an error. Once it is committed, the move is to be scheduled.
pub(super) async fn put(
    group: &Group,
    connection: &mut Connection,
    waits_on: &QueueName,
    target: &QueueName,
    message: Message,
    delay: Duration,
) -> Result<(Id, ScheduledMove), CallError> {
    let queue = connection.open(waits_on, Access::OUTPUT).await?;
    let due = group.platform().now() + delay;
    let message = bound_for(
        group,
        target,
        waits_on,
        annotations::waiting(message, target, due),
    );
    let (id, placed) = connection.place(&queue, message, Syncpoint::Yes).await?;
    let status = structure_of(group, waits_on).and_then(|name| group.structure(&name).ok());
    if !status.as_ref().is_some_and(has_room_for_move) {
        return Err(Reason::StorageMediumFull.into());
    }
    Ok((
        id,
        ScheduledMove {
            due,
            waits_on: waits_on.clone(),
            placed,
            target: target.clone(),
        },
    ))
}

/// It is defined when it is first needed.
pub(super) async fn delay_queue_beside(group: &Group, queue: &str) -> Result<QueueName, CallError> {
    let structure = structure_of(group, queue).ok_or_else(|| {
        let cause = format!(
            "a delayed message waits on its queue's structure, and {queue} is not a shared queue"
        );
        CallError::because(Reason::FunctionNotSupported, cause)
    })?;
    let name = queue_name(&format!("{DELAY_QUEUE_STEM}{structure}"))?;
    if !group.with_layout(|layout| layout.queues.contains_key(&name)) {
        let descr = "Messages that wait for their time".to_owned();
        let definition = QueueDefinition {
            descr,
            maxmsgl: MAX_MESSAGE_BYTES,
            ..QueueDefinition::on(structure)
        };
        group
            .define_queue(&name, definition)
            .await
            .map_err(|error| match error {
                AdminError::Definition(_) => {
                    let cause = format!("a delayed message waits on the queue {name}, which cannot be defined: {error}");
                    CallError::because(Reason::ResourceProblem, cause)
                }
                _ => Reason::QueueManagerNotAvailable.into(),
            })?;
    }
    Ok(name)
}

fn structure_of(group: &Group, queue: &str) -> Option<StructureName> {
    group.with_layout(|layout| layout.structure_of(queue).map(|(name, _)| name.clone()))
}

pub(crate) fn queue_name(name: &str) -> Result<QueueName, Reason> {
    name.parse().map_err(|_| Reason::UnknownObjectName)
}

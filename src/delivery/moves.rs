//! The puts that move a failed message to its error queue or its poison queue.
//!
//! A move is the get and its puts in one unit of work. The puts are made in a unit of their own first, so that a
//! refusal leaves the get as it was.

use std::time::Duration;

use super::{annotations, error::MoveError, notice::notice, schedule::ScheduledMove, waiting};
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    client::{Access, CallError, CommitError, Connection, Group, Syncpoint, UnitOfWork},
    model::{
        message::{Message, Received},
        name::QueueName,
        reason::Reason,
    },
};

/// A message, and the unit of work that holds nothing but its get.
pub(crate) struct Taken {
    pub unit: UnitOfWork,
    /// As it was opened, so perhaps an alias.
    pub queue: QueueName,
    pub message: Received,
}

/// A move whose puts have joined its get's unit of work, and what to note once that is committed.
pub(super) struct Staged {
    pub origin: QueueName,
    /// `None` if it goes to the error queue.
    pub poison_queue: Option<QueueName>,
    pub later_move: Option<ScheduledMove>,
}

pub(super) async fn to_error_queue(
    group: &Group,
    taken: &mut Taken,
    error_queue: &QueueName,
    message: Message,
    delay: Duration,
) -> Result<Staged, MoveError> {
    let mut connection = begin(group, taken, error_queue).await?;
    let (_, later_move) = waiting::put(
        group,
        &mut connection,
        error_queue,
        &taken.queue,
        message,
        delay,
    )
    .await?;
    taken
        .unit
        .absorb(connection.unit())
        .map_err(CallError::from)?;
    Ok(Staged {
        origin: taken.queue.clone(),
        poison_queue: None,
        later_move: Some(later_move),
    })
}

pub(super) async fn to_poison_queue(
    group: &Group,
    taken: &mut Taken,
    poison_queue: &QueueName,
    message: Message,
    reason: &str,
) -> Result<Staged, MoveError> {
    let mut connection = begin(group, taken, poison_queue).await?;
    let queue = connection.open(poison_queue, Access::OUTPUT).await?;
    let message = waiting::bound_for(group, &taken.queue, poison_queue, message);
    let bare = Message {
        expiry: message.expiry,
        ..annotations::pardoned(&taken.message)
    };
    let mut outcome = connection
        .put(&queue, message.clone(), Syncpoint::Yes)
        .await;
    for shorter in [message, bare] {
        if outcome
            .as_ref()
            .is_err_and(|error| error.reason() == Reason::MessageTooBigForQueue)
        {
            outcome = connection
                .put(&queue, annotations::abridged(shorter), Syncpoint::Yes)
                .await;
        }
    }
    outcome?;

    let mut later_move = None;
    let notice = group
        .with_layout(|layout| notice(layout, &taken.queue, &taken.message, poison_queue, reason));
    // A sender whose queue cannot take it now is told later, and holds nothing up.
    if let Some((reply_to, notice)) = notice
        && connection
            .put_one(&reply_to, notice.clone(), Syncpoint::Yes)
            .await
            .is_err()
    {
        let delay_queue = waiting::delay_queue_beside(group, poison_queue).await?;
        let (_, scheduled) = waiting::put(
            group,
            &mut connection,
            &delay_queue,
            &reply_to,
            notice,
            Duration::ZERO,
        )
        .await?;
        later_move = Some(scheduled);
    }
    taken
        .unit
        .absorb(connection.unit())
        .map_err(CallError::from)?;
    Ok(Staged {
        origin: taken.queue.clone(),
        poison_queue: Some(poison_queue.clone()),
        later_move,
    })
}

/// A connection for the puts, on the member that has the get.
async fn begin(group: &Group, taken: &mut Taken, target: &str) -> Result<Connection, MoveError> {
    if group.with_layout(|layout| layout.would_expose(&taken.queue, target)) {
        return Err(MoveError::would_expose());
    }
    if group.with_layout(|layout| {
        layout
            .resolve(target)
            .is_some_and(|(base, _)| *base == taken.queue)
    }) {
        return Err(MoveError::Refused(
            "it is the queue that the message is on".to_owned(),
        ));
    }
    #[cfg(test)]
    if Plant::MoveInTwoUnits.is_planted() {
        taken.unit.commit().await?;
    }
    group
        .connect_to(taken.unit.member())
        .map_err(|error| match error.reason() {
            Reason::QueueManagerNotAvailable => {
                CommitError::BackedOut(Reason::ConnectionBroken).into()
            }
            _ => error.into(),
        })
}

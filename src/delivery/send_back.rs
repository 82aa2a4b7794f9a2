//! Returning poison to the queues that it failed on.

use serde::Serialize;

use super::{annotations, error::MoveError, policy};
use crate::{
    client::{Access, Browse, CallError, CommitError, Connection, Get, Group, Syncpoint},
    model::{message::Received, name::QueueName, reason::Reason},
};

/// What became of the messages that were to be sent back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SentBack {
    /// How many are on their own queues again.
    pub sent: u64,
    /// How many stay, since their own queues refused them.
    pub refused: u64,
    /// Why the first of those was refused.
    pub cause: Option<String>,
    /// How many stay, since they name no queue to go back to.
    pub without_origin: u64,
}

/// Of the messages that `browse` finds in up to `most` calls, each in a unit of work.
pub(super) async fn send_back(
    group: &Group,
    poison_queue: &str,
    browse: Browse,
    most: u64,
) -> Result<SentBack, CallError> {
    let mut outcome = SentBack::default();
    let mut connection = group.connect_for(poison_queue)?;
    let queue = connection
        .open(poison_queue, Access::BROWSE | Access::OPERATORS_INPUT)
        .await?;
    for _ in 0..most {
        let message = match connection.browse(&queue, browse.lock()).await {
            Err(error) if error.reason() == Reason::NoMessageAvailable => break,
            browsed => browsed?,
        };
        let Some(origin) = annotations::origin_of(&message) else {
            outcome.without_origin += 1;
            continue;
        };
        if !annotations::is_poisoned(&message) {
            continue;
        }
        if let Err(cause) =
            put_pardoned(group, &mut connection, poison_queue, &origin, &message).await
        {
            outcome.refused += 1;
            outcome
                .cause
                .get_or_insert_with(|| format!("{origin}: {cause}"));
            continue;
        }
        match connection
            .get(&queue, Get::under_cursor(Syncpoint::Yes))
            .await
        {
            // It has expired since it was browsed.
            Err(error) if error.reason() == Reason::NoMessageUnderCursor => {
                connection.back_out().await?
            }
            got => {
                got?;
                connection.commit().await.map_err(CommitError::reason)?;
                outcome.sent += 1;
            }
        }
    }
    Ok(outcome)
}

/// With its history, if there is room for that.
async fn put_pardoned(
    group: &Group,
    connection: &mut Connection,
    poison_queue: &str,
    origin: &QueueName,
    message: &Received,
) -> Result<(), MoveError> {
    if policy::would_expose(group, poison_queue, origin, message) {
        return Err(MoveError::would_expose());
    }
    let pardoned = annotations::pardoned(message);
    match connection
        .put_one(origin, pardoned.clone(), Syncpoint::Yes)
        .await
    {
        Err(error) if error.reason() == Reason::MessageTooBigForQueue => {
            connection
                .put_one(origin, annotations::abridged(pardoned), Syncpoint::Yes)
                .await?
        }
        outcome => outcome?,
    };
    Ok(())
}

//! Returning poison to the queues that it failed on.

use serde::Serialize;

use super::{Broker, Shared, annotations, retry::WOULD_EXPOSE};
use crate::{
    group::{Access, Browse, CallError, CommitError, Connection, Get, Syncpoint},
    model::{id::Id, message::Received, name::QueueName, reason::Reason},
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

impl Broker {
    /// Sends messages from a poison queue back to the queues that they failed on, for a new set of attempts. It sends
    /// those with this MsgId or else all that are there now, each in a unit of work.
    ///
    /// # Errors
    /// If the poison queue cannot be read, or a commit fails. The later messages stay where they are.
    pub async fn send_back(&self, poison_queue: &str, only: Option<Id>) -> Result<SentBack, CallError> {
        let depth = self.shared().group.queue(poison_queue).map_or(0, |status| status.depth);
        self.send_back_found(poison_queue, Browse::next().id_on_any_queue(only.unwrap_or_default()), depth).await
    }

    /// Of the messages that `browse` finds in up to `most` calls.
    pub(crate) async fn send_back_found(&self, name: &str, browse: Browse, most: u64) -> Result<SentBack, CallError> {
        let (shared, mut outcome) = (self.shared(), SentBack::default());
        let mut connection = shared.group.connect()?;
        let queue = connection.open(name, Access::BROWSE | Access::INPUT_SHARED).await?;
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
            if let Err(cause) = shared.put_pardoned(&mut connection, name, &origin, &message).await {
                outcome.refused += 1;
                outcome.cause.get_or_insert_with(|| format!("{origin}: {cause}"));
                continue;
            }
            match connection.get(&queue, Get::under_cursor(Syncpoint::Yes)).await {
                // It has expired since it was browsed.
                Err(error) if error.reason() == Reason::NoMessageUnderCursor => connection.back_out().await?,
                got => {
                    got?;
                    connection.commit().await.map_err(CommitError::reason)?;
                    outcome.sent += 1;
                }
            }
        }
        Ok(outcome)
    }
}

impl Shared {
    /// With its history, if there is room for that.
    async fn put_pardoned(
        &self,
        connection: &mut Connection,
        poison_queue: &str,
        origin: &QueueName,
        message: &Received,
    ) -> Result<(), String> {
        if self.would_expose(poison_queue, origin, message) {
            return Err(WOULD_EXPOSE.to_owned());
        }
        let pardoned = annotations::pardoned(message);
        match connection.put_one(origin, pardoned.clone(), Syncpoint::Yes).await {
            Err(error) if error.reason() == Reason::MessageTooBigForQueue => {
                connection.put_one(origin, annotations::abridged(pardoned), Syncpoint::Yes).await
            }
            outcome => outcome,
        }
        .map(drop)
        .map_err(|error| error.to_string())
    }
}

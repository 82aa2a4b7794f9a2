//! Why a message was not moved.

use crate::{
    client::{CallError, CommitError},
    model::reason::Reason,
};

#[derive(Debug, thiserror::Error)]
pub(super) enum MoveError {
    #[error("the message is no longer where it was")]
    Gone,
    /// The target refuses this message, and may take others.
    #[error("{0}")]
    Unfit(String),
    /// The target would refuse any.
    #[error("{0}")]
    Refused(String),
    /// A failure has ended the unit of work.
    #[error(transparent)]
    Ended(#[from] CommitError),
}

impl MoveError {
    pub fn would_expose() -> Self {
        Self::Unfit("its structure is not encrypted, and the message's is".to_owned())
    }
}

impl From<CallError> for MoveError {
    fn from(error: CallError) -> Self {
        match error.reason() {
            Reason::NoMessageAvailable => Self::Gone,
            Reason::MessageTooBigForQueue
            | Reason::PersistentNotAllowed
            | Reason::DataSetNotAvailable => Self::Unfit(error.to_string()),
            Reason::ConnectionBroken => {
                Self::Ended(CommitError::BackedOut(Reason::ConnectionBroken))
            }
            _ => Self::Refused(error.to_string()),
        }
    }
}

//! How a group's operations fail.

use std::{fmt, path::PathBuf};

use crate::{
    facility::FacilityError,
    log::error::StorageError,
    model::{
        layout::LayoutError,
        message::Received,
        name::{MemberName, NameError, StructureName},
        reason::Reason,
        text::abridged,
    },
};

/// A connect, open, put, get or browse failed.
///
/// After 2009 from persistent work outside syncpoint, the work may or may not have been done.
#[derive(Clone, Debug)]
pub struct CallError {
    reason: Reason,
    detail: Option<Box<Detail>>,
}

#[derive(Clone, Debug)]
enum Detail {
    Damage(StorageError),
    TooLong(Received),
    Cause(String),
}

impl CallError {
    pub(crate) fn unreadable(damage: StorageError) -> Self {
        Self {
            reason: Reason::DataSetNotAvailable,
            detail: Some(Box::new(Detail::Damage(damage))),
        }
    }

    /// For a refusal whose reason code alone would mislead.
    pub(crate) fn because(reason: Reason, cause: String) -> Self {
        Self {
            reason,
            detail: Some(Box::new(Detail::Cause(cause))),
        }
    }

    pub(crate) fn too_long(message: Received) -> Self {
        Self {
            reason: Reason::TruncatedMessageFailed,
            detail: Some(Box::new(Detail::TooLong(message))),
        }
    }

    /// After 2080, the message that was too long. It is still on its queue.
    pub fn message(&self) -> Option<&Received> {
        match self.detail.as_deref()? {
            Detail::TooLong(message) => Some(message),
            Detail::Damage(_) | Detail::Cause(_) => None,
        }
    }

    /// MQ's reason.
    pub fn reason(&self) -> Reason {
        self.reason
    }
}

impl From<Reason> for CallError {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            detail: None,
        }
    }
}

impl From<FacilityError> for Reason {
    fn from(error: FacilityError) -> Self {
        match error {
            FacilityError::Unreachable => Self::FacilityNotAvailable,
            FacilityError::Stale => Self::StructureFailed,
            FacilityError::Deleted => Self::QueueDeleted,
            FacilityError::ListFull => Self::QueueFull,
            FacilityError::Full => Self::StorageMediumFull,
            FacilityError::TooLong => Self::WrongStructureLevel,
            FacilityError::DataSetFailed => Self::DataSetNotAvailable,
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.detail.as_deref() {
            Some(Detail::Damage(damage)) => write!(f, "{} ({damage})", self.reason),
            Some(Detail::Cause(cause)) => {
                write!(f, "{} {}: {cause}", self.reason.code(), self.reason.name())
            }
            _ => self.reason.fmt(f),
        }
    }
}

impl std::error::Error for CallError {}

/// A commit or prepare did not succeed, or may not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommitError {
    /// None of the unit's work was done. The reason is 2003, or 2009 if the connection was already broken.
    #[error("{0}")]
    BackedOut(Reason),
    /// The member ended before it could answer. Its log decides: all of the work was done, or none.
    #[error(
        "{}, so the outcome of the unit of work is unknown",
        Reason::ConnectionBroken
    )]
    OutcomeUnknown,
    /// The call was refused, and the unit of work is as it was.
    #[error("{0}")]
    Refused(Reason),
}

impl CommitError {
    /// MQ's reason.
    pub fn reason(self) -> Reason {
        match self {
            Self::BackedOut(reason) | Self::Refused(reason) => reason,
            Self::OutcomeUnknown => Reason::ConnectionBroken,
        }
    }
}

/// A group could not be opened.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The layout for a new group cannot stand.
    #[error(transparent)]
    Layout(#[from] LayoutError),
    /// Another option is out of range.
    #[error("{0}")]
    Options(String),
    /// The directory holds a group, and the options ask for something that it does not have.
    #[error("the group in {} exists already, and is not as stated: {}", path.display(), abridged(differences.clone(), 5, "; "))]
    #[non_exhaustive]
    NotAsStated {
        /// The directory.
        path: PathBuf,
        /// Each as a phrase.
        differences: Vec<String>,
    },
    /// The directory cannot be used.
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// Its structures could not be recovered for another cause than storage.
    #[error(transparent)]
    Recovery(AdminError),
}

/// An operator's command was refused or failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AdminError {
    /// A name or definition cannot stand.
    #[error(transparent)]
    Definition(#[from] LayoutError),
    /// Nothing has that name.
    #[error("there is no {kind} {name:?}")]
    #[non_exhaustive]
    Unknown {
        /// What was looked for, such as `queue`.
        kind: &'static str,
        /// The name given.
        name: String,
    },
    /// Something has that name already.
    #[error("{kind} {name} exists already")]
    #[non_exhaustive]
    Exists {
        /// What it is, such as `queue`.
        kind: &'static str,
        /// Its name.
        name: String,
    },
    /// A queue is open or has uncommitted work.
    #[error("queue {0} is open or has uncommitted work")]
    InUse(String),
    /// A queue holds messages.
    #[error("queue {0} is not empty")]
    NotEmpty(String),
    /// Only a recoverable structure can be backed up or recovered.
    #[error("structure {0} is not recoverable")]
    NotRecoverable(StructureName),
    /// The structure has failed and is not recovered yet.
    #[error("structure {0} has failed")]
    Failed(StructureName),
    /// Only a failed structure can be recovered (CSQE102E).
    #[error("CSQE102E structure {0} has not failed")]
    NotFailed(StructureName),
    /// A backup, recovery or change of the structure is under way (CSQE101I).
    #[error("CSQE101I structure {0} is being backed up, recovered or changed")]
    Busy(StructureName),
    /// A private queue's messages are out of reach while its member is down.
    #[error("queue manager {0} is down, and its private queues with it; start it first")]
    MemberDown(MemberName),
    /// No active member can reach what the command needs.
    #[error("no active member can do that")]
    NoMember,
    /// The member doing the work ended or lost its link, or a structure that it needs failed. It can be tried again.
    #[error("the work on {0} was cut short by a failure")]
    Interrupted(MemberName),
    /// A file could not be read or written.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl AdminError {
    pub(crate) fn unknown(kind: &'static str, name: &str) -> Self {
        Self::Unknown {
            kind,
            name: name.to_owned(),
        }
    }
}

impl From<NameError> for AdminError {
    fn from(error: NameError) -> Self {
        Self::Definition(error.into())
    }
}

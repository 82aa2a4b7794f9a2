//! What a salvage found, and why one can fail.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{log::error::StorageError, model::layout::LayoutError};

/// The account of a [`salvage`](super::salvage). This type is its JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "salvage")]
#[non_exhaustive]
pub struct Salvage {
    /// The version of the JSON.
    pub schema: u32,
    /// The directory that was read.
    pub directory: PathBuf,
    /// The directory that was written.
    pub out: PathBuf,
    /// Each queue that has messages in the new directory, with how many.
    pub queues: std::collections::BTreeMap<String, u64>,
    /// The names of the prepared units of work that are still in doubt.
    pub in_doubt: Vec<String>,
    /// What could not be read.
    pub unreadable: Vec<Unreadable>,
    /// Where messages may have been lost.
    pub may_be_missing: Vec<MissingMessages>,
    /// Copied messages that an application may already have got, by a record that could not be read.
    pub may_have_come_back: Vec<SalvagedMessage>,
    /// What else the operator must know.
    pub notes: Vec<String>,
}

/// A file, or a part of one, that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// The file's name.
    pub file: String,
    /// Where the part starts. None for the whole file.
    pub offset: Option<u64>,
    /// How long the part is, if that is known.
    pub bytes: Option<u64>,
    /// What is wrong.
    pub fault: String,
}

/// Messages that may have been in a part that could not be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MissingMessages {
    /// The member whose log had them.
    pub member: String,
    /// The structure, if they were in its backup and so were put at any earlier time.
    pub backup_of: Option<String>,
    /// The most that there can have been, if that is known.
    pub at_most: Option<u64>,
    /// The last message that the member logged before them.
    pub after: Option<SalvagedMessage>,
    /// The first message that it logged after them.
    pub before: Option<SalvagedMessage>,
}

/// A message, as an operator would look for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SalvagedMessage {
    /// Its queue.
    pub queue: String,
    /// Its MsgId, in hexadecimal.
    pub id: String,
    /// When it was put, in seconds since 1970.
    pub put_at_s: f64,
}

/// Why nothing was salvaged. The directory that was read is as it was.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SalvageError {
    /// The directory has none of a group's files.
    #[error("{} holds no group: it has no catalogue and no manifest that can be read", .0.display())]
    NoGroup(PathBuf),
    /// The new directory has files in it, or lies inside the old one.
    #[error("{} must be a new or empty directory, outside the one to salvage", .0.display())]
    BadDestination(PathBuf),
    /// The queues that lost their definitions cannot all be defined.
    #[error("the salvaged queues cannot be defined: {0}")]
    Layout(#[from] LayoutError),
    /// The directory is in use, needs a key or a newer plexq, or the new one cannot be written.
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Salvage {
    /// Whether the new directory surely holds exactly the messages that the old one did.
    pub fn is_whole(&self) -> bool {
        self.may_be_missing.is_empty() && self.may_have_come_back.is_empty()
    }
}

impl Unreadable {
    pub(super) fn whole_file(file: &str, fault: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            offset: None,
            bytes: None,
            fault: fault.to_string(),
        }
    }
}

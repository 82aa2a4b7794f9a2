//! What can be wrong with a group's directory.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

const SALVAGE: &str = "`plexq salvage` copies all that is intact to a new directory";

/// A group's files cannot be used. Nothing is deleted or skipped because of one.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StorageError {
    /// The operating system refused.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What it said.
        error: Arc<io::Error>,
    },
    /// Bytes that were once durable have changed.
    #[error("{} is damaged at offset {offset}: {fault}; {SALVAGE}", path.display())]
    #[non_exhaustive]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where the damaged record starts.
        offset: u64,
        /// What is wrong there.
        fault: &'static str,
    },
    /// A file that should be there is not.
    #[error("{} is missing; {SALVAGE}", path.display())]
    #[non_exhaustive]
    Missing {
        /// The file.
        path: PathBuf,
    },
    /// The files are not all from one time, as when one has been put back from an earlier copy.
    #[error("{} is older than {}, so they cannot be used together; {SALVAGE}", older.display(), newer.display())]
    #[non_exhaustive]
    DifferentAges {
        /// The file that is out of date.
        older: PathBuf,
        /// The file that shows that.
        newer: PathBuf,
    },
    /// Another group has the directory open.
    #[error("{} is in use by another group; stop that one or choose another directory", path.display())]
    #[non_exhaustive]
    InUse {
        /// The directory.
        path: PathBuf,
    },
    /// A later release wrote the directory.
    #[error("{} has format version {found} and this plexq reads up to {supported}; use a newer plexq", path.display())]
    #[non_exhaustive]
    NewerFormat {
        /// The file that says so.
        path: PathBuf,
        /// Its version.
        found: u32,
        /// The latest version that this release reads.
        supported: u32,
    },
    /// A later release stored an attribute that this one does not have.
    #[error("{} has {field}, which this plexq does not know; use a newer plexq", path.display())]
    #[non_exhaustive]
    UnknownField {
        /// The file.
        path: PathBuf,
        /// Its place in the file's JSON.
        field: String,
    },
    /// The directory has been opened as often as its sequence numbers allow.
    #[error("{} has been opened as often as it can be; move its messages to a new directory", path.display())]
    #[non_exhaustive]
    Exhausted {
        /// The directory.
        path: PathBuf,
    },
    /// A structure is encrypted, and no key was given.
    #[error("the group in {} has encrypted structures, and no key was given; name its key file", path.display())]
    #[non_exhaustive]
    MissingKey {
        /// The directory.
        path: PathBuf,
    },
    /// The key is not the one that encrypted the directory's structures.
    #[error("the group in {} was encrypted with another key; name that key's file", path.display())]
    #[non_exhaustive]
    WrongKey {
        /// The directory.
        path: PathBuf,
    },
    /// The group, or the member that was writing, has stopped.
    #[error("the group or its member has stopped")]
    Stopped,
}

impl StorageError {
    pub(crate) fn io(path: &Path, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing {
                path: path.to_owned(),
            },
            _ => Self::Io {
                path: path.to_owned(),
                error: Arc::new(error),
            },
        }
    }

    pub(crate) fn damaged(path: &Path, offset: impl Into<u64>, fault: &'static str) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            offset: offset.into(),
            fault,
        }
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T, StorageError>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StorageError> {
        self.map_err(|error| StorageError::io(path, error))
    }
}

//! Reading a user's file.
#![expect(clippy::disallowed_types, reason = "inputs are read before there is a platform")]

use std::{fs::File, io::Read, path::Path};

use super::fault::InputError;

/// At most one byte more than `limit`, so that a reader can refuse a file that is too large without holding it.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, InputError> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|cause| InputError::Unreadable { path: path.to_owned(), cause })
}

//! Small files that are replaced whole and atomically: a header line with a version and a checksum, then JSON.

use std::io;

use serde::{Serialize, de::DeserializeOwned};

use super::error::{At, StorageError};
use crate::{model::units::MIB, platform::disk::Disk};

/// The version of everything in a directory.
const FORMAT_VERSION: u32 = 1;
/// Several times a catalogue with every limit reached.
const MAX_BYTES: u64 = 256 * MIB;

/// A document that is durable under a temporary name. Until it is published, nothing has changed.
#[must_use]
pub(super) struct Staged<'a> {
    disk: &'a dyn Disk,
    name: &'a str,
}

pub(super) fn read<T: DeserializeOwned>(disk: &dyn Disk, name: &str) -> Result<T, StorageError> {
    let path = disk.path(name);
    let damaged = |fault| StorageError::damaged(&path, 0_u64, fault);
    let file = disk.open_to_read(name).at(&path)?;
    let length = file.length().at(&path)?;
    if length > MAX_BYTES {
        return Err(damaged("it is far too long"));
    }
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, 0).at(&path)?;

    let (header, json) = bytes.split_at(memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1));
    let version =
        str::from_utf8(header).ok().and_then(|line| line.strip_prefix("plexq ")?.split(' ').next()?.parse().ok());
    match version {
        None => Err(damaged("it does not start with plexq's header")),
        Some(found) if found > FORMAT_VERSION => {
            Err(StorageError::NewerFormat { path, found, supported: FORMAT_VERSION })
        }
        Some(_) if header != header_for(json).as_bytes() => Err(damaged("its checksum does not match")),
        Some(_) => serde_json::from_slice(json).map_err(|_| damaged("its contents are not what its name says")),
    }
}

pub(super) fn stage<'a>(disk: &'a dyn Disk, name: &'a str, value: &impl Serialize) -> Result<Staged<'a>, StorageError> {
    let temporary = temporary_name(name);
    let write = || -> io::Result<()> {
        let json = serde_json::to_vec(value)?;
        let file = disk.create(&temporary)?;
        file.write_all_at(&[header_for(&json).as_bytes(), &json].concat(), 0)?;
        file.sync()
    };
    write().at(&disk.path(&temporary))?;
    Ok(Staged { disk, name })
}

impl Staged<'_> {
    /// After an error, a later opening may find either the old document or the new one.
    pub fn publish(self) -> Result<(), StorageError> {
        let Self { disk, name } = self;
        disk.rename(&temporary_name(name), name).and_then(|()| disk.sync_directory()).at(&disk.path(name))
    }
}

fn header_for(json: &[u8]) -> String {
    format!("plexq {FORMAT_VERSION} {:08x}\n", crc32fast::hash(json))
}

fn temporary_name(name: &str) -> String {
    format!("{name}.new")
}

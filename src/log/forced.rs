//! A small file that says how much of a log has been forced.
//!
//! After a crash it tells damage in the last write from a torn write, and an older copy of the active segment from a
//! short log. It is written after each force and never synced, so it may say too little but never too much.

use bytes::{Buf, BufMut};

use super::names;
use crate::platform::disk::{Disk, File};

const FIELD_BYTES: usize = 20;
const MARK_BYTES: usize = FIELD_BYTES + 4;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ForcedMark {
    pub segment: u64,
    pub length: u32,
    /// The catalogue was at least this new.
    pub catalogue_generation: u64,
}

impl ForcedMark {
    /// One that is missing or damaged says that nothing is known.
    pub fn read(disk: &dyn Disk, member: &str, salt: u64) -> Self {
        let mut bytes = [0; MARK_BYTES];
        let read = disk
            .open_to_read(&names::forced_mark(member))
            .and_then(|file| file.read_exact_at(&mut bytes, 0));
        let mut fields = &bytes[..];
        let segment = fields.get_u64_le();
        let length = fields.get_u32_le();
        let catalogue_generation = fields.get_u64_le();
        let mark = Self {
            segment,
            length,
            catalogue_generation,
        };
        if read.is_ok() && mark.encode(salt) == bytes {
            mark
        } else {
            Self::default()
        }
    }

    pub fn write(self, file: &dyn File, salt: u64) {
        if let Err(error) = file.write_all_at(&self.encode(salt), 0) {
            tracing::debug!(%error, "a log's forced mark stays behind");
        }
    }

    /// How much of that segment is known to have been forced.
    pub fn length_of(self, segment: u64) -> u32 {
        if segment == self.segment {
            self.length
        } else {
            0
        }
    }

    fn encode(self, salt: u64) -> [u8; MARK_BYTES] {
        let mut bytes = [0; MARK_BYTES];
        let (mut fields, check) = bytes.split_at_mut(FIELD_BYTES);
        fields.put_u64_le(self.segment);
        fields.put_u32_le(self.length);
        fields.put_u64_le(self.catalogue_generation);
        check.copy_from_slice(&(salt as u32).to_le_bytes());
        let crc = crc32fast::hash(&bytes);
        bytes[FIELD_BYTES..].copy_from_slice(&crc.to_le_bytes());
        bytes
    }
}

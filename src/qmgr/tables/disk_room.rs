//! The room on the disk, which must always hold a get of every message and one backup of them all.

use crate::log::cipher::SEAL_BYTES;

/// The most that a put's record takes beside the message's length, with a whole descriptor.
pub(crate) const PUT_RECORD_BYTES: u64 = 448 + 2 * SEAL_BYTES as u64;
/// The most that a removal's record takes, with a stamp of its own.
pub(crate) const REMOVAL_RECORD_BYTES: u64 = 48;

#[derive(Default)]
pub(crate) struct DiskRoom {
    /// As last measured, less what has been written since.
    free_bytes: u64,
    /// What the logs may take beyond their records, and a new copy of the catalogue.
    slack_bytes: u64,
}

impl DiskRoom {
    pub fn set_free(&mut self, bytes: u64) {
        self.free_bytes = bytes;
    }

    pub fn set_slack(&mut self, bytes: u64) {
        self.slack_bytes = bytes;
    }

    #[inline]
    pub fn note_written(&mut self, bytes: u64) {
        self.free_bytes = self.free_bytes.saturating_sub(bytes);
    }

    #[inline]
    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.free_bytes >= self.slack_bytes + bytes
    }
}

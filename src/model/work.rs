//! What a call has asked of the hardware. The engine meters it, and a profile prices it.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::space::{self, Residence};

/// Db2 holds a message in pieces of this length, and each is a request of its own.
const DB2_PIECE_BYTES: u32 = 511 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Work {
    /// To a facility, apart from updates of a duplexed structure.
    pub requests: u32,
    pub duplexed_requests: u32,
    /// The entries that those requests looked at or changed, beyond one each.
    pub further_entries: u32,
    /// Of messages, between the application and the queue manager.
    pub copied_bytes: u32,
    /// Of messages, between the queue manager and a facility.
    pub facility_bytes: u32,
    pub data_set: Io,
    pub db2: Io,
    pub logged_commits: u32,
    /// What the log had to write before its buffers had room for a message.
    pub log_backlog_bytes: u32,
    /// For a message whose put had not finished.
    pub waited_nanos: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Io {
    pub count: u32,
    pub bytes: u32,
}

/// The requests that a structure has had, as SMF's QEST section counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Requests {
    /// Those for one entry (QESTCSEC).
    pub single_entry: u64,
    /// Those for several entries (QESTCMEC).
    pub multiple_entry: u64,
    /// The writes that found the structure full (QESTSFUL).
    pub structure_full: u64,
}

impl Work {
    /// Writing a message's data to where it lies, or reading it from there.
    pub fn of_data(residence: Residence, length: u32) -> Self {
        let mut work = Self::default();
        work.add_data(residence, length);
        work
    }

    #[inline]
    pub fn add_update(&mut self, is_duplexed: bool) {
        if is_duplexed {
            self.duplexed_requests += 1;
        } else {
            self.requests += 1;
        }
    }

    #[inline]
    pub fn add_data(&mut self, residence: Residence, length: u32) {
        self.copied_bytes += length;
        match residence {
            Residence::FACILITY => self.facility_bytes += length,
            Residence::DB2 => {
                self.db2.count += length.div_ceil(DB2_PIECE_BYTES).max(1);
                self.db2.bytes += length;
            }
            _ => {
                self.data_set.count += 1;
                self.data_set.bytes += space::data_set_bytes(length) as u32;
            }
        }
    }
}

impl Requests {
    pub(crate) fn since(self, earlier: Self) -> Self {
        Self {
            single_entry: self.single_entry - earlier.single_entry,
            multiple_entry: self.multiple_entry - earlier.multiple_entry,
            structure_full: self.structure_full - earlier.structure_full,
        }
    }
}

impl AddAssign for Requests {
    fn add_assign(&mut self, more: Self) {
        self.single_entry += more.single_entry;
        self.multiple_entry += more.multiple_entry;
        self.structure_full += more.structure_full;
    }
}

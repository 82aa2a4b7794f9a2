//! What work costs on modelled hardware, and how much log z/OS writes for it.

use std::{ops::AddAssign, time::Duration};

use super::{
    log_buffer::LogLimits,
    space::{ControlStorage, Residence},
};

/// A commit shares its force with at most one piece of a backup, so a piece is small.
pub(crate) const BACKUP_PIECE_BYTES: u64 = 256 << 10;
pub(crate) const BACKUP_PIECE_ENTRIES: usize = 2048;

/// A cost with a fixed part and a part for each byte.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Transfer {
    pub fixed: Duration,
    pub nanos_per_byte: f64,
}

impl Transfer {
    pub fn of(self, bytes: u64) -> Duration {
        self.fixed.saturating_add(Duration::from_nanos((self.nanos_per_byte * bytes as f64) as u64))
    }
}

/// The prices that the simulator charges. By default everything is free.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Costs {
    /// One request to a facility.
    pub request: Duration,
    /// One update of a duplexed structure.
    pub duplexed_request: Duration,
    /// Looking at one more entry in a get that no index serves.
    pub scanned_entry: Duration,
    /// The queue manager's own time in a commit that logs, beside the force and the facility's requests.
    pub logged_commit: Duration,
    /// One write to a log, by z/OS bytes.
    pub log_write: Transfer,
    /// The most that one write takes; a longer force needs several. Zero for no limit.
    pub log_write_bytes: u64,
    pub log_limits: LogLimits,
    /// Reading a log in a recovery, by z/OS bytes.
    pub log_read: Transfer,
    /// Restoring a backup, by z/OS bytes.
    pub restore: Transfer,
    /// Writing or reading one message's data in a shared message data set.
    pub data_set: Transfer,
    /// Writing or reading one message's data in Db2.
    pub db2: Transfer,
    /// Copying a structure to another facility, by bytes in use.
    pub rebuild: Transfer,
    /// Allocating a failed structure again and connecting to it.
    pub reallocation: Duration,
    pub admin_rebuild: Duration,
    pub peer_recovery: Duration,
    pub member_restart: Duration,
    pub control_storage: ControlStorage,
}

/// What a modelled recovery reads and restores, in z/OS's bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Replay {
    /// Of each member that has used the structures, without the backups being restored.
    pub log_bytes: Vec<u64>,
    pub backup_bytes: u64,
    pub puts: u64,
    pub messages: u64,
}

impl Costs {
    pub fn nanos_of(&self, _work: &super::work::Work) -> u64 {
        0
    } // STAGE1

    /// A put, a get, or a message's part in a syncpoint.
    pub fn update(&self, is_duplexed: bool) -> Duration {
        if is_duplexed { self.duplexed_request } else { self.request }
    }

    /// One write to the admin structure, then a move for each put and a delete for each get, and any logging.
    pub fn syncpoint(&self, operations: usize, is_duplexed: bool, logs: bool) -> Duration {
        let logging = if logs { self.logged_commit } else { Duration::ZERO };
        self.request + logging + self.update(is_duplexed).saturating_mul(operations as u32)
    }

    /// Writing or reading a message's data where it lies.
    pub fn offloaded(&self, residence: Residence, length: u32) -> Duration {
        match residence {
            Residence::FACILITY => Duration::ZERO,
            Residence::DB2 => self.db2.of(length.into()),
            _ => self.data_set.of(length.into()),
        }
    }

    pub fn read_in_turn(&self, replay: &Replay) -> Duration {
        replay.log_bytes.iter().map(|&bytes| self.log_read.of(bytes)).sum()
    }

    pub fn read_in_parallel(&self, replay: &Replay) -> Duration {
        replay.log_bytes.iter().map(|&bytes| self.log_read.of(bytes)).max().unwrap_or_default()
    }

    pub fn restoring(&self, replay: &Replay) -> Duration {
        let requests = self.request.saturating_mul(replay.messages.try_into().unwrap_or(u32::MAX));
        self.restore.of(replay.backup_bytes) + requests
    }

    pub fn log_force(&self, bytes: u64) -> Duration {
        let further_writes = bytes.saturating_sub(1).checked_div(self.log_write_bytes).unwrap_or(0);
        let further = self.log_write.fixed.saturating_mul(further_writes.try_into().unwrap_or(u32::MAX));
        self.log_write.of(bytes).saturating_add(further)
    }
}

/// A stretch of log, counted in the terms that z/OS record sizes are given in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LogVolume {
    pub puts: u64,
    /// The lengths of the messages put.
    pub put_bytes: u64,
    pub removals: u64,
    /// Commits, prepares and resolutions.
    pub syncpoints: u64,
    /// Log written for work that is not emulated.
    pub other_bytes: u64,
}

impl LogVolume {
    pub const PUT: u64 = 500;
    pub const REMOVAL: u64 = 110;
    /// 120 bytes for the unit of recovery and 240 for its syncpoint.
    pub const SYNCPOINT: u64 = 360;

    pub fn add_put(&mut self, length: u32) {
        self.puts += 1;
        self.put_bytes += u64::from(length);
    }

    /// The z/OS bytes of a persistent message's put and get, with its share of their commits.
    pub fn of_a_message(length: f64, batch: u32) -> f64 {
        length + (Self::PUT + Self::REMOVAL) as f64 + 2.0 * Self::SYNCPOINT as f64 / f64::from(batch)
    }

    pub fn zos_bytes_of_puts(self) -> u64 {
        self.puts * Self::PUT + self.put_bytes
    }

    /// What z/OS would have written.
    pub fn zos_bytes(self) -> u64 {
        self.zos_bytes_of_puts() + self.removals * Self::REMOVAL + self.syncpoints * Self::SYNCPOINT + self.other_bytes
    }
}

impl AddAssign for LogVolume {
    fn add_assign(&mut self, more: Self) {
        self.puts += more.puts;
        self.put_bytes += more.put_bytes;
        self.removals += more.removals;
        self.syncpoints += more.syncpoints;
        self.other_bytes += more.other_bytes;
    }
}

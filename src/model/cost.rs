//! What work costs on modelled hardware, and how much log z/OS writes for it.

use std::{ops::AddAssign, time::Duration};

use super::{
    log_buffer::{LOG_PAGE_BYTES, LogLimits, LogWrite},
    space::{ControlStorage, Residence},
    time::nanos,
    work::{Io, Work},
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
        self.fixed.saturating_add(Duration::from_nanos(
            (self.nanos_per_byte * bytes as f64) as u64,
        ))
    }

    fn nanos_of(self, io: Io) -> f64 {
        nanos(self.fixed) as f64 * f64::from(io.count) + self.nanos_per_byte * f64::from(io.bytes)
    }
}

/// The prices that the simulator charges. By default everything is free.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Costs {
    /// One request to a facility.
    pub request: Duration,
    /// One update of a duplexed structure.
    pub duplexed_request: Duration,
    /// One more entry that a request looks at or changes.
    pub scanned_entry: Duration,
    /// A byte of a message, between the application and the queue manager.
    pub copy_nanos_per_byte: f64,
    /// A byte of a message, between the queue manager and a facility.
    pub facility_nanos_per_byte: f64,
    /// The queue manager's own time in a commit that logs, beside the force and the facility's requests.
    pub logged_commit: Duration,
    /// One write to a log, by the bytes of its pages.
    pub log_write: Transfer,
    /// A write takes up to this much more, in proportion to its further pages, until those come to `log_ramp_bytes`.
    pub log_ramp: Duration,
    pub log_ramp_bytes: u64,
    pub log_limits: LogLimits,
    /// Reading a log in a recovery, by z/OS bytes.
    pub log_read: Transfer,
    /// Restoring a backup, by z/OS bytes.
    pub restore: Transfer,
    /// Writing or reading one message's data in a shared message data set.
    pub data_set: Transfer,
    /// Writing or reading one piece of a message's data in Db2.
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
    /// The price of what a call has metered.
    #[inline]
    pub fn nanos_of(&self, work: &Work) -> u64 {
        let each = |price: Duration, count: u32| nanos(price).saturating_mul(count.into());
        let mut total = work
            .waited_nanos
            .saturating_add(each(self.request, work.requests));
        let mut transfers = self.copy_nanos_per_byte * f64::from(work.copied_bytes);
        transfers += self.facility_nanos_per_byte * f64::from(work.facility_bytes);
        if work.duplexed_requests | work.further_entries | work.logged_commits != 0 {
            total = total.saturating_add(each(self.duplexed_request, work.duplexed_requests));
            total = total.saturating_add(each(self.scanned_entry, work.further_entries));
            total = total.saturating_add(each(self.logged_commit, work.logged_commits));
        }
        if work.data_set.count | work.db2.count != 0 {
            transfers += self.data_set.nanos_of(work.data_set) + self.db2.nanos_of(work.db2);
        }
        total = total.saturating_add(transfers as i64 as u64);
        if work.log_backlog_bytes != 0 {
            // The log is being written all the while that the put is under way.
            total =
                total.max((self.log_nanos_per_byte() * f64::from(work.log_backlog_bytes)) as u64);
        }
        total
    }

    #[inline]
    pub fn nanos_of_a_request(&self) -> u64 {
        nanos(self.request)
    }

    #[inline]
    pub fn nanos_of_log_write(&self, write: LogWrite) -> u64 {
        let mut total = 0.0;
        if write.rewrites_page {
            total += self.nanos_of_pages(1.0);
        }
        if write.pages > 0 {
            total += self.nanos_of_pages(write.pages as f64);
        }
        total as u64
    }

    /// Of one write to a log.
    #[inline]
    fn nanos_of_pages(&self, pages: f64) -> f64 {
        let bytes = pages * LOG_PAGE_BYTES as f64;
        let ramp_share = (bytes - LOG_PAGE_BYTES as f64) / self.log_ramp_bytes.max(1) as f64;
        let ramp = nanos(self.log_ramp) as f64 * ramp_share.min(1.0);
        nanos(self.log_write.fixed) as f64 + self.log_write.nanos_per_byte * bytes + ramp
    }

    /// Of a log that writes as much at a time as it can.
    pub fn log_nanos_per_byte(&self) -> f64 {
        let pages = (self.log_limits.write_bytes / LOG_PAGE_BYTES).max(1) as f64;
        self.nanos_of_pages(pages) / (pages * LOG_PAGE_BYTES as f64)
    }

    /// The request of a put or a get, without its data.
    pub fn update(&self, is_duplexed: bool) -> Duration {
        if is_duplexed {
            self.duplexed_request
        } else {
            self.request
        }
    }

    /// Writing or reading a message's data where it lies.
    pub fn data(&self, residence: Residence, length: u32) -> Duration {
        Duration::from_nanos(self.nanos_of(&Work::of_data(residence, length)))
    }

    /// A syncpoint of one message on a structure that is not duplexed, without its force.
    pub fn simple_syncpoint(&self, logs: bool) -> Duration {
        let work = Work {
            requests: 2,
            logged_commits: logs.into(),
            ..Work::default()
        };
        Duration::from_nanos(self.nanos_of(&work))
    }

    /// The mean time in which an idle log forces `bytes`, which may start anywhere in a page.
    pub fn log_force(&self, bytes: u64) -> Duration {
        let limits = &self.log_limits;
        let further_pages = bytes as f64 / LOG_PAGE_BYTES as f64;
        if limits.rewrites_pages && bytes < limits.threshold_bytes.min(limits.write_bytes) {
            let further_write =
                further_pages.min(1.0) * self.nanos_of_pages(further_pages.max(1.0));
            return Duration::from_nanos((self.nanos_of_pages(1.0) + further_write) as u64);
        }
        let pages = further_pages + 1.0;
        let most_pages = (limits.write_bytes / LOG_PAGE_BYTES).max(1) as f64;
        let full_writes = ((pages - 0.5) / most_pages).floor();
        let last_write = self.nanos_of_pages((pages - full_writes * most_pages).max(1.0));
        Duration::from_nanos((full_writes * self.nanos_of_pages(most_pages) + last_write) as u64)
    }

    pub fn read_in_turn(&self, replay: &Replay) -> Duration {
        replay
            .log_bytes
            .iter()
            .map(|&bytes| self.log_read.of(bytes))
            .sum()
    }

    pub fn read_in_parallel(&self, replay: &Replay) -> Duration {
        replay
            .log_bytes
            .iter()
            .map(|&bytes| self.log_read.of(bytes))
            .max()
            .unwrap_or_default()
    }

    pub fn restoring(&self, replay: &Replay) -> Duration {
        let requests = self
            .request
            .saturating_mul(replay.messages.try_into().unwrap_or(u32::MAX));
        self.restore.of(replay.backup_bytes) + requests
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
        length
            + (Self::PUT + Self::REMOVAL) as f64
            + 2.0 * Self::SYNCPOINT as f64 / f64::from(batch)
    }

    pub fn zos_bytes_of_puts(self) -> u64 {
        self.puts * Self::PUT + self.put_bytes
    }

    /// What z/OS would have written.
    pub fn zos_bytes(self) -> u64 {
        self.zos_bytes_of_puts()
            + self.removals * Self::REMOVAL
            + self.syncpoints * Self::SYNCPOINT
            + self.other_bytes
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

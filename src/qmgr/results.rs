//! What backups and recoveries report.

use std::time::Duration;

use crate::model::name::{MemberName, StructureName};

/// Whether a structure has its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StructureState {
    /// It has.
    Active,
    /// It is recoverable, and waits for a recovery or a purge.
    Failed,
    /// A recovery is under way.
    Recovering,
    /// It is not recoverable, and is about to be back, empty.
    Reallocating,
}

/// A backup that has been completed, so that a recovery can start from it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backup {
    /// What was backed up.
    pub structure: StructureName,
    /// The member whose log holds it.
    pub member: MemberName,
    /// How many messages it holds.
    pub messages: u64,
    /// Its size: real bytes for a live group, and z/OS's for a simulated one.
    pub bytes: u64,
    /// When it was finished, on the clock of [`Group::now`](crate::Group::now).
    pub finished: Duration,
    /// Where its member's log ended before it and after it.
    pub(crate) positions: [u64; 2],
}

/// The figures of a recovery. They are measured for a live group, and modelled, in z/OS's bytes, for a simulated one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recovery {
    /// The structures that shared the pass.
    pub structures: Vec<StructureName>,
    /// The member that did it.
    pub member: MemberName,
    /// When it began, on the clock of [`Group::now`](crate::Group::now).
    pub started: Duration,
    /// How long it took: the three phases together.
    pub elapsed: Duration,
    /// Waiting for commits under way, and allocating the structures again.
    pub wait: Duration,
    /// Reading and checking the logs. This grows with the time since the backup.
    pub read: Duration,
    /// Rebuilding the queues. This grows with their depth.
    pub restore: Duration,
    /// If modelled, `elapsed` had the logs been read in parallel and not one after another.
    pub fastest: Option<Duration>,
    /// The log that was read, beside the backups.
    pub log_bytes_read: u64,
    /// The backups that were read.
    pub backup_bytes_read: u64,
    /// The puts since the backups that had to be tracked, whether or not they were later removed.
    pub puts_replayed: u64,
    /// The messages that are back.
    pub messages_restored: u64,
}

//! What a group tells its operators.

use std::{collections::VecDeque, fmt, time::Duration};

use super::results::Recovery;

/// How many events a group remembers for those who read late.
const REMEMBERED: usize = 10_000;

/// Something that happened to a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// When, on the clock of [`Group::now`](crate::Group::now).
    pub at: Duration,
    /// What kind of thing.
    pub kind: EventKind,
    /// The name of the structure, member, facility or queue that it concerns.
    pub subject: String,
    /// A sentence about it.
    pub text: String,
    /// The figures, for [`EventKind::Recovered`].
    pub recovery: Option<Recovery>,
}

macro_rules! event_kinds {
    ($($(#[$doc:meta])* $kind:ident $(= $id:literal)?,)*) => {
        /// The kinds of [`Event`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum EventKind {
            $($(#[$doc])* $kind,)*
        }

        impl EventKind {
            /// The id of the message that MQ issues for it, where one is known.
            pub fn message_id(self) -> Option<&'static str> {
                match self {
                    $($(Self::$kind => Some($id),)?)*
                    _ => None,
                }
            }
        }
    };
}

event_kinds! {
    /// A structure lost its contents.
    StructureFailed = "CSQE035E",
    /// A non-recoverable structure is back, empty.
    StructureRecreated,
    /// No facility can take a structure.
    StructureUnplaced,
    /// A recovery will start without an operator.
    RecoveryQueued = "CSQE153I",
    /// A recovery began.
    RecoveryStarted = "CSQE132I",
    /// A recovery ended and its structures are usable.
    Recovered = "CSQE131I",
    /// A recovery stopped and its structures are still failed.
    RecoveryFailed = "CSQE158E",
    /// A failed structure was made usable, empty; or a cold start emptied them all.
    Purged,
    /// A backup began.
    BackupStarted = "CSQE120I",
    /// A backup is complete, and a recovery would start from it.
    BackedUp = "CSQE121I",
    /// A backup stopped. A recovery would start from the one before it.
    BackupFailed,
    /// A failed structure missed a backup, so no member's log can be reclaimed until it is recovered.
    LogsPinned,
    /// A member ended abnormally.
    MemberFailed,
    /// A member has been asked to stop, and waits for its programs.
    MemberQuiescing,
    /// A member is active again.
    MemberStarted,
    /// A peer began to finish a failed member's work.
    PeerRecoveryStarted = "CSQE011I",
    /// A failed member's work is finished, except what is in doubt.
    PeerRecovered = "CSQE014I",
    /// A failed member's log could not be sealed, so its last commits are undecided.
    PeerRecoveryFailed,
    /// A member could not write its log, and ends; or the catalogue could not be written, and the group stops.
    LogFailed,
    /// A copy of the catalogue or of a manifest was damaged, missing or out of date, and was made again from its twin.
    FileRestored,
    /// The end of a log was torn, and was trimmed.
    LogTrimmed,
    /// The admin structure is being rebuilt, and work pauses.
    AdminRebuildStarted = "CSQE018I",
    /// The admin structure is rebuilt.
    AdminRebuilt = "CSQE019I",
    /// A member lost a link.
    PartialConnectivityLoss = "CSQE143I",
    /// No member can reach a structure.
    TotalConnectivityLoss = "CSQE142I",
    /// A link or a facility is back.
    ConnectivityRestored,
    /// A structure is being copied to a facility that more members can reach.
    StructureRebuildStarted = "CSQE144I",
    /// A facility was lost while a structure was being copied to or from it.
    StructureRebuildFailed = "CSQE146E",
    /// A duplexed structure carries on with one copy.
    DuplexLost,
    /// A facility failed.
    FacilityFailed,
    /// A shared message data set failed.
    DataSetFailed,
    /// A structure is past FULLTHRESHOLD.
    StructureNearlyFull = "IXC585E",
    /// A structure's size or ratio was altered automatically.
    StructureAltered,
    /// A fault has filled a queue or a structure.
    Filled,
    /// What a fault had filled has room again.
    RoomFreed,
    /// Everything stopped at once.
    PowerLost,
    /// A broker moved messages of a queue to its poison queue.
    Poisoned,
    /// A broker cannot move messages to a queue, and keeps them where they are.
    MoveBlocked,
    /// A served structure's backup is older than it should be.
    BackupStale,
    /// A served group's disk has no room for persistent messages.
    DiskFull,
    /// A fault in plexq itself has stopped the group. What is on disk is sound.
    Halted,
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind.message_id() {
            Some(id) => write!(f, "{id} {}", self.text),
            None => f.write_str(&self.text),
        }
    }
}

/// The latest events. The first that ever happened has the number 0.
#[derive(Default)]
pub(crate) struct Journal {
    recent: VecDeque<Event>,
    forgotten: u64,
}

impl Journal {
    pub fn add(&mut self, event: Event) {
        use EventKind::{
            BackupFailed, LogFailed, LogTrimmed, LogsPinned, PeerRecoveryFailed, RecoveryFailed,
        };
        let kind = event.kind;
        // Failures that were asked for are no cause for a warning.
        if matches!(
            kind,
            BackupFailed
                | LogFailed
                | LogTrimmed
                | LogsPinned
                | PeerRecoveryFailed
                | RecoveryFailed
        ) {
            tracing::warn!(?kind, "{}", event.text);
        } else {
            tracing::info!(?kind, "{}", event.text);
        }
        if self.recent.len() == REMEMBERED {
            self.recent.pop_front();
            self.forgotten += 1;
        }
        self.recent.push_back(event);
    }

    /// The number that the next event will have.
    pub fn end(&self) -> u64 {
        self.forgotten + self.recent.len() as u64
    }

    /// The event with the number `next`, or else the oldest that is remembered. It moves `next` past that.
    pub fn read(&self, next: &mut u64) -> Option<Event> {
        let number = self.forgotten.max(*next);
        let event = self.recent.get((number - self.forgotten) as usize)?;
        *next = number + 1;
        Some(event.clone())
    }
}

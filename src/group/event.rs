//! What a group tells its operators.

use std::{collections::VecDeque, fmt, sync::Arc, time::Duration};

use super::{Group, Recovery, shared::Shared, state::State};

/// How many events a group remembers for those who read late.
const REMEMBERED: usize = 10_000;

/// Something that happened to a group.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// When, on the clock of [`Group::now`].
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
    /// A backup counts.
    BackedUp = "CSQE121I",
    /// A backup stopped. The one before it still counts.
    BackupFailed,
    /// A member ended abnormally.
    MemberFailed,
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

#[derive(Default)]
pub(super) struct Journal {
    recent: VecDeque<Event>,
    forgotten: u64,
}

/// A reader of a group's events. One that falls 10,000 behind misses the oldest.
pub struct Events {
    shared: Arc<Shared>,
    next: u64,
}

impl Group {
    /// Reads the group's events, from the oldest that it remembers.
    pub fn events(&self) -> Events {
        self.events_from(0)
    }

    /// For what is built on the group.
    pub(crate) fn publish(&self, kind: EventKind, subject: &str, text: String) {
        self.shared().lock().publish(kind, subject, text);
    }

    /// Reads only what happens from now on.
    pub(crate) fn later_events(&self) -> Events {
        let state = self.shared().lock();
        self.events_from(state.journal.forgotten + state.journal.recent.len() as u64)
    }

    /// The first event has the number 0.
    pub(crate) fn events_from(&self, next: u64) -> Events {
        Events { shared: Arc::clone(self.shared()), next }
    }
}

impl Events {
    /// The number of the event that comes next.
    #[cfg(feature = "server")]
    pub(crate) fn position(&self) -> u64 {
        self.next
    }

    /// The next event, if it has happened yet.
    pub fn try_next(&mut self) -> Option<Event> {
        self.shared.lock().journal.read(&mut self.next)
    }

    /// Waits for the next event. `None` once the group has stopped.
    pub async fn next(&mut self) -> Option<Event> {
        let next = &mut self.next;
        self.shared.until(|state| state.journal.read(next).map(Some).or(state.stopped.then_some(None))).await
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events").field("next", &self.next).finish_non_exhaustive()
    }
}

impl Journal {
    fn read(&self, next: &mut u64) -> Option<Event> {
        let number = self.forgotten.max(*next);
        let event = self.recent.get((number - self.forgotten) as usize)?;
        *next = number + 1;
        Some(event.clone())
    }
}

impl State {
    pub fn publish(&mut self, kind: EventKind, subject: &str, text: String) -> &mut Event {
        use EventKind::{BackupFailed, LogFailed, LogTrimmed, PeerRecoveryFailed, RecoveryFailed};
        // Failures that were asked for are no cause for a warning.
        if matches!(kind, BackupFailed | LogFailed | LogTrimmed | PeerRecoveryFailed | RecoveryFailed) {
            tracing::warn!(?kind, "{text}");
        } else {
            tracing::info!(?kind, "{text}");
        }
        self.changed();
        let Journal { recent, forgotten } = &mut self.journal;
        if recent.len() == REMEMBERED {
            recent.pop_front();
            *forgotten += 1;
        }
        let last = recent.len();
        recent.push_back(Event { at: self.now.since_zero(), kind, subject: subject.to_owned(), text, recovery: None });
        &mut recent[last]
    }
}

//! Instruments for testing the engine itself: counts of its rare paths, and faults planted on purpose.

use super::{Group, state::State};

macro_rules! marks {
    ($($mark:ident = $name:literal,)*) => {
        /// A rare path. A fault campaign that never reaches one has not tested it.
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Mark { $($mark,)* }

        const MARK_NAMES: &[&str] = &[$($name,)*];
    };
}

marks! {
    LogCommittedUnit = "log committed a unit of unknown outcome",
    LogBackedOutUnit = "log backed out a unit of unknown outcome",
    PeerDied = "peer died during peer recovery",
    TornTail = "torn tail trimmed",
    SealFailed = "sealing a log failed",
    OpenUnitDoomed = "open unit backed out by a failure",
    CommitOutlivedStructure = "commit finished after its structure failed",
    InDoubtRestored = "in-doubt unit restored by a recovery",
    ResolvedDuringRecovery = "in-doubt unit resolved during a recovery",
    RecoveryInterrupted = "recovery cut short",
    BackupInterrupted = "backup cut short",
    BackupHeldBack = "backup's replay point held back by a unit",
    Repointed = "entry re-pointed to a backup",
    WakeUpPassedOn = "wake-up passed to another getter",
    CatalogueUnknown = "catalogue write of unknown outcome",
    OffloadedToDataSet = "message offloaded to a data set",
    OffloadedToDb2 = "message offloaded to Db2",
    LeaseLapsed = "lease lapsed",
    MessageDeferred = "failed message moved to its error queue",
    MessagePoisoned = "message moved to its poison queue",
    MoveBlocked = "move refused by its target",
    WaitingFound = "waiting message found again by a scan",
}

pub(super) type Marks = [u64; MARK_NAMES.len()];

/// A deliberate fault, by which tests show that the checker can fail. Only test builds can switch one on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Plant {
    AcknowledgeBeforeForce,
    SkipAMembersLog,
    ReplayFromTooLate,
    ForgetARemoval,
    NoFencing,
    MoveInTwoUnits,
    SkipEncryption,
    BrowseLocksWhileReading,
    KeepSpaceOfAnExpiredMessage,
}

#[cfg(test)]
thread_local! {
    /// A simulation stays on one thread, so this reaches no other test.
    pub(crate) static PLANTED: std::cell::Cell<Option<Plant>> = const { std::cell::Cell::new(None) };
}

impl Plant {
    #[cfg(test)]
    pub fn is_planted(self) -> bool {
        PLANTED.get() == Some(self)
    }

    #[cfg(not(test))]
    pub fn is_planted(self) -> bool {
        false
    }
}

impl State {
    pub fn mark(&mut self, mark: Mark) {
        self.marks[mark as usize] += 1;
    }
}

impl Group {
    pub(crate) fn mark(&self, mark: Mark) {
        self.shared().lock().mark(mark);
    }

    pub(crate) fn has_reached(&self, mark: Mark) -> bool {
        self.shared().lock().marks[mark as usize] > 0
    }

    /// How often each rare path has run.
    pub(crate) fn rare_paths(&self) -> impl Iterator<Item = (&'static str, u64)> {
        MARK_NAMES.iter().copied().zip(self.shared().lock().marks)
    }
}

//! Counts of the rare paths that have run, by which a fault campaign shows what it has tested.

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
    OpenUnitBackedOut = "open unit backed out by a failure",
    CommitOutlivedStructure = "commit finished after its structure failed",
    InDoubtRestored = "in-doubt unit restored by a recovery",
    ResolvedDuringRecovery = "in-doubt unit resolved during a recovery",
    RecoveryInterrupted = "recovery cut short",
    BackupInterrupted = "backup cut short",
    BackupHeldBack = "backup's replay point held back by a unit",
    Repointed = "entry re-pointed to a backup",
    PrivateQueueRestored = "private queue restored by a restart",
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

#[derive(Clone, Copy, Default)]
pub(crate) struct Marks([u64; MARK_NAMES.len()]);

impl Marks {
    pub fn add(&mut self, mark: Mark) {
        self.0[mark as usize] += 1;
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.0[mark as usize] > 0
    }

    pub fn counts(self) -> impl Iterator<Item = (&'static str, u64)> {
        MARK_NAMES.iter().copied().zip(self.0)
    }
}

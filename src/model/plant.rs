//! Deliberate faults, by which tests show that the checker can fail. They exist only in test builds.

use std::cell::Cell;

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
    RestartWithoutPrivateQueues,
}

thread_local! {
    /// A simulation stays on one thread, so this reaches no other test.
    pub(crate) static PLANTED: Cell<Option<Plant>> = const { Cell::new(None) };
}

impl Plant {
    pub fn is_planted(self) -> bool {
        PLANTED.get() == Some(self)
    }
}

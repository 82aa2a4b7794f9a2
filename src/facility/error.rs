//! Why a facility refuses a command.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FacilityError {
    /// The member has no link to the structure.
    Unreachable,
    /// The list has been lost or replaced since its key was made.
    Stale,
    /// The list has gone from a page set that is still there.
    Deleted,
    /// The list is at its limit.
    ListFull,
    /// The structure, or the member's data set, has no room.
    Full,
    /// The data is too long for the structure, which cannot offload.
    TooLong,
    DataSetFailed,
}

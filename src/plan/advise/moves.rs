//! The kinds of change that advice can make, so that a site can rule some out.

use std::{fmt, str::FromStr};

/// A kind of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Move {
    /// Taking non-persistent messages off a recoverable structure, by any means.
    Segregate,
    /// Giving a queue's non-persistent messages a new queue.
    Split,
    /// Pointing an alias at such a queue.
    Alias,
    /// Giving a deep queue a structure of its own.
    Isolate,
    /// Backing up more often.
    Backups,
    /// Adding a member that only takes backups.
    BackupMember,
    /// Duplexing a structure.
    Duplex,
    /// Changing where a structure may be allocated.
    Preflist,
    /// RECAUTO(YES).
    Recauto,
    /// CFCONLOS(TOLERATE).
    Tolerate,
    /// Making a structure smaller, to fit the facilities.
    Shrink,
    /// Mending what cannot work, such as persistent messages on a non-recoverable structure.
    Repair,
}

/// Text that names no [`Move`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a move: use one of {names}", names = NAMES.map(|(_, name)| name).join(", "))]
pub struct MoveError(String);

const NAMES: [(Move, &str); 12] = [
    (Move::Segregate, "segregate"),
    (Move::Split, "split"),
    (Move::Alias, "alias"),
    (Move::Isolate, "isolate"),
    (Move::Backups, "backups"),
    (Move::BackupMember, "backup-member"),
    (Move::Duplex, "duplex"),
    (Move::Preflist, "preflist"),
    (Move::Recauto, "recauto"),
    (Move::Tolerate, "tolerate"),
    (Move::Shrink, "shrink"),
    (Move::Repair, "repair"),
];

impl FromStr for Move {
    type Err = MoveError;

    fn from_str(text: &str) -> Result<Self, MoveError> {
        let found = NAMES
            .iter()
            .find(|(_, name)| name.eq_ignore_ascii_case(text.trim()));
        found
            .map(|&(kind, _)| kind)
            .ok_or_else(|| MoveError(text.to_owned()))
    }
}

impl fmt::Display for Move {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let found = NAMES.iter().find(|(kind, _)| kind == self);
        f.pad(found.map_or("", |(_, name)| name))
    }
}

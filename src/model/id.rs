//! Identifiers: of messages, and of the things that log records name.

use std::{fmt, str::FromStr};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::name::GroupName;

/// The most queue managers that a group can have.
pub(crate) const MAX_MEMBERS: usize = 32;

/// A 24-byte MsgId or CorrelId. It displays as 48 hexadecimal digits.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(pub [u8; 24]);

impl Id {
    /// All zeros: no id. As a selector it matches any message.
    pub const NONE: Self = Self([0; 24]);

    /// `bytes` followed by zeros, or `None` if there are more than 24.
    pub fn padded(bytes: impl AsRef<[u8]>) -> Option<Self> {
        let bytes = bytes.as_ref();
        let mut id = Self::NONE;
        id.0.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(id)
    }
}

impl From<u64> for Id {
    /// The number in the last eight bytes, most significant first.
    fn from(number: u64) -> Self {
        IdStem([0; 16]).id_of(Lrsn(number))
    }
}

/// Text that is not 48 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("an id is 48 hexadecimal digits")]
#[non_exhaustive]
pub struct IdError;

impl FromStr for Id {
    type Err = IdError;

    fn from_str(digits: &str) -> Result<Self, IdError> {
        hex::FromHex::from_hex(digits)
            .map(Self)
            .map_err(|_| IdError)
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Id({self})")
    }
}

/// What a group's generated MsgIds share. The rest is the message's order key, so they need no storage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct IdStem([u8; 16]);

impl IdStem {
    pub fn of(group: &GroupName) -> Self {
        let mut stem = *b"CSQ             ";
        stem[4..4 + group.len()].copy_from_slice(group.as_bytes());
        Self(stem)
    }

    pub fn id_of(self, key: Lrsn) -> Id {
        let mut id = Id::NONE;
        id.0[..16].copy_from_slice(&self.0);
        id.0[16..].copy_from_slice(&key.0.to_be_bytes());
        id
    }
}

/// A number from the group-wide sequence. It orders units across logs, and messages within a queue.
///
/// The top 20 bits count the openings of the directory, so none repeats after a power loss.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Lrsn(pub u64);

impl Lrsn {
    pub const MAX: Self = Self(u64::MAX);
    pub const MAX_OPENINGS: u32 = (1 << 20) - 2;

    pub fn first_of(opening: u32) -> Self {
        Self(u64::from(opening) << 44)
    }

    pub fn opening(self) -> u32 {
        (self.0 >> 44) as u32
    }
}

/// A set of messages' keys. They come from one sequence, so a bit for each takes little room.
#[derive(Default)]
pub(crate) struct KeySet(FxHashMap<u64, u64>);

impl KeySet {
    #[inline]
    pub fn insert(&mut self, key: Lrsn) {
        *self.0.entry(key.0 / 64).or_default() |= 1 << (key.0 % 64);
    }

    #[inline]
    pub fn contains(&self, key: Lrsn) -> bool {
        self.0
            .get(&(key.0 / 64))
            .is_some_and(|bits| bits >> (key.0 % 64) & 1 == 1)
    }
}

/// Names a structure in log records. Never reused, so renewing it disowns every earlier record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct StructureId(pub u32);

/// Names a queue in log records. Never reused, so renewing it empties the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct QueueId(pub u32);

//! One part of a sweep or a campaign, for a batch scheduler to run.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

const MAX_SHARDS: u32 = 100_000;

/// Part K of N, counting from 1, written `K/N`. The default is the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub(crate) number: u32,
    pub(crate) count: u32,
}

/// Text that names no [`Shard`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a shard: write K/N, with K from 1 to N and N up to 100,000")]
pub struct ShardError(String);

impl Shard {
    /// Items take turns, so that the shards of a grid get like shares of its slow points.
    pub(crate) fn of_item(item: u64, count: u32) -> Self {
        Self {
            number: (item % u64::from(count)) as u32 + 1,
            count,
        }
    }

    /// Its items among `all`.
    pub(crate) fn items(self, all: usize) -> impl ExactSizeIterator<Item = usize> + Clone + Send {
        (self.number as usize - 1..all).step_by(self.count as usize)
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self {
            number: 1,
            count: 1,
        }
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let shard = text.split_once('/').and_then(|(number, count)| {
            Some(Self {
                number: number.parse().ok()?,
                count: count.parse().ok()?,
            })
        });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number) && shard.count <= MAX_SHARDS)
            .ok_or_else(|| ShardError(text.to_owned()))
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

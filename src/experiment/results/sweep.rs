//! What a sweep found.

use std::{collections::BTreeSet, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Comparison, Shard};

/// Comparisons over a grid, or some of them. Each file that a sweep saves is one of these with a single point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "sweep")]
#[non_exhaustive]
pub struct Grid {
    /// The version of the JSON.
    pub schema: u32,
    /// The scenario's name.
    pub scenario: String,
    /// Of the scenario, the axes and the profile, so that parts of different sweeps are never merged.
    pub fingerprint: String,
    /// The last changes fastest.
    pub vary: Vec<Axis>,
    /// In the grid's order.
    pub points: Vec<Point>,
    /// Into how many shards it was split, if that was so and some points are missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
}

/// A scenario's key, and the values that it takes. It is parsed from `KEY=A,B,C`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// As for `--set`.
    pub key: String,
    /// As for `--set`.
    pub values: Vec<String>,
}

/// Text that gives no [`Axis`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} does not vary a key: write KEY=A,B,C with different values, such as run.backup_every=5m,15m,30m"
)]
pub struct AxisError(String);

/// One place in the grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Point {
    /// Counted from 0.
    pub index: usize,
    /// One for each axis.
    pub values: Vec<String>,
    /// What was found there.
    pub comparison: Comparison,
}

impl Grid {
    /// How many points the whole grid has.
    pub fn size(&self) -> usize {
        self.vary
            .iter()
            .fold(1, |size, axis| size.saturating_mul(axis.values.len()))
    }

    /// The points that it lacks.
    pub fn missing(&self) -> Vec<usize> {
        let present: BTreeSet<_> = self.points.iter().map(|point| point.index).collect();
        (0..self.size())
            .filter(|index| !present.contains(index))
            .collect()
    }

    /// Whether any point has a [finding](Comparison::findings).
    pub fn has_findings(&self) -> bool {
        self.points
            .iter()
            .any(|point| !point.comparison.findings().is_empty())
    }

    /// The shards that hold the points which it lacks, if it was split.
    pub fn missing_shards(&self) -> Vec<Shard> {
        let count = self.shards.filter(|&count| count > 1);
        let shards = self
            .missing()
            .into_iter()
            .filter_map(|index| Some(Shard::of_item(index as u64, count?)));
        shards.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn values_at(&self, mut index: usize) -> Vec<String> {
        let pick = |axis: &Axis| {
            let value = axis.values[index % axis.values.len()].clone();
            index /= axis.values.len();
            value
        };
        let mut values: Vec<_> = self.vary.iter().rev().map(pick).collect();
        values.reverse();
        values
    }

    /// Takes in other parts of the same sweep.
    pub(crate) fn absorb(&mut self, others: impl IntoIterator<Item = Self>) {
        for other in others {
            self.shards = self.shards.or(other.shards);
            self.points.extend(other.points);
        }
        self.points.sort_by_key(|point| point.index);
        self.points.dedup_by_key(|point| point.index);
        self.shards = self.shards.filter(|_| self.points.len() < self.size());
    }
}

impl FromStr for Axis {
    type Err = AxisError;

    /// A comma inside brackets or quotes belongs to its value.
    fn from_str(text: &str) -> Result<Self, AxisError> {
        let (key, values) = text
            .split_once('=')
            .ok_or_else(|| AxisError(text.to_owned()))?;
        let mut depth = 0_i32;
        let mut in_quotes = false;
        let values = values.split(|c| {
            in_quotes ^= matches!(c, '"' | '\'');
            depth += if in_quotes {
                0
            } else {
                i32::from(matches!(c, '[' | '{')) - i32::from(matches!(c, ']' | '}'))
            };
            c == ',' && depth == 0 && !in_quotes
        });
        let values: Vec<_> = values.map(|value| value.trim().to_owned()).collect();
        let is_sound = !values.iter().any(String::is_empty)
            && values.iter().collect::<BTreeSet<_>>().len() == values.len();
        is_sound
            .then(|| Self {
                key: key.trim().to_owned(),
                values,
            })
            .ok_or_else(|| AxisError(text.to_owned()))
    }
}

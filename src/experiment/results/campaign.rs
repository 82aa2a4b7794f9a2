//! What a fault campaign found.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{SCHEMA, Shard};

/// How many violations are shrunk and shown.
pub(crate) const MAX_EXAMPLES: usize = 3;

/// The totals over a range of seeds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "campaign")]
#[non_exhaustive]
pub struct Campaign {
    /// [`SCHEMA`], as it was when this was written.
    pub schema: u32,
    /// The scenario whose layouts were used, if they were not random.
    pub scenario: Option<String>,
    /// The lowest seed of the whole campaign.
    pub first_seed: u64,
    /// Of the whole campaign, so that parts of different ones are never merged.
    pub fingerprint: String,
    /// The shards that it holds, if it lacks any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shards: Vec<Shard>,
    /// How many seeds ran.
    pub seeds: u64,
    /// The calls that applications made.
    pub operations: u64,
    /// How many seeds broke a rule.
    pub violations: u64,
    /// How many faults of each kind struck.
    pub faults: BTreeMap<String, u64>,
    /// How often each of the engine's rare paths ran.
    pub rare_paths: BTreeMap<String, u64>,
    /// The violations with the lowest seeds, up to three.
    pub examples: Vec<Violation>,
}

/// A broken rule, with the smallest history found to break it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// The seed.
    pub seed: u64,
    /// A short name for the rule, such as `lost`.
    pub rule: String,
    /// What went wrong in the shrunk history.
    pub text: String,
    /// The command that finds it again.
    pub replay: String,
    /// The faults, the group's events and the calls that bear on it, in order.
    pub history: Vec<String>,
}

impl Campaign {
    pub(crate) fn blank(scenario: Option<String>, first_seed: u64, fingerprint: String) -> Self {
        let faults = BTreeMap::new();
        let rare_paths = BTreeMap::new();
        let examples = Vec::new();
        Self {
            schema: SCHEMA,
            scenario,
            first_seed,
            fingerprint,
            shards: Vec::new(),
            seeds: 0,
            operations: 0,
            violations: 0,
            faults,
            rare_paths,
            examples,
        }
    }

    /// The shards that it lacks.
    pub fn missing(&self) -> Vec<Shard> {
        let count = self.shards.first().map_or(0, |shard| shard.count);
        (1..=count)
            .map(|number| Shard { number, count })
            .filter(|shard| self.shards.binary_search(shard).is_err())
            .collect()
    }

    /// Adds the totals of other seeds.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.shards.extend(other.shards);
        self.shards.sort();
        if self
            .shards
            .first()
            .is_some_and(|shard| shard.count as usize == self.shards.len())
        {
            self.shards.clear();
        }
        self.seeds += other.seeds;
        self.operations += other.operations;
        self.violations += other.violations;
        for (totals, counts) in [
            (&mut self.faults, other.faults),
            (&mut self.rare_paths, other.rare_paths),
        ] {
            for (name, count) in counts {
                *totals.entry(name).or_default() += count;
            }
        }
        self.examples.extend(other.examples);
        self.examples.sort_by_key(|example| example.seed);
        self.examples.truncate(MAX_EXAMPLES);
    }
}

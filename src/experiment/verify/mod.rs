//! A seeded fault campaign. Each seed draws a layout, a load and faults, and the applications' history is checked.

mod administrator;
mod case;
mod check;
mod client;
mod history;
mod leasing;
mod shrink;
mod temporary;
#[cfg(test)]
mod tests;
mod trial;

use std::{
    convert::Infallible,
    fmt,
    num::NonZeroUsize,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use self::case::Case;
use super::{
    Scenario,
    results::{Campaign, Shard, Violation},
};
use crate::platform::live;

/// A fault campaign, to be run. One range of seeds gives one result, byte for byte.
///
/// ```
/// let campaign = plexq::experiment::Verify::new(1..4).run();
/// assert_eq!((campaign.seeds, campaign.violations), (3, 0));
/// ```
#[must_use]
pub struct Verify<'a> {
    seeds: Range<u64>,
    scenario: Option<&'a Scenario>,
    arguments: Vec<String>,
    shard: Shard,
    threads: usize,
    progress: Box<dyn Fn(f64) + Send + Sync>,
}

impl<'a> Verify<'a> {
    /// Tries these seeds, each on a random layout.
    pub fn new(seeds: Range<u64>) -> Self {
        Self {
            seeds,
            scenario: None,
            arguments: Vec::new(),
            shard: Shard::default(),
            threads: live::cores(),
            progress: Box::new(|_| {}),
        }
    }

    /// Takes the members, layouts and kinds of message from `scenario`. The commands that replay violations will name
    /// it with `arguments`.
    pub fn scenario(mut self, scenario: &'a Scenario, arguments: Vec<String>) -> Self {
        (self.scenario, self.arguments) = (Some(scenario), arguments);
        self
    }

    /// Runs only this shard of the seeds.
    pub fn shard(mut self, shard: Shard) -> Self {
        self.shard = shard;
        self
    }

    /// Sets how many seeds run at once: by default one for each core.
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = threads.get();
        self
    }

    /// Tells `observer` now and then how much is done, from 0 to 1.
    pub fn on_progress(mut self, observer: impl Fn(f64) + Send + Sync + 'static) -> Self {
        self.progress = Box::new(observer);
        self
    }

    /// Runs every seed, then shrinks the first few violations.
    pub fn run(self) -> Campaign {
        let fingerprint = super::fingerprint(serde_json::json!([
            self.seeds,
            self.scenario.map(Scenario::as_given)
        ]));
        let blank = || {
            Campaign::blank(
                self.scenario.map(|scenario| scenario.name().to_owned()),
                self.seeds.start,
                fingerprint.clone(),
            )
        };
        let offsets = self
            .shard
            .items(self.seeds.end.saturating_sub(self.seeds.start) as usize);
        let count = offsets.len();
        let done = AtomicU64::new(0);
        let Ok(parts) = live::fold_on_threads(self.threads, offsets, blank, |part, offset| {
            part.absorb(self.try_seed(self.seeds.start + offset as u64, blank()));
            (self.progress)((done.fetch_add(1, Relaxed) + 1) as f64 / count as f64);
            Ok::<_, Infallible>(())
        });
        let mut campaign = blank();
        for part in parts {
            campaign.absorb(part);
        }
        campaign
            .shards
            .extend((self.shard.count > 1).then_some(self.shard));
        campaign.examples = live::map_on_threads(self.threads, campaign.examples, |example| {
            self.explain(example)
        });
        campaign
    }

    fn try_seed(&self, seed: u64, mut totals: Campaign) -> Campaign {
        let outcome = trial::run(&Case::draw(seed, self.scenario), false);
        let named = |(name, count): (&str, u64)| (name.to_owned(), count);
        (totals.seeds, totals.operations) = (1, outcome.history.operations);
        totals.faults = outcome.history.faults.into_iter().map(named).collect();
        totals.rare_paths = outcome.rare_paths.into_iter().map(named).collect();
        if let Some(broken_rule) = outcome.broken_rule {
            let seed_text = seed.to_string();
            let words = ["plexq", "verify"]
                .into_iter()
                .chain(self.arguments.iter().map(String::as_str));
            let replay = shlex::try_join(words.chain(["--seed", &seed_text])).unwrap_or_default();
            let rule = broken_rule.rule.name().to_owned();
            let text = broken_rule.text;
            totals.violations = 1;
            totals.examples.push(Violation {
                seed,
                rule,
                text,
                replay,
                history: Vec::new(),
            });
        }
        totals
    }

    fn explain(&self, example: Violation) -> Violation {
        let outcome = trial::run(
            &shrink::shrink(Case::draw(example.seed, self.scenario)),
            true,
        );
        match outcome.broken_rule {
            Some(broken_rule) => Violation {
                history: outcome.history.bearing_on(&broken_rule.messages),
                text: broken_rule.text,
                ..example
            },
            None => example,
        }
    }
}

impl fmt::Debug for Verify<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verify")
            .field("seeds", &self.seeds)
            .finish_non_exhaustive()
    }
}

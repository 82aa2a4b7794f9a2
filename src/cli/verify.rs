//! `plexq verify`.

use plexq::experiment::{Verify, results::Shard};

use super::{
    exit::{Done, Failure},
    output::{Output, progress_bar},
    profile::Threads,
    scenario::ScenarioArguments,
};

const DEFAULT_SEEDS: u64 = 1000;
const MAX_SEEDS: u64 = 1_000_000_000;

/// Hunt for lost and duplicated messages under seeded faults, on a scenario's layouts or else on random ones
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,

    /// How many seeds to run [default: 1000, or 1 with --seed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_SEEDS))]
    seeds: Option<u64>,

    /// The seed to replay or, with --seeds, to start from [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,

    /// Run only part K of N of the seeds; `plexq report` merges the parts' JSON
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    output: Output,
}

/// The campaign makes its own rates, events and times.
fn is_used(key: &[&str]) -> bool {
    match key {
        ["layouts", _, "set", key @ ..] => is_used(key),
        ["layouts", ..] | ["group", "members"] | ["flows", _] => true,
        ["flows", .., last] => ["queue", "size", "persistent"].contains(last),
        _ => false,
    }
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let words = arguments.scenario.words();
    let scenario = (!words.is_empty())
        .then(|| arguments.scenario.load_group("verify", is_used))
        .transpose()?;
    let first = arguments.seed.unwrap_or(1);
    let count = arguments.seeds.unwrap_or(if arguments.seed.is_some() {
        1
    } else {
        DEFAULT_SEEDS
    });
    let mut verify = Verify::new(first..first + count)
        .shard(arguments.shard.unwrap_or_default())
        .threads(arguments.threads.count());
    if let Some(scenario) = &scenario {
        verify = verify.scenario(scenario, words);
    }
    let campaign = verify.on_progress(progress_bar("verifying")).run();
    arguments.output.print(&campaign)?;
    Ok(Done::clean_if(campaign.violations == 0))
}

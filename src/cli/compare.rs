//! `plexq compare`.

use std::{num::NonZeroUsize, path::PathBuf};

use plexq::experiment::Compare;

use super::{
    exit::{Done, Failure},
    output::{Outputs, monitor},
    profile::{ProfileArgument, Threads},
    scenario::{DetailArgument, ScenarioArguments},
    signals,
};

/// Run every layout of a scenario under the same load and failures
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    comparing: Comparing,

    #[command(flatten)]
    output: Outputs,
}

/// What a sweep takes too.
#[derive(clap::Args)]
pub struct Comparing {
    #[command(flatten)]
    scenario: ScenarioArguments,

    /// How often to run each layout, up to 1000 [default: 3, or 1 with --profile]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    runs: Option<u16>,

    /// The seed of the load, in place of the scenario's
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    seed: Option<u64>,

    /// A directory on the disk to measure; the logs go in a temporary one inside it [default: the system's]
    #[arg(long, conflicts_with = "profile")]
    dir: Option<PathBuf>,

    #[command(flatten)]
    detail: DetailArgument,

    #[command(flatten)]
    pub profile: ProfileArgument,

    #[command(flatten)]
    pub threads: Threads,
}

impl Comparing {
    pub fn scenario(&self) -> Result<plexq::experiment::Scenario, Failure> {
        Ok(self.scenario.load(
            self.seed
                .map(|seed| format!("run.seed={seed}"))
                .into_iter()
                .chain(self.detail.setting()),
        )?)
    }

    pub fn runs(&self) -> Option<NonZeroUsize> {
        NonZeroUsize::new(self.runs?.into())
    }

    pub fn directory(&self) -> PathBuf {
        self.dir.clone().unwrap_or_else(std::env::temp_dir)
    }
}

pub fn run(Arguments { comparing, output }: Arguments) -> Result<Done, Failure> {
    let scenario = comparing.scenario()?;
    let profile = comparing.profile.load()?;
    let compare = Compare::new(&scenario)
        .threads(comparing.threads.count())
        .monitor(monitor("comparing"));
    let compare = comparing.runs().into_iter().fold(compare, Compare::runs);
    let comparison = match profile {
        Some(profile) => compare.model(&profile)?,
        None => signals::until_stopped(compare.measure(comparing.directory()))?,
    };
    // The progress bar goes with it.
    drop(compare);
    output.write(&comparison)?;
    Ok(Done::clean_if(comparison.findings().is_empty()))
}

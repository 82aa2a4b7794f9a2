//! `plexq compare`.

use std::{num::NonZeroUsize, path::PathBuf};

use plexq::experiment::{Compare, results::Comparison};
use tokio::signal::unix::{SignalKind, signal};

use super::{
    exit::{Done, Failure},
    output::{Output, progress_bar},
    profile::{ProfileArgument, Threads},
    scenario::ScenarioArguments,
};

/// Run every layout of a scenario under the same load and failures
#[derive(clap::Args)]
pub struct Arguments {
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
    profile: ProfileArgument,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let scenario = arguments.scenario.load(arguments.seed.map(|seed| format!("run.seed={seed}")))?;
    let profile = arguments.profile.load()?;
    let mut compare = Compare::new(&scenario).threads(arguments.threads.count()).on_progress(progress_bar("comparing"));
    if let Some(runs) = arguments.runs.and_then(|runs| NonZeroUsize::new(runs.into())) {
        compare = compare.runs(runs);
    }
    let comparison = match profile {
        Some(profile) => compare.model(&profile)?,
        None => measure(&compare, arguments.dir.unwrap_or_else(std::env::temp_dir))?,
    };
    // The progress bar goes with it.
    drop(compare);
    arguments.output.print(&comparison)?;
    Ok(Done::clean_if(comparison.findings().is_empty()))
}

/// A signal drops the measurement, which removes its files.
fn measure(compare: &Compare<'_>, directory: PathBuf) -> Result<Comparison, Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_io().build().map_err(Failure::while_running)?;
    runtime.block_on(async {
        let [interrupt, terminate, hangup] = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()]
            .map(|kind| signal(kind).map_err(Failure::while_running));
        let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
        tokio::select! {
            biased;
            _ = interrupt.recv() => Err(Failure::Interrupted),
            _ = terminate.recv() => Err(Failure::Interrupted),
            _ = hangup.recv() => Err(Failure::Interrupted),
            comparison = compare.measure(directory) => Ok(comparison?),
        }
    })
}

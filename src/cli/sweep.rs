//! `plexq sweep`.

use std::path::PathBuf;

use plexq::experiment::{
    Sweep,
    results::{Axis, Shard},
};

use super::{
    compare::Comparing,
    exit::{Done, Failure},
    output::{Outputs, monitor},
    signals,
};

/// Compare a scenario's layouts at every combination of some keys' values
#[derive(clap::Args)]
pub struct Arguments {
    /// A key of the scenario and its values, as in flows.payments.servers=2,4,8. Give it again for another
    #[arg(long, required = true, value_name = "KEY=A,B,C")]
    vary: Vec<Axis>,

    /// Where each point is saved as it ends. The same command carries on from what is there
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Run only part K of N; `plexq report` merges the parts
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,

    #[command(flatten)]
    comparing: Comparing,

    #[command(flatten)]
    output: Outputs,
}

pub fn run(
    Arguments {
        vary,
        out,
        shard,
        comparing,
        output,
    }: Arguments,
) -> Result<Done, Failure> {
    let scenario = comparing.scenario()?;
    let profile = comparing.profile.load()?;
    let sweep = Sweep::new(&scenario, vary, out)
        .shard(shard.unwrap_or_default())
        .threads(comparing.threads.count());
    let sweep = comparing
        .runs()
        .into_iter()
        .fold(sweep.monitor(monitor("sweeping")), Sweep::runs);
    let grid = match profile {
        Some(profile) => sweep.model(&profile)?,
        None => signals::until_stopped(sweep.measure(comparing.directory()))?,
    };
    // The progress bar goes with it.
    drop(sweep);
    output.write(&grid)?;
    Ok(Done::clean_if(!grid.has_findings()))
}

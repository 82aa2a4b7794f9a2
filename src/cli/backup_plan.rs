//! `plexq backup-plan`.

use std::time::Duration;

use plexq::plan::{self, BackupQuestion};

use super::{
    exit::{Done, Failure},
    output::{Outputs, monitor},
    profile::PlanningProfile,
    scenario::{DetailArgument, ScenarioArguments},
};

/// Find the longest backup interval whose worst recovery meets a target
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,

    /// The longest acceptable outage, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    target: Duration,

    /// Run every message where that takes up to a minute or so, and not only a few seconds
    #[arg(long)]
    simulate: bool,

    #[command(flatten)]
    detail: DetailArgument,

    #[command(flatten)]
    profile: PlanningProfile,

    #[command(flatten)]
    output: Outputs,
}

pub fn run(
    Arguments {
        scenario,
        target,
        simulate,
        detail,
        profile,
        output,
    }: Arguments,
) -> Result<Done, Failure> {
    let mut question = BackupQuestion::new(target);
    question.simulate = simulate;
    question.monitor = monitor("planning");
    let backups = plan::plan_backups(
        &scenario.load(detail.setting())?,
        &profile.load()?,
        &question,
    )?;
    // The progress bar goes with it.
    drop(question);
    output.write(&backups)?;
    Ok(Done::clean_if(backups.is_within_reach()))
}

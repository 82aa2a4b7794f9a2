//! `plexq backup-plan`.

use std::time::Duration;

use plexq::plan;

use super::{
    exit::{Done, Failure},
    output::Outputs,
    profile::PlanningProfile,
    scenario::ScenarioArguments,
};

/// Find the longest backup interval whose worst recovery meets a target
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,

    /// The longest acceptable outage, such as 5m
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    target: Duration,

    /// Also simulate each layout's worst case
    #[arg(long)]
    simulate: bool,

    #[command(flatten)]
    profile: PlanningProfile,

    #[command(flatten)]
    output: Outputs,
}

pub fn run(Arguments { scenario, target, simulate, profile, output }: Arguments) -> Result<Done, Failure> {
    let backups = plan::plan_backups(&scenario.load(None)?, &profile.load()?, target, simulate)?;
    output.write(&backups)?;
    Ok(Done::clean_if(backups.is_within_reach()))
}

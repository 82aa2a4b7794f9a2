//! `plexq size`.

use std::{path::PathBuf, time::Duration};

use clap::ArgGroup;
use plexq::plan::{self, Messages, OutageQuestion, parse_size};

use super::{
    exit::{Done, Failure},
    members::Members,
    output::{Outputs, monitor, remark, save_all},
    profile::PlanningProfile,
    scenario::{DetailArgument, ScenarioArguments},
};

/// Size a structure for some messages, the admin structure, or a scenario's structures for an outage of its servers
#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("question").required(true).args(["message_size", "admin", "outage"])),
    group(ArgGroup::new("amount").args(["messages", "structure_size"]).conflicts_with_all(["admin", "outage"])),
    group(
        ArgGroup::new("for_outage")
            .multiple(true)
            .args(["scenario", "set", "growth", "simulate", "stop", "detail", "out"])
            .conflicts_with_all(["admin", "message_size"])
    ),
    override_usage = "plexq size --message-size <SIZE> (--messages <N> | --structure-size <SIZE>) [OPTIONS]\n       \
        plexq size --admin --members <N> [OPTIONS]\n       \
        plexq size [SCENARIO] --outage <DURATION> [OPTIONS]"
)]
pub struct Arguments {
    /// A message's size with its headers but not its MQMD, or sizes with weights, as in 1KiB:0.9,60KiB:0.1
    #[arg(long, value_name = "SIZE", requires = "amount")]
    message_size: Option<Messages>,

    /// How many the structure must hold
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    messages: Option<u64>,

    /// The structure's size, to find how many it holds
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    structure_size: Option<u64>,

    /// Apply SMDS's default offload rules; without this only messages over 63 KiB are offloaded
    #[arg(long, conflicts_with_all = ["admin", "outage"])]
    offload: bool,

    /// Size the admin structure
    #[arg(long, requires = "members", conflicts_with = "profile")]
    admin: bool,

    /// The queue managers in the group
    #[arg(long, value_name = "N|NAME,...", conflicts_with_all = ["message_size", "outage"])]
    members: Option<Members>,

    /// How long the scenario's servers are stopped, from the hour that is worst for each structure
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    outage: Option<Duration>,

    /// Multiply every rate by this
    #[arg(long, value_name = "FACTOR")]
    growth: Option<f64>,

    /// Stop only the servers of these applications, flows or queues; a trailing * matches many
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    stop: Vec<String>,

    /// Run every message where that takes up to a minute or so, and not only a few seconds
    #[arg(long)]
    simulate: bool,

    /// Write the policy with the advised sizes here, as proposed.cfrm and proposed.diff, with proposed-depths.mqsc for MAXDEPTH; a later layout's are numbered
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    detail: DetailArgument,

    /// The facility's control code level, 24 or 25 [default: 25, or the profile's]
    #[arg(long, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(24..=25))]
    cfcc: Option<u8>,

    #[command(flatten)]
    scenario: ScenarioArguments,

    #[command(flatten)]
    profile: PlanningProfile,

    #[command(flatten)]
    output: Outputs,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let cfcc = arguments.cfcc.unwrap_or(25);
    let sizing = if let Some(mut messages) = arguments.message_size {
        (messages.cfcc, messages.offload) = (cfcc, arguments.offload);
        let profile = arguments.profile.load()?;
        if arguments.cfcc.is_none() {
            messages = messages.on(&profile);
        }
        match arguments.messages {
            Some(count) => messages.needing(count)?,
            None => messages.held_in(arguments.structure_size.unwrap_or_default())?,
        }
    } else if let Some(outage) = arguments.outage {
        let mut question = OutageQuestion::new(outage);
        question.growth = arguments.growth.unwrap_or(question.growth);
        question.cfcc = arguments.cfcc;
        question.stop = arguments.stop;
        question.simulate = arguments.simulate;
        question.monitor = monitor("sizing");
        plan::size_for_outage(
            &arguments.scenario.load(arguments.detail.setting())?,
            &arguments.profile.load()?,
            &question,
        )?
    } else {
        plan::size_admin(arguments.members.as_ref().map_or(0, Members::count), cfcc)?
    };
    if let Some(directory) = &arguments.out {
        let mut files = Vec::new();
        for (number, layout) in (1..).zip(&sizing.layouts) {
            let stem = if number == 1 {
                "proposed".to_owned()
            } else {
                format!("proposed-{number}")
            };
            if sizing.layouts.len() > 1 {
                remark(&format!(
                    "{stem}.cfrm is the policy for layout {}.",
                    layout.name
                ));
            }
            files.push((format!("{stem}.cfrm"), layout.policy.clone()));
            files.push((format!("{stem}.diff"), layout.policy_diff.clone()));
            files.push((format!("{stem}-depths.mqsc"), layout.mqsc.clone()));
        }
        save_all(directory, files)?;
    }
    arguments.output.write(&sizing)?;
    Ok(Done::clean_if(sizing.is_within_reach()))
}

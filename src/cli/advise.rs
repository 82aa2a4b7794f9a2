//! `plexq advise`.

use std::{path::PathBuf, time::Duration};

use plexq::plan::{self, Advice, AdviceQuestion, Move};

use super::{
    exit::{Done, Failure},
    output::{self, Outputs},
    profile::PlanningProfile,
    scenario::{DetailArgument, ScenarioArguments},
};

/// Propose a better layout, simulate it beside today's, and write its MQSC and CFRM policy
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,

    /// Today's layout [default: the first]
    #[arg(long, value_name = "NAME")]
    layout: Option<String>,

    /// The longest acceptable outage of each flow that has no outage_target
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    target: Option<Duration>,

    /// Make no change of these kinds: segregate, split, alias, isolate, backups, backup-member, duplex, preflist,
    /// recauto, tolerate, shrink or repair
    #[arg(long, value_name = "MOVE,...", value_delimiter = ',')]
    forbid: Vec<Move>,

    /// Write the proposal here, as proposed.cfrm, .diff, .toml and .mqsc, with migration-1.mqsc to -3.mqsc and
    /// way-back-1.mqsc to -3.mqsc
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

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
        layout,
        target,
        forbid,
        out,
        detail,
        profile,
        output,
    }: Arguments,
) -> Result<Done, Failure> {
    let mut question = AdviceQuestion::default();
    question.layout = layout;
    question.target = target;
    question.forbid = forbid;
    question.monitor = output::monitor("advising");
    let advice = plan::advise(
        &scenario.load(detail.setting())?,
        &profile.load()?,
        &question,
    )?;
    // The progress bar goes with it.
    drop(question);
    match out {
        Some(directory) if advice.proposal.is_some() => {
            output::save_all(&directory, files(&advice))?
        }
        Some(_) => output::remark("There is no proposal, so nothing was written."),
        None => {}
    }
    output.write(&advice)?;
    Ok(Done::clean_if(advice.is_within_reach()))
}

fn files(advice: &Advice) -> Vec<(String, String)> {
    let mut files = vec![
        ("proposed.mqsc".to_owned(), advice.mqsc.clone()),
        ("proposed.cfrm".to_owned(), advice.cfrm.clone()),
        ("proposed.diff".to_owned(), advice.policy_diff.clone()),
        ("proposed.toml".to_owned(), advice.layout_toml.clone()),
    ];
    for (stem, scripts) in [
        ("migration", advice.migration()),
        ("way-back", advice.reversal()),
    ] {
        for (part, script) in (1..).zip(scripts) {
            files.push((format!("{stem}-{part}.mqsc"), script));
        }
    }
    files
}

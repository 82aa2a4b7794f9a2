//! `plexq advise`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use plexq::plan::{self, Advice, AdviceQuestion};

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

    /// Write the proposal here, as proposed.mqsc, proposed.cfrm, proposed.toml and migration-1.mqsc to -3.mqsc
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
        out,
        detail,
        profile,
        output,
    }: Arguments,
) -> Result<Done, Failure> {
    let mut question = AdviceQuestion::default();
    question.layout = layout;
    question.target = target;
    question.monitor = output::monitor("advising");
    let advice = plan::advise(
        &scenario.load(detail.setting())?,
        &profile.load()?,
        &question,
    )?;
    // The progress bar goes with it.
    drop(question);
    output.write(&advice)?;
    match out {
        Some(directory) if advice.proposal.is_some() => save(&advice, &directory)?,
        Some(_) => output::remark("There is no proposal, so nothing was written."),
        None => {}
    }
    Ok(Done::clean_if(advice.is_within_reach()))
}

#[expect(clippy::disallowed_methods, reason = "a proposal is real files")]
fn save(advice: &Advice, directory: &Path) -> Result<(), Failure> {
    std::fs::create_dir_all(directory).map_err(output::unwritable(directory))?;
    let proposal = [
        ("mqsc", &advice.mqsc),
        ("cfrm", &advice.cfrm),
        ("toml", &advice.layout_toml),
    ];
    let proposal =
        proposal.map(|(extension, text)| (format!("proposed.{extension}"), text.clone()));
    let migration = (1..)
        .zip(advice.migration())
        .map(|(part, text)| (format!("migration-{part}.mqsc"), text));
    for (name, text) in proposal.into_iter().chain(migration) {
        let path = directory.join(name);
        std::fs::write(&path, text).map_err(output::unwritable(&path))?;
    }
    Ok(())
}

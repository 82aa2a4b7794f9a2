//! `plexq torture`.

use std::{ffi::OsString, num::NonZeroUsize, path::PathBuf, time::Duration};

use plexq::{
    QueueName,
    report::{self, Format},
    torture::{Torture, Verdict},
};

use super::{
    exit::{Done, Failure},
    injection::InjectionArguments,
    output::{print, progress_in_tenths, unwritable},
    served::ServedArguments,
    signals,
};

/// Run a service once for each of its calls and each fault that can strike there, and say what it loses
#[derive(clap::Args)]
#[command(
    after_help = "With no FILE, the group is the built-in dev. With --fault, there is just one trial. Any violation exits with 1."
)]
pub struct Arguments {
    #[command(flatten)]
    served: ServedArguments,

    /// The queue that the service takes its requests from
    #[arg(long = "in", value_name = "QUEUE")]
    input: QueueName,

    /// A queue on which each request must lead to exactly one message; give it again for more
    #[arg(long = "out", value_name = "QUEUE", required = true)]
    outputs: Vec<QueueName>,

    /// How many requests each trial has [default: 3]
    #[arg(long, value_name = "N")]
    messages: Option<u32>,

    /// The text of each request, with {token} where its token goes [default: just the token]
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,

    /// A shell command that judges each trial too, and fails it unless it exits with 0
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,

    /// How long the service may go without progress while the group is sound [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    patience: Option<Duration>,

    /// Add this many trials with several faults each
    #[arg(long, value_name = "N", conflicts_with = "faults", value_parser = clap::value_parser!(u64).range(..=1_000_000))]
    seeds: Option<u64>,

    /// How many trials may run side by side [default: up to 8 for each core, or 1 with --check]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,

    /// How to write the result
    #[arg(long, default_value = "text", ignore_case = true, value_parser = ["text", "json", "csv", "junit"])]
    format: String,

    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// The service and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    injection: InjectionArguments,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let mut torture = torture_of(&arguments)?;
    let trace = arguments.injection.create_trace()?;
    if let Some(trace) = &trace {
        torture = torture.trace(trace.clone());
    }
    let verdict =
        signals::until_stopped(torture.on_progress(progress_in_tenths("torturing")).run())?;
    write(&verdict, &arguments)?;
    arguments.injection.check_written(trace)?;
    Ok(Done::clean_if(verdict.violations.is_empty()))
}

fn torture_of(arguments: &Arguments) -> Result<Torture, Failure> {
    let served = arguments.served.load("torture", Some("dev"))?;
    let mut torture = Torture::new(
        served.options,
        arguments.input.clone(),
        arguments.outputs.clone(),
        arguments.command.clone(),
    );
    let mut replay = arguments.served.words();
    let mut repeat = |option: &str, value: String| replay.extend([option.to_owned(), value]);
    repeat("--in", arguments.input.to_string());
    for output in &arguments.outputs {
        repeat("--out", output.to_string());
    }
    if let Some(count) = arguments.messages {
        torture = torture.messages(count);
        repeat("--messages", count.to_string());
    }
    if let Some(path) = &arguments.body {
        torture = torture.body_from(path)?;
        repeat("--body", path.display().to_string());
    }
    if let Some(command) = &arguments.check {
        torture = torture.check(command);
        repeat("--check", command.clone());
    }
    if let Some(limit) = arguments.patience {
        torture = torture.patience(limit);
        repeat("--patience", humantime::format_duration(limit).to_string());
    }
    if let Some(jobs) = arguments
        .jobs
        .and_then(|jobs| NonZeroUsize::new(jobs.into()))
    {
        torture = torture.jobs(jobs);
    }
    Ok(torture
        .syncpoint_default(arguments.served.syncpoint_default())
        .backup_every(served.backup_every)
        .seeds(arguments.seeds.unwrap_or(0))
        .faults(arguments.injection.faults.clone())
        .replay_options(replay))
}

fn write(verdict: &Verdict, arguments: &Arguments) -> Result<(), Failure> {
    let mut junit = Vec::new();
    report::render_junit(verdict, &mut junit).map_err(Failure::while_running)?;
    let mut shown = Vec::new();
    match arguments.format.parse::<Format>() {
        Ok(format) => {
            report::render(verdict, format, &mut shown).map_err(Failure::while_running)?
        }
        Err(_) => shown.clone_from(&junit),
    }
    print(String::from_utf8_lossy(&shown))?;
    match &arguments.junit {
        Some(path) => std::fs::write(path, junit).map_err(unwritable(path)),
        None => Ok(()),
    }
}

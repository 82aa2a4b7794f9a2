//! Arguments and files in, one library call, output. There is a file for each command.

mod advise;
mod backup_plan;
mod calibrate;
mod check;
mod compare;
mod exit;
mod import;
mod mqsc;
mod output;
mod profile;
mod report;
mod scenario;
mod signals;
mod size;
mod sources;
mod sweep;
mod verify;

use std::{io::IsTerminal, process::ExitCode};

use clap::{Parser, Subcommand};
use tracing_subscriber::{EnvFilter, filter::LevelFilter, fmt::format::FmtSpan};

/// An emulator of IBM MQ for z/OS shared queues.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done; 1 a finding, or a failure while running; 2 bad usage or input.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Compare(compare::Arguments),
    Verify(verify::Arguments),
    Sweep(sweep::Arguments),
    Report(report::Arguments),
    Size(size::Arguments),
    BackupPlan(backup_plan::Arguments),
    Advise(advise::Arguments),
    Calibrate(calibrate::Arguments),
    Check(check::Arguments),
    Import(import::Arguments),
    Mqsc(mqsc::Arguments),
}

pub fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    log_to_standard_error();
    exit::code(match command {
        Command::Compare(arguments) => compare::run(arguments),
        Command::Verify(arguments) => verify::run(arguments),
        Command::Sweep(arguments) => sweep::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::Size(arguments) => size::run(arguments),
        Command::BackupPlan(arguments) => backup_plan::run(arguments),
        Command::Advise(arguments) => advise::run(arguments),
        Command::Calibrate(arguments) => calibrate::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Import(arguments) => import::run(arguments),
        Command::Mqsc(arguments) => mqsc::run(arguments),
    })
}

fn log_to_standard_error() {
    let mut logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_span_events(FmtSpan::CLOSE);
    if !std::io::stderr().is_terminal() {
        logs = logs.with_ansi(false);
    }
    logs.with_env_filter(EnvFilter::builder().with_default_directive(LevelFilter::ERROR.into()).from_env_lossy())
        .init();
}

//! Arguments and files in, one library call, output. There is a file for each command.
#![expect(
    clippy::disallowed_methods,
    reason = "users' files are no part of a group"
)]

mod advise;
mod backup_plan;
mod calibrate;
mod check;
mod compare;
mod directory;
mod exit;
#[cfg(feature = "server")]
mod fault;
mod import;
#[cfg(feature = "server")]
mod injection;
mod members;
mod mqsc;
mod output;
mod profile;
#[cfg(feature = "server")]
mod purge;
#[cfg(feature = "server")]
mod put;
#[cfg(feature = "server")]
mod read;
#[cfg(feature = "server")]
mod remote;
mod report;
#[cfg(feature = "server")]
mod run;
mod salvage;
mod scenario;
#[cfg(feature = "server")]
mod sdk;
#[cfg(feature = "server")]
mod send_back;
#[cfg(feature = "server")]
mod serve;
#[cfg(feature = "server")]
mod served;
mod signals;
mod size;
mod sources;
#[cfg(feature = "server")]
mod stdio;
mod sweep;
#[cfg(feature = "server")]
mod torture;
#[cfg(feature = "server")]
mod user;
mod verify;

use std::{io::IsTerminal, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::{EnvFilter, filter::LevelFilter, fmt::format::FmtSpan};

/// An emulator of IBM MQ for z/OS shared queues.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done; 1 a finding, or a failure while running; 2 bad usage or input."
)]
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
    Salvage(salvage::Arguments),
    #[cfg(feature = "server")]
    #[command(flatten)]
    Server(ServerCommand),
    /// Write a shell's completions for plexq
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[cfg(feature = "server")]
#[derive(Subcommand)]
enum ServerCommand {
    Run(run::Arguments),
    Torture(torture::Arguments),
    Sdk(sdk::Arguments),
    Serve(serve::Arguments),
    Put(put::Arguments),
    Get(read::GetArguments),
    Browse(read::BrowseArguments),
    Purge(purge::Arguments),
    SendBack(send_back::Arguments),
    /// Fail a part of a running server's group
    Fail(fault::Arguments),
    /// Bring back what has failed, and wait for the recoveries
    Restart(fault::Arguments),
    User(user::Arguments),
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
        Command::Salvage(arguments) => salvage::run(arguments),
        #[cfg(feature = "server")]
        Command::Server(command) => match command {
            ServerCommand::Run(arguments) => run::run(arguments),
            ServerCommand::Torture(arguments) => torture::run(arguments),
            ServerCommand::Sdk(arguments) => sdk::run(arguments),
            ServerCommand::Serve(arguments) => serve::run(arguments),
            ServerCommand::Put(arguments) => put::run(arguments),
            ServerCommand::Get(arguments) => read::get(arguments),
            ServerCommand::Browse(arguments) => read::browse(arguments),
            ServerCommand::Purge(arguments) => purge::run(arguments),
            ServerCommand::SendBack(arguments) => send_back::run(arguments),
            ServerCommand::Fail(arguments) => fault::run("fail", arguments),
            ServerCommand::Restart(arguments) => fault::run("restart", arguments),
            ServerCommand::User(arguments) => user::run(arguments),
        },
        Command::Completions { shell } => complete(shell),
    })
}

fn complete(shell: clap_complete::Shell) -> Result<exit::Done, exit::Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "plexq", &mut script);
    output::print(String::from_utf8_lossy(&script)).map(|()| exit::Done::Clean)
}

fn log_to_standard_error() {
    let mut logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_span_events(FmtSpan::CLOSE);
    if !std::io::stderr().is_terminal() {
        logs = logs.with_ansi(false);
    }
    logs.with_env_filter(
        EnvFilter::builder()
            .with_default_directive(LevelFilter::ERROR.into())
            .from_env_lossy(),
    )
    .init();
}

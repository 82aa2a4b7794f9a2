//! `plexq mqsc`.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use plexq::{
    ConnectivityLoss, Encoding, GroupOptions, Layout,
    admin::{Mqsc, Reply},
};
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::runtime::Runtime;

use super::{
    exit::{Done, Failure},
    output::print,
    sources::EncodingArgument,
};

const MAX_INPUT_BYTES: u64 = 256 << 20;

/// Run MQSC from standard input, on a directory's group or a scratch one
#[derive(clap::Args)]
#[command(after_help = "Exit status, as runmqsc's: 0 all done; 10 some commands failed; 20 none could be run.")]
pub struct Arguments {
    /// The group's directory, which keeps its definitions and messages; an empty one gets a new group
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Leave the directory's recoverable structures failed, for RECOVER CFSTRUCT
    #[arg(long, requires = "dir")]
    no_recovery: bool,

    /// The queue manager that runs the commands [default: the first]
    #[arg(long, value_name = "NAME")]
    member: Option<String>,

    /// The queue managers of a new group
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = "MQ01,MQ02,MQ03")]
    members: Vec<String>,

    /// The name of a new group
    #[arg(long, value_name = "NAME", default_value = "QSG1")]
    group: String,

    #[command(flatten)]
    encoding: EncodingArgument,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let runtime = tokio::runtime::Builder::new_multi_thread().build().map_err(no_session)?;
    let mut layout = Layout::default();
    layout.qmgr.cfconlos = ConnectivityLoss::Terminate;
    let mut options =
        GroupOptions::new(layout).name(&arguments.group).members_named(arguments.members.iter().map(String::as_str));
    if arguments.no_recovery {
        options = options.without_recovery();
    }
    let scratch = arguments
        .dir
        .is_none()
        .then(|| tempfile::Builder::new().prefix("plexq-").tempdir())
        .transpose()
        .map_err(no_session)?;
    let directory = arguments.dir.or(scratch.as_ref().map(|scratch| scratch.path().to_owned())).unwrap_or_default();
    let group = runtime.block_on(options.open(directory)).map_err(no_session)?;
    let mut mqsc = match &arguments.member {
        Some(member) => Mqsc::new(&group).on(member).map_err(no_session)?,
        None => Mqsc::new(&group),
    };
    if io::stdin().is_terminal() {
        print(format_args!("MQSC for group {}. END or Ctrl-D ends it.\n", group.name()))?;
        converse(&runtime, &mut mqsc)?;
    } else {
        echo(&runtime.block_on(mqsc.feed(&read_input(arguments.encoding.encoding)?)))?;
    }
    echo(&runtime.block_on(mqsc.finish()))?;
    print(mqsc.summary())?;
    runtime.block_on(group.close()).map_err(no_session)?;
    Ok(if mqsc.summary().is_clean() { Done::Clean } else { Done::WithCommandErrors })
}

fn no_session(error: impl Display) -> Failure {
    Failure::NoSession(error.to_string())
}

fn read_input(encoding: Encoding) -> Result<String, Failure> {
    let text = io::read_to_string(encoding.decode(io::stdin().take(MAX_INPUT_BYTES + 1))).map_err(no_session)?;
    if text.contains('\0') {
        return Err(no_session(
            "the input is binary; if it is UTF-16 with no byte-order mark, use --encoding utf-16le",
        ));
    }
    if text.len() as u64 > MAX_INPUT_BYTES {
        return Err(no_session("the input is over 256 MiB; split it"));
    }
    if text.contains('\u{fffd}') {
        super::output::remark(
            "warning: bytes that are not valid in the input's encoding were replaced; name it with --encoding",
        );
    }
    Ok(text)
}

fn echo(replies: &[Reply]) -> Result<(), Failure> {
    replies.iter().try_for_each(|reply| print(format_args!("{:>6} : {}\n{reply}", reply.line(), reply.command())))
}

fn converse(runtime: &Runtime, mqsc: &mut Mqsc) -> Result<(), Failure> {
    let config = rustyline::Config::builder().auto_add_history(true).build();
    let mut editor = DefaultEditor::with_config(config).map_err(no_session)?;
    while !mqsc.has_ended() {
        match editor.readline(if mqsc.is_continued() { "   +> " } else { "mqsc> " }) {
            Ok(line) => runtime.block_on(mqsc.feed(&line)).iter().try_for_each(print)?,
            Err(ReadlineError::Interrupted) => mqsc.abandon_command(),
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(no_session(error)),
        }
    }
    Ok(())
}

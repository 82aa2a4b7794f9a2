//! `plexq mqsc`.

#[cfg(feature = "server")]
mod remote;

use std::{
    fmt::Display,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use plexq::{
    Encoding,
    admin::{Mqsc, Reply, Summary},
    plan::{Rehearsal, Sources},
};
use rustyline::{DefaultEditor, error::ReadlineError};
use tokio::runtime::Runtime;

use super::{
    directory::DirectoryArguments,
    exit::{Done, Failure},
    output::print,
    sources::EncodingArgument,
};

const MAX_INPUT_BYTES: u64 = 256 << 20;

/// Run MQSC from standard input: on a running server, a directory's group or a scratch one
#[derive(clap::Args)]
#[command(
    after_help = "Exit status, as runmqsc's: 0 all done; 10 some commands failed; 20 none could be run."
)]
#[cfg_attr(feature = "server", command(mut_arg("url", |url| url.conflicts_with_all(["dir", "no_recovery", "cold_start", "key_file", "members", "group", "files", "layout"]))))]
#[cfg_attr(feature = "server", command(mut_arg("user", |user| user.requires("url")), mut_arg("ca_file", |file| file.requires("url"))))]
pub struct Arguments {
    /// What a new group starts from: a scenario, whose queues get their backlog, or MQSC definitions; and a CFRM policy,
    /// which sizes every structure
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The scenario's layout [default: the first]
    #[arg(long, value_name = "NAME", requires = "files")]
    layout: Option<String>,

    #[command(flatten)]
    directory: DirectoryArguments,

    /// The queue manager that runs the commands [default: the first]
    #[arg(long, value_name = "NAME", conflicts_with = "cold_start")]
    member: Option<String>,

    /// The queue managers of a new group [default: 3]
    #[arg(long, value_name = "N|NAME,...")]
    members: Option<super::members::Members>,

    /// The name of a new group [default: QSG1]
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    #[command(flatten)]
    encoding: EncodingArgument,

    #[cfg(feature = "server")]
    #[command(flatten)]
    remote: super::remote::RemoteArguments,
}

impl Arguments {
    #[cfg(feature = "server")]
    fn names_a_group(&self) -> bool {
        !self.files.is_empty()
            || self.directory.is_named()
            || self.members.is_some()
            || self.group.is_some()
    }
}

/// As [`Mqsc`], wherever the group is.
trait Session {
    /// With `is_last`, a command that is left unfinished is answered too.
    fn feed(&mut self, text: &str, is_last: bool) -> Result<Vec<Answer>, Failure>;
    fn abandon_command(&mut self);
    fn is_continued(&self) -> bool;
    fn has_ended(&self) -> bool;
    fn summary(&self) -> Summary;
}

#[derive(serde::Deserialize)]
struct Answer {
    line: u32,
    command: String,
    text: String,
}

struct LocalSession<'a>(&'a Runtime, Mqsc);

impl Session for LocalSession<'_> {
    fn feed(&mut self, text: &str, is_last: bool) -> Result<Vec<Answer>, Failure> {
        let mut replies = self.0.block_on(self.1.feed(text));
        if is_last {
            replies.extend(self.0.block_on(self.1.finish()));
        }
        let answer = |reply: Reply| Answer {
            line: reply.line(),
            command: reply.command().to_owned(),
            text: reply.to_string(),
        };
        Ok(replies.into_iter().map(answer).collect())
    }

    fn abandon_command(&mut self) {
        self.1.abandon_command();
    }

    fn is_continued(&self) -> bool {
        self.1.is_continued()
    }

    fn has_ended(&self) -> bool {
        self.1.has_ended()
    }

    fn summary(&self) -> Summary {
        self.1.summary()
    }
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let encoding = arguments.encoding.encoding;
    #[cfg(feature = "server")]
    if arguments.remote.url.is_some()
        || !arguments.names_a_group() && super::remote::url_in_environment().is_some()
    {
        let session = remote::RemoteSession::open(&arguments.remote, arguments.member);
        return session
            .and_then(|session| operate(session, "the server's group", encoding))
            .map_err(Failure::without_session);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .build()
        .map_err(no_session)?;
    let mut sources = Sources::new(&arguments.files);
    sources.encoding = encoding;
    sources.group = arguments
        .group
        .as_deref()
        .and_then(|name| name.parse().ok());
    let rehearsal = Rehearsal::of(&sources, arguments.layout.as_deref()).map_err(no_session)?;
    let is_new = arguments.directory.is_new();
    let mut options = rehearsal.options();
    if !arguments.files.is_empty() {
        options = options.insist();
    }
    if rehearsal.has_scenario() && (arguments.group.is_some() || arguments.members.is_some()) {
        return Err(no_session(
            "the scenario names its group and members; leave out --group and --members",
        ));
    }
    if let Some(name) = &arguments.group {
        options = options.name(name);
    }
    if let Some(members) = &arguments.members {
        options = members.give_to(options);
    }
    let (group, scratch) = runtime
        .block_on(arguments.directory.open(options))
        .map_err(Failure::without_session)?;
    check_is_as_stated(&group, &arguments)?;
    if is_new {
        // Only a directory that stays can have its messages read.
        let loading = rehearsal.load_backlog(&group, scratch.is_none());
        runtime.block_on(loading).map_err(no_session)?;
    }
    let mqsc = arguments
        .member
        .as_deref()
        .into_iter()
        .try_fold(rehearsal.session(&group), Mqsc::on)
        .map_err(no_session)?;
    let done = operate(
        LocalSession(&runtime, mqsc),
        &format!("group {}", group.name()),
        encoding,
    )?;
    runtime.block_on(group.close()).map_err(no_session)?;
    Ok(done)
}

fn check_is_as_stated(group: &plexq::Group, arguments: &Arguments) -> Result<(), Failure> {
    let members: Vec<_> = group
        .members()
        .into_iter()
        .map(|member| member.name.to_string())
        .collect();
    let is_other_group = arguments
        .group
        .as_ref()
        .is_some_and(|name| *name != *group.name());
    if is_other_group
        || arguments
            .members
            .as_ref()
            .is_some_and(|stated| !stated.describes(&members))
    {
        return Err(no_session(format_args!(
            "the directory has group {} already, with members {}; leave out --group and --members",
            group.name(),
            members.join(",")
        )));
    }
    Ok(())
}

fn operate(mut session: impl Session, group: &str, encoding: Encoding) -> Result<Done, Failure> {
    let script = if io::stdin().is_terminal() {
        print(format_args!("MQSC for {group}. END or Ctrl-D ends it.\n"))?;
        converse(&mut session).map(|()| String::new())?
    } else {
        read_input(encoding)?
    };
    for Answer {
        line,
        command,
        text,
    } in session.feed(&script, true)?
    {
        print(format_args!("{line:>6} : {command}\n{text}"))?;
    }
    print(session.summary())?;
    Ok(if session.summary().is_clean() {
        Done::Clean
    } else {
        Done::WithCommandErrors
    })
}

fn no_session(error: impl Display) -> Failure {
    Failure::NoSession(error.to_string())
}

fn read_input(encoding: Encoding) -> Result<String, Failure> {
    let text = io::read_to_string(encoding.decode(io::stdin().take(MAX_INPUT_BYTES + 1)))
        .map_err(no_session)?;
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

fn converse(session: &mut impl Session) -> Result<(), Failure> {
    let config = rustyline::Config::builder().auto_add_history(true).build();
    let mut editor = DefaultEditor::with_config(config).map_err(no_session)?;
    while !session.has_ended() {
        match editor.readline(if session.is_continued() {
            "   +> "
        } else {
            "mqsc> "
        }) {
            Ok(line) => session
                .feed(&line, false)?
                .iter()
                .try_for_each(|answer| print(&answer.text))?,
            Err(ReadlineError::Interrupted) => session.abandon_command(),
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(no_session(error)),
        }
    }
    Ok(())
}

//! `plexq run`.

use std::{
    ffi::OsString,
    io,
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus},
};

use plexq::{
    faults::Injector,
    server::{Addresses, Libraries, Processes, ServerOptions},
};
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};
use ureq::http::Method;

use super::{
    directory::DirectoryArguments,
    exit::{Done, Failure},
    injection::{InjectionArguments, unstruck},
    output::remark,
    remote::RemoteArguments,
    served::ServedArguments,
    signals,
};

const NEVER_CONNECTED: &str = "the command succeeded, but never connected to plexq, so nothing was tested. If it is an \
    MQ program, it may have loaded IBM's own library, by an RPATH or by clearing the loader's library path";

/// Run a program written for IBM MQ against a temporary group, with plexq's library in place of IBM's
#[derive(clap::Args)]
#[command(
    after_help = "With no FILE, the group is the built-in dev. The exit status is the command's."
)]
#[command(mut_arg("url", |url| url.conflicts_with_all(["files", "set", "layout", "group", "members", "syncpoint_default", "profile", "faults", "trace"]).help("Use the server at this HTTP address, on this machine")))]
#[command(mut_arg("user", |user| user.requires("url")), mut_arg("ca_file", |file| file.requires("url")))]
pub struct Arguments {
    #[command(flatten)]
    served: ServedArguments,

    #[command(flatten)]
    remote: RemoteArguments,

    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    injection: InjectionArguments,
}

#[derive(serde::Deserialize)]
struct Running {
    addresses: Addresses,
    visits: u64,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let libraries = Libraries::new().map_err(Failure::while_running)?;
    let (status, has_connected) = match arguments.remote.url {
        Some(_) => on_a_running_server(&arguments, &libraries)?,
        None => signals::block_on(on_a_temporary_group(&arguments, &libraries))?,
    };
    if status.success() && !has_connected {
        return Err(Failure::while_running(NEVER_CONNECTED));
    }
    let signalled = status.signal().map(|number| 128 + number);
    Ok(Done::WithStatus(
        status.code().or(signalled).unwrap_or(1) as u8
    ))
}

async fn on_a_temporary_group(
    arguments: &Arguments,
    libraries: &Libraries,
) -> Result<(ExitStatus, bool), Failure> {
    let served = arguments.served.load("run", Some("dev"))?;
    let options = ServerOptions::on_free_ports()
        .backup_every(served.backup_every)
        .syncpoint_default(arguments.served.syncpoint_default());
    let server = options.bind().await.map_err(Failure::while_running)?;
    let (group, _scratch) = DirectoryArguments::default().open(served.options).await?;
    let mut command = command_of(&arguments.command, libraries, &server.addresses());
    let processes = Processes::new().map_err(Failure::while_running)?;
    processes.mark(&mut command);
    let injector = Injector::new(&group);
    let to_kill = processes.clone();
    injector.on_kill(move || to_kill.kill());
    let trace = arguments.injection.apply_to(&injector)?;
    let server = server.injector(injector.clone());
    let visits = server.visits();
    let (stop, stopped) = oneshot::channel::<()>();
    let serving = server.serve(group, async { drop(stopped.await) });
    let running = async {
        let status = supervise(command, |id| processes.set_first(id)).await;
        drop(stop);
        status
    };
    let (status, closed) = tokio::join!(running, serving);
    let status = status?;
    closed.map_err(Failure::while_running)?;
    arguments.injection.check_written(trace)?;
    let has_connected = visits.count() > 0;
    match unstruck(&injector).filter(|_| has_connected) {
        Some(sentence) if status.success() => return Err(Failure::while_running(sentence)),
        Some(sentence) => remark(&format!("warning: {sentence}")),
        None => {}
    }
    Ok((status, has_connected))
}

fn on_a_running_server(
    arguments: &Arguments,
    libraries: &Libraries,
) -> Result<(ExitStatus, bool), Failure> {
    let remote = arguments.remote.connect()?;
    let ask = || remote.ask_apart::<Running>(Method::GET, &["addresses"]);
    let mut before = ask()?;
    if std::os::unix::net::UnixStream::connect(&before.addresses.mqi).is_err() {
        return Err(Failure::while_running(format_args!(
            "the server's MQI socket, {}, cannot be opened; the server must run on this machine, as this user",
            before.addresses.mqi.display()
        )));
    }
    before.addresses.url = remote.url().to_owned();
    let status = signals::block_on(supervise(
        command_of(&arguments.command, libraries, &before.addresses),
        drop,
    ))?;
    // Trying the socket and asking again are two visits of its own. A program may also have stopped the server.
    let has_connected = !ask().is_ok_and(|after| after.visits == before.visits + 2);
    Ok((status, has_connected))
}

fn command_of(words: &[OsString], libraries: &Libraries, addresses: &Addresses) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    libraries.lend_to(&mut command, addresses);
    command
}

/// The program decides what a signal means, and the group stays up until it has ended.
async fn supervise(command: Command, on_start: impl FnOnce(u32)) -> Result<ExitStatus, Failure> {
    let listen = |kind| signal(kind).map_err(Failure::while_running);
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let program = command.get_program().to_owned();
    let mut child = tokio::process::Command::from(command)
        .spawn()
        .map_err(|error| cannot_run(&program, &error))?;
    on_start(child.id().unwrap_or(0));
    loop {
        let passed_on = tokio::select! {
            status = child.wait() => return status.map_err(Failure::while_running),
            _ = terminate.recv() => Signal::TERM,
            _ = hangup.recv() => Signal::HUP,
            _ = interrupt.recv() => Signal::INT,
        };
        // A terminal sends Ctrl-C to the program itself.
        let is_from_terminal =
            passed_on == Signal::INT && io::IsTerminal::is_terminal(&io::stdin());
        if let Some(pid) = child
            .id()
            .and_then(|id| Pid::from_raw(id as i32))
            .filter(|_| !is_from_terminal)
        {
            let _ = kill_process(pid, passed_on);
        }
    }
}

fn cannot_run(program: &OsString, error: &io::Error) -> Failure {
    Failure::input(format_args!("cannot run {}: {error}", program.display()))
}

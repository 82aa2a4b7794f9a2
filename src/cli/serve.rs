//! `plexq serve`.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use bytesize::ByteSize;
use plexq::server::{ServeError, ServerOptions, Tls, Users};

use super::{
    directory::DirectoryArguments,
    exit::{Done, Failure},
    output::{print, remark},
    scenario::ScenarioArguments,
    signals,
};

/// Serve one layout to clients and a console, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioArguments,

    /// The scenario's layout that seeds an empty directory [default: the first]
    #[arg(long, value_name = "NAME")]
    layout: Option<String>,

    #[command(flatten)]
    directory: DirectoryArguments,

    /// Where to serve HTTP; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9080", value_parser = address)]
    http: SocketAddr,

    /// Where to serve STOMP; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:61613", value_parser = address)]
    stomp: SocketAddr,

    /// Admit only the users in this file, which `plexq user` writes; any address but loopback needs one
    #[arg(long, value_name = "FILE")]
    users: Option<PathBuf>,

    /// Speak TLS on both ports, with this certificate chain (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Post each alert to this URL, as JSON
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,

    /// The age at which a backup draws an alert [default: twice run.backup_every, or 1h]
    #[arg(long, value_name = "DURATION", value_parser = time_limit)]
    backup_stale_after: Option<Duration>,

    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// The longest body that a client may send, up to 100MiB [default: 16MiB]
    #[arg(long, value_name = "SIZE", value_parser = message_size)]
    max_message: Option<u64>,

    /// How many connections each port takes at once [default: 4096]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_connections: Option<u32>,

    /// How long a request or frame may take to arrive [default: 30s]
    #[arg(long, value_name = "DURATION", value_parser = time_limit)]
    stall_timeout: Option<Duration>,

    /// How long a client may read nothing, or keep silent with no subscription [default: 10m]
    #[arg(long, value_name = "DURATION", value_parser = time_limit)]
    idle_timeout: Option<Duration>,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.to_socket_addrs()
        .ok()
        .and_then(Iterator::min)
        .ok_or("write a host and a port, such as 127.0.0.1:9080")
}

fn message_size(text: &str) -> Result<u64, String> {
    let bytes = plexq::plan::parse_size(text)?;
    (bytes <= ByteSize::mib(100).as_u64())
        .then_some(bytes)
        .ok_or_else(|| "MQ takes at most 100MiB".to_owned())
}

fn time_limit(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .ok()
        .filter(|limit| !limit.is_zero())
        .ok_or("write a time above zero, such as 30s")
}

impl Arguments {
    fn server_options(&self) -> Result<ServerOptions, Failure> {
        let Limits {
            max_message,
            max_connections,
            stall_timeout,
            idle_timeout,
        } = self.limits;
        let users = self.users.as_ref().map(Users::from_file).transpose()?;
        let tls = self
            .tls_cert
            .as_ref()
            .zip(self.tls_key.as_ref())
            .map(|(cert, key)| Tls::from_files(cert, key));
        let mut options = ServerOptions::default().http(self.http).stomp(self.stomp);
        options = users.into_iter().fold(options, ServerOptions::users);
        options = tls
            .transpose()?
            .into_iter()
            .fold(options, ServerOptions::tls);
        options = self
            .webhook
            .as_deref()
            .into_iter()
            .fold(options, ServerOptions::webhook);
        options = self
            .backup_stale_after
            .into_iter()
            .fold(options, ServerOptions::backup_stale_after);
        options = max_message
            .into_iter()
            .fold(options, ServerOptions::max_message_bytes);
        options = max_connections.into_iter().fold(options, |options, count| {
            options.max_connections(count as usize)
        });
        options = stall_timeout
            .into_iter()
            .fold(options, ServerOptions::stall_timeout);
        Ok(idle_timeout
            .into_iter()
            .fold(options, ServerOptions::idle_timeout))
    }
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let first = arguments
        .scenario
        .load(None)?
        .layout_names()
        .next()
        .map(str::to_owned);
    let layout = arguments
        .layout
        .as_deref()
        .or(first.as_deref())
        .unwrap_or_default();
    let scenario = arguments
        .scenario
        .load_group("serve", |key| is_used(key, layout))?;
    let mut group_options =
        plexq::GroupOptions::for_scenario(&scenario, layout).ok_or_else(|| {
            let known = scenario.layout_names().collect::<Vec<_>>().join(", ");
            Failure::input(format_args!(
                "{} has no layout {layout:?}; it has {known}",
                scenario.name()
            ))
        })?;
    if arguments.scenario.state_a_group() || arguments.layout.is_some() {
        group_options = group_options.insist();
    }
    let options = arguments
        .server_options()?
        .backup_every(scenario.backup_every(layout));
    signals::block_on(async {
        let stop = signals::stop_request()?;
        let server = options.bind().await.map_err(|error| match error {
            ServeError::NeedsUsers(_) => Failure::input(format_args!(
                "{error}: make one with `plexq user`, and name it with --users"
            )),
            ServeError::Webhook => Failure::input(error),
            other => Failure::while_running(other),
        })?;
        let addresses = [server.http_address(), server.stomp_address()];
        if arguments.tls_cert.is_none()
            && addresses.iter().any(|address| !address.ip().is_loopback())
        {
            remark(
                "warning: without --tls-cert, passwords and messages cross the network in the clear",
            );
        }
        let group_options = group_options
            .memory_limit(memory_for_messages())
            .expiry_scan_seconds(1);
        let (group, _scratch) = arguments.directory.open(group_options).await?;
        print(format_args!(
            "{}\n",
            serde_json::json!({"http": addresses[0], "stomp": addresses[1]})
        ))?;
        server
            .serve(group, stop)
            .await
            .map_err(Failure::while_running)?;
        Ok(Done::Clean)
    })
}

/// A server has no load and no events of its own, and serves one layout.
fn is_used(key: &[&str], layout: &str) -> bool {
    let is_served = |name: &str| {
        name.strip_suffix('*')
            .map_or(name == layout, |start| layout.starts_with(start))
    };
    match key {
        ["layouts", _, "route", ..] => false,
        ["layouts", name, "set", key @ ..] => is_served(name) && is_used(key, layout),
        ["layouts", name, ..] => is_served(name),
        ["group", "name" | "members"] | ["run", "backup_every"] => true,
        _ => false,
    }
}

/// Half of what the process may have, so that full queues give 2192 and not a kill by the system.
fn memory_for_messages() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory)
        / 2
}

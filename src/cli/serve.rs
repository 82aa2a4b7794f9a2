//! `plexq serve`.

use std::{
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use bytesize::ByteSize;
use plexq::{
    faults::Injector,
    server::{ServeError, ServerOptions, Tls, Users},
};

use super::{
    directory::DirectoryArguments,
    exit::{Done, Failure},
    injection::{InjectionArguments, unstruck},
    output::{print, remark},
    served::ServedArguments,
    signals,
};

/// Serve one layout to clients and a console, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    served: ServedArguments,

    #[command(flatten)]
    directory: DirectoryArguments,

    /// Where to serve HTTP; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9080", value_parser = address)]
    http: SocketAddr,

    /// Where to serve STOMP; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:61613", value_parser = address)]
    stomp: SocketAddr,

    /// The directory for the MQI's socket, which only this user may be able to enter [default: /tmp/plexq-UID]
    #[arg(long, value_name = "DIR")]
    mqi_dir: Option<PathBuf>,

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
    injection: InjectionArguments,

    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// The longest body that a client may send, up to 100MiB [default: 16MiB, but 100MiB for the MQI]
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
        options = options.syncpoint_default(self.served.syncpoint_default());
        options = self
            .mqi_dir
            .iter()
            .fold(options, ServerOptions::mqi_directory);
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
    let served = arguments.served.load("serve", None)?;
    let options = arguments
        .server_options()?
        .backup_every(served.backup_every);
    signals::block_on(async {
        let stop = signals::stop_request()?;
        let server = options.bind().await.map_err(|error| match error {
            ServeError::NeedsUsers(_) => Failure::input(format_args!(
                "{error}: make one with `plexq user`, and name it with --users"
            )),
            ServeError::Webhook => Failure::input(error),
            ServeError::Socket { .. } => Failure::while_running(format_args!(
                "{error}; name another directory with --mqi-dir"
            )),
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
        let (group, _scratch) = arguments.directory.open(served.options).await?;
        let injector = Injector::new(&group);
        let trace = arguments.injection.apply_to(&injector)?;
        print(format_args!(
            "{}\n",
            serde_json::json!({"http": addresses[0], "stomp": addresses[1], "mqi": server.addresses().mqi})
        ))?;
        server
            .injector(injector.clone())
            .serve(group, stop)
            .await
            .map_err(Failure::while_running)?;
        if let Some(sentence) = unstruck(&injector) {
            remark(&format!("warning: {sentence}"));
        }
        arguments.injection.check_written(trace)?;
        Ok(Done::Clean)
    })
}

//! A live group, served to existing clients over the MQI, IBM MQ's REST API, STOMP and Anypoint MQ's broker API, and to
//! people through a console.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let any_port = "127.0.0.1:0".parse()?;
//! let server = plexq::server::ServerOptions::default().http(any_port).stomp(any_port).bind().await?;
//! println!("http://{}", server.http_address());
//! let group = plexq::GroupOptions::new(plexq::Layout::default()).open(&directory).await?;
//! server.serve(group, async { /* until this ends */ }).await?;
//! # Ok(()) }
//! ```
#![expect(
    clippy::disallowed_methods,
    reason = "a server runs only on the live platform"
)]

mod access;
mod alerts;
mod correlation;
mod http;
mod limits;
mod listen;
mod metrics;
mod mqi;
mod observer;
mod options;
mod processes;
mod program;
mod stomp;
mod upkeep;
mod users;
mod visits;

use std::{fmt, io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{sync::Notify, task::JoinSet};

use self::{
    access::Gate,
    limits::{Budget, Limits},
    listen::Port,
    observer::Observations,
};
pub use self::{
    listen::Tls,
    mqi::SyncpointDefault,
    options::ServerOptions,
    processes::Processes,
    program::{Addresses, Libraries},
    users::{Role, RoleError, Users},
    visits::Visits,
};
pub use crate::mqi::sdk::write_sdk;
use crate::{client::Group, delivery::Broker, faults::Injector, log::error::StorageError};

/// How long clients get to take their last answers once the group has closed.
const DRAIN: Duration = Duration::from_secs(2);

/// A server whose ports are bound. [`ServerOptions`] makes one.
pub struct Server {
    http: Port,
    stomp: Port,
    mqi: mqi::Socket,
    visits: Visits,
    injector: Option<Injector>,
    options: ServerOptions,
}

/// A server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServeError {
    /// The address is not a loopback one, and there are no users.
    #[error("{0} is not a loopback address, so it needs a users file")]
    NeedsUsers(SocketAddr),
    /// The webhook is not an HTTP or HTTPS URL.
    #[error("a webhook is a URL that starts with http:// or https://")]
    Webhook,
    /// The address could not be bound.
    #[error("cannot listen on {0}: {1}")]
    Bind(SocketAddr, #[source] io::Error),
    /// The MQI's socket could not be made.
    #[error("cannot listen on {}: {error}", path.display())]
    #[non_exhaustive]
    Socket {
        /// Where.
        path: std::path::PathBuf,
        /// Why.
        error: io::Error,
    },
}

/// What every connection shares.
struct Site {
    group: Group,
    broker: Broker,
    injector: Injector,
    gate: Gate,
    limits: Limits,
    /// For what clients send, and for the HTTP answers that they have yet to read.
    budget: Budget,
    answers: Budget,
    is_encrypted: bool,
    addresses: Addresses,
    visits: Visits,
    syncpoint_default: SyncpointDefault,
    command_servers: mqi::CommandServers,
    mqi_writers: mqi::Writers,
    observations: parking_lot::Mutex<Observations>,
    /// Has connections look at whether their member still runs.
    member_ended: Notify,
    closed: Notify,
}

impl Server {
    /// Where the REST API, the fault routes and the metrics are.
    pub fn http_address(&self) -> SocketAddr {
        self.http.address
    }

    /// Where STOMP is.
    pub fn stomp_address(&self) -> SocketAddr {
        self.stomp.address
    }

    /// Where programs find it.
    pub fn addresses(&self) -> Addresses {
        let scheme = if self.options.tls.is_some() {
            "https"
        } else {
            "http"
        };
        Addresses {
            url: format!("{scheme}://{}", self.http.address),
            stomp: self.stomp.address.to_string(),
            mqi: self.mqi.path().to_owned(),
        }
    }

    /// A count of its connections, which goes on once it is serving.
    pub fn visits(&self) -> Visits {
        self.visits.clone()
    }

    /// Has this injector, which must be that of the group to be served, trace and strike the clients' calls. Otherwise
    /// the server makes its own.
    #[must_use]
    pub fn injector(mut self, injector: Injector) -> Self {
        self.injector = Some(injector);
        self
    }

    /// Serves a live group until `stop` ends. Then commits under way finish, other work is backed out, and the group
    /// is closed. The runtime needs its I/O and time drivers.
    ///
    /// # Errors
    /// As for [`Group::close`].
    pub async fn serve(
        self,
        group: Group,
        stop: impl Future<Output = ()>,
    ) -> Result<(), StorageError> {
        let addresses = self.addresses();
        let Self {
            http,
            stomp,
            mqi,
            visits,
            injector,
            options:
                ServerOptions {
                    users,
                    tls,
                    limits,
                    backup_every,
                    stale_after,
                    webhook,
                    syncpoint_default,
                    ..
                },
        } = self;
        let site = Arc::new(Site {
            broker: Broker::new(&group),
            injector: injector.unwrap_or_else(|| Injector::new(&group)),
            gate: Gate::new(users),
            budget: Budget::under(&limits),
            answers: Budget::under(&limits),
            limits,
            is_encrypted: tls.is_some(),
            addresses,
            visits,
            syncpoint_default,
            command_servers: mqi::CommandServers::default(),
            mqi_writers: mqi::Writers::default(),
            observations: Observations::starting(group.now()).into(),
            member_ended: Notify::new(),
            closed: Notify::new(),
            group,
        });
        let mut chores = JoinSet::new();
        chores.spawn(observer::observe(Arc::clone(&site), site.group.events()));
        if let Some(interval) = backup_every {
            chores.spawn(upkeep::back_up(site.group.clone(), interval));
        }
        let stale_after = stale_after
            .or(backup_every.map(|every| every.saturating_mul(2)))
            .unwrap_or(alerts::STALE_WITHOUT_SCHEDULE);
        chores.spawn(alerts::watch_backups(Arc::clone(&site), stale_after));
        chores.spawn(alerts::watch_disk(Arc::clone(&site)));
        if let Some(url) = webhook {
            chores.spawn(alerts::call_webhook(
                Arc::clone(&site),
                site.group.inspector().later_events(),
                url,
            ));
        }

        let mut requests = JoinSet::new();
        let mut sessions = JoinSet::new();
        let routes = http::routes(&site);
        let for_http = Arc::clone(&site);
        let for_stomp = Arc::clone(&site);
        let converse = move |socket, admission| http::converse(for_http, routes, socket, admission);
        let session = move |socket, admission| stomp::converse(for_stomp, socket, admission);
        let programs = mqi::Programs::default();
        tokio::select! {
            biased;
            () = stop => {}
            () = programs.accept(&site, &mqi) => {}
            () = http.accept(&limits, tls.as_ref(), &mut requests, converse) => {}
            () = stomp.accept(&limits, tls.as_ref(), &mut sessions, session) => {}
        }

        drop(mqi);
        chores.shutdown().await;
        site.broker.stop().await;
        let outcome = site.group.close().await;
        programs.hang_up();
        site.member_ended.notify_waiters();
        site.closed.notify_waiters();
        let drained = async {
            while requests.join_next().await.is_some() || sessions.join_next().await.is_some() {}
        };
        let _ = tokio::time::timeout(DRAIN, drained).await;
        // The repairs that are waiting would keep the group in memory.
        site.injector.end_outages();
        site.injector.catch_up();
        outcome
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server")
            .field("http", &self.http.address)
            .field("stomp", &self.stomp.address)
            .finish()
    }
}

/// A time on a live group's clock, in RFC 3339.
fn timestamp(since_1970: Duration) -> String {
    humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + since_1970).to_string()
}

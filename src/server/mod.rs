//! A live group, served to existing clients over IBM MQ's REST API, STOMP and Anypoint MQ's broker API, and to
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
mod observer;
mod options;
mod stomp;
mod upkeep;
mod users;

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
    options::ServerOptions,
    users::{Role, RoleError, Users},
};
use crate::{client::Group, delivery::Broker, log::error::StorageError};

/// How long clients get to take their last answers once the group has closed.
const DRAIN: Duration = Duration::from_secs(2);

/// A server whose ports are bound. [`ServerOptions`] makes one.
pub struct Server {
    http: Port,
    stomp: Port,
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
}

/// What every connection shares.
struct Site {
    group: Group,
    broker: Broker,
    gate: Gate,
    limits: Limits,
    /// For what clients send, and for the HTTP answers that they have yet to read.
    budget: Budget,
    answers: Budget,
    is_encrypted: bool,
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
        let Self {
            http,
            stomp,
            options:
                ServerOptions {
                    users,
                    tls,
                    limits,
                    backup_every,
                    stale_after,
                    webhook,
                    ..
                },
        } = self;
        let site = Arc::new(Site {
            broker: Broker::new(&group),
            gate: Gate::new(users),
            budget: Budget::under(&limits),
            answers: Budget::under(&limits),
            limits,
            is_encrypted: tls.is_some(),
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
        tokio::select! {
            biased;
            () = stop => {}
            () = http.accept(&limits, tls.as_ref(), &mut requests, converse) => {}
            () = stomp.accept(&limits, tls.as_ref(), &mut sessions, session) => {}
        }

        chores.shutdown().await;
        site.broker.stop().await;
        let outcome = site.group.close().await;
        site.member_ended.notify_waiters();
        site.closed.notify_waiters();
        let drained = async {
            while requests.join_next().await.is_some() || sessions.join_next().await.is_some() {}
        };
        let _ = tokio::time::timeout(DRAIN, drained).await;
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

//! How a server is set up.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use axum::http::Uri;

use super::{
    ServeError, Server, SyncpointDefault, Tls, Users, Visits, limits::Limits, listen::Port, mqi,
};
use crate::model::message::MAX_MESSAGE_BYTES;

/// Longer limits are as good as none, and would overflow a deadline.
const LONGEST_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// How to start a [`Server`]. By default it takes anyone, on loopback ports 9080 and 61613.
#[derive(Clone, Debug)]
#[must_use]
pub struct ServerOptions {
    http: SocketAddr,
    stomp: SocketAddr,
    pub(super) users: Option<Users>,
    pub(super) tls: Option<Tls>,
    pub(super) limits: Limits,
    pub(super) backup_every: Option<Duration>,
    pub(super) stale_after: Option<Duration>,
    pub(super) webhook: Option<String>,
    /// `None` for the user's own.
    mqi_directory: Option<PathBuf>,
    pub(super) syncpoint_default: SyncpointDefault,
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self {
            http: (Ipv4Addr::LOCALHOST, 9080).into(),
            stomp: (Ipv4Addr::LOCALHOST, 61613).into(),
            users: None,
            tls: None,
            limits: Limits::default(),
            backup_every: Some(Duration::from_secs(30 * 60)),
            stale_after: None,
            webhook: None,
            mqi_directory: None,
            syncpoint_default: SyncpointDefault::default(),
        }
    }
}

impl ServerOptions {
    /// The defaults, on loopback ports that are free.
    pub fn on_free_ports() -> Self {
        let any = (Ipv4Addr::LOCALHOST, 0).into();
        Self::default().http(any).stomp(any)
    }

    /// The address for HTTP. Port 0 picks a free one.
    pub fn http(self, http: SocketAddr) -> Self {
        Self { http, ..self }
    }

    /// The address for STOMP. Port 0 picks a free one.
    pub fn stomp(self, stomp: SocketAddr) -> Self {
        Self { stomp, ..self }
    }

    /// The directory for the MQI's socket, which only the server's own user may be able to enter. It is made if it is
    /// missing. The default is `/tmp/plexq-UID`, where the library looks by itself.
    pub fn mqi_directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.mqi_directory = Some(directory.into());
        self
    }

    /// What an MQI put or get does when it has neither of the options for syncpoint.
    pub fn syncpoint_default(mut self, default: SyncpointDefault) -> Self {
        self.syncpoint_default = default;
        self
    }

    /// Admits only these users, on both ports. Any address but loopback needs them.
    pub fn users(self, users: Users) -> Self {
        Self {
            users: Some(users),
            ..self
        }
    }

    /// Speaks TLS on both ports.
    pub fn tls(self, tls: Tls) -> Self {
        Self {
            tls: Some(tls),
            ..self
        }
    }

    /// Backs up at this interval, and sooner when the logs have grown well past what is queued. The default is 30
    /// minutes. With `None` the logs only grow.
    pub fn backup_every(self, backup_every: Option<Duration>) -> Self {
        Self {
            backup_every,
            ..self
        }
    }

    /// The age at which a backup draws an alert. The default is twice the interval, or an hour without one.
    pub fn backup_stale_after(self, age: Duration) -> Self {
        Self {
            stale_after: Some(age),
            ..self
        }
    }

    /// Posts each alert to this URL, as JSON.
    pub fn webhook(self, url: &str) -> Self {
        Self {
            webhook: Some(url.to_owned()),
            ..self
        }
    }

    /// The longest body that a client may send, up to MQ's 100 MiB. The default is 16 MiB, but 100 MiB for the MQI.
    pub fn max_message_bytes(mut self, bytes: u64) -> Self {
        self.limits.message_bytes = bytes.min(MAX_MESSAGE_BYTES.into()) as usize;
        self.limits.mqi_message_bytes = Some(self.limits.message_bytes);
        self
    }

    /// How many connections each port takes at once, if the process may open that many files. The default is 4096.
    pub fn max_connections(mut self, count: usize) -> Self {
        self.limits.connections = count;
        self
    }

    /// How long a handshake, a request's head, its body or a frame may take to arrive. The default is 30 s.
    pub fn stall_timeout(mut self, limit: Duration) -> Self {
        self.limits.stall = limit.min(LONGEST_LIMIT);
        self
    }

    /// How long a client may read nothing that is sent to it, or keep silent on a STOMP connection with no
    /// subscription. The default is 10 minutes.
    pub fn idle_timeout(mut self, limit: Duration) -> Self {
        self.limits.idle = limit.min(LONGEST_LIMIT);
        self
    }

    /// Binds both ports and the MQI's socket. Clients that come early wait until [`Server::serve`].
    ///
    /// # Errors
    /// If a port cannot be bound, an address needs users, or the webhook is no URL.
    pub async fn bind(mut self) -> Result<Server, ServeError> {
        let exposed = [self.http, self.stomp]
            .into_iter()
            .find(|address| !address.ip().to_canonical().is_loopback());
        if let Some(address) = exposed.filter(|_| self.users.is_none()) {
            return Err(ServeError::NeedsUsers(address));
        }
        let is_web = |url: Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url.host().is_some_and(|host| !host.is_empty())
        };
        if self
            .webhook
            .as_ref()
            .is_some_and(|url| !url.parse().is_ok_and(is_web))
        {
            return Err(ServeError::Webhook);
        }
        self.limits.fit_open_files();
        let http = Port::bind(self.http)?;
        let stomp = Port::bind(self.stomp)?;
        let mqi = mqi::Socket::bind(self.mqi_directory.as_deref(), http.address);
        Ok(Server {
            http,
            stomp,
            mqi: mqi.map_err(|(path, error)| ServeError::Socket { path, error })?,
            visits: Visits::default(),
            injector: None,
            options: self,
        })
    }
}

//! The socket that plexq's MQI library talks to.
//!
//! Each connection has a thread that blocks on its socket. A call that need not wait is then answered by the thread
//! that the system woke for it, which halves its time. But a thread that waits for the log must be woken twice for each
//! call, so connections that do that many at a time move to the runtime's tasks.

mod channel;
mod commands;
mod get;
mod handles;
mod properties;
mod put;
mod reports;
mod session;
mod socket;
mod verbs;
mod writers;

use std::{
    future::poll_fn, os::unix::net::UnixStream, sync::Arc, task::Poll, thread, time::Duration,
};

use parking_lot::Mutex;
use slab::Slab;

use self::channel::Channel;
pub(super) use self::{commands::CommandServers, socket::Socket, writers::Writers};
use super::Site;
use crate::{client::CallError, model::reason::Reason};

/// What an MQI put or get does when it has neither of the options for syncpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SyncpointDefault {
    /// It joins the unit of work, as on z/OS.
    #[default]
    Zos,
    /// It takes effect at once, as on other platforms.
    Distributed,
}

/// The reason code of a call that failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Failed(i32);

/// The reason code of a warning, or zero.
type Warning = i32;

impl From<i32> for Failed {
    fn from(reason: i32) -> Self {
        Self(reason)
    }
}

impl From<Reason> for Failed {
    fn from(reason: Reason) -> Self {
        Self(reason.code().into())
    }
}

impl From<CallError> for Failed {
    fn from(error: CallError) -> Self {
        error.reason().into()
    }
}

fn require(holds: bool, reason: i32) -> Result<(), Failed> {
    if holds { Ok(()) } else { Err(Failed(reason)) }
}

/// The sockets of the programs that are connected.
#[derive(Clone, Default)]
pub(super) struct Programs(Arc<Mutex<Slab<Arc<Channel>>>>);

impl Programs {
    /// Never ends.
    pub async fn accept(&self, site: &Arc<Site>, socket: &Socket) {
        loop {
            if let Err(error) = socket
                .accept()
                .await
                .and_then(|stream| self.start(site, stream))
            {
                tracing::warn!(%error, "an MQI connection cannot be accepted");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }

    fn start(&self, site: &Arc<Site>, stream: UnixStream) -> std::io::Result<()> {
        site.visits.count_one();
        let channel = Arc::new(Channel::new(stream));
        let place = self.0.lock().insert(Arc::clone(&channel));
        let is_crowded = self.0.lock().len() > site.limits.connections;
        let site = Arc::clone(site);
        let programs = self.clone();
        let own = Arc::clone(&channel);
        let mut conversing = Box::pin(async move {
            session::converse(&site, &own, is_crowded).await;
            programs.0.lock().remove(place);
        });
        let runtime = tokio::runtime::Handle::current();
        let conversation = move || {
            let _entered = runtime.enter();
            let has_ended =
                pollster::block_on(poll_fn(|context| match conversing.as_mut().poll(context) {
                    Poll::Pending if channel.blocks() => Poll::Pending,
                    polled => Poll::Ready(polled.is_ready()),
                }));
            if !has_ended {
                runtime.spawn(conversing);
            }
        };
        let started = thread::Builder::new()
            .name("plexq-mqi".to_owned())
            .spawn(conversation);
        started
            .map(drop)
            .inspect_err(|_| drop(self.0.lock().remove(place)))
    }

    pub fn hang_up(&self) {
        for (_, channel) in self.0.lock().iter() {
            channel.hang_up();
        }
    }
}

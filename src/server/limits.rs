//! What one client may cost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytesize::ByteSize;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// A request's line and headers, or a frame's command and headers.
pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;
pub(super) const MAX_HEADERS: usize = 200;
/// What a connection may hold of a body without drawing on the [`Budget`].
const FREE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub message_bytes: usize,
    /// Only the server's own user reaches the MQI, so by default that has no limit but MQ's.
    pub mqi_message_bytes: Option<usize>,
    pub connections: usize,
    pub stall: Duration,
    pub idle: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 16 << 20,
            mqi_message_bytes: None,
            connections: 4096,
            stall: Duration::from_secs(30),
            idle: Duration::from_secs(600),
        }
    }
}

impl Limits {
    /// Leaves a third of the process's files to the logs, so that a crowd of clients cannot fail a member.
    pub fn fit_open_files(&mut self) {
        let hard = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: hard,
                maximum: hard,
            },
        );
        let files = getrlimit(Resource::Nofile)
            .current
            .unwrap_or(u32::MAX.into());
        self.connections = self.connections.min(files as usize / 3);
    }
}

/// The memory that all the large bodies on their way in, or out, may take together. Only bytes that have arrived count, so
/// announcing a large body and stalling costs nobody else anything.
pub(super) struct Budget {
    used: Arc<AtomicUsize>,
    limit: usize,
}

/// One connection's part of the [`Budget`], until it is dropped.
pub(super) struct Share {
    used: Arc<AtomicUsize>,
    limit: usize,
    bytes: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{} of large messages are on their way already; try again shortly", ByteSize(*.0 as u64))]
pub(super) struct OverBudget(usize);

impl Budget {
    pub fn under(limits: &Limits) -> Self {
        Self {
            used: Arc::default(),
            limit: (4 * limits.message_bytes).max(256 << 20),
        }
    }

    pub fn share(&self) -> Share {
        Share {
            used: Arc::clone(&self.used),
            limit: self.limit,
            bytes: 0,
        }
    }
}

impl Share {
    pub fn resize(&mut self, held: usize) -> Result<(), OverBudget> {
        let before = self.bytes;
        let after = held.saturating_sub(FREE_BYTES);
        if before != after {
            let change =
                |used: usize| Some(used - before + after).filter(|&total| total <= self.limit);
            self.used
                .fetch_update(Relaxed, Relaxed, change)
                .map_err(|_| OverBudget(self.limit))?;
            self.bytes = after;
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_bodies_pass_when_large_ones_have_taken_the_budget() {
        let budget = Budget::under(&Limits::default());
        let mut large = budget.share();
        let mut other = budget.share();
        large.resize(FREE_BYTES + (256 << 20)).unwrap();
        assert!(other.resize(FREE_BYTES).is_ok());
        assert!(other.resize(FREE_BYTES + 1).is_err());
        drop(large);
        assert!(other.resize(200 << 20).is_ok());
    }
}

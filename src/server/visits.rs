//! Counting connections, so that `plexq run` can tell whether its program made any.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// How many connections a server has taken, over every protocol.
#[derive(Clone, Debug, Default)]
pub struct Visits(Arc<AtomicU64>);

impl Visits {
    /// So far.
    pub fn count(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(super) fn count_one(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

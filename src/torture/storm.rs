//! Noticing a retry loop that has no pause.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use crate::client::{Call, CallKind};

const WINDOW: Duration = Duration::from_millis(250);
/// For each of the program's connections. A loop that sleeps for 5 ms or more cannot reach it.
const MOST_FAILURES: usize = 50;

#[derive(Default)]
pub(super) struct StormDetector(BTreeMap<(CallKind, Option<Arc<str>>), Failures>);

/// Those of one call on one queue.
#[derive(Default)]
struct Failures {
    recent: VecDeque<Duration>,
    /// The most within a window, and the reason code then.
    peak: usize,
    reason: u16,
}

impl StormDetector {
    pub fn note_failure(&mut self, at: Duration, call: &Call, reason: u16) {
        let failures = self.0.entry((call.kind, call.queue.clone())).or_default();
        while failures
            .recent
            .front()
            .is_some_and(|&first| first + WINDOW < at)
        {
            failures.recent.pop_front();
        }
        failures.recent.push_back(at);
        if failures.recent.len() > failures.peak {
            failures.peak = failures.recent.len();
            failures.reason = reason;
        }
    }

    /// A call that failed too often for a program with that many connections, and its reason code.
    pub fn storm(&self, connections: usize) -> Option<(CallKind, u16)> {
        let most = MOST_FAILURES * connections.max(1);
        let (&(call, _), failures) = self.0.iter().find(|(_, failures)| failures.peak > most)?;
        Some((call, failures.reason))
    }
}

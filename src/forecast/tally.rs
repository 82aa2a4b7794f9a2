//! What the forecast counts for each flow.

use std::collections::BTreeMap;

use super::backlog::Stamp;
use crate::model::reason::Reason;

/// A wait shorter than this is none.
const NO_WAIT_S: f64 = 1e-6;

/// Amounts of messages, which need not be whole. What the engine runs is not in them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub put: f64,
    pub consumed: f64,
    pub remaining: f64,
    pub expired: f64,
    pub poisoned: f64,
    pub lost: f64,
    pub restored: f64,
    pub redelivered: f64,
    pub failed_attempts: f64,
    /// The puts, gets and commits that were made while the clock ran.
    pub calls: [f64; 3],
    /// The units that its producers and its servers committed. Persistent work outside syncpoint is a unit too.
    pub put_units: f64,
    pub get_units: f64,
    /// Gets that found no message, so that their servers waited.
    pub empty_gets: f64,
    pub completions: f64,
    /// By reason code.
    pub rejected: BTreeMap<u16, f64>,
    pub first_rejected: Option<f64>,
    /// Of the chains that this flow heads.
    pub unanswered: f64,
    pub latency: Waits,
    pub end_to_end: Waits,
    /// A server's time for a message, when it last served one.
    pub handling_seconds: f64,
    /// The messages that were due and not put: when the load stopped, and for good.
    pub behind_at_end: f64,
    pub never_tried: f64,
    /// The latest that a producer was with a message, in seconds.
    pub longest_lag: f64,
}

/// How long messages waited for a producer or a server, beside the time that their handling took.
#[derive(Clone, Debug, Default)]
pub(crate) struct Waits {
    pub none: f64,
    pub spreads: Vec<Spread>,
}

/// Messages whose waits are spread evenly between two lengths, in seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub messages: f64,
    pub first: f64,
    pub last: f64,
}

impl Tally {
    pub(super) fn reject(&mut self, reason: Reason, attempts: f64, at: f64) {
        if attempts > 0.0 {
            *self.rejected.entry(reason.code()).or_default() += attempts;
            self.first_rejected.get_or_insert(at);
        }
    }
}

impl Waits {
    /// `waited` gives a wait from a message's times and from when it was served.
    pub(super) fn add(
        &mut self,
        messages: f64,
        ends: [(Stamp, f64); 2],
        waited: impl Fn(Stamp, f64) -> f64,
    ) {
        let [first, last] = ends.map(|(stamp, served)| waited(stamp, served));
        // Messages that set the scene were never due.
        if first.is_nan() || last.is_nan() {
            return;
        }
        if first.max(last) < NO_WAIT_S {
            self.none += messages;
        } else {
            self.spreads.push(Spread {
                messages,
                first: first.max(0.0),
                last: last.max(0.0),
            });
        }
    }
}

//! The account of the time in which no member can use a structure.

use std::time::Duration;

use crate::model::time::Time;

/// Beyond this many, the shortest is forgotten.
const MAX_SPANS: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Outage {
    /// Of those that have ended.
    past: Duration,
    spans: Vec<[Time; 2]>,
    since: Option<Time>,
    /// The part that reading the logs in parallel would have spared.
    avoidable: Duration,
}

impl Outage {
    pub fn is_over(&self) -> bool {
        self.since.is_none()
    }

    pub fn total(&self, now: Time) -> Duration {
        self.past + self.since.map_or(Duration::ZERO, |since| now - since)
    }

    pub fn fastest(&self, now: Time) -> Duration {
        self.total(now).saturating_sub(self.avoidable)
    }

    /// In order. One that goes on lasts until `now`.
    pub fn spans(&self, now: Time) -> Vec<[Time; 2]> {
        let current = self.since.map(|since| [since, now]);
        self.spans.iter().copied().chain(current).collect()
    }

    pub fn begin(&mut self, now: Time) {
        self.since.get_or_insert(now);
    }

    /// Says whether there was one.
    pub fn end(&mut self, now: Time) -> bool {
        let Some(since) = self.since.take() else {
            return false;
        };
        self.past += now - since;
        self.spans.push([since, now]);
        if self.spans.len() > MAX_SPANS {
            let shortest =
                (0..MAX_SPANS).min_by_key(|&place| self.spans[place][1] - self.spans[place][0]);
            self.spans.remove(shortest.unwrap_or(0));
        }
        true
    }

    pub fn add_avoidable(&mut self, span: Duration) {
        self.avoidable += span;
    }

    pub fn start_afresh(&mut self, now: Time) {
        *self = Self {
            since: self.since.map(|_| now),
            ..Self::default()
        };
    }
}

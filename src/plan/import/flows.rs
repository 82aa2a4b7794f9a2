//! The flows that stand for each queue's load.

use std::collections::BTreeMap;

use super::{
    load::QueueLoad,
    site::{Site, abridged},
};
use crate::model::{message::MAX_MESSAGE_BYTES, name::QueueName, space::MAX_IN_FACILITY_BYTES, units::KIB};

/// What one application can do a second with time to spare, at a commit for each message.
const RATE_OF_AN_APPLICATION: f64 = 400.0;
/// A scenario takes no lower rate, other than 0.
const LEAST_RATE: f64 = 1e-6;
/// Enough to show that a queue carries a kind of message, without adding a night's batch to the day's peak.
const TRICKLE: f64 = 0.1;

pub(super) struct Flow {
    pub queue: QueueName,
    pub persistent: bool,
    pub rate: f64,
    pub length: u32,
    pub longest: u64,
    pub backlog: u64,
    pub producers: u32,
    pub servers: u32,
}

impl Site {
    /// A flow for every kind of message ever seen, since one persistent message a day decides where a queue may go.
    pub fn add_flows(&mut self, name: &QueueName, QueueLoad { rates, totals, mean_puts, .. }: &QueueLoad) {
        let Some((queue, (_, structure))) = self.layout.queues.get(name).zip(self.layout.structure_of(name)) else {
            return;
        };
        let least = self.members.len().max(1) as f64;
        let enough = |rate: f64| (rate / RATE_OF_AN_APPLICATION).ceil().clamp(least, 10_000.0) as u32;
        let mut servers = match (totals.gets > 0.0, queue.share) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => enough(rates.all_puts()),
        };
        let depth = rates.depth.min(u64::from(queue.maxdepth).saturating_sub(1)) as f64;
        let mix = [rates, totals].into_iter().find(|traffic| traffic.all_puts() > 0.0);
        for kind in [1, 0] {
            // SMF does not say what messages that only lie on a queue are, so they are the costlier kind.
            let share = mix.map_or(f64::from(structure.recover == (kind == 1)), |mix| mix.puts[kind] / mix.all_puts());
            let backlog = (depth * share).round() as u64;
            let rate = match (rates.puts[kind] > 0.0, backlog, totals.puts[kind] > 0.0) {
                (true, ..) => rates.puts[kind].max(LEAST_RATE),
                (false, 1.., _) => 0.0,
                (false, 0, true) => mean_puts[kind].clamp(LEAST_RATE, TRICKLE),
                (false, 0, false) => continue,
            };
            let length = match [rates, totals].into_iter().find(|traffic| traffic.puts[kind] > 0.0) {
                Some(seen) => ((seen.bytes[kind] / seen.puts[kind]).round() as u32).min(MAX_MESSAGE_BYTES),
                None => queue.maxmsgl.min(KIB as u32),
            };
            self.flows.push(Flow {
                queue: name.clone(),
                persistent: kind == 1,
                rate,
                length,
                longest: rates.longest,
                backlog,
                producers: enough(rate),
                servers: std::mem::take(&mut servers),
            });
        }
    }

    pub fn note_flows(&mut self, queues: &BTreeMap<QueueName, QueueLoad>) {
        if self.flows.is_empty() {
            return;
        }
        self.notes.push(
            "Assumed: arrivals are Poisson, every message has its flow's mean size and its own commit, servers take no time \
             and are enough to keep up, the highest depth in the period is the backlog, and backups are 30 minutes apart."
                .to_owned(),
        );
        let named = |keep: &dyn Fn(&Flow, &QueueLoad) -> bool| {
            let kept = self.flows.iter().filter(|flow| keep(flow, &queues[&flow.queue]));
            let mut names: Vec<_> = kept.map(|flow| flow.queue.to_string()).collect();
            names.dedup();
            names
        };
        let lists = [
            (
                named(&|flow, _| flow.longest > MAX_IN_FACILITY_BYTES.into() && flow.length <= MAX_IN_FACILITY_BYTES),
                "A mean size hides messages over 63 KiB, which are offloaded, on",
            ),
            (named(&|_, queue| queue.totals.gets == 0.0), "No gets were seen, so there are no servers, on"),
            (
                named(&|flow, queue| flow.rate > 0.0 && queue.rates.puts[usize::from(flow.persistent)] == 0.0),
                "Assumed: a kind of message that was put only outside the period trickles in, at 0.1 a second or less, on",
            ),
            (named(&|flow, _| flow.rate == 0.0), "No puts fell in the period, so there is only a backlog, on"),
            (
                named(&|_, queue| queue.totals.all_puts() == 0.0),
                "Assumed: messages whose puts were never seen are of 1 KiB, and persistent if the structure is recoverable, on",
            ),
        ];
        for (names, text) in lists.into_iter().filter(|(names, _)| !names.is_empty()) {
            self.notes.push(format!("{text} {}.", abridged(names)));
        }
    }
}

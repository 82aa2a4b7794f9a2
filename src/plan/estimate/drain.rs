//! Queues draining once their servers are back. What a server passes on reaches the next queue as a surge.

use std::collections::BTreeMap;

use super::{Steady, Throughput};
use crate::model::{cost::Costs, name::QueueName};

/// A queue that takes longer than this never drains.
const LONGEST_S: f64 = 365.0 * 86_400.0;
/// Among many queues, those that empty within this share of the time so far, for each queue, share a step.
const MERGED_SHARE: f64 = 1e-4;
/// A depth that changes by less than this share of its arrivals is level.
const LEVEL: f64 = 1e-6;

pub(in crate::plan) struct Drain<'a> {
    /// From the servers' return until the last queue that can empty has: times, with each flow's depth. Between them
    /// the depths change evenly.
    pub moments: Vec<(f64, Vec<f64>)>,
    /// The queues that end up empty, and when.
    pub emptied: BTreeMap<&'a QueueName, f64>,
    /// By flow: the greatest share of its queue's servers that arrivals kept busy.
    pub peak_load: Vec<f64>,
}

impl<'a> Drain<'a> {
    /// Each flow starts with `held` messages, which each take `slower` seconds more to get than a new one.
    pub fn of(steady: &Steady<'a>, costs: &Costs, mut held: Vec<f64>, slower: &[f64]) -> Self {
        let served = || steady.queues.iter().filter(|(queue, _)| steady.servers(queue) > 0);
        let (mut rates, mut clock) = (Throughput::of(steady, costs), 0.0);
        let mut drain = Self {
            moments: vec![(0.0, held.clone())],
            emptied: served().map(|(&queue, _)| (queue, 0.0)).collect(),
            peak_load: vec![0.0; held.len()],
        };
        // A queue can fill again, when one before it speeds up.
        for _ in 0..=4 * steady.queues.len() {
            rates.balance(&held, slower);
            drain.peak_load.iter_mut().zip(&rates.load).for_each(|(peak, &load)| *peak = peak.max(load));
            let left = served().filter_map(|(&queue, flows)| {
                let (depth, falling) = (sum(flows, &held), sum(flows, &rates.leaving) - sum(flows, &rates.arriving));
                (depth > 0.0 && falling > 0.0).then_some((queue, depth / falling))
            });
            let left: Vec<_> = left.filter(|(_, seconds)| clock + seconds < LONGEST_S).collect();
            let Some(first) = left.iter().map(|&(_, seconds)| seconds).reduce(f64::min) else { break };
            let step = first.max(clock * MERGED_SHARE * steady.queues.len() as f64);
            for (flow, depth) in held.iter_mut().enumerate() {
                *depth = (*depth + (rates.arriving[flow] - rates.leaving[flow]) * step).max(0.0);
            }
            for (queue, seconds) in left.into_iter().filter(|&(_, seconds)| seconds <= step) {
                steady.queues[queue].iter().for_each(|&flow| held[flow] = 0.0);
                drain.emptied.insert(queue, clock + seconds);
            }
            clock += step;
            drain.moments.push((clock, held.clone()));
        }
        drain.emptied.retain(|queue, _| {
            let flows = &steady.queues[queue];
            sum(flows, &held) == 0.0 && sum(flows, &rates.leaving) >= sum(flows, &rates.arriving) * (1.0 - LEVEL)
        });
        drain
    }

    pub fn seconds(&self) -> f64 {
        self.moments.last().map_or(0.0, |&(at, _)| at)
    }

    /// By flow.
    pub fn depths_at(&self, seconds: f64) -> Vec<f64> {
        let (before, after) = self.moments.split_at(self.moments.partition_point(|(at, _)| *at <= seconds).max(1));
        let (from, depths) = &before[before.len() - 1];
        let Some((to, later)) = after.first() else { return depths.clone() };
        depths.iter().zip(later).map(|(depth, next)| depth + (next - depth) * (seconds - from) / (to - from)).collect()
    }

    /// The moment after the start at which the flows' depths, each with its weight, add up to most.
    pub fn peak(&self, flows: &[usize], weight: impl Fn(usize) -> f64) -> f64 {
        let weights: Vec<_> = flows.iter().map(|&flow| weight(flow)).collect();
        let total =
            |depths: &[f64]| flows.iter().zip(&weights).map(|(&flow, weight)| depths[flow] * weight).sum::<f64>();
        let totals = self.moments[1..].iter().rev().map(|(at, depths)| (*at, total(depths)));
        totals.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0.0, |(at, _)| at)
    }
}

fn sum(flows: &[usize], amounts: &[f64]) -> f64 {
    flows.iter().map(|&flow| amounts[flow]).sum()
}

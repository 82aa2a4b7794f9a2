//! One layout's structures filling through an outage and the drain after it, at today's sizes and at those needed.

use std::collections::BTreeMap;

use super::{LayoutSizing, QueueSizing, Refusal, StructureSizing, smallest};
use crate::{
    model::{
        cost::Costs,
        definition::{LEAST_STRUCTURE_BYTES, StructureDefinition},
        name::{QueueName, StructureName},
        space::{ControlStorage, MAX_IN_FACILITY_BYTES, OFFLOADED_ELEMENTS, STARTING_RATIO, elements},
    },
    plan::estimate::{Drain, Filling, Limit, Steady, Stream, Throughput, offload_seconds},
    scenario::plan::Plan,
};

/// A refusal further off than this is not worth a figure.
const HORIZON_S: f64 = 365.0 * 86_400.0;
const TRACE_POINTS: usize = 60;
/// Servers that a surge keeps this busy may fall behind it by the closed forms' error, which is this share of it.
const PRESSED_LOAD: f64 = 0.9;
const SURGE_ERROR: f64 = 0.05;
const BISECTIONS: usize = 12;

/// What arrives on one queue while nothing is served.
struct Inflow<'a> {
    queue: &'a QueueName,
    flows: &'a [usize],
    backlog: Vec<Stream>,
    streams: Vec<Stream>,
    maxdepth: f64,
}

/// What a structure holds at one moment, in the order that it came: the backlog, the outage's messages, and the drain's.
type Contents = [Vec<Stream>; 3];

pub(super) struct Sizer<'a> {
    steady: &'a Steady<'a>,
    costs: &'a Costs,
    control: ControlStorage,
    outage: f64,
    /// With no message offloaded that need not be, which makes the sharpest surge.
    pub drain: Drain<'a>,
    /// By flow: how far the surge may take its depth above the drain's.
    leeway: Vec<f64>,
}

impl<'a> Sizer<'a> {
    pub fn new(steady: &'a Steady<'a>, costs: &'a Costs, control: ControlStorage, outage: f64) -> Self {
        let flows = &steady.plan.flows;
        // Servers skip what has expired.
        let alive = flows.iter().map(|flow| match flow.expiry.map(|lifetime| lifetime.as_secs_f64()) {
            Some(lifetime) if lifetime < outage && steady.is_served(flow) => flow.rate.highest() * lifetime,
            _ => flow.rate.highest() * outage + flow.backlog as f64,
        });
        let (alive, mut surges): (Vec<_>, _) = (alive.collect(), vec![0.0; flows.len()]);
        let next = |&flow: &usize| flows[flow].next.filter(|_| steady.is_served(&flows[flow]));
        for (head, held) in alive.iter().enumerate() {
            std::iter::successors(next(&head), next).for_each(|step| surges[step] += held);
        }
        let drain = Drain::of(steady, costs, alive, &vec![0.0; flows.len()]);
        let rates = Throughput::of(steady, costs);
        let leeway =
            (0..flows.len()).map(|flow| leeway(steady, costs, &rates, flow, surges[flow], drain.peak_load[flow]));
        Self { steady, costs, control, outage, leeway: leeway.collect(), drain }
    }

    /// Also gives the plan with the advice taken.
    pub fn size(&self) -> (LayoutSizing, Plan) {
        let (plan, mut by_structure) = (self.steady.plan, BTreeMap::<_, Vec<_>>::new());
        let (mut sizing, mut advised) =
            (LayoutSizing { name: plan.name.clone(), inputs: plan.into(), ..LayoutSizing::default() }, plan.clone());
        for &queue in self.steady.queues.keys() {
            let inflow = self.inflow(queue);
            let result = self.size_queue(&inflow);
            if let Some(definition) = advised.layout.queues.get_mut(queue) {
                definition.maxdepth = result.maxdepth.max(result.maxdepth_needed).min(999_999_999) as u32;
            }
            sizing.queues.push(result);
            if let Some((structure, _)) = plan.layout.structure_of(queue) {
                by_structure.entry(structure).or_default().push(inflow);
            }
        }
        let mut slower = vec![0.0; plan.flows.len()];
        for (name, inflows) in by_structure {
            let result = self.size_structure(name, &inflows);
            if let Some((definition, bytes)) = advised.layout.structures.get_mut(name).zip(result.structure_bytes) {
                self.note_offloading(name, bytes, &inflows, &mut slower);
                (definition.size, definition.initsize, definition.dssize) =
                    (bytes, None, definition.dssize.max(result.data_set_bytes));
            }
            sizing.structures.push(result);
        }
        let drain = Drain::of(self.steady, self.costs, self.drain.depths_at(0.0), &slower);
        for (queue, result) in self.steady.queues.keys().zip(&mut sizing.queues) {
            result.drain_s = drain.emptied.get(queue).copied();
        }
        sizing.survives = sizing.structures.iter().all(|structure| {
            structure.drain_refusal.is_none() && structure.refusals.iter().all(|refusal| refusal.after_s >= self.outage)
        });
        (sizing.current_facility_bytes, sizing.facility_bytes) =
            (plan.layout.facility_bytes(), advised.layout.facility_bytes());
        (sizing, advised)
    }

    fn inflow(&self, queue: &'a QueueName) -> Inflow<'a> {
        let (plan, flows) = (self.steady.plan, &self.steady.queues[queue]);
        let own = || flows.iter().map(|&flow| &plan.flows[flow]);
        Inflow {
            queue,
            flows,
            backlog: own().flat_map(|flow| Stream::of(flow, flow.backlog as f64)).collect(),
            streams: own().flat_map(|flow| Stream::of(flow, flow.rate.highest())).collect(),
            maxdepth: plan.layout.queues[queue].maxdepth.into(),
        }
    }

    fn size_queue(&self, inflow: &Inflow) -> QueueSizing {
        let (backlog, arrivals) = (total(&inflow.backlog), total(&inflow.streams) * self.outage);
        let later = self.depth_at(inflow, self.drain.peak(inflow.flows, |_| 1.0));
        let leeway: f64 = inflow.flows.iter().map(|&flow| self.leeway[flow]).sum();
        let later_needed = later.min(backlog) + generous(later - backlog) + leeway;
        QueueSizing {
            name: inflow.queue.to_string(),
            depth: (backlog + arrivals).round() as u64,
            peak_depth: later.max(backlog + arrivals).round() as u64,
            maxdepth: inflow.maxdepth as u64,
            maxdepth_needed: later_needed.max(backlog + generous(arrivals)).ceil() as u64,
            drain_s: None,
        }
    }

    /// That long into the drain.
    fn depth_at(&self, inflow: &Inflow, seconds: f64) -> f64 {
        let depths = self.drain.depths_at(seconds);
        inflow.flows.iter().map(|&flow| depths[flow]).sum()
    }

    fn size_structure(&self, name: &StructureName, inflows: &[Inflow]) -> StructureSizing {
        let (today, flows) = (&self.steady.plan.layout.structures[name], flows_of(inflows));
        let at_the_end = self.contents(&flows, None, &[]);
        let peaks = self.peaks(&flows);
        let later = peaks.iter().map(|&at| self.contents(&flows, Some(at), &self.leeway));
        // A peak with nothing new holds less than the end of the outage did.
        let moments = [at_the_end.clone()].into_iter().chain(later.filter(|[.., new]| total(new) > 0.0));
        let generously =
            |streams: Vec<Stream>| streams.iter().map(|one| Stream { rate: generous(one.rate), ..*one }).collect();
        let ample: Vec<Contents> = moments.map(|contents| contents.map(generously)).collect();
        let offloaded_at = |size: u64| {
            // A burst outruns automatic alteration, and an altered ratio can be wrong once offloading starts. So a size
            // must do both without it and with it.
            [false, true][..=usize::from(today.allowautoalt)].iter().try_fold(0, |most, &allowautoalt| {
                let definition =
                    StructureDefinition { size, initsize: None, dsexpand: true, allowautoalt, ..today.clone() };
                ample
                    .iter()
                    .try_fold(most, |most, one| Some(most.max(self.filled(&definition, one).ok()?.used[2] as u64)))
            })
        };
        let structure_bytes = smallest(|size| size >= LEAST_STRUCTURE_BYTES && offloaded_at(size).is_some());
        let (refusals, fullness) = self.fill_today(today, &at_the_end[0], inflows);
        let lasts_the_outage = refusals.iter().all(|refusal| refusal.after_s >= self.outage);
        StructureSizing {
            name: name.to_string(),
            current_bytes: today.size,
            structure_bytes,
            messages: at_the_end.iter().map(|streams| total(streams)).sum::<f64>().round() as u64,
            data_set_bytes: structure_bytes.and_then(offloaded_at).unwrap_or(0),
            drain_refusal: lasts_the_outage.then(|| self.drain_refusal(today, inflows, &peaks)).flatten(),
            refusals,
            fullness,
        }
    }

    /// When in the drain the flows take the most entries, elements and bytes.
    fn peaks(&self, flows: &[usize]) -> Vec<f64> {
        let weights: [fn(u32) -> u32; 3] = [
            |_| 1,
            |length| if length > MAX_IN_FACILITY_BYTES { OFFLOADED_ELEMENTS } else { elements(length) },
            |length| length,
        ];
        let mean = |flow: usize, weight: fn(u32) -> u32| {
            Stream::of(&self.steady.plan.flows[flow], 1.0).map(|one| one.rate * f64::from(weight(one.length))).sum()
        };
        let mut peaks = weights.map(|weight| self.drain.peak(flows, |flow| mean(flow, weight))).to_vec();
        peaks.sort_by(f64::total_cmp);
        peaks.dedup();
        peaks
    }

    /// At the end of the outage, or that long into the drain and with each flow's `leeway`, if it has one.
    fn contents(&self, flows: &[usize], draining: Option<f64>, leeway: &[f64]) -> Contents {
        let (depths, mut contents) = (draining.map(|seconds| self.drain.depths_at(seconds)), Contents::default());
        for &index in flows {
            let flow = &self.steady.plan.flows[index];
            let (backlog, arrivals) = (flow.backlog as f64, flow.rate.highest() * self.outage);
            let depth = depths.as_ref().map_or(backlog + arrivals, |depths| depths[index]);
            let new = (depth - (backlog + arrivals)).max(0.0) + leeway.get(index).unwrap_or(&0.0);
            let amounts = [depth.min(backlog), (depth - backlog).clamp(0.0, arrivals), new];
            contents.iter_mut().zip(amounts).for_each(|(streams, amount)| streams.extend(Stream::of(flow, amount)));
        }
        contents
    }

    fn filled<'d>(
        &self,
        definition: &'d StructureDefinition,
        [backlog, rest @ ..]: &Contents,
    ) -> Result<Filling<'d>, Limit> {
        let mut filling = self.filling(definition);
        filling.load(backlog)?;
        for amounts in rest {
            let streams: Vec<_> = amounts.iter().map(|one| Stream { rate: one.rate / self.outage, ..*one }).collect();
            filling.run_until(filling.clock + self.outage, &streams)?;
        }
        Ok(filling)
    }

    fn drain_refusal(&self, today: &StructureDefinition, inflows: &[Inflow], peaks: &[f64]) -> Option<Refusal> {
        let flows = flows_of(inflows);
        let refusal_at = |seconds: f64| {
            if let Some(inflow) = inflows.iter().find(|inflow| self.depth_at(inflow, seconds) > inflow.maxdepth) {
                return Some(inflow.at_maxdepth(self.outage + seconds));
            }
            let limit = self.filled(today, &self.contents(&flows, Some(seconds), &[])).err()?;
            let share = |inflow: &Inflow| {
                self.contents(inflow.flows, Some(seconds), &[]).concat().into_iter().map(|one| weight(limit, one)).sum()
            };
            Some(full(limit, self.outage + seconds, inflows, share))
        };
        let deepest = inflows.iter().map(|inflow| (inflow, self.drain.peak(inflow.flows, |_| 1.0)));
        let too_deep = deepest.filter(|&(inflow, at)| self.depth_at(inflow, at) > inflow.maxdepth).map(|(_, at)| at);
        let too_full = peaks.iter().copied().find(|&at| refusal_at(at).is_some());
        let (mut low, mut high) = (0.0_f64, too_deep.chain(too_full).reduce(f64::min)?);
        for _ in 0..BISECTIONS {
            let middle = low.midpoint(high);
            *(if refusal_at(middle).is_some() { &mut high } else { &mut low }) = middle;
        }
        refusal_at(high)
    }

    /// Notes by flow how much longer a get takes for what the rules offloaded, in today's size or any greater one needed.
    fn note_offloading(&self, name: &StructureName, needed: u64, inflows: &[Inflow], slower: &mut [f64]) {
        let (plan, flows) = (self.steady.plan, flows_of(inflows));
        let (today, mut contents) = (&plan.layout.structures[name], self.contents(&flows, None, &[]));
        let surged = self.contents(&flows, Some(self.drain.peak(&flows, |_| 1.0)), &[]);
        if total(&surged.concat()) > total(&contents.concat()) {
            contents = surged;
        }
        let advised =
            StructureDefinition { size: needed.max(today.size), initsize: None, dsexpand: true, ..today.clone() };
        let Ok(filling) = self.filled(today, &contents).or_else(|_| self.filled(&advised, &contents)) else { return };
        let by_rule = |length| if length > MAX_IN_FACILITY_BYTES { 0.0 } else { filling.offloaded_share(length) };
        flows.into_iter().for_each(|flow| slower[flow] = offload_seconds(plan, &plan.flows[flow], self.costs, by_rule));
    }

    fn filling<'d>(&self, definition: &'d StructureDefinition) -> Filling<'d> {
        let (plan, members) = (self.steady.plan, self.steady.plan.working_members());
        let mut rates = vec![0.0; plan.group.members.len()];
        for (index, flow) in plan.flows.iter().enumerate().filter(|(_, flow)| flow.producers > 0) {
            for producer in 0..members.min(flow.producers as usize) {
                let share = (flow.producers as usize - producer).div_ceil(members) as f64 / f64::from(flow.producers);
                rates[plan.home_of(producer + index)] += flow.rate.highest() * flow.size.mean() * share;
            }
        }
        let busiest = rates.iter().copied().fold(0.0, f64::max) / rates.iter().sum::<f64>();
        Filling::new(definition, self.control, busiest.max(1.0 / members as f64))
    }

    /// A queue at its MAXDEPTH stops adding to the structure, and the others carry on.
    fn fill_today(
        &self,
        definition: &StructureDefinition,
        backlog: &[Stream],
        inflows: &[Inflow],
    ) -> (Vec<Refusal>, Vec<[f64; 2]>) {
        let at_maxdepth = |inflow: &Inflow| {
            ((inflow.maxdepth - total(&inflow.backlog)).max(0.0) / total(&inflow.streams)).min(HORIZON_S)
        };
        let mut open: Vec<_> = inflows.iter().filter(|inflow| total(&inflow.streams) > 0.0).collect();
        open.sort_by(|a, b| at_maxdepth(b).total_cmp(&at_maxdepth(a)));
        let (mut filling, mut refusals) = (self.filling(definition), Vec::new());
        let mut outcome = filling.load(backlog);
        while let (Ok(()), Some(&first)) = (outcome, open.last()) {
            outcome = filling.run_until(
                at_maxdepth(first),
                &open.iter().flat_map(|inflow| inflow.streams.iter().copied()).collect::<Vec<_>>(),
            );
            if outcome.is_ok() && refusals.is_empty() && filling.clock < HORIZON_S {
                refusals.push(first.at_maxdepth(filling.clock));
            }
            open.pop_if(|_| outcome.is_ok());
        }
        if let Err(limit) = outcome {
            let weight = |stream: &Stream| weight(limit, *stream);
            let share = |inflow: &Inflow| {
                inflow.backlog.iter().map(weight).sum::<f64>()
                    + inflow.streams.iter().map(weight).sum::<f64>() * filling.clock.min(at_maxdepth(inflow))
            };
            refusals.push(full(limit, filling.clock, inflows, share));
        }
        let at = |seconds: f64| {
            let (before, after) =
                filling.trace.split_at(filling.trace.partition_point(|point| point[0] <= seconds).max(1));
            let [from, share] = before[before.len() - 1];
            [
                seconds,
                after.first().map_or(share, |&[to, next]| share + (next - share) * (seconds - from) / (to - from)),
            ]
        };
        (refusals, (0..=TRACE_POINTS).map(|point| at(self.outage * point as f64 / TRACE_POINTS as f64)).collect())
    }
}

/// How far a `surge` that keeps a flow's servers this busy may take its depth above what the drain foretells.
fn leeway(steady: &Steady, costs: &Costs, rates: &Throughput, index: usize, surge: f64, load: f64) -> f64 {
    let (plan, flow, chance) = (steady.plan, &steady.plan.flows[index], 3.0 * surge.sqrt());
    if !steady.is_served(flow) {
        return chance;
    }
    // Once the structure is full enough to offload, its servers slow down and fall further behind.
    let rules = || plan.layout.structure_of(&flow.queue).into_iter().flat_map(|(_, home)| home.offload_rules());
    let least = rules().map(|(_, size)| size).fold(MAX_IN_FACILITY_BYTES, u32::min);
    let by_rule = |length| f64::from(length > least && length <= MAX_IN_FACILITY_BYTES);
    let slowed = load * (1.0 + offload_seconds(plan, flow, costs, by_rule) / rates.serving_seconds(index));
    let if_slowed = surge * (1.0 / load.max(1.0) - 1.0 / slowed.max(1.0));
    if load >= PRESSED_LOAD {
        return chance + SURGE_ERROR * surge + if_slowed;
    }
    // Servers that keep up need only the room for chance not to start the offloading.
    let first_rule = f64::from(rules().map(|(percent, _)| percent).min().unwrap_or(100).max(1)) / 100.0;
    let entries_worth = (f64::from(elements(flow.size.mean() as u32)) / STARTING_RATIO).max(1.0);
    chance + if_slowed.min(chance * entries_worth / first_rule)
}

impl Inflow<'_> {
    fn at_maxdepth(&self, after_s: f64) -> Refusal {
        Refusal { after_s, limit: "MAXDEPTH".to_owned(), queue: self.queue.to_string(), neighbours: Vec::new() }
    }
}

/// Blames the queue with the greatest `share`.
fn full(limit: Limit, after_s: f64, inflows: &[Inflow], share: impl Fn(&Inflow) -> f64) -> Refusal {
    let greatest = inflows.iter().max_by(|a, b| share(a).total_cmp(&share(b)));
    let queue = greatest.map(|inflow| inflow.queue.to_string()).unwrap_or_default();
    let neighbours = inflows.iter().map(|inflow| inflow.queue.to_string()).filter(|other| *other != queue).collect();
    Refusal { after_s, limit: ["entries", "elements", "SMDS"][limit as usize].to_owned(), queue, neighbours }
}

fn weight(limit: Limit, stream: Stream) -> f64 {
    stream.rate * if limit == Limit::Entries { 1.0 } else { f64::from(stream.length) + 1.0 }
}

fn flows_of(inflows: &[Inflow]) -> Vec<usize> {
    inflows.iter().flat_map(|inflow| inflow.flows).copied().collect()
}

fn total(streams: &[Stream]) -> f64 {
    streams.iter().map(|stream| stream.rate).sum()
}

/// `mean` arrivals, with room for chance.
fn generous(mean: f64) -> f64 {
    if mean > 0.0 { 1.01 * mean + 3.0 * mean.sqrt() + 1.0 } else { 0.0 }
}

//! What a scenario's structures need to ride out a time in which every server is stopped.

use std::{collections::BTreeMap, time::Duration};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{SPACE_ASSUMPTION, Sizing, smallest};
use crate::{
    experiment::{
        Compare, Scenario,
        results::{Inputs, SCHEMA},
        scenario::plan::{Plan, WhenRejected},
    },
    formats::cfrm,
    model::{
        cost::Costs,
        definition::{LEAST_STRUCTURE_BYTES, StructureDefinition},
        name::{QueueName, StructureName},
        profile::{Profile, Work},
        space::{ControlStorage, STARTING_RATIO},
    },
    plan::{
        PlanError,
        estimate::{Filling, Limit, Steady, Stream},
    },
};

/// A refusal further off than this is not worth a figure.
const HORIZON_S: f64 = 365.0 * 86_400.0;
const TRACE_POINTS: usize = 60;

/// How long the servers stop, and under what load.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutageQuestion {
    /// How long.
    pub outage: Duration,
    /// What every rate is multiplied by.
    pub growth: f64,
    /// In place of the profile's control storage.
    pub cfcc: Option<u8>,
    /// Whether to simulate the whole outage at the advised sizes too.
    pub simulate: bool,
}

/// One layout through the outage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LayoutSizing {
    /// The layout's name.
    pub name: String,
    /// Whether it rides out the outage as it is.
    pub survives: bool,
    /// Those that have flows.
    pub structures: Vec<StructureSizing>,
    /// Those that have flows.
    pub queues: Vec<QueueSizing>,
    /// STRUCTURE statements with the advised sizes.
    pub cfrm: String,
    /// If simulated: the puts refused at the advised sizes and depths.
    pub simulated_refusals: Option<u64>,
    /// What it was given.
    pub inputs: Inputs,
}

/// One structure through the outage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StructureSizing {
    /// Its name.
    pub name: String,
    /// Its greatest size today.
    pub current_bytes: u64,
    /// The size that rides out the outage; `None` if that is over 1 TiB.
    pub structure_bytes: Option<u64>,
    /// On it at the end.
    pub messages: u64,
    /// What each member's data set must then hold.
    pub data_set_bytes: u64,
    /// Today, if the servers never came back: the first refused put, and the structure filling if that comes later.
    pub refusals: Vec<Refusal>,
    /// Today: seconds into the outage, and the share in use.
    pub fullness: Vec<[f64; 2]>,
}

/// Puts start to be refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// How far into the outage.
    pub after_s: f64,
    /// `entries`, `elements`, `MAXDEPTH` or `SMDS`.
    pub limit: String,
    /// The queue that reached it, or did most to.
    pub queue: String,
    /// The other queues whose puts are refused from then on.
    pub neighbours: Vec<String>,
}

/// One queue through the outage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueSizing {
    /// Its name.
    pub name: String,
    /// Its depth at the end.
    pub depth: u64,
    /// Today's.
    pub maxdepth: u64,
    /// With room for the load being random.
    pub maxdepth_needed: u64,
    /// From the servers' return until it is empty; `None` if it has none or they never catch up.
    pub drain_s: Option<f64>,
}

/// What arrives on one queue while nothing is served.
struct Inflow<'a> {
    queue: &'a QueueName,
    backlog: Vec<Stream>,
    streams: Vec<Stream>,
    maxdepth: f64,
}

struct Sizer<'a> {
    steady: Steady<'a>,
    costs: &'a Costs,
    control: ControlStorage,
    outage: f64,
}

impl OutageQuestion {
    /// At today's load.
    pub fn new(outage: Duration) -> Self {
        Self { outage, growth: 1.0, cfcc: None, simulate: false }
    }
}

/// Sizes each layout's structures for an outage of every server.
///
/// # Errors
/// If the outage or the growth is out of range, or a simulation fails.
pub fn size_for_outage(scenario: &Scenario, profile: &Profile, question: &OutageQuestion) -> Result<Sizing, PlanError> {
    let (outage, growth) = (question.outage.as_secs_f64(), question.growth);
    PlanError::unless(outage > 0.0 && outage <= 30.0 * 86_400.0, "the outage must be above zero and at most 30 days")?;
    PlanError::unless((0.001..=1000.0).contains(&growth), "the growth must be from 0.001 to 1000")?;
    let (costs, mut layouts, mut notes) = (profile.costs(), Vec::new(), scenario.caveats());
    let control = question.cfcc.map_or(costs.control_storage, ControlStorage::at_level);
    for plan in scenario.plans() {
        let mut plan = plan.clone();
        plan.flows.iter_mut().for_each(|flow| flow.rate *= growth);
        let sizer = Sizer { steady: Steady::of(&plan), costs: &costs, control, outage };
        notes.extend(sizer.steady.overloads(&costs));
        let (mut layout, mut advised) = sizer.size();
        notes.extend(beyond_the_facilities(&advised));
        if question.simulate && layout.structures.iter().all(|structure| structure.structure_bytes.is_some()) {
            advised.layout.facilities.values_mut().for_each(|facility| facility.memory = None);
            let mut profile = profile.clone();
            profile.set_control_storage(control);
            let result = Compare::new(&scenario.with_plans(vec![stopped(advised, question.outage)])).model(&profile)?;
            layout.simulated_refusals =
                Some(result.layouts[0].runs[0].flows.iter().map(|flow| flow.rejected_total()).sum());
        }
        layouts.push(layout);
    }
    let sizes = || layouts[0].structures.iter().filter_map(|structure| structure.structure_bytes);
    let own = [
        "Every server is stopped, producers carry on, and expired messages keep their space",
        "Advised sizes allow for the load being 1% and three standard deviations above its mean",
        SPACE_ASSUMPTION,
    ];
    Ok(Sizing {
        schema: SCHEMA,
        question: format!(
            "scenario {} with its servers stopped for {}, at {growth} times its load",
            scenario.name(),
            humantime::format_duration(question.outage)
        ),
        structure_bytes: sizes().sum(),
        messages: layouts[0].structures.iter().map(|structure| structure.messages).sum(),
        entries: sizes().map(|bytes| control.room(bytes, STARTING_RATIO).entries).sum(),
        elements: sizes().map(|bytes| control.room(bytes, STARTING_RATIO).elements).sum(),
        data_set_bytes: layouts[0]
            .structures
            .iter()
            .map(|structure| structure.data_set_bytes)
            .sum::<u64>()
            .saturating_mul(layouts[0].inputs.members.len() as u64),
        profile: Some(profile.name().to_owned()),
        assumptions: own
            .map(str::to_owned)
            .into_iter()
            .chain(profile.assumptions(|work| matches!(work, Work::Space | Work::Request | Work::Logging)))
            .collect(),
        layouts,
        notes,
    })
}

fn beyond_the_facilities(Plan { name, layout, .. }: &Plan) -> Option<String> {
    let memories: Vec<_> = layout.facilities.values().map(|facility| facility.memory).collect::<Option<_>>()?;
    let largest = layout.structures.values().map(|structure| structure.size).max()?;
    (largest > *memories.iter().max()? || layout.facility_bytes() > memories.iter().sum()).then(|| {
        let memories: Vec<_> = memories.into_iter().map(|bytes| ByteSize(bytes).to_string()).collect();
        format!("In {name}, the advised sizes do not fit the facilities, which have {}.", memories.join(" and "))
    })
}

/// The plan with no servers, events or backups, for as long as the outage.
pub(in crate::plan) fn stopped(mut plan: Plan, outage: Duration) -> Plan {
    (plan.run.duration, plan.run.sample_every, plan.run.backup_every, plan.run.since_backup) =
        (outage, outage / 10, None, Duration::ZERO);
    plan.flows
        .iter_mut()
        .for_each(|flow| (flow.servers, flow.history, flow.when_rejected) = (0, 0, WhenRejected::Drop));
    plan.events.clear();
    plan
}

fn total(streams: &[Stream]) -> f64 {
    streams.iter().map(|stream| stream.rate).sum()
}

/// `mean` arrivals, with room for chance.
fn generous(mean: f64) -> f64 {
    if mean > 0.0 { 1.01 * mean + 3.0 * mean.sqrt() + 1.0 } else { 0.0 }
}

impl Sizer<'_> {
    /// Also gives the plan with the advice taken.
    fn size(&self) -> (LayoutSizing, Plan) {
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
        for (name, inflows) in by_structure {
            let result = self.size_structure(name, &inflows);
            if let Some((definition, bytes)) = advised.layout.structures.get_mut(name).zip(result.structure_bytes) {
                (definition.size, definition.initsize, definition.dssize) =
                    (bytes, None, definition.dssize.max(result.data_set_bytes));
                sizing.cfrm += &cfrm::write::structure(&plan.group.name, name, definition, &plan.layout);
            }
            sizing.structures.push(result);
        }
        sizing.survives = sizing
            .structures
            .iter()
            .flat_map(|structure| &structure.refusals)
            .all(|refusal| refusal.after_s >= self.outage);
        (sizing, advised)
    }

    fn inflow<'a>(&self, queue: &'a QueueName) -> Inflow<'a> {
        let (plan, mut backlog, mut streams) = (self.steady.plan, Vec::new(), Vec::new());
        for flow in self.steady.queues[queue].iter().map(|&flow| &plan.flows[flow]) {
            backlog.extend(
                flow.size.0.iter().map(|&(length, share)| Stream { length, rate: share * flow.backlog as f64 }),
            );
            streams.extend(flow.size.0.iter().map(|&(length, share)| Stream { length, rate: share * flow.rate }));
        }
        Inflow { queue, backlog, streams, maxdepth: plan.layout.queues[queue].maxdepth.into() }
    }

    fn size_queue(&self, inflow: &Inflow) -> QueueSizing {
        let (backlog, arrivals) = (total(&inflow.backlog), total(&inflow.streams) * self.outage);
        let work = self.steady.queues[inflow.queue].iter().map(|&flow| {
            let flow = &self.steady.plan.flows[flow];
            let alive = flow.expiry.map_or(self.outage, |lifetime| lifetime.as_secs_f64().min(self.outage));
            (flow.rate * alive + if alive < self.outage { 0.0 } else { flow.backlog as f64 })
                * self.steady.server_seconds(flow, self.costs)
        });
        let spare_servers =
            f64::from(self.steady.servers(inflow.queue)) - self.steady.busy_servers(inflow.queue, self.costs);
        QueueSizing {
            name: inflow.queue.to_string(),
            depth: (backlog + arrivals).round() as u64,
            maxdepth: inflow.maxdepth as u64,
            maxdepth_needed: (backlog + generous(arrivals)).ceil() as u64,
            drain_s: (spare_servers > 0.0).then(|| work.sum::<f64>() / spare_servers),
        }
    }

    fn size_structure(&self, name: &StructureName, inflows: &[Inflow]) -> StructureSizing {
        let today = &self.steady.plan.layout.structures[name];
        let backlog: Vec<_> = inflows.iter().flat_map(|inflow| inflow.backlog.iter().copied()).collect();
        let streams: Vec<_> = inflows.iter().flat_map(|inflow| inflow.streams.iter().copied()).collect();
        let generously = |streams: &[Stream], seconds: f64| {
            let each = |stream: &Stream| Stream { rate: generous(stream.rate * seconds) / seconds, ..*stream };
            streams.iter().map(each).collect::<Vec<_>>()
        };
        let (ample_backlog, ample_streams) = (generously(&backlog, 1.0), generously(&streams, self.outage));
        let offloaded_at = |size: u64, allowautoalt: bool| {
            let definition =
                StructureDefinition { size, initsize: None, dsexpand: true, allowautoalt, ..today.clone() };
            let mut filling = self.filling(&definition);
            filling
                .load(&ample_backlog)
                .and_then(|()| filling.run_until(self.outage, &ample_streams))
                .ok()
                .map(|()| filling.used[2] as u64)
        };
        // A burst outruns automatic alteration, and an altered ratio can be wrong once offloading starts. So a size must
        // do both without it and with it.
        let offloaded_at = |size| {
            let unaltered = offloaded_at(size, false)?;
            if today.allowautoalt { Some(unaltered.max(offloaded_at(size, true)?)) } else { Some(unaltered) }
        };
        let structure_bytes = smallest(|size| size >= LEAST_STRUCTURE_BYTES && offloaded_at(size).is_some());
        let (refusals, fullness) = self.fill_today(today, &backlog, inflows);
        StructureSizing {
            name: name.to_string(),
            current_bytes: today.size,
            structure_bytes,
            messages: (total(&backlog) + total(&streams) * self.outage).round() as u64,
            data_set_bytes: structure_bytes.and_then(offloaded_at).unwrap_or(0),
            refusals,
            fullness,
        }
    }

    fn filling<'a>(&self, definition: &'a StructureDefinition) -> Filling<'a> {
        let (plan, members) = (self.steady.plan, self.steady.plan.working_members());
        let mut rates = vec![0.0; plan.group.members.len()];
        for (index, flow) in plan.flows.iter().enumerate().filter(|(_, flow)| flow.producers > 0) {
            for producer in 0..members.min(flow.producers as usize) {
                let share = (flow.producers as usize - producer).div_ceil(members) as f64 / f64::from(flow.producers);
                rates[plan.home_of(producer + index)] += flow.rate * flow.size.mean() * share;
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
            ((inflow.maxdepth - total(&inflow.backlog)) / total(&inflow.streams)).max(0.0).min(HORIZON_S)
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
                refusals.push(Refusal {
                    after_s: filling.clock,
                    limit: "MAXDEPTH".to_owned(),
                    queue: first.queue.to_string(),
                    neighbours: Vec::new(),
                });
            }
            open.pop_if(|_| outcome.is_ok());
        }
        if let Err(limit) = outcome {
            let weight = |stream: &Stream| {
                stream.rate * if limit == Limit::Entries { 1.0 } else { f64::from(stream.length) + 1.0 }
            };
            let share = |inflow: &Inflow| {
                inflow.backlog.iter().map(weight).sum::<f64>()
                    + inflow.streams.iter().map(weight).sum::<f64>() * filling.clock.min(at_maxdepth(inflow))
            };
            let queue = inflows
                .iter()
                .max_by(|a, b| share(a).total_cmp(&share(b)))
                .map(|inflow| inflow.queue.to_string())
                .unwrap_or_default();
            let neighbours =
                inflows.iter().map(|inflow| inflow.queue.to_string()).filter(|other| *other != queue).collect();
            let limit = ["entries", "elements", "SMDS"][limit as usize].to_owned();
            refusals.push(Refusal { after_s: filling.clock, limit, queue, neighbours });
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

//! One layout through a stoppage of its servers, as it is today and at the sizes that it needs.

use std::time::Duration;

use super::{
    LayoutSizing, MAX_STRUCTURE_BYTES, QueueSizing, Refusal, StructureSizing,
    least::{
        MAX_DEPTH, allowing_for_alteration, depth_with_margin, least_sizes, size_for_peaks, sized,
        with_margin, with_room,
    },
    stoppage::{Starts, Stoppage},
};
use crate::{
    experiment::modelling::NoteKind,
    experiment::{
        RunError,
        modelling::Foreseen,
        results::{FlowResult, RunResult},
    },
    forecast::{Amount, Limit, Outlook},
    model::{reason::Reason, space::ControlStorage, units::MIB},
    plan::{
        PlanError,
        runs::{Runs, on_all_cores},
    },
    scenario::plan::{Action, Flow, LONGEST_RUN, Plan},
};

/// How long the servers are left stopped to see when today's definitions would refuse a put, if the load varies.
const LONGEST_LOOK_AHEAD: Duration = Duration::from_secs(2 * 86_400);
/// Of times that sizes are searched again for a longer drain, and that they grow after a run has refused a put.
const MOST_TRIES: usize = 4;
const MAX_DATA_SET_BYTES: u64 = 16 << 40;
const GROWTH_AFTER_REFUSAL: f64 = 0.08;

pub(super) struct Sizer<'a> {
    runs: Runs<'a>,
    today: &'a Plan,
    stoppage: &'a Stoppage<'a>,
    starts: Starts,
    /// By start.
    drains: Vec<Duration>,
    control: ControlStorage,
    growth: f64,
}

/// What a layout needs.
struct Needs {
    /// By structure. `None` if it is over the limit.
    sizes: Vec<Option<u64>>,
    /// Whether that is for a peak that was seen, and not for the stoppage.
    is_for_peak: Vec<bool>,
    data_set_bytes: Vec<u64>,
    /// By queue.
    depths: Vec<u64>,
    /// By case, with room for anything.
    foreseen: Vec<Foreseen>,
}

/// A layout's answer, the plan with the advice taken, and what its runs had to say.
pub(super) struct Sized {
    pub sizing: LayoutSizing,
    pub advised: Plan,
    pub notes: Vec<String>,
}

impl<'a> Sizer<'a> {
    /// `growth` is what the rates of `today` have been multiplied by.
    pub fn new(
        runs: Runs<'a>,
        today: &'a Plan,
        stoppage: &'a Stoppage,
        growth: f64,
    ) -> Result<Self, RunError> {
        let roomy = with_room(today);
        let starts =
            stoppage.worst_starts(&roomy, |queue| today.layout.queues[queue].maxdepth.into())?;
        let drains = on_all_cores(starts.times.clone(), |start| stoppage.drain(&roomy, start))?;
        let control = today.profile.apply(runs.profile).costs().control_storage;
        Ok(Self {
            runs,
            today,
            stoppage,
            starts,
            drains,
            control,
            growth,
        })
    }

    pub fn size(mut self) -> Result<Sized, PlanError> {
        let mut needs = self.needs()?;
        for _ in 0..MOST_TRIES {
            // What a smaller structure offloads takes longer to get, and a queue with no servers grows meanwhile.
            let advised = self.advised(&needs);
            let drains = on_all_cores(self.starts.times.clone(), |start| {
                self.stoppage.drain(&advised, start)
            })?;
            let is_covered = |case: usize| {
                let needed = drains[case].mul_f64(0.95);
                let ends = self.starts.times[case] + self.stoppage.length() + needed;
                needed <= self.drains[case] || ends <= self.today.run.duration
            };
            if (0..drains.len()).all(is_covered) {
                break;
            }
            self.drains = drains
                .iter()
                .zip(&self.drains)
                .map(|(needed, allowed)| *needed.max(allowed))
                .collect();
            needs = self.needs()?;
        }
        let today_cases = self.cases(self.today);
        let (stoppages, as_written) = today_cases.split_at(self.starts.times.len());
        let advised_cases = self.cases(&self.advised(&needs));
        let mut advised_runs = self.runs.of_each([&advised_cases, stoppages].concat())?;
        let mut today_runs = advised_runs.split_off(advised_cases.len());
        let refuse_nothing = |runs: &[RunResult]| {
            runs.iter()
                .flat_map(|run| &run.flows)
                .all(|flow| refused_for_room(flow) == 0)
        };
        if refuse_nothing(&today_runs) && !as_written.is_empty() {
            today_runs.extend(self.runs.of_each(as_written.to_vec())?);
        }
        for _ in 0..MOST_TRIES {
            if !self.grow_where_refused(&mut needs, &advised_runs) {
                break;
            }
            advised_runs = self.runs.of_each(self.cases(&self.advised(&needs)))?;
        }

        let survives = refuse_nothing(&today_runs);
        let advised = self.advised(&needs);
        let (drained, drained_runs) = if survives {
            (self.today, &today_runs)
        } else {
            (&advised, &advised_runs)
        };
        let is_sized = needs.sizes.iter().all(Option::is_some);
        let refusals = advised_runs
            .iter()
            .flat_map(|run| &run.flows)
            .map(refused_for_room)
            .sum();
        let sizing = LayoutSizing {
            name: self.today.name.clone(),
            survives,
            mqsc: String::new(),
            structures: self.structures(&needs, &today_cases, &today_runs)?,
            queues: self.queues(&needs, drained, drained_runs, &advised_runs)?,
            current_facility_bytes: self.today.layout.facility_bytes(),
            facility_bytes: advised.layout.facility_bytes(),
            simulated_refusals: is_sized.then_some(refusals),
            detail: advised_runs[0].detail,
            inputs: self.today.into(),
            ..LayoutSizing::default()
        };
        let of_run = self.runs.foresee(&with_room(self.today))?.outcome.notes;
        // The sizes allow for the depths that were seen elsewhere.
        let relevant = of_run
            .into_iter()
            .filter(|note| note.kind != NoteKind::DeeperElsewhere);
        let mut notes: Vec<_> = relevant.map(|note| note.text).collect();
        let is_served = |name: &str| {
            self.today
                .flows
                .iter()
                .any(|flow| **self.today.queue_of(flow) == *name && flow.servers.highest() > 0)
        };
        for queue in sizing
            .queues
            .iter()
            .filter(|queue| queue.drain_s.is_none() && is_served(&queue.name))
        {
            notes.push(format!(
                "{} is overloaded: its servers never catch up, so its size lasts only to the end of the run.",
                queue.name
            ));
        }
        Ok(Sized {
            sizing,
            advised,
            notes,
        })
    }

    /// A plan for each start, then the scenario as it is written if anything fails in it.
    fn cases(&self, plan: &Plan) -> Vec<Plan> {
        let stopped = self.starts.times.iter().zip(&self.drains);
        let mut cases: Vec<_> = stopped
            .map(|(&start, &drain)| self.stoppage.plan(plan, start, drain))
            .collect();
        if plan
            .events
            .iter()
            .any(|event| !matches!(event.action, Action::Set { .. } | Action::Backup(_)))
            || plan.asks_for_worst()
        {
            cases.push(plan.clone());
        }
        cases
    }

    /// Each with whether another flow feeds it.
    fn flows_where(&self, is_chosen: impl Fn(usize) -> bool) -> Vec<(&Flow, bool)> {
        let flows = &self.today.flows;
        let chosen = flows
            .iter()
            .enumerate()
            .filter(|&(index, _)| is_chosen(index));
        chosen
            .map(|(index, flow)| (flow, flows.iter().any(|other| other.next == Some(index))))
            .collect()
    }

    fn needs(&self) -> Result<Needs, RunError> {
        let cases = on_all_cores(self.cases(&with_room(self.today)), |case| {
            self.runs.with_worst_found(&case)
        })?;
        let foreseen = on_all_cores(cases.iter().collect(), |case| self.runs.foresee(case))?;
        let least = least_sizes(self.runs, &cases, &foreseen, self.control)?;
        let least = allowing_for_alteration(self.runs, self.today, &cases, least)?;
        let outlooks = || foreseen.iter().map(|one| &one.forecasted.outlook);
        let classes = &foreseen[0].forecasted.outlook.classes;
        let mut sizes = Vec::new();
        let mut is_for_peak = Vec::new();
        for (place, (name, structure)) in self.today.layout.structures.iter().enumerate() {
            let flows = self
                .flows_where(|flow| classes.queues()[classes.queue_of(flow)].structure == place);
            let peaks = outlooks().map(|outlook| outlook.records.structures[place].peak);
            let peak = peaks
                .max_by(|a, b| a.messages.total_cmp(&b.messages))
                .unwrap_or_default();
            let for_stoppage =
                least[place].map(|bytes| with_margin(bytes, peak, &flows, self.control));
            let seen = self.today.peaks.get(name).copied();
            let for_peaks = size_for_peaks(structure, seen, &flows, self.growth, self.control);
            sizes.push(
                for_stoppage
                    .map(|bytes| bytes.max(for_peaks))
                    .filter(|&bytes| bytes <= MAX_STRUCTURE_BYTES),
            );
            is_for_peak.push(for_stoppage.is_some_and(|bytes| for_peaks > bytes));
        }
        let depths = (0..classes.queues().len()).map(|queue| {
            let flows = self.flows_where(|flow| classes.queue_of(flow) == queue);
            let peak = outlooks()
                .map(|outlook| outlook.records.queues[queue].peak_depth)
                .fold(0.0, f64::max);
            let seen: u64 = flows.iter().map(|(flow, _)| flow.peak_depth).sum();
            depth_with_margin(peak, &flows).max((seen as f64 * self.growth) as u64)
        });
        let depths = depths.collect();
        let mut needs = Needs {
            data_set_bytes: vec![MAX_DATA_SET_BYTES; sizes.len()],
            sizes,
            is_for_peak,
            depths,
            foreseen,
        };

        let advised = self.advised(&needs);
        let cases = self
            .cases(&advised)
            .into_iter()
            .zip(&cases)
            .map(|(case, found)| Plan {
                worst: found.worst.clone(),
                ..case
            });
        let at_size = on_all_cores(cases.collect(), |case| self.runs.foresee(&case))?;
        for (place, bytes) in needs.data_set_bytes.iter_mut().enumerate() {
            let peaks = at_size
                .iter()
                .map(|one| one.forecasted.outlook.records.structures[place].peak);
            let most = peaks
                .max_by(|a, b| a.data_set_bytes.total_cmp(&b.data_set_bytes))
                .unwrap_or_default();
            *bytes = data_set_with_margin(most);
        }
        Ok(needs)
    }

    /// Today's plan with the advice taken, in facilities of any size.
    fn advised(&self, needs: &Needs) -> Plan {
        let mut plan = self.today.clone();
        let queues = needs.foreseen[0].forecasted.outlook.classes.queues();
        for facility in plan.layout.facilities.values_mut() {
            facility.memory = None;
        }
        for (place, structure) in plan.layout.structures.values_mut().enumerate() {
            let is_used =
                queues.iter().any(|queue| queue.structure == place) || needs.is_for_peak[place];
            if let Some(bytes) = needs.sizes[place].filter(|_| is_used) {
                *structure = sized(structure, bytes);
                structure.dssize = structure
                    .dssize
                    .max(needs.data_set_bytes[place].min(MAX_DATA_SET_BYTES));
            }
        }
        for (queue, &depth) in queues.iter().zip(&needs.depths) {
            if let Some(definition) = plan.layout.queues.get_mut(&queue.name) {
                definition.maxdepth = u64::from(definition.maxdepth)
                    .max(depth)
                    .min(MAX_DEPTH.into()) as u32;
            }
        }
        plan
    }

    /// Says whether anything grew.
    fn grow_where_refused(&self, needs: &mut Needs, runs: &[RunResult]) -> bool {
        let classes = &needs.foreseen[0].forecasted.outlook.classes;
        let is_refused = |reason: Reason, is_own: &dyn Fn(usize) -> bool| {
            let flows = runs.iter().flat_map(|run| run.flows.iter().enumerate());
            flows
                .filter(|&(flow, _)| is_own(flow))
                .any(|(_, flow)| flow.rejected.contains_key(&reason.code()))
        };
        let grown = |amount: u64| amount + (amount as f64 * GROWTH_AFTER_REFUSAL).ceil() as u64;
        let mut has_grown = false;
        for (place, size) in needs.sizes.iter_mut().enumerate() {
            let is_own = |flow| classes.queues()[classes.queue_of(flow)].structure == place;
            if let Some(bytes) = size.filter(|_| is_refused(Reason::StorageMediumFull, &is_own)) {
                *size = Some(grown(bytes).next_multiple_of(MIB))
                    .filter(|&bytes| bytes <= MAX_STRUCTURE_BYTES);
                needs.data_set_bytes[place] = grown(needs.data_set_bytes[place]);
                has_grown = true;
            }
        }
        for (queue, depth) in needs.depths.iter_mut().enumerate() {
            let maxdepth = self.today.layout.queues[&classes.queues()[queue].name].maxdepth;
            if *depth < MAX_DEPTH.into()
                && is_refused(Reason::QueueFull, &|flow| classes.queue_of(flow) == queue)
            {
                *depth = grown((*depth).max(maxdepth.into())) + 10;
                has_grown = true;
            }
        }
        has_grown
    }

    fn structures(
        &self,
        needs: &Needs,
        cases: &[Plan],
        runs: &[RunResult],
    ) -> Result<Vec<StructureSizing>, RunError> {
        let length = self.stoppage.length();
        let varies = self.today.flows.iter().any(|flow| flow.rate.varies());
        let look_ahead = self.stoppage.lasting(length.max(if varies {
            LONGEST_LOOK_AHEAD
        } else {
            LONGEST_RUN
        }));
        let mut plans: Vec<_> = cases[..self.starts.times.len()].to_vec();
        plans.extend(self.starts.times.iter().map(|&start| {
            look_ahead
                .plan(self.today, start, Duration::ZERO)
                .for_space_alone()
        }));
        let foreseen = on_all_cores(plans, |plan| self.runs.foresee(&plan))?;
        let (as_asked, never_back) = foreseen.split_at(self.starts.times.len());

        let queues = needs.foreseen[0].forecasted.outlook.classes.queues();
        let mut structures = Vec::new();
        for (place, (name, today)) in self.today.layout.structures.iter().enumerate() {
            let own: Vec<_> = (0..queues.len())
                .filter(|&queue| queues[queue].structure == place)
                .collect();
            if own.is_empty() && !needs.is_for_peak[place] {
                continue;
            }
            let first_in = |case: usize| {
                let flows = runs[case]
                    .flows
                    .iter()
                    .filter(|flow| flow.structure == **name && refused_for_room(flow) > 0);
                let first = flows
                    .filter_map(|flow| flow.first_rejected_s)
                    .reduce(f64::min)?;
                Some((first - self.starts.times[case].as_secs_f64()).max(0.0))
            };
            let worst = self.starts.of_structure[place];
            let refusing =
                (0..self.starts.times.len()).filter_map(|case| Some((case, first_in(case)?)));
            let case = refusing
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .map_or(worst, |(case, _)| case);
            let start = self.starts.times[case].as_secs_f64();
            let mut refusals = refusals_in(&never_back[case].forecasted.outlook, place, start);
            let mut drain_refusal = None;
            match first_in(case) {
                Some(after_s) if after_s < length.as_secs_f64() => {
                    for first in refusals.iter_mut().take(1) {
                        first.after_s = after_s;
                    }
                }
                Some(after_s) => {
                    let foreseen = refusals_in(&as_asked[case].forecasted.outlook, place, start)
                        .into_iter()
                        .next();
                    drain_refusal = foreseen
                        .or(refusals.first().cloned())
                        .map(|refusal| Refusal { after_s, ..refusal });
                }
                None => {}
            }
            let at_the_end =
                &needs.foreseen[worst].forecasted.outlook.samples[Stoppage::last_sample()];
            let trace = as_asked[case].forecasted.outlook.samples[..=Stoppage::last_sample()]
                .iter()
                .enumerate();
            let step = length.as_secs_f64() / Stoppage::last_sample() as f64;
            structures.push(StructureSizing {
                name: name.to_string(),
                current_bytes: today.size,
                structure_bytes: needs.sizes[place],
                is_for_seen_peak: needs.is_for_peak[place],
                outage_starts_s: self.starts.times[worst].as_secs_f64(),
                messages: own
                    .iter()
                    .map(|&queue| at_the_end.depth[queue])
                    .sum::<f64>()
                    .round() as u64,
                data_set_bytes: if needs.sizes[place].is_some() {
                    needs.data_set_bytes[place]
                } else {
                    0
                },
                refusals,
                drain_refusal,
                fullness: trace
                    .map(|(point, sample)| [step * point as f64, sample.fullness[place]])
                    .collect(),
            });
        }
        Ok(structures)
    }

    /// `drained` is the plan whose drains are reported, with its runs.
    fn queues(
        &self,
        needs: &Needs,
        drained: &Plan,
        drained_runs: &[RunResult],
        advised_runs: &[RunResult],
    ) -> Result<Vec<QueueSizing>, RunError> {
        let starts = &self.starts.times;
        let cases = starts
            .iter()
            .zip(&self.drains)
            .map(|(&start, &drain)| self.stoppage.plan(drained, start, drain));
        let foreseen = on_all_cores(cases.collect(), |case| self.runs.foresee(&case))?;
        let classes = &needs.foreseen[0].forecasted.outlook.classes;
        let mut queues = Vec::new();
        for (place, queue) in classes.queues().iter().enumerate() {
            let depth_in = |case: usize| {
                needs.foreseen[case].forecasted.outlook.samples[Stoppage::last_sample()].depth
                    [place]
            };
            let by_depth = (0..starts.len())
                .rev()
                .max_by(|&a, &b| depth_in(a).total_cmp(&depth_in(b)));
            let own = self.starts.of_structure[queue.structure];
            let case = by_depth
                .filter(|&case| depth_in(case) > depth_in(own) + 0.5)
                .unwrap_or(own);
            let back = starts[case] + self.stoppage.length();
            let flow = (0..self.today.flows.len()).find(|&flow| classes.queue_of(flow) == place);
            // A run tells only of the last time that its queues were upset.
            let is_last = self.today.events.iter().all(|event| {
                match (self.today.time_of(event.at), &event.action) {
                    (Some(at), Action::Set { lasting, .. }) => {
                        at + lasting.unwrap_or_default() <= back
                    }
                    _ => true,
                }
            });
            let in_run = flow
                .and_then(|flow| drained_runs[case].flows[flow].caught_up_s)
                .filter(|_| is_last);
            let record = &foreseen[case].forecasted.outlook.records.queues[place];
            let caught_up = record.caught_up_after(back.as_secs_f64());
            let is_idle =
                depth_in(case) < 0.5 && caught_up.is_none_or(|at| at == back.as_secs_f64());
            let peaks = needs.foreseen.iter().map(|one| {
                one.forecasted.outlook.records.queues[place]
                    .peak_depth
                    .round() as u64
            });
            let in_runs = flow.into_iter().flat_map(|flow| {
                advised_runs
                    .iter()
                    .map(move |run| run.flows[flow].peak_depth)
            });
            let peak_depth = peaks.max().unwrap_or(0);
            queues.push(QueueSizing {
                application: flow
                    .map(|flow| self.today.flows[flow].application.clone())
                    .unwrap_or_default(),
                structure: self.today.layout.queues[&queue.name]
                    .cfstruct
                    .as_deref()
                    .unwrap_or_default()
                    .to_owned(),
                name: queue.name.to_string(),
                depth: depth_in(case).round() as u64,
                peak_depth,
                maxdepth: self.today.layout.queues[&queue.name].maxdepth.into(),
                maxdepth_needed: in_runs.fold(needs.depths[place], u64::max),
                drain_s: match is_idle && (caught_up.is_some() || record.peak_depth < 0.5) {
                    true => Some(0.0),
                    false => in_run
                        .or(caught_up)
                        .map(|at| (at - back.as_secs_f64()).max(0.0)),
                },
            });
        }
        queues.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(queues)
    }
}

fn refused_for_room(flow: &FlowResult) -> u64 {
    [Reason::QueueFull, Reason::StorageMediumFull]
        .iter()
        .filter_map(|reason| flow.rejected.get(&reason.code()))
        .sum()
}

/// The members' shares of what is offloaded vary by chance too.
fn data_set_with_margin(peak: Amount) -> u64 {
    (peak.data_set_bytes * (1.05 + 6.0 / peak.messages.max(1.0).sqrt())) as u64
}

/// The first queue of a structure to reach its MAXDEPTH, if that is before the structure fills, and its filling.
fn refusals_in(outlook: &Outlook, structure: usize, start: f64) -> Vec<Refusal> {
    let queues = outlook.classes.queues();
    let own = || (0..queues.len()).filter(|&queue| queues[queue].structure == structure);
    let full = outlook.records.structures[structure].first_full;
    let too_deep =
        own().filter_map(|queue| Some((outlook.records.queues[queue].first_at_maxdepth?, queue)));
    let too_deep = too_deep
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .filter(|&(at, _)| full.is_none_or(|full| at < full.at));
    let refusal = |at: f64, limit: &str, queue: usize, neighbours: Vec<String>| Refusal {
        after_s: (at - start).max(0.0),
        limit: limit.to_owned(),
        queue: queues[queue].name.to_string(),
        neighbours,
    };
    let mut refusals: Vec<_> = too_deep
        .map(|(at, queue)| refusal(at, "MAXDEPTH", queue, Vec::new()))
        .into_iter()
        .collect();
    if let Some(full) = full {
        let limit = match full.limit {
            Limit::Entries => "entries",
            Limit::Elements => "elements",
            Limit::DataSet => "SMDS",
        };
        let mut neighbours: Vec<_> = own()
            .filter(|&queue| queue != full.queue)
            .map(|queue| queues[queue].name.to_string())
            .collect();
        neighbours.sort();
        refusals.push(refusal(full.at, limit, full.queue, neighbours));
    }
    refusals
}

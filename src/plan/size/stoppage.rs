//! A time in which some servers are stopped: when it is worst for each structure, and the plan that has it.

use std::time::Duration;

use crate::{
    experiment::{RunError, modelling::Foreseen},
    model::space::elements,
    plan::runs::Runs,
    scenario::{
        plan::{Action, Change, Event, LONGEST_RUN, Plan, When},
        timetable::Timetable,
    },
};

/// A start that needs within this share of the most is as bad, so that structures can share one.
const AS_BAD: f64 = 0.002;
const MOST_CANDIDATES: usize = 1000;
/// For queues that might reach their MAXDEPTH, beside one for each structure.
const MOST_STARTS_FOR_QUEUES: usize = 8;
/// A run with more backups than this has none, since they do not bear on space.
const MOST_BACKUPS: u32 = 3000;
/// A run goes on for this share of the drain after it, and at least this long.
const DRAIN_MARGIN: f64 = 0.1;
const LEAST_DRAIN: Duration = Duration::from_secs(2);
const TRACE_POINTS: u32 = 60;

pub(super) struct Stoppage<'a> {
    runs: Runs<'a>,
    length: Duration,
    /// The flows whose servers stop.
    flows: Vec<usize>,
}

/// When it is worst for each structure and queue.
pub(super) struct Starts {
    pub times: Vec<Duration>,
    /// By structure: a place in `times`.
    pub of_structure: Vec<usize>,
}

impl<'a> Stoppage<'a> {
    pub fn new(runs: Runs<'a>, length: Duration, flows: Vec<usize>) -> Self {
        Self {
            runs,
            length,
            flows,
        }
    }

    pub fn length(&self) -> Duration {
        self.length
    }

    pub fn lasting(&self, length: Duration) -> Self {
        Self {
            runs: self.runs,
            length,
            flows: self.flows.clone(),
        }
    }

    /// The plan with the servers stopped at `start` and nothing else failing, until `drain` after they are back. It is
    /// sampled through the stoppage, and then at the end and just before.
    pub fn plan(&self, plan: &Plan, start: Duration, drain: Duration) -> Plan {
        let back = start + self.length;
        let mut plan = without_failures(
            plan,
            plan.run.duration.max(back + drain).min(back + LONGEST_RUN),
        );
        // The latest change is the one in force, so the servers are stopped again after each of the scenario's own.
        let own = plan
            .events
            .iter()
            .filter_map(|event| plan.time_of(event.at))
            .filter(|at| (start..back).contains(at));
        let mut times: Vec<_> = own.chain([start]).collect();
        times.sort();
        times.dedup();
        for at in times {
            let changes = self
                .flows
                .iter()
                .map(|&flow| Change::Servers { flow, servers: 0 })
                .collect();
            let action = Action::Set {
                changes,
                lasting: Some(back - at),
            };
            plan.events.push(Event {
                at: When::After(at),
                action,
                written: None,
            });
        }
        let end = plan.run.duration;
        let trace = (0..=TRACE_POINTS).map(|point| start + self.length * point / TRACE_POINTS);
        plan.run.samples = Some(trace.chain([end - (end - back) / 20, end]).collect());
        plan
    }

    /// The place of the sample that is taken as the servers come back.
    pub fn last_sample() -> usize {
        TRACE_POINTS as usize
    }

    /// How long the run must go on after the servers are back, for every queue that can catch up to do so.
    pub fn drain(&self, plan: &Plan, start: Duration) -> Result<Duration, RunError> {
        let back = (start + self.length).as_secs_f64();
        let varies = plan
            .flows
            .iter()
            .any(|flow| flow.rate.varies() || flow.servers.varies());
        let mut drain = self.length.max(LEAST_DRAIN);
        loop {
            let stopped = self.plan(plan, start, drain);
            let outlook = self.runs.foresee(&stopped)?.forecasted.outlook;
            let [.., at_return, nearly_last, last] = &outlook.samples[..] else {
                return Ok(drain);
            };
            let mut longest = 0.0_f64;
            let mut is_draining = false;
            for (index, (queue, record)) in outlook
                .classes
                .queues()
                .iter()
                .zip(&outlook.records.queues)
                .enumerate()
            {
                match record.caught_up_after(back) {
                    Some(at) => longest = longest.max(at - back),
                    None => {
                        // Servers on a curve may only be waiting for their hour.
                        let has_servers = queue
                            .flows
                            .iter()
                            .any(|&flow| plan.flows[flow].servers.highest() > 0);
                        let may_yet = varies
                            && has_servers
                            && drain < plan.run.duration
                            && last.depth[index] >= 1.0;
                        let is_gaining = last.depth[index] + 1.0
                            < nearly_last.depth[index].max(at_return.depth[index]);
                        is_draining |= may_yet || is_gaining;
                    }
                }
            }
            if !is_draining || drain >= LONGEST_RUN {
                return Ok(Duration::from_secs_f64(longest * (1.0 + DRAIN_MARGIN)) + LEAST_DRAIN);
            }
            drain *= 4;
        }
    }

    /// Goes by what each queue holds at a start, and what comes for it until the servers are back. `plan` has room.
    pub fn worst_starts(
        &self,
        plan: &Plan,
        maxdepths: impl Fn(&str) -> f64,
    ) -> Result<Starts, RunError> {
        let mut longer = without_failures(plan, plan.run.duration + self.length);
        let rates: Vec<_> = (0..plan.flows.len())
            .map(|flow| Timetable::of_rate(&longer, flow))
            .collect();
        let candidates = self.candidates(plan);
        longer.run.duration = plan.run.duration;
        longer.run.samples = Some(candidates.clone());
        let Foreseen { forecasted, .. } = self.runs.foresee(&longer)?;
        let classes = &forecasted.outlook.classes;
        let queues = classes.queues();

        // By queue and by structure, then by candidate.
        let mut messages = vec![vec![0.0; candidates.len()]; queues.len()];
        let mut space = vec![vec![0.0; candidates.len()]; plan.layout.structures.len()];
        let weight = |flow: usize| 1.0 + f64::from(elements(plan.flows[flow].size.mean() as u32));
        let is_stopped: Vec<_> = queues
            .iter()
            .map(|queue| queue.flows.iter().any(|flow| self.flows.contains(flow)))
            .collect();
        for (place, (&start, sample)) in candidates
            .iter()
            .zip(&forecasted.outlook.samples)
            .enumerate()
        {
            for (index, queue) in queues.iter().enumerate() {
                messages[index][place] = sample.depth[index];
                space[queue.structure][place] +=
                    sample.depth[index] * queue.flows.first().map_or(0.0, |&flow| weight(flow));
            }
            for (head, rates) in rates.iter().enumerate() {
                let coming = rates.between(start, start + self.length);
                let waiting = plan
                    .steps(head)
                    .skip_while(|&flow| !is_stopped[classes.queue_of(flow)]);
                for flow in waiting {
                    messages[classes.queue_of(flow)][place] += coming;
                    space[queues[classes.queue_of(flow)].structure][place] += coming * weight(flow);
                }
            }
        }
        let mut chosen = Vec::new();
        let mut by_need: Vec<_> = (0..space.len()).collect();
        by_need.sort_by(|&a, &b| spread(&space[b]).total_cmp(&spread(&space[a])));
        let mut of_structure = vec![0; space.len()];
        for structure in by_need {
            of_structure[structure] = choose(&mut chosen, &space[structure]);
        }
        let most = chosen.len() + MOST_STARTS_FOR_QUEUES;
        for (queue, needs) in queues.iter().zip(&messages) {
            if chosen.len() < most && highest(needs) > maxdepths(&queue.name) / 2.0 {
                choose(&mut chosen, needs);
            }
        }
        Ok(Starts {
            times: chosen.into_iter().map(|place| candidates[place]).collect(),
            of_structure,
        })
    }

    /// What a stoppage gathers changes pace only where it begins or ends at a change of load.
    fn candidates(&self, plan: &Plan) -> Vec<Duration> {
        let end = plan.run.duration;
        let longer = without_failures(plan, end + self.length);
        let mut edges = Vec::new();
        for flow in 0..plan.flows.len() {
            edges.extend(
                Timetable::of_rate(&longer, flow)
                    .stretches()
                    .iter()
                    .map(|stretch| stretch.from),
            );
            edges.extend(
                Timetable::of_servers(&longer, flow)
                    .stretches()
                    .iter()
                    .map(|stretch| stretch.from),
            );
        }
        let starts = edges
            .iter()
            .flat_map(|&edge| [edge, edge.saturating_sub(self.length)]);
        let mut starts: Vec<_> = starts
            .filter(|&start| start < end)
            .chain([Duration::ZERO])
            .collect();
        starts.sort();
        starts.dedup();
        let thinned = starts
            .iter()
            .copied()
            .step_by(starts.len().div_ceil(MOST_CANDIDATES));
        thinned.chain([end]).collect()
    }
}

/// Of another length, with only the events that change the load at a time of their own.
fn without_failures(plan: &Plan, duration: Duration) -> Plan {
    let mut plan = plan.clone();
    plan.events.retain(|event| {
        matches!(
            (event.at, &event.action),
            (When::After(_), Action::Set { .. })
        )
    });
    plan.set_duration(duration);
    plan.run
        .backup_every
        .take_if(|every| *every < duration / MOST_BACKUPS);
    plan
}

fn highest(needs: &[f64]) -> f64 {
    needs.iter().copied().fold(0.0, f64::max)
}

/// How much the start matters. Those to which it matters most choose first.
fn spread(needs: &[f64]) -> f64 {
    highest(needs) - needs.iter().copied().fold(f64::INFINITY, f64::min)
}

/// The place in `chosen` of a candidate that needs most, which is added if there is none.
fn choose(chosen: &mut Vec<usize>, needs: &[f64]) -> usize {
    let least = highest(needs) * (1.0 - AS_BAD);
    chosen
        .iter()
        .position(|&candidate| needs[candidate] >= least)
        .unwrap_or_else(|| {
            chosen.push(needs.iter().position(|&need| need >= least).unwrap_or(0));
            chosen.len() - 1
        })
}

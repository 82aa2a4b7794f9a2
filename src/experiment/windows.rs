//! Choosing the stretches of a run that the engine runs message by message, from a forecast of the whole.
//!
//! Each kind has a budget of calls, so a run's time depends neither on its length nor on the depth of its queues.

use std::time::Duration;

use crate::{
    forecast::{Cause, Outlook},
    model::text::abridged,
    scenario::{
        plan::{Action, Plan},
        timetable::Timetable,
    },
};

/// Puts, gets and refusals: around the failures, at the peak, where the log sets a pace, and where chance decides.
const FAILURE_CALLS: f64 = 1.3e6;
const PEAK_CALLS: f64 = 0.25e6;
const PACE_CALLS: f64 = 1.5e6;
const CHANCE_CALLS: f64 = 20.0e6;
/// What it costs to open a window on one application.
const CALLS_TO_OPEN: f64 = 10.0;
const MOST_OF_A_RUN_AT_PEAK: f64 = 0.1;
/// A window opens this long before what it is for, and so many service times, so that the applications are at work.
const LEAD_S: f64 = 1.0;
const LEAD_SERVICES: f64 = 5.0;
/// It stays open this share longer than the forecast says that it needs to.
const MARGIN: f64 = 0.2;
const BISECTIONS: usize = 40;

/// From and until, in seconds into the run.
type Span = [f64; 2];

#[derive(Clone, Debug, Default)]
pub(crate) struct Windows {
    for_all: Vec<Span>,
    /// Each with the component that it is for.
    for_one: Vec<(usize, Span)>,
    peak: Option<Span>,
    duration: f64,
    calls: f64,
    /// The queues on which chance decides for longer than windows could cover.
    left_to_forecast: Vec<String>,
}

impl Windows {
    /// `outlook` is of the plan with no windows.
    pub fn of(plan: &Plan, outlook: &Outlook) -> Self {
        let chooser = Chooser::new(plan, outlook);
        let mut windows = Self {
            duration: chooser.duration,
            peak: chooser.peak(),
            ..Self::default()
        };
        let mut for_all = chooser.around_failures();
        let mut budget = PACE_CALLS;
        for episode in merged(
            outlook
                .doubts
                .iter()
                .map(|doubt| chooser.widened([doubt.from, doubt.until]))
                .collect(),
        ) {
            let calls = chooser.calls(&[episode]);
            if calls <= budget {
                budget -= calls;
                for_all.push(episode);
            }
        }
        for_all.extend(windows.peak);
        windows.for_all = merged(for_all);
        windows.calls = chooser.calls(&windows.for_all);
        windows.widen_for_chance(&chooser);
        windows
    }

    /// In order, with none overlapping.
    pub fn on(&self, component: usize) -> Vec<[Duration; 2]> {
        let own = self
            .for_one
            .iter()
            .filter(|(own, _)| *own == component)
            .map(|(_, span)| span);
        let spans = merged(own.chain(&self.for_all).copied().collect());
        spans
            .into_iter()
            .map(|span| self.as_durations(span))
            .filter(|[from, until]| from < until)
            .collect()
    }

    pub fn peak(&self) -> Option<[Duration; 2]> {
        self.peak.map(|span| self.as_durations(span))
    }

    /// About how many the engine will make in them.
    pub fn calls(&self) -> f64 {
        self.calls
    }

    /// Worded to follow "In LAYOUT, ".
    pub fn note(&self) -> Option<String> {
        (!self.left_to_forecast.is_empty()).then(|| {
            format!(
                "chance or a retry policy decides the depth or the refusals of {} for too long to simulate. The forecast \
                 follows mean rates, and can be far out there; --detail full runs every message.",
                abridged(self.left_to_forecast.clone(), 3, ", ")
            )
        })
    }

    fn as_durations(&self, span: Span) -> [Duration; 2] {
        span.map(|seconds| Duration::from_secs_f64(seconds.clamp(0.0, self.duration)))
    }

    fn widen_for_chance(&mut self, chooser: &Chooser) {
        let Outlook {
            classes, doubts, ..
        } = chooser.outlook;
        let mut budget = CHANCE_CALLS;
        for component in 0..classes.components() {
            let is_own = |queue: usize| classes.queues()[queue].component == component;
            let own: Vec<_> = doubts
                .iter()
                .filter(|doubt| doubt.cause != Cause::Pace && is_own(doubt.queue))
                .collect();
            let mut spans = merged(
                own.iter()
                    .map(|doubt| chooser.widened([doubt.from, doubt.until]))
                    .collect(),
            );
            // What chance leaves on a queue outlasts the doubt, so a window that costs little goes on to the end.
            let to_the_end = spans.first().map(|&[from, _]| [from, chooser.duration]);
            if let Some(span) = to_the_end
                .filter(|&span| chooser.calls_of(component, span) <= PACE_CALLS.min(budget))
            {
                spans = vec![span];
            }
            if own.iter().any(|doubt| doubt.cause == Cause::Retries) {
                spans = vec![[0.0, chooser.duration]];
            }
            for span in spans {
                if self
                    .for_all
                    .iter()
                    .any(|open| open[0] <= span[0] && span[1] <= open[1])
                {
                    continue;
                }
                let calls = chooser.calls_of(component, span);
                let name = classes.queues()[own[0].queue].name.to_string();
                if calls <= budget {
                    budget -= calls;
                    self.calls += calls;
                    self.for_one.push((component, span));
                } else if !self.left_to_forecast.contains(&name) {
                    self.left_to_forecast.push(name);
                }
            }
        }
    }
}

struct Chooser<'a> {
    plan: &'a Plan,
    outlook: &'a Outlook,
    duration: f64,
    lead: f64,
    /// By flow.
    rates: Vec<Timetable<f64>>,
    applications: f64,
}

impl<'a> Chooser<'a> {
    fn new(plan: &'a Plan, outlook: &'a Outlook) -> Self {
        let service = plan
            .flows
            .iter()
            .map(|flow| flow.service.mean())
            .max()
            .unwrap_or_default();
        let duration = plan.run.duration.as_secs_f64();
        Self {
            plan,
            outlook,
            duration,
            lead: LEAD_S.min(duration / 20.0) + LEAD_SERVICES * service.as_secs_f64(),
            rates: (0..plan.flows.len())
                .map(|flow| Timetable::of_rate(plan, flow))
                .collect(),
            applications: plan
                .flows
                .iter()
                .map(|flow| f64::from(flow.producers + flow.servers.highest()))
                .sum(),
        }
    }

    fn widened(&self, [from, until]: Span) -> Span {
        [
            (from - self.lead).max(0.0),
            (until + self.lead + MARGIN * (until - from)).min(self.duration),
        ]
    }

    fn calls(&self, spans: &[Span]) -> f64 {
        let calls = |span: &Span| {
            self.outlook.history.calls(span[0], span[1]) + CALLS_TO_OPEN * self.applications
        };
        spans.iter().map(calls).sum()
    }

    fn calls_of(&self, component: usize, span: Span) -> f64 {
        let [from, until] = span.map(Duration::from_secs_f64);
        let mut calls = 0.0;
        for flow in (0..self.rates.len())
            .filter(|&flow| self.outlook.classes.component_of(flow) == component)
        {
            calls +=
                2.0 * self.rates[flow].between(from, until) * self.plan.steps(flow).count() as f64;
            if self.plan.flows[flow].persistent {
                // Its commits must meet the logs' other work.
                calls += (span[1] - span[0]) * 50.0 * self.plan.group.members.len() as f64;
            }
        }
        calls
    }

    /// From each failure until the queues have caught up. If that is too much, only the first part after each change
    /// in the conditions: the forecast then carries the middle of a long outage and the end of a long drain.
    fn around_failures(&self) -> Vec<Span> {
        let records = &self.outlook.records;
        let is_failure = |action: &Action| {
            matches!(
                action,
                Action::Fail(_)
                    | Action::Restart(_)
                    | Action::Recover { .. }
                    | Action::CrashServers(_)
            )
        };
        let events = self
            .plan
            .events
            .iter()
            .filter(|event| is_failure(&event.action));
        let mut changes: Vec<_> = events
            .filter_map(|event| self.plan.time_of(event.at))
            .map(|at| at.as_secs_f64())
            .collect();
        changes.extend(&records.changes);
        changes.retain(|&at| at < self.duration + self.lead);
        let whole = |at: f64| {
            let unsettled = records
                .unsettled
                .iter()
                .find(|[from, until]| (*from..=*until).contains(&at));
            self.widened([at, unsettled.map_or(at, |[_, until]| *until)])
        };
        let wholes: Vec<_> = changes.iter().map(|&at| whole(at)).collect();
        let cut_to = |seconds: f64| {
            let cut = |(&at, [from, until]): (&f64, &Span)| {
                [from.max(at - seconds), until.min(at + seconds)]
            };
            merged(changes.iter().zip(&wholes).map(cut).collect())
        };
        let mut enough = 0.0;
        let mut too_long = 2.0 * self.duration;
        for _ in 0..BISECTIONS {
            let middle = f64::midpoint(enough, too_long);
            *(if self.calls(&cut_to(middle)) <= FAILURE_CALLS {
                &mut enough
            } else {
                &mut too_long
            }) = middle;
        }
        cut_to(enough)
    }

    /// In the middle of the busiest stretch that no failure upsets. One before any failure is best, since the group
    /// may be without a member or a second copy afterwards.
    fn peak(&self) -> Option<Span> {
        let unsettled = &self.outlook.records.unsettled;
        let starts = self
            .rates
            .iter()
            .flat_map(Timetable::stretches)
            .map(|stretch| stretch.from.as_secs_f64());
        let mut edges: Vec<_> = starts
            .chain(unsettled.iter().flatten().copied())
            .chain([self.duration])
            .collect();
        edges.retain(|&edge| edge <= self.duration);
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        let mut best: Option<((f64, bool, f64), f64)> = None;
        let first_failure = self
            .outlook
            .records
            .changes
            .first()
            .copied()
            .unwrap_or(f64::INFINITY);
        let enough = (PEAK_CALLS / 4.0)
            .min(MOST_OF_A_RUN_AT_PEAK * self.outlook.history.calls(0.0, self.duration) / 2.0);
        for (&from, &until) in edges.iter().zip(edges.get(1..)?) {
            let middle = from.midpoint(until);
            let rate: f64 = self
                .rates
                .iter()
                .map(|rates| rates.at(Duration::from_secs_f64(middle)))
                .sum();
            let is_upset = unsettled
                .iter()
                .any(|[from, until]| (*from..*until).contains(&middle));
            let is_before =
                until <= first_failure && self.outlook.history.calls(from, until) >= enough;
            let merit = (rate, is_before, until - from);
            if rate > 0.0 && !is_upset && best.is_none_or(|(most, _)| merit > most) {
                best = Some((merit, middle));
            }
        }
        let ((.., length), middle) = best?;
        let calls_a_second = self
            .outlook
            .history
            .calls(middle - length / 2.0, middle + length / 2.0)
            / length;
        let half = (PEAK_CALLS / calls_a_second).min(MOST_OF_A_RUN_AT_PEAK * self.duration) / 2.0;
        let bounds = unsettled.iter().flatten().copied();
        let earliest = bounds
            .clone()
            .filter(|&edge| edge < middle)
            .fold(0.0, f64::max);
        let latest = bounds
            .filter(|&edge| edge > middle)
            .fold(self.duration, f64::min);
        Some([(middle - half).max(earliest), (middle + half).min(latest)])
    }
}

pub(super) fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.retain(|[from, until]| from < until);
    spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
    spans.dedup_by(|later, earlier| {
        let overlaps = later[0] <= earlier[1] + 1e-6;
        if overlaps {
            earlier[1] = earlier[1].max(later[1]);
        }
        overlaps
    });
    spans
}

//! The outage that a failure would cause at any instant of a run, and the instant at which that is worst.

use std::{collections::BTreeMap, time::Duration};

use super::{effect::Effects, error::RunError, results::Exposure, run::Forecasted};
use crate::{
    forecast::{History, OccurrenceKind},
    model::{profile::Profile, target::Target},
    scenario::{
        plan::{Action, Event, Plan, When, Worst},
        timetable::Timetable,
    },
};

/// Moments whose outages are within this share of the worst are as bad.
const AS_BAD: f64 = 1e-3;
/// Where nothing takes time, the moment with most to read is the worst.
const SECONDS_A_BYTE: f64 = 1e-18;
/// A backup is shown as counting this much later.
const JUST_AFTER_S: f64 = 1e-3;
const POINTS_IN_A_DELAY: u32 = 10;
/// A series with more points keeps the lowest, and each structure's highest, of each of half as many stretches.
const MAX_POINTS: usize = 1000;

/// A failure's outages over a whole run.
pub(crate) struct Exposed {
    /// In order of time.
    moments: Vec<Moment>,
    /// By flow.
    structures: Vec<usize>,
}

#[derive(Clone)]
pub(crate) struct Moment {
    pub at: f64,
    /// By structure. Infinite if it never ends.
    pub outages: Vec<f64>,
    /// The scheduled round whose backup of a structure is about to count.
    backup: Option<(f64, usize)>,
    is_shown: bool,
    /// No earlier failure is still being recovered from.
    is_settled: bool,
    bytes_read: f64,
}

/// When the scenario's failure comes: at the worst moment, or else when its gravest does.
pub(crate) fn time_of_failure(plan: &Plan) -> Option<When> {
    if plan.asks_for_worst() {
        return Some(When::Worst);
    }
    let gravity = |event: &Event| match event.action {
        Action::Fail(Target::Power) => Some(5),
        Action::Fail(Target::Facility(_)) => Some(4),
        Action::Fail(Target::Structures) => Some(3),
        Action::Fail(Target::Structure(_) | Target::DataSet(..)) => Some(2),
        Action::Fail(Target::Admin | Target::Link(..)) => Some(1),
        Action::Fail(Target::Member(_)) => Some(0),
        _ => None,
    };
    let failures = plan
        .events
        .iter()
        .rev()
        .filter_map(|event| Some((gravity(event)?, event.at)));
    failures
        .max_by_key(|&(gravity, _)| gravity)
        .map(|(_, at)| at)
}

impl Exposed {
    /// `forecasted` is of the plan without `failure`.
    pub(super) fn of(
        plan: &Plan,
        when: When,
        failure: &[Action],
        forecasted: &Forecasted,
        profile: &Profile,
    ) -> Result<Self, RunError> {
        let outlook = &forecasted.outlook;
        let costs = profile.costs();
        let is_limited = plan
            .layout
            .facilities
            .values()
            .any(|facility| facility.memory.is_some());
        let mut sizes: Vec<_> = plan
            .layout
            .structures
            .values()
            .map(|one| one.starting_size())
            .collect();
        let mut occurrences = outlook.records.occurrences.iter().peekable();
        let mut effects = Effects::new(plan, when, failure, profile);
        let mut moments = moments_of(plan, &outlook.history);
        // Where a later event may bear on the outage, each moment takes a run of its own.
        let last_event = effects.last_event();
        moments.retain(|moment| moment.is_shown || moment.at >= last_event);
        for moment in &mut moments {
            while let Some(occurrence) =
                occurrences.next_if(|occurrence| occurrence.at <= moment.at)
            {
                if let (OccurrenceKind::Altered { bytes, .. }, true) = (occurrence.kind, is_limited)
                {
                    sizes[occurrence.structure] = bytes;
                }
            }
            let standings = &forecasted.standings;
            let standing = &standings[standings
                .partition_point(|one| one.since <= moment.at)
                .max(1)
                - 1];
            moment.is_settled = !standing.is_recovering;
            let at = moment.at;
            let history = &outlook.history;
            (moment.outages, moment.bytes_read) =
                effects.at(at, &standing.topology, &sizes, history, &costs)?;
        }
        let structures = (0..plan.flows.len())
            .map(|flow| outlook.classes.queues()[outlook.classes.queue_of(flow)].structure);
        Ok(Self {
            moments,
            structures: structures.collect(),
        })
    }

    /// By structure: its longest outage, whenever the failure comes.
    pub fn longest(&self, structure: usize) -> f64 {
        self.candidates()
            .map(|moment| moment.outages[structure])
            .fold(0.0, f64::max)
    }

    /// The moment with most flows out for good, then with a target missed by most, then with the longest outage.
    pub fn worst(&self, plan: &Plan) -> Worst {
        let mut flows = vec![0; plan.layout.structures.len()];
        let mut targets = vec![f64::INFINITY; flows.len()];
        for (flow, &structure) in plan.flows.iter().zip(&self.structures) {
            flows[structure] += 1;
            targets[structure] = targets[structure].min(
                flow.outage_target
                    .map_or(f64::INFINITY, |at| at.as_secs_f64()),
            );
        }
        let used =
            || (0..flows.len()).filter(|&structure| flows[structure] > 0 || plan.flows.is_empty());
        let finite = |moment: &Moment, structure: usize| {
            Some(moment.outages[structure]).filter(|outage| outage.is_finite())
        };
        let longest = |moment: &Moment| {
            used()
                .filter_map(|structure| finite(moment, structure))
                .fold(0.0, f64::max)
        };
        let endless = |moment: &Moment| {
            used()
                .filter(|&one| finite(moment, one).is_none())
                .map(|one| f64::from(flows[one]))
                .sum()
        };
        let excess = |moment: &Moment| {
            used()
                .filter_map(|one| Some(finite(moment, one)? - targets[one]))
                .fold(0.0, f64::max)
        };
        let rates: Vec<_> = (0..plan.flows.len())
            .map(|flow| Timetable::of_rate(plan, flow))
            .collect();
        let duration = plan.run.duration.as_secs_f64();
        let measures: [&dyn Fn(&Moment) -> f64; 6] = [
            &endless,
            &excess,
            &|moment| longest(moment) + SECONDS_A_BYTE * moment.bytes_read,
            &|moment| f64::from(moment.at + longest(moment) < duration),
            &|moment| f64::from(moment.backup.is_some()),
            &|moment| {
                rates
                    .iter()
                    .map(|rates| rates.at(Duration::from_secs_f64(moment.at)))
                    .sum()
            },
        ];
        let mut worst: Vec<_> = self.candidates().collect();
        for measure in measures {
            let values: Vec<_> = worst.iter().map(|moment| measure(moment)).collect();
            let least = values.iter().copied().fold(0.0, f64::max) * (1.0 - AS_BAD);
            worst = worst
                .into_iter()
                .zip(values)
                .filter(|&(_, value)| value >= least)
                .map(|(moment, _)| moment)
                .collect();
        }
        // With no backup to go by, the first of them could come before the applications are at work.
        let moment = worst
            .iter()
            .find(|one| one.backup.is_some() || one.at >= duration / 2.0)
            .or(worst.last());
        let backup = moment
            .and_then(|moment| moment.backup)
            .and_then(|(round, structure)| {
                let round = plan
                    .backup_times()
                    .into_iter()
                    .find(|at| at.as_secs_f64() == round)?;
                Some((round, plan.layout.structures.keys().nth(structure)?.clone()))
            });
        Worst {
            at: Duration::from_secs_f64(moment.map_or(0.0, |moment| moment.at)),
            backup,
        }
    }

    /// By flow: its longest outage, whenever the failure comes.
    pub(super) fn longest_by_flow(&self) -> Vec<f64> {
        let longest: Vec<_> = (0..self.moments[0].outages.len())
            .map(|structure| self.longest(structure))
            .collect();
        self.structures
            .iter()
            .map(|&structure| longest[structure])
            .collect()
    }

    pub(super) fn by_application(&self, plan: &Plan) -> Exposure {
        let mut applications = BTreeMap::<_, Vec<usize>>::new();
        for (flow, &structure) in plan.flows.iter().zip(&self.structures) {
            let structures = applications.entry(&flow.application).or_default();
            if !structures.contains(&structure) {
                structures.push(structure);
            }
        }
        let shown = self.shown();
        let outages = |structures: &[usize]| {
            let longest = |moment: &&Moment| {
                structures
                    .iter()
                    .map(|&one| moment.outages[one])
                    .fold(0.0, f64::max)
            };
            shown
                .iter()
                .map(longest)
                .map(|outage| outage.is_finite().then_some(rounded(outage)))
                .collect()
        };
        Exposure {
            at_s: shown.iter().map(|moment| rounded(moment.at)).collect(),
            outage_s: applications
                .iter()
                .map(|(&name, structures)| (name.clone(), outages(structures)))
                .collect(),
        }
    }

    fn candidates(&self) -> impl Iterator<Item = &Moment> {
        let any_is_settled = self.moments.iter().any(|moment| moment.is_settled);
        self.moments
            .iter()
            .filter(move |moment| moment.is_settled || !any_is_settled)
    }

    fn shown(&self) -> Vec<&Moment> {
        let height = |moment: &&Moment| {
            moment
                .outages
                .iter()
                .map(|outage| outage.min(f64::from(f32::MAX)))
                .sum::<f64>()
        };
        let by_height = |a: &&Moment, b: &&Moment| height(a).total_cmp(&height(b));
        let mut shown: Vec<_> = self
            .moments
            .iter()
            .filter(|moment| moment.is_shown)
            .collect();
        shown.dedup_by(|later, earlier| {
            let is_same = rounded(later.at) == rounded(earlier.at);
            if is_same && by_height(later, earlier).is_gt() {
                *earlier = later;
            }
            is_same
        });
        if shown.len() <= MAX_POINTS {
            return shown;
        }
        let mut kept = vec![shown[0], shown[shown.len() - 1]];
        for stretch in shown.chunks(shown.len().div_ceil(MAX_POINTS / 2)) {
            for structure in 0..stretch[0].outages.len() {
                let by_own = |a: &&Moment, b: &&Moment| {
                    a.outages[structure].total_cmp(&b.outages[structure])
                };
                kept.extend(
                    stretch
                        .iter()
                        .copied()
                        .max_by(|a, b| by_own(a, b).then(by_height(a, b))),
                );
            }
            kept.extend(stretch.iter().copied().min_by(by_height));
        }
        kept.sort_by(|a, b| a.at.total_cmp(&b.at));
        kept.dedup_by_key(|moment| moment.at);
        kept
    }
}

/// To the microsecond.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

/// Between the forecast's steps an outage changes evenly, and it falls when a backup becomes usable.
fn moments_of(plan: &Plan, history: &History) -> Vec<Moment> {
    let duration = plan.run.duration.as_secs_f64();
    let moment = |at: f64, backup, is_shown| Moment {
        at,
        outages: Vec::new(),
        backup,
        is_shown,
        is_settled: true,
        bytes_read: 0.0,
    };
    let mut moments = Vec::new();
    for structure in 0..plan.layout.structures.len() {
        for backup in history
            .backups(structure)
            .iter()
            .filter(|backup| backup.at >= 0.0)
        {
            moments.push(moment(
                backup.at,
                backup.round.map(|round| (round, structure)),
                true,
            ));
            moments.extend(
                (backup.at < duration).then(|| moment(backup.at + JUST_AFTER_S, None, true)),
            );
        }
    }
    // While a recovery waits for its operator, the other structures' backups add to the log that it must read.
    let delay = plan.run.operator_delay.as_secs_f64();
    let mut ends: Vec<_> = moments
        .iter()
        .filter_map(|moment| Some((moment.backup?.0, moment.at)))
        .collect();
    ends.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
    ends.dedup_by_key(|(round, _)| *round);
    for (_, end) in ends.into_iter().filter(|_| delay > 0.0) {
        let times = (1..=POINTS_IN_A_DELAY)
            .map(|point| end - delay * f64::from(point) / f64::from(POINTS_IN_A_DELAY));
        moments.extend(
            times
                .filter(|at| (0.0..duration).contains(at))
                .map(|at| moment(at, None, true)),
        );
    }
    moments.extend((0..=100).map(|point| moment(duration * f64::from(point) / 100.0, None, true)));
    moments.extend(
        history
            .times()
            .iter()
            .filter(|&&at| at <= duration)
            .map(|&at| moment(at, None, false)),
    );
    moments.sort_by(|a, b| a.at.total_cmp(&b.at));
    moments
}

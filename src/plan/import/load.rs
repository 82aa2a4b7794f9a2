//! The load that a scenario plays: its flows, its other log and its backups, over one stretch.

use std::collections::BTreeMap;

use super::{
    ImportError, Period,
    backups::{ASSUMED_INTERVAL_MS, Schedule},
    clock::{self, DAY_MS},
    counts::GroupCounts,
    curve::Curve,
    flows::{self, Flow, QueueLoad, Setting},
    grid::{Grid, highest, weighted_mean},
    history::History,
    notes::Notes,
    other_log::{OtherLog, PersistentLoad},
    site::Site,
    survey::Survey,
    tally::Tally,
};
use crate::{
    formats::smf::Interval,
    model::{name::MemberName, profile::Profile},
};

/// A scenario's limit for one flow.
const MOST_MESSAGES: f64 = 4e9;
/// A member that makes less of the calls than this is kept for backups.
const IDLE_SHARE: f64 = 0.001;
/// Steps whose other log differs by less than this share of it, or of a tenth of its highest, are merged.
const LIKE_LOGS: f64 = 0.02;

pub(super) struct Load {
    /// The steps of the curves. `None` if none of them is to vary.
    pub grid: Option<Grid>,
    pub duration_ms: i64,
    pub sample_every_ms: Option<i64>,
    /// By application, busiest first.
    pub flows: Vec<Flow>,
    /// Each with the bytes a second that it logs for other work. The first takes the backups.
    pub members: Vec<(MemberName, Curve)>,
    pub backup_every_ms: i64,
    pub backups: Option<Schedule>,
    /// Whether applications stay off the first member.
    pub has_backup_member: bool,
}

impl Load {
    pub fn none(counts: &GroupCounts) -> Self {
        let names = counts
            .members()
            .iter()
            .filter_map(|member| member.name.parse().ok());
        Self {
            grid: None,
            duration_ms: ASSUMED_INTERVAL_MS,
            sample_every_ms: None,
            flows: Vec::new(),
            members: names.map(|name| (name, Curve::constant(0.0))).collect(),
            backup_every_ms: ASSUMED_INTERVAL_MS,
            backups: None,
            has_backup_member: false,
        }
    }

    /// With each curve's first value, for one interval between backups.
    pub fn without_curves(self) -> Self {
        Self {
            grid: None,
            duration_ms: self.backup_every_ms,
            sample_every_ms: None,
            ..self
        }
    }

    pub fn of(
        counts: &GroupCounts,
        survey: &Survey,
        site: &Site,
        grid: Grid,
        period: Period,
        known_backups: Option<Schedule>,
        notes: &mut Notes,
    ) -> Result<Self, ImportError> {
        let numbers: Vec<_> = site.busy_queues().values().copied().collect();
        let tally = Tally::of(counts, survey, &numbers, grid)?;
        let played = match period {
            Period::Peak => grid,
            Period::Average => average_grid(grid, &tally),
        };
        // The prices differ little between the profiles, and the service times allow for that.
        let costs = Profile::from_text("the profile", "extends = \"z16\"")?.costs();
        let members = counts.members().len();
        let setting = Setting {
            grid: played,
            members,
            data_s: survey.coverage.seconds().max(1.0),
            costs: &costs,
        };
        let mut persistent = PersistentLoad::new(grid);
        let mut flows = Vec::new();
        let mut remarks = Vec::new();
        for ((name, &number), queue_tally) in site.busy_queues().iter().zip(&tally.queues) {
            let Some((queue, structure)) = site.definitions_of(name) else {
                continue;
            };
            let load = QueueLoad {
                name,
                queue,
                structure,
                is_duplexed: site.is_duplexed(structure),
                totals: &survey.queues[number],
                in_stretch: queue_tally.traffic,
            };
            let mut history = History::of(queue_tally, load.usual_share(), grid, &tally.covered_s);
            persistent.add(&load, &history);
            if period == Period::Average {
                history = history.averaged(&tally.covered_s, played.span().seconds());
            }
            let (own_flows, own_remarks) = load.flows(&history, &setting);
            flows.extend(own_flows);
            remarks.push((name, own_remarks));
        }
        if let Some(flow) = flows.iter().find(|flow| flow.puts > MOST_MESSAGES) {
            return Err(ImportError::Unclear(format!(
                "{} had {:.0} puts in the stretch, and a flow can carry 4,000,000,000; use --from and --to",
                flow.queue, flow.puts
            )));
        }
        sort_by_application(&mut flows);

        let other_log = OtherLog::of(
            counts.members(),
            &tally,
            &persistent,
            grid,
            known_backups,
            notes,
        );
        flows::note(&remarks, notes);
        let backup_every_ms = other_log
            .backups
            .map_or(ASSUMED_INTERVAL_MS, |backups| backups.every_ms);
        let all_calls: f64 = tally.members.iter().map(|member| member.calls).sum();
        let backups = other_log.backups;
        let idle_taker =
            backups.filter(|backups| tally.members[backups.member].calls < all_calls * IDLE_SHARE);
        Ok(Self {
            grid: Some(played),
            duration_ms: duration_ms(played, backup_every_ms, notes),
            sample_every_ms: Some(grid.step_ms().min(played.span().length_ms())),
            flows,
            members: members_with_log(counts, &other_log, &tally, played, period),
            backup_every_ms,
            backups,
            has_backup_member: idle_taker.is_some_and(|backups| backups.seen_at.is_some()),
        })
    }
}

/// One step, as long as the time that has data, up to a day.
fn average_grid(grid: Grid, tally: &Tally) -> Grid {
    let length = (tally.covered_s.iter().sum::<f64>().round() as i64 * 1000).clamp(1000, DAY_MS);
    Grid::new(
        Interval {
            start: grid.span().start,
            end: grid.span().start + length,
        },
        length,
    )
}

fn sort_by_application(flows: &mut [Flow]) {
    let mut puts = BTreeMap::<String, f64>::new();
    for flow in flows.iter() {
        *puts.entry(flow.application().to_owned()).or_default() += flow.puts;
    }
    // Stable, so an application's flows stay in order of name.
    flows.sort_by(|a, b| {
        let by_puts = puts[b.application()].total_cmp(&puts[a.application()]);
        by_puts.then_with(|| a.application().cmp(b.application()))
    });
}

fn members_with_log(
    counts: &GroupCounts,
    other_log: &OtherLog,
    tally: &Tally,
    grid: Grid,
    period: Period,
) -> Vec<(MemberName, Curve)> {
    let curve = |rates: &Vec<f64>| {
        let rates = match period {
            Period::Peak => rates.iter().map(|rate| rate.round()).collect(),
            Period::Average => vec![weighted_mean(rates, &tally.covered_s).round()],
        };
        let floor = highest(rates.iter().copied()) / 10.0;
        Curve::coarsest(&rates, grid, |mean, step| {
            (rates[step] - mean).abs() <= mean.max(floor) * LIKE_LOGS
        })
        .rounded(1.0)
    };
    let mut members: Vec<_> = counts.members().iter().zip(&other_log.rates).collect();
    if let Some(backups) = &other_log.backups {
        members[..=backups.member].rotate_right(1);
    }
    members
        .into_iter()
        .filter_map(|(member, rates)| Some((member.name.parse().ok()?, curve(rates))))
        .collect()
}

/// The worst failure comes at the second backup, when a recovery reads a whole interval and EXCLINT of log. The load
/// must outlast that recovery.
fn duration_ms(grid: Grid, backup_every_ms: i64, notes: &mut Notes) -> i64 {
    let length = grid.span().length_ms();
    if length > backup_every_ms {
        return length;
    }
    let cycle = grid.steps() as i64 * grid.step_ms();
    let duration = (backup_every_ms * 5 / 2 + cycle - 1) / cycle * cycle;
    notes.add(format!(
        "Assumed: the stretch is no longer than the time between backups, so its {} repeat for {}. A queue that was \
         growing goes on growing.",
        clock::duration(length),
        clock::duration(duration)
    ));
    duration
}

//! What each member logs beside the flows and the backups, which the scenario logs by itself.

use super::{
    backups::{Backups, Schedule},
    clock,
    flows::QueueLoad,
    grid::{Grid, interpolated, weighted_mean},
    history::History,
    notes::Notes,
    tally::Tally,
};
use crate::{
    formats::smf::{Coverage, Interval, Member},
    model::cost::LogVolume,
};

/// Flows that log this much more than the whole group did are worth a note.
const NOTABLE_EXCESS: f64 = 1.05;

/// What the scenario's persistent flows add up to.
pub(super) struct PersistentLoad {
    /// The bytes a second that they log in each step.
    log_rates: Vec<f64>,
    /// The size of a backup at each boundary.
    held_bytes: Vec<f64>,
}

pub(super) struct OtherLog {
    /// For each member, the bytes a second in each step.
    pub rates: Vec<Vec<f64>>,
    pub backups: Option<Schedule>,
}

impl PersistentLoad {
    pub fn new(grid: Grid) -> Self {
        Self {
            log_rates: vec![0.0; grid.steps()],
            held_bytes: vec![0.0; grid.steps() + 1],
        }
    }

    pub fn add(&mut self, load: &QueueLoad, history: &History) {
        let history = &history.kinds[1];
        let record = f64::from(load.length(1)) + LogVolume::PUT as f64;
        for (step, rate) in self.log_rates.iter_mut().enumerate() {
            *rate += history.puts[step] * (record + LogVolume::SYNCPOINT as f64)
                + history.gets[step] * (LogVolume::REMOVAL + LogVolume::SYNCPOINT) as f64;
        }
        for (bytes, depth) in self.held_bytes.iter_mut().zip(&history.depths) {
            *bytes += depth * record;
        }
    }
}

impl OtherLog {
    pub fn of(
        members: &[&Member],
        tally: &Tally,
        load: &PersistentLoad,
        grid: Grid,
        known: Option<Schedule>,
        notes: &mut Notes,
    ) -> Self {
        let coverage = Coverage::of(members.iter().flat_map(|member| member.log.keys().copied()));
        let covered_s = grid.covered_seconds(&coverage);
        let is_known = |step: usize| covered_s[step] > 0.0 && grid.is_known(step, &covered_s);
        let flows = flow_rates(tally, load, grid);
        let unlogged = members
            .iter()
            .filter(|member| member.log.is_empty())
            .map(|member| &member.name);
        notes.add_list(
            "Assumed: with no QJST data, so that recoveries may take longer than shown, nothing else is logged by",
            unlogged,
        );
        if !(0..grid.steps()).any(is_known) {
            note_backups(None, members, notes);
            return Self::on_average(members, &flows, &coverage, tally, notes);
        }
        let mut rest: Vec<Vec<_>> = Vec::new();
        let mut unexplained: Vec<Vec<_>> = Vec::new();
        for (member, flows) in members.iter().zip(&flows) {
            let logged = by_step(
                member
                    .log
                    .iter()
                    .map(|(&interval, &bytes)| (interval, bytes)),
                grid,
            );
            let private = by_step(member.private_log(), grid);
            // A member with no record for a step is left out of it, along with its share of the flows.
            let own = |step: usize| {
                logged[step].map_or(0.0, |bytes| bytes / covered_s[step] - flows[step])
            };
            let own: Vec<_> = (0..grid.steps())
                .map(|step| is_known(step).then(|| own(step)))
                .collect();
            let less_private = |step: usize| {
                Some((own[step]? - private[step].unwrap_or(0.0) / covered_s[step]).max(0.0))
            };
            unexplained.push((0..grid.steps()).map(less_private).collect());
            rest.push(own);
        }
        let backups = Backups::find(&unexplained, &load.held_bytes, grid, known);
        if let Some(backups) = &backups {
            let member = backups.schedule.member;
            let shares = backups.shares_of(&unexplained[member], &load.held_bytes, grid);
            for (rate, share) in rest[member].iter_mut().zip(shares) {
                *rate = rate.map(|rate| rate - share);
            }
        }
        notes.add("other_log is each member's log growth in QJST, less what these flows and the backups account for.");
        let gaps = coverage
            .gaps_in(grid.span())
            .into_iter()
            .filter(|&gap| has_counts(gap, tally, grid));
        notes.add_list(
            "Assumed: other log runs on as before and after where QJST has no data:",
            gaps.map(clock::described),
        );
        let backups = backups.map(|backups| backups.schedule);
        note_backups(backups, members, notes);
        let excess = keep_group_total(&mut rest);
        let flow_log: f64 = (0..grid.steps())
            .filter(|&step| is_known(step))
            .map(|step| load.log_rates[step])
            .sum();
        if flow_log > (flow_log - excess) * NOTABLE_EXCESS {
            notes.add(format!(
                "QJST shows {:.0}% less log than the flows alone write, so recoveries may be quicker than shown. If \
                 applications commit several messages at once, give their flows a `batch`.",
                100.0 * excess / flow_log
            ));
        }
        Self {
            rates: rest.iter().map(|rates| interpolated(rates, 0.0)).collect(),
            backups,
        }
    }

    /// For QJST data that covers no step.
    fn on_average(
        members: &[&Member],
        flows: &[Vec<f64>],
        coverage: &Coverage,
        tally: &Tally,
        notes: &mut Notes,
    ) -> Self {
        if !coverage.is_empty() {
            notes.add("Assumed: QJST misses the stretch, so other_log is its average, less the flows' share.");
        }
        let rates = |(member, flows): (&&Member, &Vec<f64>)| {
            let logged = member.log.values().sum::<f64>() / coverage.seconds().max(1.0);
            vec![(logged - weighted_mean(flows, &tally.covered_s)).max(0.0); flows.len()]
        };
        Self {
            rates: members.iter().zip(flows).map(rates).collect(),
            backups: None,
        }
    }
}

/// Each member's share of what the scenario's flows log, by what it was seen to do.
fn flow_rates(tally: &Tally, load: &PersistentLoad, grid: Grid) -> Vec<Vec<f64>> {
    let mut rates: Vec<_> = tally
        .members
        .iter()
        .map(|member| grid.rates(&member.flow_log, &tally.covered_s))
        .collect();
    let even_share = 1.0 / rates.len() as f64;
    for (step, scenario) in load.log_rates.iter().enumerate() {
        let seen: f64 = rates.iter().map(|own| own[step]).sum();
        for own in &mut rates {
            own[step] = scenario
                * if seen > 0.0 {
                    own[step] / seen
                } else {
                    even_share
                };
        }
    }
    rates
}

fn by_step(amounts: impl Iterator<Item = (Interval, f64)>, grid: Grid) -> Vec<Option<f64>> {
    let mut sums = vec![None; grid.steps()];
    for (interval, amount) in amounts {
        for (step, share) in grid.shares(interval) {
            *sums[step].get_or_insert(0.0) += amount * share;
        }
    }
    sums
}

fn has_counts(interval: Interval, tally: &Tally, grid: Grid) -> bool {
    grid.shares(interval)
        .any(|(step, _)| tally.covered_s[step] > 0.0)
}

/// A member cannot log less than nothing, so the others log less in its place. Returns what none of them could cover.
fn keep_group_total(rates: &mut [Vec<Option<f64>>]) -> f64 {
    let mut excess = 0.0;
    for step in 0..rates.first().map_or(0, Vec::len) {
        let total: f64 = rates.iter().filter_map(|own| own[step]).sum();
        let positive: f64 = rates
            .iter()
            .filter_map(|own| own[step])
            .map(|rate| rate.max(0.0))
            .sum();
        let kept = if total > 0.0 { total / positive } else { 0.0 };
        excess += (-total).max(0.0);
        for own in rates.iter_mut() {
            own[step] = own[step].map(|rate| rate.max(0.0) * kept);
        }
    }
    excess
}

fn note_backups(backups: Option<Schedule>, members: &[&Member], notes: &mut Notes) {
    notes.add(match backups {
        Some(backups) if backups.seen_at.is_some() => format!(
            "{}'s log shows a backup every {}, so the scenario takes them there and as often.",
            members[backups.member].name,
            clock::duration(backups.every_ms)
        ),
        Some(backups) => format!(
            "Assumed: backups are 30 minutes apart, and on {}, whose log has room for them. The data does not show \
             their times; set run.backup_every if that is wrong.",
            members[backups.member].name
        ),
        None => "Assumed: backups are 30 minutes apart, and on the first member. The data does not show them; set \
                 run.backup_every if that is wrong."
            .to_owned(),
    });
}

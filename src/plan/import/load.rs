//! One group's load, picked out of the statistics.

use std::collections::BTreeMap;

use super::{
    ImportError, ImportOptions, Period,
    counts::Counts,
    members::names,
    site::abridged,
    window::{self, Coverage},
};
use crate::{
    formats::smf::{Interval, Kind, Member, QueueSeen, Statistics, StructureSeen, Traffic},
    model::{cost::LogVolume, name::GroupName},
};

/// Less than this is a burst, not a rate.
const SHORTEST_SPAN_S: f64 = 1.0;
/// A member whose data covers less of the period than this is named.
const NEARLY_ALL: f64 = 0.9;

#[derive(Default)]
pub(super) struct Load {
    pub group: Option<GroupName>,
    /// Each with the bytes a second that it logs beside this load, if QJST says.
    pub members: BTreeMap<String, Option<f64>>,
    pub queues: BTreeMap<String, QueueLoad>,
    pub structures: BTreeMap<String, StructureSeen>,
    pub notes: Vec<String>,
    /// Why there is no traffic, if there is none.
    pub silence: Option<String>,
}

#[derive(Default)]
pub(super) struct QueueLoad {
    /// `None` for a private queue.
    pub structure: Option<String>,
    /// Each count is a rate a second.
    pub rates: Traffic,
    /// Over all of the data.
    pub totals: Traffic,
    /// The non-persistent and the persistent puts a second, over all of the data.
    pub mean_puts: [f64; 2],
}

impl Load {
    pub fn of(
        statistics: &Statistics,
        group: Option<&GroupName>,
        options: &ImportOptions,
    ) -> Result<Self, ImportError> {
        let mut load = Self::default();
        let members = load.choose_members(statistics, group, options)?;
        for (name, seen) in members.iter().flat_map(|member| &member.structures) {
            let all = load.structures.entry(name.clone()).or_default();
            (all.entries, all.elements) = (all.entries.max(seen.entries), all.elements.max(seen.elements));
            all.times_full = all.times_full.saturating_add(seen.times_full);
        }
        let counts: Vec<_> = members.iter().map(|member| Counts::of(member, &statistics.queues)).collect();
        let coverage = Coverage::of(counts.iter().flat_map(|counts| counts.coverage.intervals()));
        let period = load.period(&counts, &coverage, options.period);
        let untimed_s = load.untimed_seconds(&counts, period.map(|_| coverage.seconds()), options);
        let log_coverage = Coverage::of(members.iter().flat_map(|member| member.log.keys().copied()));
        for counts in &counts {
            let timed = counts.timed.iter().map(|(interval, queue, traffic)| {
                (queue, traffic, period.and_then(|(window, seconds)| window::weight(*interval, window, seconds)))
            });
            let untimed = counts.untimed.iter().map(|(queue, traffic)| (queue, traffic, untimed_s.map(f64::recip)));
            let mut own = Traffic::default();
            for (queue, traffic, weight) in timed.chain(untimed) {
                let queue = load.queue(queue);
                queue.totals.add(traffic, 1.0);
                if let Some(weight) = weight {
                    queue.rates.add(traffic, weight);
                    own.add(traffic, weight);
                }
            }
            let logged = log_rate(counts.member, &log_coverage, period.map(|(window, _)| window));
            load.members.insert(counts.member.name.clone(), logged.map(|rate| (rate - logged_by(&own)).max(0.0)));
        }
        let all_s = coverage.seconds().max(SHORTEST_SPAN_S);
        load.queues.values_mut().for_each(|queue| queue.mean_puts = queue.totals.puts.map(|puts| puts / all_s));
        if period.is_none() && untimed_s.is_none() {
            load.silence = Some(why_silent(statistics, &counts, options));
        } else {
            load.note_sources(&counts);
            load.note_other_log(statistics, options);
        }
        Ok(load)
    }

    fn queue(&mut self, seen: &QueueSeen) -> &mut QueueLoad {
        let queue = self.queues.entry(seen.name.clone()).or_default();
        queue.structure = queue.structure.take().or_else(|| seen.structure.clone());
        queue
    }

    /// The window that gives the rates, and the seconds that its counts are spread over.
    fn period(&mut self, counts: &[Counts], coverage: &Coverage, period: Period) -> Option<(Interval, f64)> {
        let mut puts = BTreeMap::<_, f64>::new();
        for (interval, _, traffic) in counts.iter().flat_map(|counts| &counts.timed) {
            *puts.entry(*interval).or_default() += traffic.all_puts();
        }
        let peak = window::peak(puts.into_iter().collect())?;
        let (window, seconds, title) = match period {
            Period::Peak => (peak, peak.seconds(), "the peak interval"),
            Period::Average => (coverage.hull()?, coverage.seconds(), "the whole of the data"),
        };
        if seconds < SHORTEST_SPAN_S {
            return None;
        }
        let uses_tasks = counts.iter().any(|counts| !counts.from_tasks.is_empty() && !counts.lacks_times());
        let source = match (counts.iter().any(|counts| counts.uses_statistics), uses_tasks) {
            (true, true) => "QQST, WQ and WTAS",
            (true, false) => "QQST",
            (false, _) => "WQ and WTAS",
        };
        self.notes.push(format!("Rates come from {source}, over {title}: {}.", described(window)));
        let is_partial =
            |counts: &&Counts| !counts.timed.is_empty() && counts.coverage.seconds_in(window) < NEARLY_ALL * seconds;
        let partial: Vec<_> = counts.iter().filter(is_partial).map(|counts| counts.member).collect();
        if !partial.is_empty() {
            self.notes.push(format!(
                "Assumed: a member was idle for the part of that time which its data does not cover: {}.",
                names(&partial)
            ));
        }
        Some((window, seconds))
    }

    /// WQ rows have no interval of their own. `timed_s` is how long the rest of the data covers, if there is any.
    fn untimed_seconds(&mut self, counts: &[Counts], timed_s: Option<f64>, options: &ImportOptions) -> Option<f64> {
        let members: Vec<_> = counts.iter().filter(|counts| counts.lacks_times()).map(|counts| counts.member).collect();
        let open = members.iter().filter_map(|member| member.open_span).reduce(Interval::hull);
        let choices = [
            (options.interval.map(|stated| stated.as_secs_f64()), "that --interval gives"),
            (open.map(Interval::seconds), "from the first open to the last close; --interval states another length"),
            (timed_s, "that the other data covers; --interval states another length"),
        ];
        let usable = |(seconds, basis): (Option<f64>, _)| Some((seconds.filter(|&s| s >= SHORTEST_SPAN_S)?, basis));
        let (seconds, basis) = choices.into_iter().find_map(usable).filter(|_| !members.is_empty())?;
        self.notes.push(format!(
            "Assumed: there is no WTAS data for {}, and so no peak: those WQ counts are averaged over the {seconds:.0} s {basis}.",
            names(&members)
        ));
        Some(seconds)
    }

    fn note_sources(&mut self, counts: &[Counts]) {
        let from_tasks: Vec<_> = counts
            .iter()
            .flat_map(|counts| counts.from_tasks.iter().map(|queue| format!("{queue} on {}", counts.member.name)))
            .collect();
        if from_tasks.is_empty() {
            if counts.iter().any(|counts| counts.has_both) {
                self.notes.push("WQ is not used, since QQST counts the same messages.".to_owned());
            }
            return;
        }
        if counts.iter().any(|counts| counts.uses_statistics) {
            self.notes.push(format!("WQ is used only for what QQST does not count: {}.", abridged(from_tasks)));
        }
        let repeated: f64 = counts.iter().map(|counts| counts.member.repeated_puts).sum();
        if repeated >= 0.5 {
            self.notes.push(format!("The WQ extracts overlap: {repeated:.0} repeated puts are left out."));
        }
    }

    fn note_other_log(&mut self, statistics: &Statistics, options: &ImportOptions) {
        if statistics.private_puts > 0 {
            let note = match options.as_shared {
                true => "The members' own SYSTEM queues stay private, and are left out except as other log.",
                false => "Private queues are left out, except as other log. --as-shared takes them in.",
            };
            self.notes.push(note.to_owned());
        }
        let note = match self.members.values().all(Option::is_some) {
            true => "other_log is each member's log growth in QJST, less what these flows account for.",
            false => {
                "Assumed: a member with no QJST data for that time logs nothing else, so recoveries may take longer than shown."
            }
        };
        self.notes.push(note.to_owned());
    }
}

/// In the window if the group's log data covers any of it, and otherwise on average.
fn log_rate(member: &Member, group: &Coverage, window: Option<Interval>) -> Option<f64> {
    let window = window.filter(|&window| group.seconds_in(window) > 0.0).or(group.hull())?;
    let seconds = group.seconds_in(window);
    let parts =
        member.log.iter().filter_map(|(&interval, bytes)| Some(bytes * window::weight(interval, window, seconds)?));
    parts.reduce(|sum, part| sum + part)
}

/// What the scenario will log for these puts, so that the group's total stays as observed.
fn logged_by(rates: &Traffic) -> f64 {
    rates.bytes[1] + rates.puts[1] * LogVolume::of_a_message(0.0, 1)
}

fn why_silent(statistics: &Statistics, counts: &[Counts], options: &ImportOptions) -> String {
    let rows = |kind| statistics.rows.get(&kind).copied();
    match (rows(Kind::TaskQueues), rows(Kind::Queues)) {
        (None, None) => "none of the files counts messages by queue (QMAC, QEST and QJST name no queues); add SMF-WQ.csv with SMF-WTAS.csv, or SMF-QQST.csv".to_owned(),
        (Some(0) | None, Some(0) | None) => "the WQ or QQST data has a header and no rows".to_owned(),
        _ if counts.iter().any(Counts::lacks_times) => "WQ rows have no interval, and their queues were open for under a second in all; add SMF-WTAS.csv, or state --interval".to_owned(),
        _ if counts.iter().any(|counts| counts.uses_statistics || !counts.from_tasks.is_empty()) => {
            "the puts were counted over less than a second, which gives no rate".to_owned()
        }
        _ if statistics.private_puts > 0 && options.as_shared => {
            format!("the {} puts were all to the members' own SYSTEM queues, which stay private", statistics.private_puts)
        }
        _ if statistics.private_puts > 0 => {
            format!("no shared queue had a put, and the {} puts were all to private queues; --as-shared asks what would happen if those were shared", statistics.private_puts)
        }
        _ => "no queue had a put in any interval".to_owned(),
    }
}

fn described(window: Interval) -> String {
    let end = jiff::Timestamp::from_millisecond(window.end).map(|end| end.strftime("%Y-%m-%d %H:%M:%S").to_string());
    format!("the {:.0} s to {}", window.seconds(), end.unwrap_or_default())
}

//! One group's load, picked out of the statistics.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{ImportError, ImportOptions, Period, window};
use crate::{
    formats::smf::{Interval, Kind, Member, Membership, Statistics, StructureSeen, Timeline, Traffic},
    model::{
        cost::LogVolume,
        name::{GroupName, abridged},
    },
};

/// Less than this is a burst, not a rate.
const SHORTEST_SPAN_S: f64 = 1.0;
const NAMES_SHOWN: usize = 40;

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
}

type Queues = Timeline<FxHashMap<usize, Traffic>>;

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
        // Both kinds of record count the same messages.
        let from_statistics = members.iter().any(|member| puts_in(&member.by_queues) > 0.0);
        let timelines: Vec<_> =
            members.iter().map(|member| if from_statistics { &member.by_queues } else { &member.by_tasks }).collect();
        for (&queue, traffic) in timelines.iter().flat_map(|timeline| timeline.values().flatten()) {
            load.queue(statistics, queue).totals.add(traffic, 1.0);
        }
        let untimed = !from_statistics
            && members.iter().any(|member| puts_in(&member.by_tasks) > 0.0 && member.task_span.is_none());
        let spans = members.iter().zip(&timelines).flat_map(|(member, timeline)| {
            timeline.keys().copied().chain(member.task_span.filter(|_| !from_statistics))
        });
        let (whole, counts) = (
            spans.reduce(Interval::hull),
            timelines
                .iter()
                .copied()
                .flatten()
                .map(|(&interval, queues)| (interval, queues.values().map(Traffic::all_puts).sum())),
        );
        let peak = window::peak(counts.collect());
        let window = if options.period == Period::Average || untimed { whole.filter(|_| peak.is_some()) } else { peak };
        let covered = match window {
            Some(_) if untimed => load.untimed_span(&members, options),
            Some(window) if window.seconds() < SHORTEST_SPAN_S => {
                Err("the tasks ran for under a second in all, which gives no rate".to_owned())
            }
            Some(window) => {
                let (source, period) = (
                    if from_statistics { "QQST" } else { "WQ and WTAS" },
                    if options.period == Period::Peak { "the peak interval" } else { "the whole of the data" },
                );
                load.notes.push(format!("Rates come from {source}, over {period}: {}.", described(window)));
                Ok(None)
            }
            None => Err(why_silent(statistics, options)),
        };
        let window = window.filter(|_| covered.is_ok());
        for (member, timeline) in members.iter().zip(&timelines) {
            let mut own = Traffic::default();
            if let (Some(window), Ok(stated)) = (window, &covered) {
                let by_tasks = member.task_span.filter(|_| !from_statistics).map(|span| span.overlap_s(window));
                for (queues, weight) in window::weights(
                    timeline,
                    window,
                    stated.or(by_tasks).unwrap_or_else(|| window::covered_s(timeline, window)),
                ) {
                    for (&queue, traffic) in queues {
                        load.queue(statistics, queue).rates.add(traffic, weight);
                        own.add(traffic, weight);
                    }
                }
            }
            load.members
                .insert(member.name.clone(), log_rate(member, window).map(|rate| (rate - logged_by(&own)).max(0.0)));
        }
        load.silence = covered.err();
        load.note_what_was_left_out(statistics, &members, from_statistics);
        Ok(load)
    }

    fn queue(&mut self, statistics: &Statistics, number: usize) -> &mut QueueLoad {
        let seen = &statistics.queues[number];
        let queue = self.queues.entry(seen.name.clone()).or_default();
        queue.structure = queue.structure.take().or_else(|| seen.structure.clone());
        queue
    }

    /// Groups reuse the names of queues and structures, so they are never added together.
    fn choose_members<'a>(
        &mut self,
        statistics: &'a Statistics,
        wanted: Option<&GroupName>,
        options: &ImportOptions,
    ) -> Result<Vec<&'a Member>, ImportError> {
        let is_listed = |member: &&Member| {
            options.members.is_empty() || options.members.iter().any(|name| name.eq_ignore_ascii_case(&member.name))
        };
        if let Some(absent) = options
            .members
            .iter()
            .find(|name| !statistics.members.iter().any(|member| name.eq_ignore_ascii_case(&member.name)))
        {
            return Err(ImportError::Unclear(format!(
                "the SMF data has no queue manager {absent}; it has {}",
                names(&statistics.members.iter().collect::<Vec<_>>())
            )));
        }
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for member in statistics.members.iter().filter(is_listed) {
            // A list of members says that those of no known group belong together.
            let membership = if member.membership == Membership::None && !options.members.is_empty() {
                &Membership::Unknown
            } else {
                &member.membership
            };
            groups.entry(membership).or_default().push(member);
        }
        let all = groups
            .iter()
            .map(|(membership, members)| described_group(membership, members))
            .collect::<Vec<_>>()
            .join("; ");
        let is_busy = |members: &Vec<&Member>| {
            members.iter().any(|member| puts_in(&member.by_queues) + puts_in(&member.by_tasks) > 0.0)
        };
        let named = wanted.map(|name| Membership::Group(name.to_string()));
        match &named {
            Some(named) if groups.contains_key(named) => groups.retain(|membership, _| *membership == named),
            Some(_) if groups.keys().any(|membership| matches!(membership, Membership::Group(_))) => {
                return Err(ImportError::Unclear(format!("the SMF data does not have that group; it has {all}")));
            }
            _ if groups.values().any(is_busy) => groups.retain(|_, members| is_busy(members)),
            _ => groups.retain(|membership, _| **membership != Membership::None),
        }
        if groups.len() > 1 && groups.values().any(is_busy) {
            return Err(ImportError::Unclear(format!(
                "the SMF data covers several groups, which must be kept apart: {all}. Choose one with --group, or list its queue managers with --members"
            )));
        }
        if groups.len() > 1 {
            self.notes.push(format!(
                "The SMF data covers several groups, and none has traffic: {all}. Choose one with --group."
            ));
            return Ok(Vec::new());
        }
        let Some((membership, members)) = groups.pop_first() else { return Ok(Vec::new()) };
        match membership {
            Membership::Group(name) => self.group = name.parse().ok(),
            _ if !options.members.is_empty() => {}
            _ => self.notes.push(format!("Assumed: the data does not name the group, so {} taken as one. If that is wrong, list its queue managers with --members.", if members.len() == 1 { format!("{} is", names(&members)) } else { format!("{} are", names(&members)) })),
        }
        if members.len() < statistics.members.len() {
            self.notes.push(format!("Only {} is used, of: {all}.", described_group(membership, &members)));
        }
        Ok(members)
    }

    /// WQ rows have no interval of their own.
    fn untimed_span(&mut self, members: &[&Member], options: &ImportOptions) -> Result<Option<f64>, String> {
        let open =
            members.iter().filter_map(|member| member.open_span).reduce(Interval::hull).map_or(0.0, Interval::seconds);
        let (seconds, basis) = options.interval.map_or((open, "from the first open to the last close"), |stated| {
            (stated.as_secs_f64(), "that --interval gives")
        });
        if seconds < SHORTEST_SPAN_S {
            return Err("WQ rows have no interval, and their queues were open for under a second in all; add SMF-WTAS.csv, or state --interval".to_owned());
        }
        self.notes.push(format!("Assumed: with no SMF-WTAS.csv there is no peak interval, so rates are averages over the {seconds:.0} s {basis}."));
        Ok(Some(seconds))
    }

    fn note_what_was_left_out(&mut self, statistics: &Statistics, members: &[&Member], from_statistics: bool) {
        if from_statistics && members.iter().any(|member| puts_in(&member.by_tasks) > 0.0) {
            self.notes.push("WQ is not used, since QQST counts the same messages.".to_owned());
        }
        if statistics.private_puts > 0 && self.silence.is_none() {
            self.notes.push("Private queues are left out, except as other log. --as-shared takes them in.".to_owned());
        }
        if self.silence.is_none() {
            self.notes.push(match self.members.values().all(Option::is_some) {
                true => "other_log is each member's log growth in QJST, less what these flows account for.".to_owned(),
                false => {
                    "Assumed: a member with no QJST data logs nothing else, so recoveries may take longer than shown."
                        .to_owned()
                }
            });
        }
    }
}

fn puts_in(timeline: &Queues) -> f64 {
    timeline.values().flat_map(FxHashMap::values).map(Traffic::all_puts).sum()
}

/// In the window if the log's data covers any of it, and otherwise on average.
fn log_rate(member: &Member, window: Option<Interval>) -> Option<f64> {
    let whole = member.log.keys().copied().reduce(Interval::hull)?;
    let window = window.filter(|&window| window::covered_s(&member.log, window) > 0.0).unwrap_or(whole);
    Some(
        window::weights(&member.log, window, window::covered_s(&member.log, window))
            .map(|(bytes, weight)| bytes * weight)
            .sum(),
    )
}

/// What the scenario will log for these puts, so that the group's total stays as observed.
fn logged_by(rates: &Traffic) -> f64 {
    rates.bytes[1] + rates.puts[1] * LogVolume::of_a_message(0.0, 1)
}

fn why_silent(statistics: &Statistics, options: &ImportOptions) -> String {
    let rows = |kind| statistics.rows.get(&kind).copied();
    match (rows(Kind::TaskQueues), rows(Kind::Queues)) {
        (None, None) => "none of the files counts messages by queue (QMAC, QEST and QJST name no queues); add SMF-WQ.csv with SMF-WTAS.csv, or SMF-QQST.csv".to_owned(),
        (Some(0) | None, Some(0) | None) => "the WQ or QQST data has a header and no rows".to_owned(),
        _ if statistics.private_puts > 0 && !options.as_shared => {
            format!("no shared queue had a put, and the {} puts were all to private queues; --as-shared asks what would happen if those were shared", statistics.private_puts)
        }
        _ => "no queue had a put in any interval".to_owned(),
    }
}

fn names(members: &[&Member]) -> String {
    abridged(members.iter().map(|member| member.name.clone()).collect(), NAMES_SHOWN, ", ")
}

fn described_group(membership: &Membership, members: &[&Member]) -> String {
    match membership {
        Membership::Group(name) => format!("{name} ({})", names(members)),
        Membership::Unknown => format!("an unnamed group ({})", names(members)),
        Membership::None => format!("no group ({})", names(members)),
    }
}

fn described(window: Interval) -> String {
    let end = jiff::Timestamp::from_millisecond(window.end).map(|end| end.strftime("%Y-%m-%d %H:%M:%S").to_string());
    format!("the {:.0} s to {}", window.seconds(), end.unwrap_or_default())
}

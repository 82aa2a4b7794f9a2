//! Notes on which records gave the traffic, and on what they lacked.

use std::collections::BTreeSet;

use super::{ImportOptions, counts::GroupCounts, notes::Notes};
use crate::formats::smf::{Count, Kind, Lack, Source};

/// The kinds of record whose counts are used.
#[derive(Default)]
pub(super) struct UsedRecords {
    uses_statistics: bool,
    uses_task_times: bool,
    /// The members and queues with puts that only WQ counted.
    from_accounting: BTreeSet<(usize, usize)>,
}

impl UsedRecords {
    pub fn add(&mut self, count: &Count, is_timed: bool) {
        match count.source {
            Source::Statistics => self.uses_statistics |= !count.traffic.is_idle(),
            Source::Accounting if count.traffic.all_puts() > 0.0 => {
                self.uses_task_times |= is_timed;
                self.from_accounting.insert((count.member, count.queue));
            }
            Source::Accounting => {}
        }
    }

    pub fn note(&self, counts: &GroupCounts, options: &ImportOptions, notes: &mut Notes) {
        let statistics = counts.statistics();
        let uses_accounting = !self.from_accounting.is_empty();
        let kinds = [
            (self.uses_statistics, "QQST"),
            (uses_accounting, "WQ"),
            (self.uses_task_times, "WTAS"),
        ];
        notes.add_list(
            "Traffic comes from",
            kinds
                .into_iter()
                .filter(|&(is_used, _)| is_used)
                .map(|(_, kind)| kind),
        );
        if !uses_accounting && statistics.rows.get(&Kind::TaskQueues) > Some(&0) {
            notes.add("WQ is not used, since QQST counts the same messages.");
        } else if self.uses_statistics {
            let named = |&(member, queue): &(usize, usize)| {
                format!(
                    "{} on {}",
                    statistics.queues[queue],
                    counts.members()[member].name
                )
            };
            notes.add_list(
                "WQ is used only for what QQST does not count:",
                self.from_accounting.iter().map(named),
            );
        }
        let repeated: f64 = counts
            .members()
            .iter()
            .map(|member| member.repeated_puts)
            .sum();
        if repeated >= 0.5 {
            notes.add(format!(
                "The extracts overlap, or the clock was put back: {repeated:.0} repeated puts are left out."
            ));
        }
        for &(kind, lack) in statistics
            .lacks
            .iter()
            .filter(|(kind, _)| *kind == Kind::Queues || uses_accounting)
        {
            notes.add(lack_note(
                if kind == Kind::Queues { "QQST" } else { "WQ" },
                lack,
            ));
        }
        if statistics.private_puts > 0 {
            notes.add(match options.as_shared {
                true => "The members' own SYSTEM queues stay private, and are left out except as other log.",
                false => "Private queues are left out, except as other log. --as-shared takes them in.",
            });
        }
    }
}

fn lack_note(kind: &str, lack: Lack) -> String {
    match lack {
        Lack::Puts => format!(
            "{kind} has no columns for puts, so it gives only depths. Without WQ data, the rates are the least that \
             explain those depths, and the real ones may be far higher."
        ),
        Lack::Persistence => format!(
            "Assumed: {kind} has no columns for the puts' persistence, so a queue has the mix that other records \
             show, or else its DEFPSIST; one that nothing defines is persistent."
        ),
        Lack::Sizes => format!(
            "Assumed: {kind} has no columns for the bytes put, so its messages are of 1 KiB."
        ),
        Lack::Gets => format!(
            "Assumed: {kind} has no columns for gets, so they match the puts, depths permitting."
        ),
    }
}

/// `lacks_times` is for WQ counts that no length of time could be found for.
pub(super) fn why_silent(
    counts: &GroupCounts,
    lacks_times: bool,
    options: &ImportOptions,
) -> String {
    let statistics = counts.statistics();
    let rows = |kind| statistics.rows.get(&kind).copied();
    let private_puts = statistics.private_puts;
    let cause = match (rows(Kind::TaskQueues), rows(Kind::Queues)) {
        (None, None) => {
            "none of the files counts messages by queue (QMAC, QEST and QJST name no queues); add SMF-WQ.csv with \
             SMF-WTAS.csv, or SMF-QQST.csv"
        }
        (Some(0) | None, Some(0) | None) => "the WQ or QQST data has a header and no rows",
        _ if lacks_times => {
            "WQ rows have no interval, and their queues were open for under a second in all; add SMF-WTAS.csv, or \
             state --interval"
        }
        _ if counts.members().iter().any(|member| member.has_puts) => {
            "the puts were counted over less than a second, which gives no rate"
        }
        _ if private_puts > 0 && options.as_shared => &format!(
            "the {private_puts} puts were all to the members' own SYSTEM queues, which stay private"
        ),
        _ if private_puts > 0 => &format!(
            "no shared queue had a put, and the {private_puts} puts were all to private queues; --as-shared asks \
             what would happen if those were shared"
        ),
        _ if statistics.lacks.contains(&(Kind::Queues, Lack::Puts)) => {
            "this QQST data has depths and no columns for puts; add SMF-WQ.csv with SMF-WTAS.csv"
        }
        _ => "no queue had a put in any interval",
    };
    cause.to_owned()
}

//! Where in many days of data a recovery would have had most to do.

use std::collections::BTreeMap;

use bytesize::ByteSize;

use super::{
    ImportError,
    clock::{MINUTE_MS, written},
    counts::GroupCounts,
    survey::Survey,
};
use crate::{
    formats::smf::{Count, Interval, SLACK_MS, Source},
    model::cost::LogVolume,
};

const HALF_HOUR_MS: i64 = 30 * MINUTE_MS;

/// What one half hour has.
#[derive(Clone, Copy, Default)]
struct Need {
    /// By QJST, and as the counts account for it.
    log_bytes: f64,
    counted_log_bytes: f64,
    /// What a backup of the persistent messages would take.
    held_bytes: f64,
    puts: f64,
}

/// By half hour, how its need differs from that of the one before. An interval of any length then costs two entries.
#[derive(Default)]
struct Changes(BTreeMap<i64, Need>);

/// The half hour with the most log and persistent messages, or of equals that with the most puts; and its figures.
pub(super) fn hardest_half_hour(
    counts: &GroupCounts,
    survey: &Survey,
) -> Result<(Interval, String), ImportError> {
    let mut changes = Changes::default();
    counts.replay(|count| {
        if counts.is_timed(count) && !count.traffic.is_idle() {
            changes.add(count.interval, &need_of(count, survey));
        }
    })?;
    for (&interval, &log_bytes) in counts.members().iter().flat_map(|member| &member.log) {
        changes.add(
            interval,
            &Need {
                log_bytes,
                ..Need::default()
            },
        );
    }
    let mut need = Need::default();
    let mut hardest: Option<(Interval, Need)> = None;
    for (number, change) in &changes.0 {
        need.add(change, 1.0);
        let half_hour = Interval {
            start: number * HALF_HOUR_MS,
            end: (number + 1) * HALF_HOUR_MS,
        };
        let has_counts = survey.coverage.seconds_in(half_hour) * 1e3 > SLACK_MS as f64;
        if has_counts && hardest.is_none_or(|(_, most)| need.rank() > most.rank()) {
            hardest = Some((half_hour, need));
        }
    }
    let first = survey
        .coverage
        .hull()
        .unwrap_or(Interval { start: 0, end: 0 });
    let (half_hour, need) = hardest.unwrap_or((first, need));
    let time = written(half_hour.start);
    let time = time.get(11..16).unwrap_or_default();
    let size = |bytes: f64| ByteSize(bytes.round() as u64).display().si();
    let why = match need.rank() {
        (0, _) => format!("nothing is persistent, and its half hour from {time} has the most puts"),
        _ => format!(
            "its half hour from {time} gives a recovery most to read, with {} of log and {} of persistent messages",
            size(need.log()),
            size(need.held_bytes)
        ),
    };
    Ok((half_hour, why))
}

fn need_of(count: &Count, survey: &Survey) -> Need {
    let totals = &survey.queues[count.queue];
    let share = totals.traffic.persistent_share().unwrap_or(1.0);
    // Every task on a queue reports its depth, so those of WQ cannot be added up.
    let depth = if count.source == Source::Statistics {
        count.traffic.deepest() as f64
    } else {
        0.0
    };
    let reporters = if count.is_shared {
        totals.sharers.max(1) as f64
    } else {
        1.0
    };
    let held_bytes =
        depth * share * (totals.mean_persistent_length() + LogVolume::PUT as f64) / reporters;
    Need {
        log_bytes: 0.0,
        counted_log_bytes: count.traffic.log_bytes(share),
        held_bytes: held_bytes * count.interval.length_ms() as f64 / HALF_HOUR_MS as f64,
        puts: count.traffic.all_puts(),
    }
}

impl Need {
    fn add(&mut self, other: &Self, share: f64) {
        self.log_bytes += other.log_bytes * share;
        self.counted_log_bytes += other.counted_log_bytes * share;
        self.held_bytes += other.held_bytes * share;
        self.puts += other.puts * share;
    }

    fn log(&self) -> f64 {
        self.log_bytes.max(self.counted_log_bytes)
    }

    /// In kilobytes and whole puts, so that rounding does not decide between equals.
    fn rank(&self) -> (u64, u64) {
        (
            ((self.log() + self.held_bytes) / 1e3).round() as u64,
            self.puts.round() as u64,
        )
    }
}

impl Changes {
    fn add(&mut self, interval: Interval, need: &Need) {
        let first = (interval.start + SLACK_MS).div_euclid(HALF_HOUR_MS);
        let after = (interval.end - SLACK_MS)
            .div_euclid(HALF_HOUR_MS)
            .max(first)
            + 1;
        let share = 1.0 / (after - first) as f64;
        self.0.entry(first).or_default().add(need, share);
        self.0.entry(after).or_default().add(need, -share);
    }
}

//! A comparison as CSV: one row for each layout, run and flow.

use std::io;

use super::summary::recovery_total;
use crate::{
    experiment::results::{
        Clock, Comparison, Detail, FlowResult, Latency, LayoutResult, RecoveryResult, RunResult,
    },
    report::sheet::{self, Cell, Column},
};

struct Row<'a> {
    comparison: &'a Comparison,
    layout: &'a LayoutResult,
    number: usize,
    run: &'a RunResult,
    flow: &'a FlowResult,
}

/// Each comparison comes with its values of `keys`.
pub(in crate::report) fn write<'a>(
    keys: &[&str],
    comparisons: impl Iterator<Item = (&'a [String], &'a Comparison)>,
    out: &mut dyn io::Write,
) -> io::Result<()> {
    let rows = comparisons.flat_map(|(values, comparison)| {
        let runs = comparison
            .layouts
            .iter()
            .flat_map(|layout| (1..).zip(&layout.runs).map(move |run| (layout, run)));
        runs.flat_map(move |(layout, (number, run))| {
            run.flows.iter().map(move |flow| {
                (
                    values,
                    Row {
                        comparison,
                        layout,
                        number,
                        run,
                        flow,
                    },
                )
            })
        })
    });
    sheet::write_keyed(out, keys, &columns(), rows)
}

fn columns<'a>() -> Vec<Column<Row<'a>>> {
    vec![
        ("layout", |row| Cell::text(&row.layout.name)),
        ("run", |row| Cell::value(row.number)),
        ("flow", |row| Cell::text(&row.flow.name)),
        ("persistent", |row| Cell::value(row.flow.persistent)),
        ("queue", |row| Cell::text(&row.flow.queue)),
        ("structure", |row| Cell::text(&row.flow.structure)),
        ("outage_s", |row| Cell::optional(row.flow.outage_s)),
        ("outage_ended", |row| {
            Cell::value(row.flow.outage_s.is_some())
        }),
        ("outage_low_s", |row| {
            Cell::optional(row.flow.outage_range_s.map(|[low, _]| low))
        }),
        ("outage_high_s", |row| {
            Cell::optional(row.flow.outage_range_s.map(|[_, high]| high))
        }),
        ("outage_target_s", |row| {
            Cell::optional(row.flow.outage_target_s)
        }),
        ("put", |row| Cell::value(row.flow.put)),
        ("consumed", |row| Cell::value(row.flow.consumed)),
        ("remaining", |row| Cell::value(row.flow.remaining)),
        ("expired", |row| Cell::value(row.flow.expired)),
        ("poisoned", |row| Cell::value(row.flow.poisoned)),
        ("lost", |row| Cell::value(row.flow.lost)),
        ("restored", |row| Cell::value(row.flow.restored)),
        ("duplicated", |row| Cell::value(row.flow.duplicated)),
        ("redelivered", |row| Cell::value(row.flow.redelivered)),
        ("rejected", |row| Cell::value(row.flow.rejected_total())),
        ("rejected_by_reason", |row| pairs(&row.flow.rejected)),
        ("first_rejected_s", |row| {
            Cell::optional(row.flow.first_rejected_s)
        }),
        ("latency_mean_s", |row| {
            timed(row.flow.latency_s, |times| times.mean)
        }),
        ("latency_p50_s", |row| {
            timed(row.flow.latency_s, |times| times.p50)
        }),
        ("latency_p99_s", |row| {
            timed(row.flow.latency_s, |times| times.p99)
        }),
        ("latency_p999_s", |row| {
            timed(row.flow.latency_s, |times| times.p999)
        }),
        ("latency_max_s", |row| {
            timed(row.flow.latency_s, |times| times.max)
        }),
        ("put_p99_s", |row| timed(row.flow.put_s, |times| times.p99)),
        ("get_p99_s", |row| timed(row.flow.get_s, |times| times.p99)),
        ("commit_p99_s", |row| {
            timed(row.flow.commit_s, |times| times.p99)
        }),
        ("end_to_end_p50_s", |row| {
            timed(row.flow.end_to_end_s.unwrap_or_default(), |times| times.p50)
        }),
        ("end_to_end_p99_s", |row| {
            timed(row.flow.end_to_end_s.unwrap_or_default(), |times| times.p99)
        }),
        ("unanswered", |row| Cell::optional(row.flow.unanswered)),
        ("peak_depth", |row| Cell::value(row.flow.peak_depth)),
        ("caught_up_s", |row| Cell::optional(row.flow.caught_up_s)),
        ("recovery_s", |row| {
            row.over_recoveries(|recovery| recovery.seconds)
        }),
        ("log_bytes_read", |row| {
            row.over_recoveries(|recovery| recovery.log_bytes_read as f64)
        }),
        ("backup_bytes_read", |row| {
            row.over_recoveries(|recovery| recovery.backup_bytes_read as f64)
        }),
        ("log_bytes_written", |row| {
            Cell::value(row.run.log_bytes_written)
        }),
        ("set", |row| pairs(&row.layout.set)),
        ("scenario", |row| Cell::text(&row.comparison.scenario)),
        ("clock", |row| {
            Cell::text(if row.comparison.clock == Clock::Measured {
                "measured"
            } else {
                "modelled"
            })
        }),
        ("profile", |row| {
            Cell::text(row.comparison.profile.as_deref().unwrap_or_default())
        }),
        ("seed", |row| Cell::value(row.comparison.seed)),
        ("outage_outlasted_load", |row| {
            Cell::value(row.flow.outage_outlasted_load)
        }),
        ("blocked_by", |row| Cell::optional(row.flow.blocked_by)),
        ("application", |row| Cell::text(&row.flow.application)),
        ("detail", |row| {
            Cell::text(if row.run.detail == Detail::Full {
                "full"
            } else {
                "windows"
            })
        }),
        ("worst_at_s", |row| Cell::optional(row.run.worst_at_s)),
        ("dropped", |row| Cell::value(row.flow.dropped)),
    ]
}

impl Row<'_> {
    /// The total over the recoveries of the flow's structure, or an empty cell if there were none.
    fn over_recoveries(&self, figure: fn(&RecoveryResult) -> f64) -> Cell {
        Cell::optional(recovery_total(self.run, &self.flow.structure, figure))
    }
}

fn timed(times: Latency, figure: fn(Latency) -> f64) -> Cell {
    Cell::optional(times.is_taken().then(|| figure(times)))
}

fn pairs(map: impl IntoIterator<Item = (impl std::fmt::Display, impl std::fmt::Display)>) -> Cell {
    Cell::text(
        &map.into_iter()
            .map(|(key, value)| format!("{key}={value}"))
            .collect::<Vec<_>>()
            .join(" "),
    )
}

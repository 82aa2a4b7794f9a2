//! A comparison's tables: applications, flows, chains and recoveries, each with the worst first.

use super::{
    summary::{LayoutSummary, Measure, median_range},
    view::View,
};
use crate::{
    experiment::results::RecoveryResult,
    model::text::abridged,
    report::{
        applications::{self, Party},
        figures::{self, Show, Spread},
        page::Page,
    },
};

const FIGURES: [&str; 9] = [
    "outage",
    "modelled range",
    "lost",
    "dropped",
    "expired",
    "poisoned",
    "restored",
    "rejected",
    "p99 latency",
];

/// It shows as many applications as fit in `most_rows`.
pub(super) fn applications(page: &mut Page, view: &View, most_rows: usize) {
    page.heading("Applications, worst first");
    let shown = within(view, &view.parties, most_rows);
    let rows = rows(view, &shown, |party, _| party.label.clone(), false);
    page.table(
        &[&["application", "layout"], &FIGURES[..]].concat(),
        2,
        &rows,
    );
    let rest = match view.parties.len() - shown.len() {
        0 => String::new(),
        rest => format!("{rest} more are in the JSON and the CSV. "),
    };
    page.paragraph(
        "  ",
        &format!("{rest}--only NAME shows an application's flows."),
    );
}

pub(super) fn flows(page: &mut Page, view: &View, most_rows: usize) {
    let all = applications::by_flow(&view.flows);
    let shown = within(view, &all, most_rows);
    let label = |party: &Party, layout: &LayoutSummary| {
        let is_persistent = layout
            .flow(&party.label)
            .is_some_and(|flow| flow.persistent);
        format!(
            "{} ({})",
            party.label,
            if is_persistent { "P" } else { "NP" }
        )
    };
    page.heading("Flows, worst first (P persistent, NP non-persistent)");
    page.table(
        &[&["flow", "layout"], &FIGURES[..]].concat(),
        2,
        &rows(view, &shown, label, true),
    );
    if shown.len() < all.len() {
        let rest = all.len() - shown.len();
        page.paragraph("  ", &format!("{rest} more are in the JSON and the CSV."));
    }
    chains(page, view, &shown);
}

/// The longest out, and in place of the last of those, any that lost or dropped most.
fn within<'a>(view: &View, parties: &'a [Party], most_rows: usize) -> Vec<&'a Party> {
    let most = (most_rows / view.layouts.len().max(1)).max(3);
    let worst = |party: &Party, measure| {
        let flows = view.flows_of(party);
        let totals = view
            .layouts
            .iter()
            .filter_map(|layout| layout.together(&flows, measure));
        totals.map(|total| total.most).fold(0.0, f64::max)
    };
    let mut chosen = vec![0];
    for measure in [Measure::Lost, Measure::Dropped] {
        let amounts = parties
            .iter()
            .map(|party| worst(party, measure))
            .enumerate();
        let greatest = amounts.max_by(|a, b| a.1.total_cmp(&b.1));
        chosen.extend(
            greatest
                .filter(|&(_, amount)| amount > 0.0)
                .map(|(place, _)| place),
        );
    }
    chosen.sort_unstable();
    chosen.dedup();
    let others = (0..parties.len()).filter(|place| !chosen.contains(place));
    let others: Vec<_> = others.take(most - chosen.len()).collect();
    chosen.extend(others);
    chosen.sort_unstable();
    chosen
        .into_iter()
        .filter_map(|place| parties.get(place))
        .collect()
}

/// A layout's `set` can change a flow's persistence, and then its label is repeated.
fn rows(
    view: &View,
    parties: &[&Party],
    label: impl Fn(&Party, &LayoutSummary) -> String,
    in_detail: bool,
) -> Vec<Vec<String>> {
    let occurs = |measure| {
        let mut flows = view.layouts.iter().flat_map(|layout| &layout.flows);
        flows.any(|flow| flow.worst(measure) > 0.0)
    };
    let mut flows = view.layouts.iter().flat_map(|layout| &layout.flows);
    let has_retries =
        flows.any(|flow| flow.worst(Measure::Rejected) > flow.worst(Measure::Dropped));
    let counts = [
        (Measure::Dropped, occurs(Measure::Dropped)),
        (Measure::Expired, occurs(Measure::Expired)),
        (Measure::Poisoned, occurs(Measure::Poisoned)),
        (Measure::Restored, in_detail),
        (Measure::Rejected, has_retries),
    ];
    let mut rows = Vec::new();
    for party in parties {
        let flows = view.flows_of(party);
        let mut above = String::new();
        for layout in &view.layouts {
            let own = label(party, layout);
            let is_repeat = std::mem::replace(&mut above, own.clone()) == own;
            let of = |measure| layout.together(&flows, measure);
            let ranges = flows
                .iter()
                .filter_map(|name| layout.flow(name)?.modelled_outage());
            let range = ranges.max_by(|a, b| a[1].total_cmp(&b[1]));
            let mut row = vec![
                if is_repeat { String::new() } else { own },
                if view.layouts.len() > 1 || in_detail {
                    layout.result.name.clone()
                } else {
                    String::new()
                },
                cell(of(Measure::Outage), figures::time),
                range
                    .map(|[low, high]| figures::range(low, high, figures::time))
                    .unwrap_or_default(),
                cell(of(Measure::Lost), figures::count),
            ];
            for (measure, is_shown) in counts {
                row.push(median(of(measure).filter(|_| is_shown), figures::count));
            }
            row.push(median(of(Measure::Latency), figures::time));
            rows.push(row);
        }
    }
    rows
}

fn chains(page: &mut Page, view: &View, shown: &[&Party]) {
    let mut rows = Vec::new();
    for party in shown {
        for layout in &view.layouts {
            let Some(flow) = layout.flow(&party.label) else {
                continue;
            };
            let mut unanswered = cell(flow.spread(Measure::Unanswered), figures::count);
            if layout.never_answers(flow) {
                unanswered = "all".to_owned();
            }
            if !unanswered.is_empty() {
                let end_to_end = cell(flow.spread(Measure::EndToEnd), figures::time);
                rows.push(vec![
                    party.label.clone(),
                    layout.result.name.clone(),
                    unanswered,
                    end_to_end,
                ]);
            }
        }
    }
    if !rows.is_empty() {
        page.heading("Chains");
        page.table(
            &["first flow", "layout", "unanswered", "p99 end to end"],
            2,
            &rows,
        );
    }
}

/// Each layout's longest.
pub(super) fn recoveries(page: &mut Page, view: &View, most_a_layout: usize) {
    let mut rows = Vec::new();
    let mut left_out = 0;
    for layout in &view.layouts {
        let recoveries = layout.recoveries();
        left_out += recoveries.len().saturating_sub(most_a_layout);
        for runs in recoveries.iter().take(most_a_layout) {
            rows.push(recovery_row(&layout.result.name, runs));
        }
    }
    if rows.is_empty() {
        return;
    }
    page.heading("Recoveries, longest first");
    let header = [
        "layout",
        "structures",
        "took",
        "fastest",
        "wait",
        "read",
        "restore",
        "log read",
        "backup read",
    ];
    page.table(&header, 2, &rows);
    if left_out > 0 {
        page.paragraph("  ", &format!("{left_out} shorter ones are in the JSON."));
    }
}

fn recovery_row(layout: &str, runs: &[&RecoveryResult]) -> Vec<String> {
    let over_runs =
        |figure: fn(&RecoveryResult) -> f64| Spread::of(runs.iter().map(|run| figure(run)));
    let range = median_range(runs.iter().filter_map(|run| run.range_s));
    vec![
        layout.to_owned(),
        abridged(runs[0].structures.clone(), 1, ", "),
        cell(over_runs(|run| run.seconds), figures::time),
        range
            .map(|[fastest, _]| figures::time(fastest))
            .unwrap_or_default(),
        median(over_runs(|run| run.phases.wait_s), figures::time),
        median(over_runs(|run| run.phases.read_s), figures::time),
        median(over_runs(|run| run.phases.restore_s), figures::time),
        median(over_runs(|run| run.log_bytes_read as f64), figures::bytes),
        median(
            over_runs(|run| run.backup_bytes_read as f64),
            figures::bytes,
        ),
    ]
}

fn cell(spread: Option<Spread>, show: Show) -> String {
    let range = spread.and_then(|spread| spread.range(show));
    median(spread, show) + &range.map(|range| format!("\n{range}")).unwrap_or_default()
}

fn median(spread: Option<Spread>, show: Show) -> String {
    spread.map(|spread| show(spread.median)).unwrap_or_default()
}

//! A comparison on one screen.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    conclusion,
    summary::{FlowSummary, LayoutSummary, Measure, median_range},
};
use crate::{
    experiment::results::{Clock, Comparison, Detail, Finding, RecoveryResult},
    model::text::abridged,
    report::{
        exposure::{self, Exposed},
        figures::{self, Show, Spread},
        page::Page,
    },
};

const MAX_FLOWS: usize = 16;
const MAX_RECOVERIES_A_LAYOUT: usize = 6;
const MAX_FINDINGS: usize = 10;
const MAX_ASSUMPTIONS: usize = 3;

pub(super) fn render(comparison: &Comparison) -> String {
    let layouts: Vec<_> = comparison.layouts.iter().map(LayoutSummary::new).collect();
    let findings = comparison.findings();
    let mut page = Page::default();
    heading(&mut page, comparison);
    exposure(&mut page, comparison);
    flows(&mut page, &layouts, &findings);
    recoveries(&mut page, &layouts);
    conclusion::write(&mut page, comparison.clock, &layouts);
    remarks(&mut page, comparison, &findings);
    page.into_text()
}

pub(super) fn heading(page: &mut Page, comparison: &Comparison) {
    let (clock, caution) = match comparison.clock {
        Clock::Measured => (
            "measured on this machine".to_owned(),
            "These are plexq's own times and bytes, not z/OS's.",
        ),
        Clock::Modelled => (
            format!(
                "modelled for profile {}{}",
                comparison.profile.as_deref().unwrap_or("unknown"),
                hardware(comparison)
            ),
            "A modelled range runs from logs read in parallel to logs read in turn. The rest uses the slow end.",
        ),
    };
    let runs = match comparison
        .layouts
        .iter()
        .map(|layout| layout.runs.len())
        .max()
        .unwrap_or(0)
    {
        1 => "1 run of each layout".to_owned(),
        runs => format!("median of {runs} runs, with their range below"),
    };
    page.paragraph(
        "",
        &format!(
            "Scenario {}, {clock}: {runs}, seed {}",
            comparison.scenario, comparison.seed
        ),
    );
    page.paragraph("", caution);
    let firsts = || {
        comparison
            .layouts
            .iter()
            .filter_map(|layout| Some((layout, layout.runs.first()?)))
    };
    let in_windows = firsts()
        .map(|(_, run)| run)
        .filter(|run| run.detail == Detail::Windows);
    if let Some(run) = in_windows.max_by_key(|run| run.simulated) {
        let all = figures::count(run.flows.iter().map(|flow| flow.put as f64).sum());
        let simulated = figures::count(run.simulated as f64);
        let text = format!(
            "Up to {simulated} of a layout's {all} messages were simulated one by one, in windows at the failures and \
             the peak. The rest were forecast."
        );
        page.paragraph("", &text);
    } else if comparison.clock == Clock::Modelled {
        page.paragraph("", "Every message was simulated.");
    }
    let moments =
        firsts().map(|(layout, run)| (layout.name.as_str(), &layout.inputs, run.worst_at_s));
    if let Some(text) = exposure::worst_moments(moments) {
        page.paragraph("", &text);
    }
}

/// What every layout changes of the profile. A layout's own changes are among its settings.
fn hardware(comparison: &Comparison) -> String {
    let changes = comparison
        .layouts
        .first()
        .into_iter()
        .flat_map(|layout| &layout.inputs.profile);
    let is_common = |change: &&String| {
        comparison
            .layouts
            .iter()
            .all(|layout| layout.inputs.profile.contains(change))
    };
    let common: Vec<_> = changes.filter(is_common).cloned().collect();
    if common.is_empty() {
        String::new()
    } else {
        format!(" with {}", abridged(common, 4, ", "))
    }
}

pub(super) fn exposure(page: &mut Page, comparison: &Comparison) {
    let layouts = comparison.layouts.iter().filter_map(|layout| {
        let run = layout.runs.first()?;
        Some(Exposed {
            layout: &layout.name,
            inputs: &layout.inputs,
            exposure: run.exposure.as_ref()?,
            worst_at_s: run.worst_at_s,
        })
    });
    exposure::write(page, &layouts.collect::<Vec<_>>());
}

/// The flows to show, in the scenario's order. If there are too many: those with findings, then each
/// application's longest out and busiest, in turn.
fn shown_flows<'a>(
    layouts: &[LayoutSummary<'a>],
    all: &[FlowSummary<'a>],
    findings: &[Finding],
) -> Vec<&'a str> {
    let flagged: BTreeSet<_> = findings
        .iter()
        .map(|finding| finding.flow.as_str())
        .collect();
    let longest = |name| {
        layouts
            .iter()
            .filter_map(|layout| layout.flow(name))
            .map(|flow| flow.worst(Measure::Outage))
            .fold(0.0, f64::max)
    };
    let mut ranked: Vec<_> = all
        .iter()
        .enumerate()
        .map(|(place, flow)| (0, longest(flow.name), place))
        .collect();
    ranked.sort_by(|a, b| {
        b.1.total_cmp(&a.1)
            .then(all[b.2].runs[0].put.cmp(&all[a.2].runs[0].put))
    });
    let mut turns = BTreeMap::new();
    for (turn, _, place) in ranked
        .iter_mut()
        .filter(|(.., place)| !flagged.contains(all[*place].name))
    {
        let taken = turns.entry(&all[*place].runs[0].application).or_insert(0);
        *taken += 1;
        *turn = *taken;
    }
    ranked.sort_by_key(|&(turn, ..)| turn);
    ranked.truncate(MAX_FLOWS);
    ranked.sort_by_key(|&(_, _, place)| place);
    ranked
        .into_iter()
        .map(|(_, _, place)| all[place].name)
        .collect()
}

pub(super) fn flows(page: &mut Page, layouts: &[LayoutSummary], findings: &[Finding]) {
    let Some(all) = layouts
        .first()
        .map(|layout| &layout.flows)
        .filter(|flows| !flows.is_empty())
    else {
        return;
    };
    let shown = shown_flows(layouts, all, findings);
    let mut rows = Vec::new();
    let mut chains = Vec::new();
    let occurs = |measure| {
        layouts
            .iter()
            .flat_map(|layout| &layout.flows)
            .any(|flow| flow.worst(measure) > 0.0)
    };
    let rare =
        [Measure::Expired, Measure::Poisoned].map(|measure| occurs(measure).then_some(measure));
    for name in &shown {
        let mut label = None;
        for (layout, flow) in layouts
            .iter()
            .filter_map(|layout| Some((layout, layout.flow(name)?)))
        {
            let own = format!("{name} ({})", if flow.persistent { "P" } else { "NP" });
            // A layout's `set` can change a flow's persistence, and then its label is repeated.
            let is_repeat = label.replace(own.clone()).is_some_and(|last| last == own);
            let names = [
                if is_repeat { String::new() } else { own },
                layout.result.name.clone(),
            ];
            rows.push(
                names
                    .iter()
                    .cloned()
                    .chain(flow_cells(flow, rare))
                    .collect(),
            );
            let mut chain = [Measure::Unanswered, Measure::EndToEnd]
                .map(|measure| cell(flow.spread(measure), measure.show()));
            if layout.never_answers(flow) {
                chain[0] = "all".to_owned();
            }
            if chain.iter().any(|cell| !cell.is_empty()) {
                chains.push(names.into_iter().chain(chain).collect());
            }
        }
    }
    page.heading("Flows (P persistent, NP non-persistent)");
    let header = [
        "flow",
        "layout",
        "outage",
        "modelled range",
        "lost",
        "expired",
        "poisoned",
        "restored",
        "rejected",
        "p99 latency",
    ];
    page.table(&header, 2, &rows);
    if shown.len() < all.len() {
        let rest = all.len() - shown.len();
        page.paragraph("  ", &format!("{rest} more are in the JSON and the CSV."));
    }
    if !chains.is_empty() {
        page.heading("Chains");
        page.table(
            &["first flow", "layout", "unanswered", "p99 end to end"],
            2,
            &chains,
        );
    }
}

/// A column of `rare` that is `None` stays empty, and so is left out.
fn flow_cells(flow: &FlowSummary, rare: [Option<Measure>; 2]) -> [String; 8] {
    let [expired, poisoned] =
        rare.map(|measure| median(measure.and_then(|own| flow.spread(own)), figures::count));
    let restored = Spread::of(flow.runs.iter().map(|run| run.restored as f64));
    [
        cell(flow.spread(Measure::Outage), figures::time),
        modelled(flow.modelled_outage()),
        cell(flow.spread(Measure::Lost), figures::count),
        expired,
        poisoned,
        cell(restored, figures::count),
        median(flow.spread(Measure::Rejected), figures::count),
        median(flow.spread(Measure::Latency), figures::time),
    ]
}

pub(super) fn recoveries(page: &mut Page, layouts: &[LayoutSummary]) {
    let mut rows = Vec::new();
    let mut left_out = 0;
    for layout in layouts {
        let recoveries = layout.recoveries();
        left_out += recoveries.len().saturating_sub(MAX_RECOVERIES_A_LAYOUT);
        rows.extend(
            recoveries
                .iter()
                .take(MAX_RECOVERIES_A_LAYOUT)
                .map(|runs| recovery_row(&layout.result.name, runs)),
        );
    }
    if rows.is_empty() {
        return;
    }
    page.heading("Recoveries");
    page.table(
        &[
            "layout",
            "structures",
            "took",
            "fastest",
            "wait",
            "read",
            "restore",
            "log read",
            "backup read",
        ],
        2,
        &rows,
    );
    if left_out > 0 {
        page.paragraph(
            "  ",
            &format!("{left_out} more came later, and are in the JSON."),
        );
    }
}

fn recovery_row(layout: &str, runs: &[&RecoveryResult]) -> Vec<String> {
    let over_runs =
        |figure: fn(&RecoveryResult) -> f64| Spread::of(runs.iter().map(|run| figure(run)));
    let range = median_range(runs.iter().filter_map(|run| run.range_s));
    vec![
        layout.to_owned(),
        abridged(runs[0].structures.clone(), 2, ", "),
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

fn modelled(range: Option<[f64; 2]>) -> String {
    range
        .map(|[low, high]| figures::range(low, high, figures::time))
        .unwrap_or_default()
}

pub(super) fn remarks(page: &mut Page, comparison: &Comparison, findings: &[Finding]) {
    let mut remarks = Vec::new();
    for layout in comparison
        .layouts
        .iter()
        .filter(|layout| !layout.set.is_empty())
    {
        let settings = layout
            .set
            .iter()
            .map(|(key, value)| format!("{key} = {value}"))
            .collect();
        remarks.push((
            "Unequal: ",
            format!("{} sets {}.", layout.name, abridged(settings, 8, ", ")),
        ));
    }
    remarks.extend(comparison.notes.iter().map(|note| ("Note: ", note.clone())));
    remarks.extend(
        findings
            .iter()
            .take(MAX_FINDINGS)
            .map(|finding| ("FINDING: ", finding.to_string())),
    );
    if findings.len() > MAX_FINDINGS {
        remarks.push((
            "FINDING: ",
            format!(
                "{} more; the CSV has every flow.",
                findings.len() - MAX_FINDINGS
            ),
        ));
    }
    if !comparison.assumptions.is_empty() {
        let clauses = comparison
            .assumptions
            .iter()
            .map(|one| one.trim_end_matches('.').to_owned())
            .collect();
        let rest = if comparison.assumptions.len() > MAX_ASSUMPTIONS {
            " in the JSON"
        } else {
            ""
        };
        remarks.push((
            "Assumed: ",
            format!("{}{rest}.", abridged(clauses, MAX_ASSUMPTIONS, "; ")),
        ));
    }
    if !remarks.is_empty() {
        page.gap();
    }
    for (lead, text) in remarks.iter() {
        page.paragraph(lead, text);
    }
}

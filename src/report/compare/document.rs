//! A comparison to hand on: the answer and two charts, and then the evidence, folded.

use super::{
    answer, differences, over_time,
    summary::{FlowSummary, LayoutSummary},
    tables, text,
    view::View,
};
use crate::{
    experiment::results::{Comparison, Latency, RecoveryResult},
    report::{
        applications,
        chart::{Axis, Bar, Chart, Series, Unit},
        exposure,
        figures::{self, Spread},
        inputs,
        page::Page,
    },
};

const MAX_FLOWS_CHARTED: usize = 8;
const MAX_BARS: usize = 24;
const MAX_ROWS: usize = 400;
const PERCENTILES: [&str; 4] = ["median", "99%", "99.9%", "longest"];

pub(super) fn page(comparison: &Comparison) -> Page {
    let view = View::of(comparison);
    let exposed = text::exposed(comparison);
    let charted = charted_flows(&view);
    let mut page = Page::default();
    text::heading(&mut page, comparison);
    page.answer(answer::sentences(&view));
    let layouts: Vec<_> = comparison
        .layouts
        .iter()
        .map(|layout| layout.name.as_str())
        .collect();
    page.chart(applications::chart(
        &view.parties,
        &layouts,
        view.is_by_flow(),
    ));
    exposure::charts(&mut page, &exposed);
    page.paragraph("", &text::method(comparison));
    text::remarks(&mut page, comparison, &comparison.findings());

    page.start_details();
    if !view.is_by_flow() {
        tables::applications(&mut page, &view, MAX_ROWS);
    }
    tables::flows(&mut page, &view, MAX_ROWS);
    differences::write(&mut page, &view);
    exposure::table(&mut page, &exposed, MAX_ROWS);
    over_time::charts(&mut page, &view, &charted);
    tables::recoveries(&mut page, &view, MAX_BARS);
    page.chart(phases(&view.layouts));
    page.heading("Latency");
    latencies(&mut page, &view.layouts, &charted);
    over_time::events(&mut page, &view);
    let given = comparison
        .layouts
        .iter()
        .map(|layout| (layout.name.as_str(), &layout.inputs));
    inputs::write(&mut page, given);
    page.caveats(&[], &comparison.assumptions);
    page
}

/// Of each of the applications that are out longest, the flow that is held up most.
fn charted_flows<'a>(view: &View<'a>) -> Vec<&'a str> {
    let held_up = |place: usize| {
        let flow = &view.flows[place];
        let longest = flow.outages.iter().copied().fold(0.0, f64::max);
        flow.weight * longest.clamp(f64::MIN_POSITIVE, 1e9)
    };
    let mut charted = Vec::new();
    for party in view.parties.iter().take(MAX_FLOWS_CHARTED) {
        let worst = party
            .flows
            .iter()
            .max_by(|&&a, &&b| held_up(a).total_cmp(&held_up(b)));
        charted.extend(worst.map(|&place| view.flows[place].name));
    }
    charted
}

fn in_each<'s, 'a>(
    layouts: &'s [LayoutSummary<'a>],
    flow: &'s str,
) -> impl Iterator<Item = (&'s LayoutSummary<'a>, &'s FlowSummary<'a>)> {
    layouts
        .iter()
        .filter_map(move |layout| Some((layout, layout.flow(flow)?)))
}

fn phases(layouts: &[LayoutSummary]) -> Chart {
    let bar = |layout: &LayoutSummary, runs: Vec<&RecoveryResult>| {
        let phases = runs.iter().map(|run| {
            [
                run.phases.wait_s,
                run.phases.read_s,
                run.phases.restore_s,
                run.seconds,
            ]
        });
        let median = |phase: usize| {
            Spread::of(phases.clone().map(|run| run[phase])).map_or(0.0, |spread| spread.median)
        };
        let label = format!("{}, {}", layout.result.name, runs[0].structures.join(" "));
        Bar {
            label,
            lengths: (0..3).map(median).collect(),
            figure: figures::time(median(3)),
            shade: 0,
        }
    };
    let bars = layouts.iter().flat_map(|layout| {
        layout
            .recoveries()
            .into_iter()
            .map(|runs| bar(layout, runs))
    });
    Chart::bars(
        "Where each recovery's time went",
        &["wait", "read", "restore"],
        bars.take(MAX_BARS).collect(),
    )
}

fn percentiles(flow: &FlowSummary) -> Option<[f64; 4]> {
    let taken = || {
        flow.runs
            .iter()
            .map(|run| run.latency_s)
            .filter(|times| times.is_taken())
    };
    let median =
        |figure: fn(Latency) -> f64| Spread::of(taken().map(figure)).map(|spread| spread.median);
    Some([
        median(|times| times.p50)?,
        median(|times| times.p99)?,
        median(|times| times.p999)?,
        median(|times| times.max)?,
    ])
}

fn latencies(page: &mut Page, layouts: &[LayoutSummary], charted: &[&str]) {
    page.paragraph("", "From when a message was due to be put until its server had finished with it. Puts that were refused and dropped, and messages \
         that were lost or expired, are left out, so a flow that drops its puts shows \
         little of an outage here.");
    let rows = charted
        .iter()
        .flat_map(|name| in_each(layouts, name))
        .filter_map(|(layout, flow)| {
            let names = [flow.name.to_owned(), layout.result.name.clone()];
            Some(
                names
                    .into_iter()
                    .chain(percentiles(flow)?.map(figures::time))
                    .collect(),
            )
        });
    page.table(
        &[&["flow", "layout"], &PERCENTILES[..]].concat(),
        2,
        &rows.collect::<Vec<_>>(),
    );
    for name in charted {
        let series = in_each(layouts, name).map(|(layout, flow)| Series {
            name: layout.result.name.clone(),
            points: (0..)
                .zip(percentiles(flow).into_iter().flatten())
                .map(|(at, time)| [at.into(), time])
                .collect(),
        });
        let ticks = (0..)
            .zip(PERCENTILES)
            .map(|(at, name)| (f64::from(at), name.to_owned()))
            .collect();
        let axes = [
            Axis::named("percentile", ticks),
            Axis::new("latency", Unit::LogSeconds),
        ];
        page.chart(Chart::lines(
            &format!("Latency of {name}"),
            axes,
            series.collect(),
            Vec::new(),
        ));
    }
}

//! A comparison to hand on: the answer, then the evidence in charts, then the inputs.

use std::collections::BTreeMap;

use super::{
    conclusion,
    summary::{FlowSummary, LayoutSummary, Measure},
    text,
};
use crate::{
    client::EventKind,
    experiment::results::{
        Comparison, FlowResult, Latency, RecoveryResult, RunResult, TimelineEntry,
    },
    report::{
        chart::{Axis, Bar, Chart, Rule, Series, Unit},
        clock::RunClock,
        figures::{self, Spread},
        inputs,
        page::Page,
    },
};

const MAX_FLOWS_CHARTED: usize = 4;
const MAX_BARS: usize = 48;
const MAX_EVENTS: usize = 30;
/// Shown on each side of a failure, at the least.
const MARGIN_SAMPLES: usize = 8;
const PERCENTILES: [&str; 4] = ["median", "99%", "99.9%", "longest"];

pub(super) fn page(comparison: &Comparison) -> Page {
    let layouts: Vec<_> = comparison.layouts.iter().map(LayoutSummary::new).collect();
    let findings = comparison.findings();
    let ranked = longest_out_first(&layouts);
    let mut page = Page::default();
    text::heading(&mut page, comparison);
    conclusion::write(&mut page, comparison.clock, &layouts);
    text::exposure(&mut page, comparison);
    page.chart(outages(&layouts, &ranked));
    let without_assumptions = Comparison {
        layouts: comparison.layouts.clone(),
        notes: comparison.notes.clone(),
        ..Comparison::default()
    };
    text::remarks(&mut page, &without_assumptions, &findings);
    text::flows(&mut page, &layouts, &findings);

    let charted = &ranked[..ranked.len().min(MAX_FLOWS_CHARTED)];
    page.heading("Over time");
    if charted.len() < ranked.len() {
        page.paragraph(
            "",
            &format!(
                "These are the {} flows of {} that were out longest, taking each application in turn.",
                charted.len(),
                ranked.len()
            ),
        );
    }
    over_time(&mut page, &layouts, charted);
    text::recoveries(&mut page, &layouts);
    page.chart(phases(&layouts));
    page.heading("Latency");
    latencies(&mut page, &layouts, &ranked, charted);
    timeline(&mut page, &layouts);
    inputs::write(
        &mut page,
        comparison
            .layouts
            .iter()
            .map(|layout| (layout.name.as_str(), &layout.inputs)),
    );
    page.caveats(&[], &comparison.assumptions);
    page
}

fn longest_out_first<'a>(layouts: &[LayoutSummary<'a>]) -> Vec<&'a str> {
    let longest = |name| {
        in_each(layouts, name)
            .map(|(_, flow)| flow.worst(Measure::Outage))
            .fold(0.0, f64::max)
    };
    let flows = layouts.first().into_iter().flat_map(|layout| &layout.flows);
    // A flow that nothing serves has little to chart.
    let mut ranked: Vec<_> = flows
        .map(|flow| (flow.runs[0], longest(flow.name)))
        .collect();
    ranked.sort_by(|(a, a_out), (b, b_out)| {
        let is_served = b.latency_s.is_taken().cmp(&a.latency_s.is_taken());
        is_served
            .then(b_out.total_cmp(a_out))
            .then(b.put.cmp(&a.put))
    });
    // Each application's first comes before any second.
    let mut turns = BTreeMap::new();
    let mut turn_of = |flow: &'a FlowResult| {
        *turns
            .entry(&flow.application)
            .and_modify(|turn| *turn += 1)
            .or_insert(0)
    };
    let mut ranked: Vec<_> = ranked
        .into_iter()
        .map(|(flow, _)| (!flow.latency_s.is_taken(), turn_of(flow), flow))
        .collect();
    ranked.sort_by_key(|&(is_unserved, turn, _)| (is_unserved, turn));
    ranked
        .into_iter()
        .map(|(.., flow)| flow.name.as_str())
        .collect()
}

fn in_each<'s, 'a>(
    layouts: &'s [LayoutSummary<'a>],
    flow: &'s str,
) -> impl Iterator<Item = (&'s LayoutSummary<'a>, &'s FlowSummary<'a>)> {
    layouts
        .iter()
        .filter_map(move |layout| Some((layout, layout.flow(flow)?)))
}

fn outages(layouts: &[LayoutSummary], flows: &[&str]) -> Chart {
    let bars = flows.iter().flat_map(|name| {
        in_each(layouts, name)
            .enumerate()
            .filter_map(move |(shade, (layout, flow))| {
                let outage = flow.spread(Measure::Outage)?.median;
                let label = format!("{name}, {}", layout.result.name);
                Some(Bar {
                    label,
                    lengths: vec![outage],
                    figure: figures::time(outage),
                    shade,
                })
            })
    });
    Chart::bars(
        "Outage by flow and layout",
        Axis::new("outage", Unit::Seconds),
        &[],
        bars.take(MAX_BARS).collect(),
    )
}

/// From a little before the longest recovery until its flows have caught up, or else the whole run.
fn window(layouts: &[LayoutSummary]) -> ([f64; 2], Option<f64>) {
    let runs = || {
        layouts
            .iter()
            .filter_map(|layout| layout.result.runs.first())
    };
    let Some(longest) = runs()
        .flat_map(|run| &run.recoveries)
        .max_by(|a, b| a.seconds.total_cmp(&b.seconds))
    else {
        return ([0.0, f64::INFINITY], None);
    };
    let ends = runs()
        .flat_map(|run| &run.flows)
        .filter_map(|flow| flow.caught_up_s);
    let end = ends.fold(longest.at_s + longest.seconds, f64::max);
    let outage = runs()
        .flat_map(|run| &run.flows)
        .filter_map(|flow| flow.outage_s)
        .fold(0.0, f64::max);
    let start = longest.at_s.min(longest.at_s + longest.seconds - outage);
    let step = runs()
        .filter_map(|run| run.series.at_s.first())
        .fold(0.0, |step, &first| first.max(step));
    let margin = ((end - start) / 2.0).max(step * MARGIN_SAMPLES as f64);
    ([start - margin, end + margin], Some(longest.at_s))
}

fn over_time(page: &mut Page, layouts: &[LayoutSummary], flows: &[&str]) {
    let ([from, to], recovery) = window(layouts);
    let Some(first) = layouts.first() else { return };
    let time = RunClock::of(&first.result.inputs).axis("time in the first run", from, to);
    let mut chart = |caption: String,
                     title: &str,
                     flow: &str,
                     values: fn(&RunResult, &FlowResult) -> Vec<f64>| {
        let series = in_each(layouts, flow).map(|(layout, flow)| {
            let run = &layout.result.runs[0];
            let points = run
                .series
                .at_s
                .iter()
                .zip(values(run, flow.runs[0]))
                .map(|(&at, value)| [at, value]);
            let points = points.filter(|[at, _]| (from..=to).contains(at)).collect();
            Series {
                name: layout.result.name.clone(),
                points,
            }
        });
        let axes = [time.clone(), Axis::new(title, Unit::Plain)];
        let rules = recovery.map(|at| Rule::AtX("longest recovery starts", at));
        let series: Vec<Series> = series.collect();
        if series
            .iter()
            .flat_map(|one| &one.points)
            .any(|&[_, value]| value > 0.0)
        {
            page.chart(Chart::lines(
                &caption,
                axes,
                series,
                rules.into_iter().collect(),
            ));
        }
    };
    for flow in flows {
        chart(
            format!("Throughput of {flow}"),
            "messages a second",
            flow,
            |run, flow| run.series.throughput(&flow.name).collect(),
        );
        chart(
            format!("Depth of the queue of {flow}"),
            "messages",
            flow,
            |run, flow| {
                run.series
                    .depth
                    .get(&flow.queue)
                    .into_iter()
                    .flatten()
                    .map(|&depth| depth as f64)
                    .collect()
            },
        );
    }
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
    let axis = Axis::new("recovery time", Unit::Seconds);
    Chart::bars(
        "Where each recovery's time went",
        axis,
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

fn latencies(page: &mut Page, layouts: &[LayoutSummary], flows: &[&str], charted: &[&str]) {
    page.paragraph("", "From when a message was due to be put until its server had finished with it. Puts that were refused and dropped, and messages \
         that were lost or expired, are left out, so a flow that drops its puts shows \
         little of an outage here.");
    let rows = flows
        .iter()
        .take(MAX_BARS)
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

fn timeline(page: &mut Page, layouts: &[LayoutSummary]) {
    let mut rows = Vec::new();
    for (layout, run) in layouts
        .iter()
        .filter_map(|layout| Some((layout.result, layout.result.runs.first()?)))
    {
        let name = &layout.name;
        let clock = RunClock::of(&layout.inputs);
        // A day's backups would leave no room for its failure.
        let is_routine = |event: &TimelineEntry| {
            [EventKind::BackupStarted, EventKind::BackedUp]
                .iter()
                .any(|kind| kind.message_id() == event.id.as_deref())
        };
        let notable = run
            .timeline
            .iter()
            .filter(|event| run.timeline.len() <= MAX_EVENTS || !is_routine(event));
        let shown: Vec<_> = notable.take(MAX_EVENTS).collect();
        let rest = Some(run.timeline.len() - shown.len()).filter(|&rest| rest > 0);
        let events = shown.iter().map(|event| {
            [
                clock.exact(event.at_s),
                event.id.clone().unwrap_or_default(),
                event.text.clone(),
            ]
        });
        let rest = rest.map(|rest| {
            [
                String::new(),
                String::new(),
                format!("{rest} more are in the JSON"),
            ]
        });
        rows.extend(
            events
                .chain(rest)
                .map(|cells| [name.clone()].into_iter().chain(cells).collect()),
        );
    }
    if !rows.is_empty() {
        page.heading("Events in the first run");
        page.table(&["layout", "at", "message", "event"], 4, &rows);
    }
}

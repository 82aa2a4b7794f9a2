//! What happened around the failure that did most harm, in each layout's median run.

use super::{summary::LayoutSummary, view::View};
use crate::{
    client::EventKind,
    experiment::results::{Detail, FlowResult, RunResult, TimelineEntry},
    report::{
        chart::{Axis, Chart, Rule, Series, Unit},
        clock::RunClock,
        page::Page,
    },
};

const MAX_EVENTS: usize = 30;
/// Shown on each side of the outage, at the least.
const MARGIN_SAMPLES: f64 = 8.0;

fn median_run<'a>(layout: &LayoutSummary<'a>) -> Option<&'a RunResult> {
    layout.result.runs.get(layout.median_run())
}

/// Of a structure that has flows.
fn longest_outage(run: &RunResult) -> Option<[f64; 2]> {
    let spans = run
        .flows
        .iter()
        .filter_map(|flow| run.outages_s.get(&flow.structure));
    spans
        .flatten()
        .copied()
        .max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))
}

/// From a little before each layout's longest outage until a little after its flows have caught up.
fn window(runs: &[&RunResult]) -> [f64; 2] {
    let mut from = f64::INFINITY;
    let mut until = 0.0_f64;
    for run in runs {
        let Some([start, end]) = longest_outage(run) else {
            continue;
        };
        let caught_up = run
            .flows
            .iter()
            .filter_map(|flow| flow.caught_up_s)
            .fold(end, f64::max);
        let step = run.series.at_s.first().copied().unwrap_or(0.0);
        let margin = ((end - start) / 2.0).max(step * MARGIN_SAMPLES);
        from = from.min(start - margin);
        until = until.max(caught_up + margin);
    }
    if from < until {
        [from, until]
    } else {
        [0.0, f64::INFINITY]
    }
}

pub(super) fn charts(page: &mut Page, view: &View, flows: &[&str]) {
    let runs: Vec<_> = view.layouts.iter().filter_map(median_run).collect();
    let Some(first) = view.layouts.first() else {
        return;
    };
    let [from, until] = window(&runs);
    let time = RunClock::of(&first.result.inputs).axis("time in the median run", from, until);
    let longest = runs.iter().filter_map(|run| longest_outage(run));
    let longest = longest.max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    page.heading("Over time");
    if flows.len() < view.flows.len() {
        page.paragraph(
            "",
            "Of each application that is out longest, this is the flow that is held up most.",
        );
    }
    if runs.iter().any(|run| run.detail == Detail::Windows) {
        let text = "Away from the failures the depth is forecast, which leaves out the few messages that are only passing.";
        page.paragraph("", text);
    }
    let mut chart = |caption: String,
                     title: &str,
                     name: &str,
                     points: fn(&RunResult, &FlowResult) -> Vec<[f64; 2]>| {
        let mut series = Vec::new();
        for (layout, run) in view.layouts.iter().zip(&runs) {
            let Some(flow) = run.flows.iter().find(|flow| flow.name == name) else {
                continue;
            };
            let mut points = points(run, flow);
            points.retain(|[at, _]| (from..=until).contains(at));
            series.push(Series {
                name: layout.result.name.clone(),
                points,
            });
        }
        if series
            .iter()
            .flat_map(|one| &one.points)
            .any(|point| point[1] > 0.0)
        {
            let axes = [time.clone(), Axis::new(title, Unit::Plain)];
            let rule = longest.map(|[start, _]| Rule::AtX("longest outage", start));
            page.chart(Chart::lines(
                &caption,
                axes,
                series,
                rule.into_iter().collect(),
            ));
        }
    };
    for flow in flows {
        chart(
            format!("Throughput of {flow}"),
            "messages a second",
            flow,
            throughput,
        );
        chart(
            format!("Greatest depth of the queue of {flow}"),
            "messages",
            flow,
            depth,
        );
    }
}

/// Level through each sample, and zero in an outage however short.
fn throughput(run: &RunResult, flow: &FlowResult) -> Vec<[f64; 2]> {
    let outages = run
        .outages_s
        .get(&flow.structure)
        .map_or(&[][..], Vec::as_slice);
    let completions = run.series.completions.get(&flow.name).into_iter().flatten();
    let mut points = Vec::new();
    let mut from = 0.0;
    for (&until, &finished) in run.series.at_s.iter().zip(completions) {
        let inside = outages
            .iter()
            .map(|&[start, end]| [start.max(from), end.min(until)]);
        let inside: Vec<_> = inside.filter(|[start, end]| start < end).collect();
        let working = until - from - inside.iter().map(|[start, end]| end - start).sum::<f64>();
        // A sliver of working time would turn a few messages into a spike.
        let rate = finished as f64 / working.max((until - from) / 10.0);
        points.push([from, rate]);
        for [start, end] in inside {
            points.extend([[start, rate], [start, 0.0], [end, 0.0], [end, rate]]);
        }
        points.push([until, rate]);
        from = until;
    }
    points
}

fn depth(run: &RunResult, flow: &FlowResult) -> Vec<[f64; 2]> {
    let series = &run.series;
    let depths = series
        .highest_depth
        .get(&flow.queue)
        .or(series.depth.get(&flow.queue));
    let pairs = series.at_s.iter().zip(depths.into_iter().flatten());
    pairs.map(|(&at, &depth)| [at, depth as f64]).collect()
}

/// Each layout's start with its longest outage. Then come the earlier ones, and backups last.
pub(super) fn events(page: &mut Page, view: &View) {
    let mut rows = Vec::new();
    for layout in &view.layouts {
        let Some(run) = median_run(layout) else {
            continue;
        };
        let name = &layout.result.name;
        let clock = RunClock::of(&layout.result.inputs);
        let [start, end] = longest_outage(run).unwrap_or([0.0, f64::INFINITY]);
        // A measured event is stamped a moment before or after what it tells of.
        let during = start - 1e-3..=end + 1e-3;
        let mut events: Vec<_> = run.timeline.iter().collect();
        events.sort_by_key(|event| (is_routine(event), !during.contains(&event.at_s)));
        for event in events.iter().take(MAX_EVENTS) {
            let id = event.id.clone().unwrap_or_default();
            rows.push(vec![
                name.clone(),
                clock.exact(event.at_s),
                id,
                event.text.clone(),
            ]);
        }
        if events.len() > MAX_EVENTS {
            let rest = format!("{} more are in the JSON", events.len() - MAX_EVENTS);
            rows.push(vec![name.clone(), String::new(), String::new(), rest]);
        }
    }
    if !rows.is_empty() {
        page.heading("Events in the median run, the longest outage's first");
        page.table(&["layout", "at", "message", "event"], 4, &rows);
    }
}

fn is_routine(event: &TimelineEntry) -> bool {
    let routine = [EventKind::BackupStarted, EventKind::BackedUp];
    routine
        .iter()
        .any(|kind| kind.message_id() == event.id.as_deref())
}

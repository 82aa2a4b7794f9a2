//! What the numbers say, in plain words. Each later layout is judged against the first.

use super::summary::{FlowSummary, LayoutSummary, Measure};
use crate::{
    experiment::results::Clock,
    model::name::abridged,
    report::{
        figures::{self, Spread},
        page::Page,
    },
};

/// The ratio that a difference must reach to be real. A single measured run has no spread to warn of noise.
const MODELLED_MARGIN: f64 = 1.1;
const MEASURED_MARGIN: f64 = 1.25;
const SINGLE_RUN_MARGIN: f64 = 1.5;
/// The scheduler alone moves a measured time by this much.
const MEASURED_NOISE_S: f64 = 100e-6;
/// A few messages are always on their way when the load stops.
const WAITING_NOISE: f64 = 100.0;
const MAX_FLOWS_NAMED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Better,
    Same,
    Worse,
}

/// One figure of one flow, in the first layout and in a later one.
struct Difference<'a> {
    measure: Measure,
    flows: [&'a FlowSummary<'a>; 2],
    before: Spread,
    after: Spread,
    verdict: Verdict,
    /// The medians are far enough apart, but the runs overlap.
    is_within_spread: bool,
}

pub(super) fn write(page: &mut Page, clock: Clock, layouts: &[LayoutSummary]) {
    page.paragraph("", "Conclusion");
    let Some((first, later)) = layouts.split_first().filter(|(first, _)| !first.flows.is_empty()) else {
        return page.paragraph("  ", "No flow ran, so there is nothing to conclude.");
    };
    if layouts.iter().flat_map(|layout| &layout.flows).all(|flow| flow.worst(Measure::Outage) == 0.0) {
        page.paragraph("  ", "No queue had an outage, so these runs show only how the load was carried.");
    } else if later.is_empty() {
        page.paragraph("  ", &outages(first));
    }
    if later.is_empty() {
        page.paragraph("  ", "There is no second layout to compare it with.");
    }
    for layout in later {
        page.paragraph("  ", &format!("From {} to {}:", first.result.name, layout.result.name));
        contrast(page, clock, first, layout);
    }
    layouts.iter().for_each(|layout| page.paragraph("  ", &losses(layout)));
    if clock == Clock::Measured && !later.is_empty() && layouts.iter().any(|layout| layout.result.runs.len() == 1) {
        page.paragraph("  ", "One run shows no spread, so trust only the large differences.");
    }
}

fn contrast(page: &mut Page, clock: Clock, first: &LayoutSummary, later: &LayoutSummary) {
    let pairs = || first.flows.iter().filter_map(|flow| Some([flow, later.flow(flow.name)?]));
    let differences = Measure::ALL.map(|measure| {
        let mut found: Vec<_> = pairs().filter_map(|flows| Difference::judge(measure, flows, clock)).collect();
        found.sort_by(|a, b| b.gap().total_cmp(&a.gap()));
        found
    });
    for (verdict, lead) in [
        (Verdict::Better, "    Better:          "),
        (Verdict::Same, "    No real change:  "),
        (Verdict::Worse, "    Worse:           "),
    ] {
        let mut lines = Vec::new();
        for of_measure in &differences {
            let judged: Vec<_> = of_measure.iter().filter(|one| one.verdict == verdict).collect();
            lines.extend(judged.iter().take(MAX_FLOWS_NAMED).map(|one| one.sentence()));
            if let [one, rest @ ..] = judged.get(MAX_FLOWS_NAMED..).unwrap_or_default() {
                let flows = if rest.is_empty() { "flow" } else { "flows" };
                lines.push(format!("likewise the {} of {} more {flows}", noun(one.measure), rest.len() + 1));
            }
        }
        if lines.is_empty() && verdict != Verdict::Same {
            lines.push("nothing".to_owned());
        }
        for (place, line) in lines.iter().enumerate() {
            page.paragraph(&if place == 0 { lead.to_owned() } else { " ".repeat(lead.len()) }, line);
        }
    }
    let still_waits = |one: &&Difference| one.verdict == Verdict::Same && one.flows.iter().all(|flow| flow.persistent);
    let outages = differences.iter().flatten().filter(|one| one.measure == Measure::Outage);
    if let Some(reason) = outages.filter(still_waits).find_map(|one| same_log(one, [first, later])) {
        page.paragraph("    ", &reason);
    }
    let is_slower = |one: &Difference| one.measure == Measure::Latency && one.verdict == Verdict::Worse;
    if clock == Clock::Measured && !later.recoveries().is_empty() && differences.iter().flatten().any(is_slower) {
        page.paragraph("    ", "Here, flows that run during a recovery share this machine's cores with it.");
    }
}

/// Says why an outage stayed the same, if the logs that its recoveries read bear that out.
fn same_log(outage: &Difference, layouts: [&LayoutSummary; 2]) -> Option<String> {
    let read = |side: usize| {
        let structure = &outage.flows[side].runs[0].structure;
        let totals = layouts[side].result.runs.iter().map(|run| {
            let own = run.recoveries.iter().filter(|recovery| recovery.structures.contains(structure));
            own.map(|recovery| recovery.log_bytes_read as f64).sum()
        });
        Spread::of(totals).map(|spread| spread.median).filter(|&bytes| bytes > 0.0)
    };
    let (before, after) = (read(0)?, read(1)?);
    (ratio(before, after) < MODELLED_MARGIN).then(|| {
        let [before, after] = [before, after].map(figures::bytes);
        format!("Recovering {} reads about as much log either way: {before}, then {after}.", outage.flows[0].name)
    })
}

/// The greater over the lesser.
fn ratio(a: f64, b: f64) -> f64 {
    if a == b { 1.0 } else { a.max(b) / a.min(b) }
}

fn noun(measure: Measure) -> &'static str {
    match measure {
        Measure::Outage => "outage",
        Measure::Lost => "lost messages",
        Measure::Unanswered => "broken chains",
        Measure::Waiting => "unserved messages",
        Measure::Rejected => "rejected puts",
        Measure::Latency => "p99 latency",
        Measure::EndToEnd => "p99 end-to-end time",
    }
}

impl<'a> Difference<'a> {
    /// `None` if either layout lacks the figure, or it is zero in both.
    fn judge(measure: Measure, flows: [&'a FlowSummary<'a>; 2], clock: Clock) -> Option<Self> {
        let (before, after) = (flows[0].spread(measure)?, flows[1].spread(measure)?);
        let (margin, noise) = match clock {
            Clock::Modelled => (MODELLED_MARGIN, 0.0),
            Clock::Measured if flows.iter().any(|flow| flow.runs.len() == 1) => (SINGLE_RUN_MARGIN, MEASURED_NOISE_S),
            Clock::Measured => (MEASURED_MARGIN, MEASURED_NOISE_S),
        };
        let noise = match measure {
            Measure::Waiting => WAITING_NOISE,
            _ if measure.is_time() => noise,
            _ => 0.0,
        };
        let is_apart = ratio(before.median, after.median) >= margin && (before.median - after.median).abs() > noise;
        let verdict = match (is_apart && !before.overlaps(after), after.median < before.median) {
            (false, _) => Verdict::Same,
            (true, true) => Verdict::Better,
            (true, false) => Verdict::Worse,
        };
        let is_within_spread = is_apart && verdict == Verdict::Same;
        let is_news =
            if measure == Measure::Waiting { verdict != Verdict::Same } else { before.most > 0.0 || after.most > 0.0 };
        is_news.then_some(Self { measure, flows, before, after, verdict, is_within_spread })
    }

    fn gap(&self) -> f64 {
        if self.before.median == self.after.median { 0.0 } else { (self.before.median - self.after.median).abs() }
    }

    fn sentence(&self) -> String {
        let name = self.flows[0].name;
        let [before, after] = [self.before.median, self.after.median].map(self.measure.show());
        let subject = format!("{} of {name}", noun(self.measure));
        match (self.verdict, self.before.median.is_infinite(), self.after.median.is_infinite()) {
            (_, true, true) => format!("{name} never came back in either"),
            (Verdict::Same, ..) => {
                let reason = if self.is_within_spread { ", but the runs overlap" } else { "" };
                format!("{subject}: {before}, then {after}{reason}")
            }
            (_, true, _) => format!("{name} came back after {after}, where before it never did"),
            (_, _, true) => format!("{name} never came back, where before its outage was {before}"),
            (Verdict::Better, ..) => format!("{subject} fell from {before} to {after}{}", self.factor()),
            (Verdict::Worse, ..) => format!("{subject} rose from {before} to {after}{}", self.factor()),
        }
    }

    fn factor(&self) -> String {
        let slow_end = ratio(self.before.median, self.after.median);
        if slow_end.is_infinite() {
            return String::new();
        }
        let direction = match (self.measure.is_time(), self.verdict) {
            (true, Verdict::Better) => "shorter",
            (true, _) => "longer",
            (false, Verdict::Better) => "fewer",
            (false, _) => "as many",
        };
        format!(", {} times {direction}{}", figures::factor(slow_end), self.at_fast_end(slow_end).unwrap_or_default())
    }

    /// How a modelled outage compares at the other end of its range, if that tells another story.
    fn at_fast_end(&self, slow_end: f64) -> Option<String> {
        let fast =
            |side: usize, spread: Spread| self.flows[side].modelled_outage().map_or(spread.median, |[low, _]| low);
        let (before, after) = (fast(0, self.before), fast(1, self.after));
        let fast_end = ratio(before, after);
        if self.measure != Measure::Outage || fast_end.is_infinite() {
            None
        } else if fast_end < MODELLED_MARGIN || (after < before) != (self.verdict == Verdict::Better) {
            Some(" (but not with the logs read in parallel)".to_owned())
        } else {
            let differs = figures::factor(fast_end) != figures::factor(slow_end);
            differs.then(|| format!(" ({} times with the logs read in parallel)", figures::factor(fast_end)))
        }
    }
}

/// The flows for which `measure` is ever above zero, worst first.
fn ranked<'a>(flows: impl Iterator<Item = &'a FlowSummary<'a>>, measure: Measure) -> Vec<(&'a str, Spread)> {
    let spreads = flows.filter_map(|flow| Some((flow.name, flow.spread(measure)?)));
    let mut ranked: Vec<_> = spreads.filter(|(_, spread)| spread.most > 0.0).collect();
    ranked.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    ranked
}

fn outages(layout: &LayoutSummary) -> String {
    let clause = |(name, spread): (&str, Spread)| match spread.median {
        f64::INFINITY => format!("{name} never came back"),
        _ => format!("{name} was out for {}", figures::time(spread.median)),
    };
    let clauses = ranked(layout.flows.iter(), Measure::Outage).into_iter().map(clause).collect();
    format!("In {}, {}.", layout.result.name, abridged(clauses, MAX_FLOWS_NAMED, ", "))
}

fn losses(layout: &LayoutSummary) -> String {
    let of_kind = |persistent: bool, kind: &str| {
        let losers = ranked(layout.flows.iter().filter(|flow| flow.persistent == persistent), Measure::Lost);
        let totals = layout.result.runs.iter().map(|run| {
            run.flows.iter().filter(|flow| flow.persistent == persistent).map(|flow| flow.lost as f64).sum()
        });
        let total = Spread::of(totals).filter(|total| total.most > 0.0)?;
        // A promise broken in one run of three must not hide behind a median of zero.
        let (bound, amount) = if total.median == 0.0 { ("up to ", total.most) } else { ("", total.median) };
        let names = abridged(losers.into_iter().map(|(name, _)| name.to_owned()).collect(), MAX_FLOWS_NAMED, ", ");
        let plural = if amount.round() == 1.0 { "" } else { "s" };
        Some(format!("{bound}{} {kind} message{plural} ({names})", figures::count(amount)))
    };
    let lost = match (of_kind(true, "PERSISTENT"), of_kind(false, "non-persistent")) {
        (None, None) => "nothing".to_owned(),
        (None, Some(others)) => format!("{others} and no persistent ones"),
        (Some(persistent), None) => persistent,
        (Some(persistent), Some(others)) => format!("{persistent} and {others}"),
    };
    format!("Layout {} lost {lost}.", layout.result.name)
}

//! What is better and worse in each later layout than in the first, flow by flow.

use std::collections::BTreeSet;

use super::{
    answer,
    difference::{Difference, MODELLED_MARGIN, Verdict, noun},
    summary::{LayoutSummary, Measure, recovery_total},
    view::View,
};
use crate::{
    experiment::results::{Clock, RecoveryResult},
    model::text::abridged,
    report::{
        figures::{self, Spread, ratio},
        page::Page,
    },
};

const MAX_NAMED: usize = 3;
/// Outages are the point of a comparison. Of any other figure only the greatest difference is spelt out.
const MAX_OUTAGES_SPELT_OUT: usize = 3;

/// Nothing, if there is nothing to add to the answer.
pub(super) fn write(page: &mut Page, view: &View) {
    let clock = view.clock;
    let layouts = &view.layouts;
    let Some((first, later)) = layouts
        .split_first()
        .filter(|(first, _)| !first.flows.is_empty())
    else {
        return;
    };
    let duplexed: Vec<_> = layouts.iter().filter_map(duplexing).collect();
    if later.is_empty() && duplexed.is_empty() {
        return;
    }
    page.heading("Flow by flow");
    for layout in later {
        page.paragraph(
            "  ",
            &format!("From {} to {}:", first.result.name, layout.result.name),
        );
        contrast(page, clock, first, layout);
    }
    // The answer tells of the first layout and of the best of the others.
    let best = answer::best_place(view);
    for (_, layout) in (1..).zip(later).filter(|(place, _)| *place != best) {
        page.paragraph(
            "  ",
            &format!(
                "Layout {} {}.",
                layout.result.name,
                answer::fate(view, layout)
            ),
        );
    }
    for line in &duplexed {
        page.paragraph("  ", line);
    }
    if clock == Clock::Measured
        && !later.is_empty()
        && layouts.iter().any(|layout| layout.result.runs.len() == 1)
    {
        page.paragraph(
            "  ",
            "One run shows no spread, so trust only the large differences.",
        );
    }
}

fn contrast(page: &mut Page, clock: Clock, first: &LayoutSummary, later: &LayoutSummary) {
    let pairs = || {
        first
            .flows
            .iter()
            .filter_map(|flow| Some([flow, later.flow(flow.name)?]))
    };
    let differences = Measure::ALL.map(|measure| {
        let mut found: Vec<_> = pairs()
            .filter_map(|flows| Difference::judge(measure, flows, clock))
            .collect();
        found.sort_by(|a, b| b.gap().total_cmp(&a.gap()));
        found
    });
    let lines = |verdict| -> Vec<_> {
        differences
            .iter()
            .flat_map(|found| sentences(found, verdict))
            .collect()
    };
    let broken = blocked_only_in(later, first);
    let mended = blocked_only_in(first, later);
    let worse = broken
        .iter()
        .map(|(name, code)| format!("{name} is always refused ({code})"));
    let worse: Vec<_> = worse.chain(lines(Verdict::Worse)).collect();
    if !broken.is_empty() {
        // Work that is refused makes no log and waits for nothing, which would pass for a gain.
        list(
            page,
            "Better:",
            &[format!(
                "nothing that counts, since {} does not work",
                later.result.name
            )],
        );
        return list(page, "Worse:", &worse);
    }
    let better = mended
        .iter()
        .map(|(name, code)| format!("{name} is no longer refused ({code})"));
    list(
        page,
        "Better:",
        &better.chain(lines(Verdict::Better)).collect::<Vec<_>>(),
    );
    let same = lines(Verdict::Same);
    if !same.is_empty() {
        list(page, "No real change:", &[same.join("; ")]);
    }
    list(page, "Worse:", &worse);

    let outages = differences
        .iter()
        .flatten()
        .filter(|one| one.measure == Measure::Outage);
    let (shorter, no_shorter): (Vec<_>, Vec<_>) = outages
        .filter(|one| one.flows.iter().all(|flow| flow.persistent))
        .partition(|one| one.verdict == Verdict::Better);
    if let Some(reason) = no_shorter
        .into_iter()
        .find_map(|one| same_log(one, [first, later]))
    {
        page.paragraph("    ", &reason);
    }
    if clock == Clock::Measured
        && let Some(doubt) = shorter
            .into_iter()
            .find_map(|one| unearned_gain(one, [first, later]))
    {
        page.paragraph("    ", &doubt);
    }
    let is_slower = |one: &Difference| {
        matches!(one.measure, Measure::Latency | Measure::Outage) && one.verdict == Verdict::Worse
    };
    if clock == Clock::Measured
        && !later.recoveries().is_empty()
        && differences.iter().flatten().any(is_slower)
    {
        page.paragraph(
            "    ",
            "Here, flows that run during a recovery share this machine's cores with it.",
        );
    }
}

fn list(page: &mut Page, title: &str, lines: &[String]) {
    let lead = |title: &str| format!("    {title:17}");
    page.paragraph(
        &lead(title),
        lines.first().map_or("nothing", String::as_str),
    );
    for line in lines.iter().skip(1) {
        page.paragraph(&lead(""), line);
    }
}

fn blocked_only_in<'a>(
    layout: &LayoutSummary<'a>,
    other: &LayoutSummary<'a>,
) -> Vec<(&'a str, u16)> {
    let also: BTreeSet<_> = other.blocked().map(|(name, _)| name).collect();
    layout
        .blocked()
        .filter(|(name, _)| !also.contains(name))
        .take(MAX_NAMED)
        .collect()
}

/// What to say of the differences in one measure that have this verdict. Flows that read the same share a sentence.
fn sentences(differences: &[Difference], verdict: Verdict) -> Vec<String> {
    let judged: Vec<_> = differences
        .iter()
        .filter(|one| one.verdict == verdict)
        .collect();
    let Some(measure) = judged.first().map(|one| one.measure) else {
        return Vec::new();
    };
    let names = |flows: &[&Difference]| named(flows.iter().map(|one| one.flows[0].name));
    let most = match measure {
        Measure::Outage => MAX_OUTAGES_SPELT_OUT,
        Measure::Dropped | Measure::Rejected | Measure::Latency | Measure::EndToEnd
            if verdict == Verdict::Same =>
        {
            return vec![format!("{} of {}", noun(measure), names(&judged))];
        }
        _ => 1,
    };
    let mut lines = Vec::new();
    let mut rest = judged;
    while let Some(&greatest) = rest.first().filter(|_| lines.len() < most) {
        let wording = greatest.sentence("");
        let alike: Vec<_> = rest
            .extract_if(.., |one| one.sentence("") == wording)
            .collect();
        lines.push(greatest.sentence(&names(&alike)));
    }
    if let Some(last) = lines.last_mut().filter(|_| !rest.is_empty()) {
        let is_lesser = verdict != Verdict::Same && !last.contains("came back");
        *last += &format!(
            ", and {} {}",
            if is_lesser {
                "by less for"
            } else {
                "likewise of"
            },
            names(&rest)
        );
    }
    lines
}

fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    abridged(
        names.into_iter().map(str::to_owned).collect(),
        MAX_NAMED,
        ", ",
    )
}

/// Says why an outage is no shorter, if the logs that its recoveries read bear that out.
fn same_log(outage: &Difference, layouts: [&LayoutSummary; 2]) -> Option<String> {
    let [before, after] =
        in_recoveries(outage, layouts, |recovery| recovery.log_bytes_read as f64)?;
    (ratio(before, after) < MODELLED_MARGIN).then(|| {
        let [before, after] = [before, after].map(figures::bytes);
        format!(
            "Recovering {} reads about as much log either way: {before}, then {after}.",
            outage.flows[0].name
        )
    })
}

/// Doubts a recovery that was faster at the same work. By chance alone, three runs miss three others one time in ten.
fn unearned_gain(outage: &Difference, layouts: [&LayoutSummary; 2]) -> Option<String> {
    let bytes =
        |recovery: &RecoveryResult| (recovery.log_bytes_read + recovery.backup_bytes_read) as f64;
    let [before, after] = in_recoveries(outage, layouts, bytes)?;
    let [slow, fast] = in_recoveries(outage, layouts, |recovery| recovery.seconds)?;
    (ratio(before, after) < MODELLED_MARGIN && slow / fast >= MODELLED_MARGIN).then(|| {
        let [before, after] = [before, after].map(figures::bytes);
        format!(
            "Recovering {} reads about as much either way: {before}, then {after}. So its gain may be this \
             machine's noise, which more --runs would show.",
            outage.flows[0].name
        )
    })
}

/// For each layout, the median run's total of `figure` over the recoveries of the flow's structure, unless one is zero.
fn in_recoveries(
    outage: &Difference,
    layouts: [&LayoutSummary; 2],
    figure: fn(&RecoveryResult) -> f64,
) -> Option<[f64; 2]> {
    let median = |side: usize| {
        let structure = &outage.flows[side].runs[0].structure;
        let totals = layouts[side]
            .result
            .runs
            .iter()
            .map(|run| recovery_total(run, structure, figure).unwrap_or(0.0));
        Spread::of(totals)
            .map(|spread| spread.median)
            .filter(|&total| total > 0.0)
    };
    Some([median(0)?, median(1)?])
}

fn duplexing(layout: &LayoutSummary) -> Option<String> {
    let structures: BTreeSet<_> = layout
        .result
        .runs
        .iter()
        .flat_map(|run| &run.rode_through)
        .collect();
    (!structures.is_empty()).then(|| {
        format!(
            "In {}, {} rode through because only one copy failed. Duplexing again is taken as instant and free.",
            layout.result.name,
            named(structures.into_iter().map(String::as_str))
        )
    })
}

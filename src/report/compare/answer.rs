//! A comparison in three sentences: who is out and for how long, what is lost or dropped, and what helps most.

use std::cmp::Ordering;

use super::{
    difference::MODELLED_MARGIN,
    summary::{LayoutSummary, Measure},
    view::View,
};
use crate::{
    experiment::results::{Clock, RecoveryResult},
    report::{
        applications::{Party, named, opening, who_is_out},
        figures::{self, Spread},
    },
};

/// Measured outages must differ by this ratio, and their runs must not overlap.
const MEASURED_MARGIN: f64 = 1.5;
const MAX_CHANGES_NAMED: usize = 2;

/// What is wrong with a layout, the gravest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Harm {
    blocked_flows: usize,
    persistent_lost: f64,
    endless_flows: usize,
    /// Each flow's finite outage times its messages, taking an outage within noise of the first layout's as equal.
    clear_waiting: f64,
    /// The same with the outages as they are, which settles a tie.
    waiting: f64,
}

pub(super) fn sentences(view: &View) -> Vec<String> {
    let Some(first) = view.layouts.first().filter(|first| !first.flows.is_empty()) else {
        return vec!["No flow ran, so there is nothing to conclude.".to_owned()];
    };
    let name = &first.result.name;
    let outages =
        who_is_out(&view.parties, 0).unwrap_or_else(|| "no queue has an outage".to_owned());
    let mut sentences = vec![
        format!("{}, {outages}.", opening(name)),
        format!("The group {}.", fate(view, first)),
    ];
    if view.layouts.len() > 1 {
        sentences.extend(best_layout(view));
    } else {
        sentences.extend(remedy(view, first));
    }
    sentences
}

/// What became of a layout's messages, to follow its name.
pub(super) fn fate(view: &View, layout: &LayoutSummary) -> String {
    let mut clauses = Vec::new();
    let refused: Vec<_> = layout
        .blocked()
        .map(|(name, code)| format!("{name} ({code})"))
        .collect();
    if !refused.is_empty() {
        clauses.push(format!(
            "always refuses {}",
            named(refused.iter().map(String::as_str))
        ));
    }
    let stuck = layout
        .flows
        .iter()
        .filter(|flow| layout.never_answers(flow));
    let stuck = named(stuck.map(|flow| flow.name));
    if !stuck.is_empty() {
        clauses.push(format!("completes no chain of {stuck}"));
    }
    let persistent = tally(
        view,
        layout,
        Measure::Lost,
        Some(true),
        "PERSISTENT message",
    );
    let others = tally(
        view,
        layout,
        Measure::Lost,
        Some(false),
        "non-persistent message",
    );
    let loses_none = persistent.is_none() && others.is_none();
    clauses.extend(match (persistent, others) {
        (None, None) => None,
        (None, Some(others)) => Some(format!("loses {others} but no persistent ones")),
        (Some(persistent), None) => Some(format!("loses {persistent}")),
        (Some(persistent), Some(others)) => Some(format!("loses {persistent} and {others}")),
    });
    let before = clauses.len();
    if let Some(dropped) = tally(view, layout, Measure::Dropped, None, "put") {
        clauses.push(format!("has {dropped} refused and dropped"));
    }
    if let Some(expired) = tally(view, layout, Measure::Expired, None, "message") {
        clauses.push(format!("has {expired} expire unserved"));
    }
    if clauses.is_empty() {
        return "loses and drops nothing".to_owned();
    }
    if loses_none && before == 0 {
        return format!(
            "loses no message to a failure, but {}",
            clauses.join(", and ")
        );
    }
    clauses.join(", and ")
}

/// The count over the flows of that persistence, with who had most, unless it is zero in every run.
fn tally(
    view: &View,
    layout: &LayoutSummary,
    measure: Measure,
    persistent: Option<bool>,
    noun: &str,
) -> Option<String> {
    let total_of = |mut flows: Vec<&str>| {
        let is_counted = |name: &&str| {
            layout
                .flow(name)
                .is_some_and(|flow| persistent.is_none_or(|own| own == flow.persistent))
        };
        flows.retain(is_counted);
        layout
            .together(&flows, measure)
            .filter(|total| total.most > 0.0)
    };
    let total = total_of(layout.flows.iter().map(|flow| flow.name).collect())?;
    let mut shares: Vec<(&str, Spread)> = Vec::new();
    for party in &view.parties {
        shares.extend(total_of(view.flows_of(party)).map(|share| (party.label.as_str(), share)));
    }
    shares.sort_by(|a, b| b.1.median.total_cmp(&a.1.median));
    // A promise broken in one run of three must not hide behind a median of zero.
    let (bound, amount) = if total.median == 0.0 {
        ("up to ", total.most)
    } else {
        ("", total.median)
    };
    let plural = if amount.round() == 1.0 { "" } else { "s" };
    let names = named(shares.into_iter().map(|(name, _)| name));
    Some(format!(
        "{bound}{} {noun}{plural} ({names})",
        figures::count(amount)
    ))
}

fn harm(view: &View, place: usize) -> Harm {
    let layout = &view.layouts[place];
    let persistent = layout.flows.iter().filter(|flow| flow.persistent);
    let outages = || {
        view.flows
            .iter()
            .map(|flow| (flow.outages[place], flow.weight.max(1.0)))
    };
    let finite = outages().filter(|(outage, _)| outage.is_finite());
    let mut clear_waiting = 0.0;
    for party in &view.parties {
        let has_changed = outage_change(view, party, [0, place]) != Ordering::Equal;
        let counted = if has_changed { place } else { 0 };
        for &flow in &party.flows {
            let flow = &view.flows[flow];
            if flow.outages[counted].is_finite() {
                clear_waiting += flow.outages[counted] * flow.weight.max(1.0);
            }
        }
    }
    Harm {
        blocked_flows: layout.blocked().count(),
        persistent_lost: persistent.map(|flow| flow.worst(Measure::Lost)).sum(),
        endless_flows: outages().filter(|(outage, _)| outage.is_infinite()).count(),
        clear_waiting,
        waiting: finite.map(|(outage, weight)| outage * weight).sum(),
    }
}

/// The place of the later layout that does least harm.
pub(super) fn best_place(view: &View) -> usize {
    let by_harm = |&a: &usize, &b: &usize| {
        harm(view, a)
            .partial_cmp(&harm(view, b))
            .unwrap_or(Ordering::Equal)
    };
    (1..view.layouts.len()).min_by(by_harm).unwrap_or(0)
}

fn best_layout(view: &View) -> Vec<String> {
    let best = best_place(view);
    let mut sentences = vec![judgement(view, best)];
    // No layout may lose a persistent message unmentioned.
    for place in (1..view.layouts.len())
        .filter(|&place| place != best && harm(view, place).persistent_lost > 0.0)
    {
        let layout = &view.layouts[place];
        sentences.push(format!(
            "Layout {} {}.",
            layout.result.name,
            fate(view, layout)
        ));
    }
    sentences
}

fn judgement(view: &View, best: usize) -> String {
    let layout = &view.layouts[best];
    let name = &layout.result.name;
    let fate = fate(view, layout);
    let before = harm(view, 0);
    let after = harm(view, best);
    // Work that is refused makes no log and waits for nothing, which would pass for a gain.
    if after.blocked_flows > before.blocked_flows {
        return format!("Layout {name} does not work: it {fate}.");
    }
    let shorter = changes(view, [0, best], Ordering::Less);
    let longer = changes(view, [0, best], Ordering::Greater);
    let is_mended = after.blocked_flows < before.blocked_flows
        || after.persistent_lost < before.persistent_lost;
    let verdict = if (shorter.is_some() || is_mended) && after < before {
        "helps most"
    } else if shorter.is_some() || longer.is_some() {
        "is worse"
    } else {
        "shortens no outage"
    };
    let verdict = if view.layouts.len() == 2 {
        verdict.trim_end_matches(" most")
    } else {
        verdict
    };
    let lead = if view.layouts.len() == 2 || verdict.starts_with("helps") {
        format!("Layout {name} {verdict}")
    } else {
        format!("No layout helps, and the best of the others, {name}, {verdict}")
    };
    let mut clauses = Vec::new();
    clauses.extend(shorter.map(|changes| format!("it cuts the outage of {changes}")));
    clauses.extend(longer.map(|changes| format!("it lengthens the outage of {changes}")));
    let [first, own] = [0, best].map(|place| {
        view.layouts[place]
            .result
            .runs
            .first()
            .and_then(|run| run.worst_at_s)
    });
    if layout.result.inputs.has_same_load_at(first, own) {
        clauses.push(format!("it {fate}"));
    } else {
        clauses.push(format!(
            "at its own worst moment, under another load, it {fate}"
        ));
    }
    format!("{lead}: {}.", clauses.join("; "))
}

/// A party's outage in the second layout against the first. It is equal unless it differs by more than noise.
fn outage_change(view: &View, party: &Party, layouts: [usize; 2]) -> Ordering {
    let margin = if view.clock == Clock::Measured {
        MEASURED_MARGIN
    } else {
        MODELLED_MARGIN
    };
    let flows = view.flows_of(party);
    let spreads = layouts.map(|place| view.layouts[place].together(&flows, Measure::Outage));
    let [Some(before), Some(after)] = spreads else {
        return Ordering::Equal;
    };
    if figures::ratio(before.median, after.median) >= margin && !before.overlaps(after) {
        after.median.total_cmp(&before.median)
    } else {
        Ordering::Equal
    }
}

/// The parties whose outage has changed in that direction from the first layout to the second.
fn changes(view: &View, layouts: [usize; 2], direction: Ordering) -> Option<String> {
    let is_real = |party: &&Party| outage_change(view, party, layouts) == direction;
    let shown = |party: &Party| layouts.map(|place| figures::time(party.outages[place]));
    let mut rest: Vec<_> = view.parties.iter().filter(is_real).collect();
    let mut phrases = Vec::new();
    while let Some(&worst) = rest.first().filter(|_| phrases.len() < MAX_CHANGES_NAMED) {
        let [before, after] = shown(worst);
        let alike: Vec<_> = rest
            .extract_if(.., |party| shown(party) == shown(worst))
            .collect();
        let names = named(alike.iter().map(|party| party.label.as_str()));
        phrases.push(format!("{names} from {before} to {after}"));
    }
    if !rest.is_empty() {
        phrases.push(format!(
            "{} too",
            named(rest.iter().map(|party| party.label.as_str()))
        ));
    }
    (!phrases.is_empty()).then(|| phrases.join(", and of "))
}

/// With no other layout to go by: what the outage that holds up most messages is spent on.
fn remedy(view: &View, layout: &LayoutSummary) -> Option<String> {
    let held_up = |party: &Party| party.outages[0] * party.weight.max(1.0);
    let party = view
        .parties
        .iter()
        .rev()
        .max_by(|a, b| held_up(a).total_cmp(&held_up(b)))?;
    let longest = view
        .parties
        .iter()
        .max_by(|a, b| a.outages[0].total_cmp(&b.outages[0]))?;
    let mut sentence = remedy_for(view, layout, party)?;
    if longest.outages[0] > party.outages[0] * MODELLED_MARGIN
        && let Some(other) = remedy_for(view, layout, longest)
    {
        sentence += &format!(
            " {}",
            other.replacen("help most", "cut the longest outage", 1)
        );
    }
    Some(sentence)
}

fn remedy_for(view: &View, layout: &LayoutSummary, party: &Party) -> Option<String> {
    let label = &party.label;
    if party.outages[0].is_infinite() {
        return Some(format!(
            "What matters most is that {label} can come back at all; `plexq advise` says how."
        ));
    }
    let longest = party
        .flows
        .iter()
        .max_by(|&&a, &&b| view.flows[a].outages[0].total_cmp(&view.flows[b].outages[0]))?;
    let run = layout.median_run();
    let flow = *layout.flow(view.flows[*longest].name)?.runs.get(run)?;
    let is_own = |recovery: &&RecoveryResult| recovery.structures.contains(&flow.structure);
    let recoveries = || layout.result.runs[run].recoveries.iter().filter(is_own);
    let recovery = recoveries().max_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
    let waited = flow.outage_s? - recoveries().map(|recovery| recovery.seconds).sum::<f64>();
    let is_transient = party
        .flows
        .iter()
        .all(|&place| !view.flows[place].persistent);
    Some(if is_transient {
        format!(
            "A non-recoverable structure would help most, since {label} waits for a recovery that brings it nothing back."
        )
    } else if waited > recovery.seconds {
        format!(
            "Starting the recovery sooner would help most, since {label} waits {} before it begins.",
            figures::time(waited)
        )
    } else if recovery.phases.wait_s > recovery.seconds / 2.0 {
        format!(
            "Only duplexing would help much, since {label} waits mostly for the structure to be allocated again."
        )
    } else if recovery.backup_bytes_read > recovery.log_bytes_read {
        let backup = figures::bytes(recovery.backup_bytes_read as f64);
        format!(
            "Shallower queues or duplexing would help most, since {label} waits mostly for {backup} of backup to be restored."
        )
    } else {
        let log = figures::bytes(recovery.log_bytes_read as f64);
        let delay = if waited > recovery.seconds / 4.0 {
            format!(
                ", and {} for its recovery to be started",
                figures::time(waited)
            )
        } else {
            String::new()
        };
        format!(
            "More frequent backups or duplexing would help most, since {label} waits mostly for {log} of log to be read{delay}."
        )
    })
}

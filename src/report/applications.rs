//! Flows gathered by application, worst first, and sentences that say who is out.

use std::collections::BTreeMap;

use super::{
    chart::{Bar, Chart},
    figures,
};
use crate::model::{name::first_qualifier, text::abridged};

/// A scenario with no more flows than this is shown flow by flow, unless it names its applications.
const FEW_FLOWS: usize = 8;
/// An application's persistent and non-persistent flows are shown apart if their outages differ by this ratio.
const APART: f64 = 1.1;
const MAX_BARS: usize = 24;
const MAX_NAMED: usize = 5;
const MAX_OUTAGES_NAMED: usize = 3;

/// What gathering needs to know of a flow.
pub(super) struct FlowOutages<'a> {
    pub name: &'a str,
    pub application: &'a str,
    pub queue: &'a str,
    pub persistent: bool,
    /// How much it matters: its messages.
    pub weight: f64,
    /// By layout. Infinity is endless.
    pub outages: Vec<f64>,
}

/// Flows that are shown as one.
pub(super) struct Party {
    pub label: String,
    /// Their places among all the flows.
    pub flows: Vec<usize>,
    /// By layout, the longest.
    pub outages: Vec<f64>,
    pub weight: f64,
}

/// Whether each flow is worth a row of its own.
pub(super) fn are_few(flows: &[FlowOutages]) -> bool {
    let is_unnamed = |flow: &FlowOutages| flow.application == first_qualifier(flow.queue);
    flows.len() <= FEW_FLOWS && flows.iter().all(is_unnamed)
}

/// Each flow alone, the longest out first.
pub(super) fn by_flow(flows: &[FlowOutages]) -> Vec<Party> {
    let alone = |place: usize| Party::of(flows[place].name.to_owned(), vec![place], flows);
    worst_first((0..flows.len()).map(alone).collect())
}

/// The longest out first.
pub(super) fn by_application(flows: &[FlowOutages]) -> Vec<Party> {
    let mut applications = BTreeMap::<_, Vec<usize>>::new();
    for (place, flow) in flows.iter().enumerate() {
        applications
            .entry(flow.application)
            .or_default()
            .push(place);
    }
    let mut parties = Vec::new();
    for (name, places) in applications {
        let (kept, transient): (Vec<_>, Vec<_>) =
            places.iter().partition(|&&place| flows[place].persistent);
        let is_mixed = !kept.is_empty() && !transient.is_empty();
        let kept = Party::of(format!("{name} (P)"), kept, flows);
        let transient = Party::of(format!("{name} (NP)"), transient, flows);
        let mut pairs = kept.outages.iter().zip(&transient.outages);
        if is_mixed && pairs.any(|(&one, &other)| figures::ratio(one, other) >= APART) {
            parties.extend([kept, transient]);
        } else {
            parties.push(Party::of(name.to_owned(), places, flows));
        }
    }
    worst_first(parties)
}

/// By application, or by flow if there are few.
pub(super) fn gathered(flows: &[FlowOutages]) -> Vec<Party> {
    if are_few(flows) {
        by_flow(flows)
    } else {
        by_application(flows)
    }
}

/// Outages that read the same go by their flows' weight.
fn worst_first(mut parties: Vec<Party>) -> Vec<Party> {
    let rounded = |party: &Party| {
        format!("{:.2e}", party.longest())
            .parse()
            .unwrap_or(f64::INFINITY)
    };
    parties.sort_by(|a, b| {
        rounded(b)
            .total_cmp(&rounded(a))
            .then(b.weight.total_cmp(&a.weight))
    });
    parties
}

/// `A`, `A and B`, or `A, B and 4 more`.
pub(super) fn named<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names: Vec<_> = names.into_iter().map(str::to_owned).collect();
    match names.len() {
        2..=MAX_NAMED => {
            let last = names.pop().unwrap_or_default();
            format!("{} and {last}", names.join(", "))
        }
        _ => abridged(names, MAX_NAMED, ", "),
    }
}

/// `A is out for 3 min; B and C for 1 s`, or `None` if nobody is out in that layout.
pub(super) fn who_is_out(parties: &[Party], layout: usize) -> Option<String> {
    let mut out: Vec<_> = parties
        .iter()
        .filter(|party| party.outages[layout] > 0.0)
        .collect();
    out.sort_by(|a, b| b.outages[layout].total_cmp(&a.outages[layout]));
    let shown = |party: &Party| figures::time(party.outages[layout]);
    let groups: Vec<_> = out.chunk_by(|a, b| shown(a) == shown(b)).collect();
    let mut clauses = Vec::new();
    let mut has_said_out = false;
    for group in groups.iter().take(MAX_OUTAGES_NAMED) {
        let mut group = group.to_vec();
        group.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let names = named(group.iter().map(|party| party.label.as_str()));
        let is_one = group.len() == 1;
        clauses.push(if group[0].outages[layout].is_infinite() {
            format!(
                "{names} never {} back",
                if is_one { "comes" } else { "come" }
            )
        } else if std::mem::replace(&mut has_said_out, true) {
            format!("{names} for {}", shown(group[0]))
        } else {
            format!(
                "{names} {} out for {}",
                if is_one { "is" } else { "are" },
                shown(group[0])
            )
        });
    }
    let rest: Vec<_> = groups
        .iter()
        .skip(MAX_OUTAGES_NAMED)
        .copied()
        .flatten()
        .collect();
    if let Some(longest) = rest.first() {
        let names = named(rest.iter().map(|party| party.label.as_str()));
        clauses.push(format!("{names} for {} or less", shown(longest)));
    }
    (!clauses.is_empty()).then(|| clauses.join("; "))
}

impl Party {
    fn of(label: String, places: Vec<usize>, flows: &[FlowOutages]) -> Self {
        let mut outages = vec![0.0_f64; flows.first().map_or(0, |flow| flow.outages.len())];
        for &place in &places {
            for (longest, &outage) in outages.iter_mut().zip(&flows[place].outages) {
                *longest = longest.max(outage);
            }
        }
        Self {
            label,
            weight: places.iter().map(|&place| flows[place].weight).sum(),
            flows: places,
            outages,
        }
    }

    pub fn longest(&self) -> f64 {
        self.outages.iter().copied().fold(0.0, f64::max)
    }
}

/// A bar for each party in each layout.
pub(super) fn chart(parties: &[Party], layouts: &[&str], is_by_flow: bool) -> Chart {
    let most = (MAX_BARS / layouts.len().max(1)).max(1);
    let mut bars = Vec::new();
    for party in parties.iter().take(most) {
        for (shade, (layout, &outage)) in layouts.iter().zip(&party.outages).enumerate() {
            let label = match layouts.len() {
                1 => party.label.clone(),
                _ => format!("{}, {layout}", party.label),
            };
            bars.push(Bar {
                label,
                lengths: vec![outage],
                figure: figures::time(outage),
                shade,
            });
        }
    }
    let mut caption = format!(
        "Outage by {}",
        if is_by_flow { "flow" } else { "application" }
    );
    if parties.len() > most {
        caption += &format!(" (the longest {most} of {})", parties.len());
    }
    Chart::bars(&caption, &[], bars)
}

/// How a sentence about a layout begins. An import and `advise` give names that are adverbs already.
pub(super) fn opening(layout: &str) -> String {
    match layout {
        "today" => "Today".to_owned(),
        "proposed" => "As proposed".to_owned(),
        _ => format!("In {layout}"),
    }
}

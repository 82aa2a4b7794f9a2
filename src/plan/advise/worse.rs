//! Whatever a proposal makes worse, so that no cost goes unsaid.

use std::collections::BTreeMap;

use bytesize::ByteSize;

use super::{Assessment, FlowAssessment, names::listed};
use crate::model::{
    definition::Duplex,
    layout::Layout,
    text::{count, counted},
};

/// A figure must grow by this ratio to count.
const MARGIN: f64 = 1.1;
const SLOWER_PUTS: &str = "Puts of";

/// The flows for which one figure grew, by application, with the totals or the greatest before and after.
struct Growth {
    applications: Vec<String>,
    before: f64,
    after: f64,
}

pub(super) fn list(today: &Assessment, proposal: &Assessment) -> Vec<String> {
    let mut worse = Vec::new();
    let growth = |figure, is_total| growth(today, proposal, figure, is_total);
    if let Some(Growth {
        applications,
        before,
        after,
    }) = growth(|flow| flow.outage_s.unwrap_or(f64::INFINITY), false)
    {
        worse.push(format!(
            "The outage of {} grows, at most from {before:.1} s to {after:.1} s.",
            listed(&applications)
        ));
    }
    let has_same_load = today.meets_same_load_as(proposal);
    if has_same_load
        && let Some(Growth {
            applications,
            before,
            after,
        }) = growth(|flow| flow.lost as f64, true)
    {
        worse.push(format!(
            "Some flows of {} lose {}, where they lost {}.",
            listed(&applications),
            counted(count(after), "message"),
            count(before)
        ));
    }
    if has_same_load
        && let Some(Growth {
            applications,
            before,
            after,
        }) = growth(|flow| flow.dropped as f64, true)
    {
        worse.push(format!(
            "Some flows of {} drop {}, where they dropped {}.",
            listed(&applications),
            counted(count(after), "put"),
            count(before)
        ));
    }
    if let Some(Growth {
        applications,
        before,
        after,
    }) = growth(|flow| flow.put_s * 1e6, false)
    {
        worse.push(format!(
            "{SLOWER_PUTS} {} take longer, at most {after:.0} µs in place of {before:.0} µs.",
            listed(&applications)
        ));
    }
    let sizes = [
        (
            "The facilities' memory in use grows",
            today.facility_bytes,
            proposal.facility_bytes,
        ),
        (
            "The backups' log in an hour grows",
            today.backup_log_bytes_an_hour,
            proposal.backup_log_bytes_an_hour,
        ),
    ];
    for (what, before, after) in sizes {
        if after as f64 > before as f64 * 1.01 {
            worse.push(format!(
                "{what} from {} to {}.",
                ByteSize(before),
                ByteSize(after)
            ));
        }
    }
    worse
}

/// The costs that the runs cannot show, beyond those that are `known`.
pub(super) fn unchecked(today: &Layout, proposal: &Layout, known: &[String]) -> Vec<String> {
    let mut costs = Vec::new();
    let is_duplexed = |layout: &Layout, name| {
        let structure = layout.structures.get(name);
        structure.is_some_and(|structure| structure.duplex == Duplex::Enabled)
    };
    let mut duplexed: Vec<_> = proposal.structures.keys().collect();
    duplexed.retain(|name| is_duplexed(proposal, *name) && !is_duplexed(today, *name));
    // A run in which a facility fails early has one copy for most of its puts.
    if !duplexed.is_empty() && !known.iter().any(|cost| cost.starts_with(SLOWER_PUTS)) {
        costs.push(format!(
            "Every update of {} waits for both copies.",
            listed(duplexed)
        ));
    }
    let has_limit = today.facilities.values().any(|one| one.memory.is_some());
    if !has_limit && proposal.facility_bytes() > today.facility_bytes() {
        costs.push(
            "Whether it fits is not checked: give each facility its memory in the scenario."
                .to_owned(),
        );
    }
    costs
}

fn growth(
    today: &Assessment,
    proposal: &Assessment,
    figure: fn(&FlowAssessment) -> f64,
    is_total: bool,
) -> Option<Growth> {
    let mut by_application = BTreeMap::<&String, f64>::new();
    let mut before = 0.0;
    let mut after = 0.0;
    for (old, new) in today.flows.iter().zip(&proposal.flows) {
        let was = figure(old);
        let is = figure(new);
        if is <= was * MARGIN {
            continue;
        }
        *by_application.entry(&old.application).or_default() += is - was;
        if is_total {
            before += was;
            after += is;
        } else if is - was > after - before {
            before = was;
            after = is;
        }
    }
    let mut applications: Vec<_> = by_application.into_iter().collect();
    applications.sort_by(|a, b| b.1.total_cmp(&a.1));
    let applications: Vec<_> = applications
        .into_iter()
        .map(|(name, _)| name.clone())
        .collect();
    (!applications.is_empty()).then_some(Growth {
        applications,
        before,
        after,
    })
}

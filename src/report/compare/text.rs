//! A comparison on one screen.

use super::{answer, differences, tables, view::View};
use crate::{
    experiment::results::{Clock, Comparison, Detail, Finding},
    model::text::abridged,
    report::{
        exposure::{self, Exposed},
        figures,
        page::Page,
    },
};

const MAX_ROWS: usize = 16;
const MAX_FLOW_ROWS: usize = 32;
const MAX_RECOVERIES: usize = 4;
const MAX_FAILURES: usize = 3;
const MAX_FINDINGS: usize = 3;
const MAX_NOTES: usize = 3;
const MAX_ASSUMPTIONS: usize = 2;

pub(super) fn render(comparison: &Comparison) -> String {
    let view = View::of(comparison);
    let is_chosen = !comparison.only.is_empty();
    let mut page = Page::default();
    heading(&mut page, comparison);
    page.answer(answer::sentences(&view));
    if is_chosen {
        tables::flows(&mut page, &view, usize::MAX);
    } else if view.is_by_flow() {
        tables::flows(&mut page, &view, MAX_FLOW_ROWS);
    } else {
        tables::applications(&mut page, &view, MAX_ROWS);
    }
    exposure::table(&mut page, &exposed(comparison), exposure::MAX_TERMINAL_ROWS);
    tables::recoveries(
        &mut page,
        &view,
        (MAX_RECOVERIES / view.layouts.len().max(1)).max(1),
    );
    if is_chosen || view.is_by_flow() {
        differences::write(&mut page, &view);
    }
    page.gap();
    page.paragraph("", &method(comparison));
    remarks(&mut page, comparison, &comparison.findings());
    assumptions(&mut page, comparison);
    page.into_text()
}

pub(super) fn heading(page: &mut Page, comparison: &Comparison) {
    let clock = match comparison.clock {
        Clock::Measured => "measured on this machine".to_owned(),
        Clock::Modelled => {
            let profile = comparison.profile.as_deref().unwrap_or("unknown");
            format!("modelled for profile {profile}{}", hardware(comparison))
        }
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
    if !comparison.only.is_empty() {
        page.paragraph(
            "",
            &format!("Only {} is shown.", comparison.only.join(", ")),
        );
    }
    let moments = comparison.layouts.iter().filter_map(|layout| {
        Some((
            layout.name.as_str(),
            &layout.inputs,
            layout.runs.first()?.worst_at_s,
        ))
    });
    let failures = comparison
        .layouts
        .first()
        .map(|layout| layout.inputs.failures())
        .unwrap_or_default();
    let mut sentences = Vec::new();
    if !failures.is_empty() {
        sentences.push(format!(
            "Events: {}.",
            abridged(failures, MAX_FAILURES, "; ")
        ));
    }
    sentences.extend(exposure::worst_moments(moments));
    if !sentences.is_empty() {
        page.paragraph("", &sentences.join(" "));
    }
}

/// Where the figures come from.
pub(super) fn method(comparison: &Comparison) -> String {
    if comparison.clock == Clock::Measured {
        return "These are plexq's own times and bytes, not z/OS's.".to_owned();
    }
    let firsts = comparison
        .layouts
        .iter()
        .filter_map(|layout| layout.runs.first());
    let in_windows = firsts.filter(|run| run.detail == Detail::Windows);
    let detail = match in_windows.map(|run| run.simulated).max() {
        Some(simulated) => format!(
            "Up to {} messages were simulated one by one, in windows at the failures and the peak. The rest were forecast.",
            figures::count(simulated as f64)
        ),
        None => "Every message was simulated.".to_owned(),
    };
    format!(
        "{detail} A modelled range runs from logs read in parallel to logs read in turn. The rest uses the slow end."
    )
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

pub(super) fn exposed(comparison: &Comparison) -> Vec<Exposed<'_>> {
    let layouts = comparison.layouts.iter().filter_map(|layout| {
        let run = layout.runs.first()?;
        Some(Exposed {
            layout: &layout.name,
            inputs: &layout.inputs,
            exposure: run.exposure.as_ref()?,
            worst_at_s: run.worst_at_s,
        })
    });
    layouts.collect()
}

pub(super) fn remarks(page: &mut Page, comparison: &Comparison, findings: &[Finding]) {
    let findings: Vec<_> = findings.iter().map(ToString::to_string).collect();
    page.list("FINDING: ", &findings, MAX_FINDINGS);
    for layout in comparison
        .layouts
        .iter()
        .filter(|layout| !layout.set.is_empty())
    {
        let settings = layout
            .set
            .iter()
            .map(|(key, value)| format!("{key} = {value}"));
        let settings = abridged(settings.collect(), 4, ", ");
        page.paragraph("Unequal: ", &format!("{} sets {settings}.", layout.name));
    }
    page.list("Note: ", &comparison.notes, MAX_NOTES);
}

fn assumptions(page: &mut Page, comparison: &Comparison) {
    if comparison.assumptions.is_empty() {
        return;
    }
    let clauses = comparison
        .assumptions
        .iter()
        .map(|one| one.trim_end_matches('.').to_owned());
    let rest = if comparison.assumptions.len() > MAX_ASSUMPTIONS {
        " in the JSON"
    } else {
        ""
    };
    page.paragraph(
        "Assumed: ",
        &format!(
            "{}{rest}.",
            abridged(clauses.collect(), MAX_ASSUMPTIONS, "; ")
        ),
    );
}

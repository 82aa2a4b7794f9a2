//! The proposal as a whole: its MQSC, and its layout as a scenario has it.

use crate::{
    formats::tree::write::{self as toml, key, string},
    model::{definition::Offload, layout::Layout, name::StructureName},
    scenario::plan::{Flow, Plan},
};

const MAX_QUALIFIER_CHARS: usize = 8;
const REFERENCE_ONLY: &str = "\
* The whole layout, to read or to give to plexq check. DO NOT RUN IT on
* a real group: it lacks the attributes that plexq does not model, such
* as INITQ, PROCESS and CLUSTER. Run the migration instead.
";

/// z/OS needs a DSGROUP for SMDS, which a scenario need not give. It starts as the site's own do.
pub(super) fn with_data_set_names(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    let own = plan
        .layout
        .structures
        .values()
        .find_map(|structure| structure.dsgroup.split_once(".*."));
    let stem = own.map_or(format!("MQ.{}", plan.group.name), |(stem, _)| {
        stem.to_owned()
    });
    for (name, structure) in &mut plan.layout.structures {
        if structure.offloads_to() == Some(Offload::Smds) && structure.dsgroup.is_empty() {
            // A qualifier starts with a letter.
            let (first, rest) = name.split_at(name.len().min(MAX_QUALIFIER_CHARS));
            let joint = if rest.is_empty() { "" } else { ".X" };
            structure.dsgroup = format!("{stem}.*.{first}{joint}{rest}.SMDS");
        }
    }
    plan
}

/// If it is run by mistake, it replaces no definition.
pub(super) fn whole_mqsc(layout: &Layout) -> String {
    format!(
        "{REFERENCE_ONLY}{}",
        layout.to_mqsc().replace(" REPLACE\n", " NOREPLACE\n")
    )
}

pub(super) fn as_layout(today: &Plan, proposal: &Plan, policy: Option<&str>) -> String {
    let mut text = format!(
        "[layouts.{}]\n{}",
        key(&proposal.name),
        toml::layout(&proposal.layout, |_| None)
    );
    text.extend(
        proposal
            .flows
            .iter()
            .map(|flow| format!("route.{} = {}\n", key(&flow.name), string(&flow.queue))),
    );
    for (name, peak) in &today.peaks {
        // What was seen in a structure says nothing of one that has lost some of its work.
        let loses_work = today
            .flows
            .iter()
            .zip(&proposal.flows)
            .any(|(old, new)| is_on(today, old, name) && !is_on(proposal, new, name));
        if !loses_work && proposal.layout.structures.contains_key(name) {
            text += &toml::peak(name, peak.entries, peak.elements);
        }
    }
    for (setting, value) in &proposal.set {
        let is_toml = format!("value = {value}").parse::<::toml::Table>().is_ok();
        text += &format!(
            "set.{} = {}\n",
            string(setting),
            if is_toml {
                value.clone()
            } else {
                string(value)
            }
        );
    }
    text.extend(policy.map(toml::policy_text));
    text
}

fn is_on(plan: &Plan, flow: &Flow, structure: &StructureName) -> bool {
    let home = plan.layout.structure_of(&flow.queue);
    home.is_some_and(|(name, _)| name == structure)
}

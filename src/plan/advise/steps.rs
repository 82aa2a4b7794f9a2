//! From today to the proposal: the steps, their MQSC, and the layout as a scenario has it.

use super::Step;
use crate::{
    experiment::scenario::plan::Plan,
    formats::{
        mqsc::write::{self, Shown},
        tree::write::{self as toml, key, string},
    },
    model::{
        definition::{Offload, QueueDefinition},
        name::abridged,
    },
};

const NAMES_SHOWN: usize = 12;
const STAND_IN: &str = "PLEXQ.MOVING";

/// z/OS needs a DSGROUP for SMDS, which a scenario need not give.
pub(super) fn with_data_set_names(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    for (name, structure) in &mut plan.layout.structures {
        if structure.offloads_to() == Some(Offload::Smds) && structure.dsgroup.is_empty() {
            // A qualifier has at most eight characters and starts with a letter.
            let (first, rest) = name.split_at(name.len().min(8));
            structure.dsgroup =
                format!("MQ.{}.*.{first}{}{rest}.SMDS", plan.group.name, if rest.is_empty() { "" } else { ".X" });
        }
    }
    plan
}

pub(super) fn migration(today: &Plan, proposal: &Plan) -> Vec<Step> {
    let (old, new) = (&with_data_set_names(today).layout, &proposal.layout);
    let named = |names: Vec<String>| abridged(names, NAMES_SHOWN, ", ");
    let structures = || new.structures.iter().map(|(name, structure)| (name, structure, old.structures.get(name)));
    let queues = || new.queues.iter().map(|(name, queue)| (name, queue, old.queues.get(name)));
    let mut steps = Vec::new();
    let mut step = |text: String, mqsc: String, is_needed: bool| steps.extend(is_needed.then_some(Step { text, mqsc }));

    let in_policy = structures().filter(|(_, now, before)| {
        before.is_none_or(|before| {
            (before.size, before.duplex, &before.preflist) != (now.size, now.duplex, &now.preflist)
        })
    });
    let in_policy: Vec<_> = in_policy
        .map(|(name, ..)| name.to_string())
        .chain((old.admin != new.admin).then(|| "CSQ_ADMIN".to_owned()))
        .collect();
    let text = format!(
        "Put the statements for {} in the CFRM policy, start it with SETXCF START,POLICY, and rebuild any that are allocated already.",
        named(in_policy.clone())
    );
    step(text, String::new(), !in_policy.is_empty());

    let redefined = structures().filter(|(_, now, before)| {
        before.is_none_or(|before| write::structure_attributes(before, true) != write::structure_attributes(now, true))
    });
    let mqsc: String = redefined
        .map(|(name, structure, _)| write::define("CFSTRUCT", name, write::structure_attributes(structure, false)))
        .collect();
    step(
        "Allocate each member's data sets under your own DSGROUP, and define the structures.".to_owned(),
        mqsc.clone(),
        !mqsc.is_empty(),
    );

    let added: String = queues()
        .filter(|(.., before)| before.is_none())
        .map(|(name, queue, _)| write::define("QLOCAL", name, write::attributes(queue)))
        .collect();
    step("Define the new queues, and start servers on them.".to_owned(), added.clone(), !added.is_empty());

    let moved = queues().filter(|(_, now, before)| before.is_some_and(|before| before.cfstruct != now.cfstruct));
    let mqsc: String = moved.map(|(name, queue, _)| move_queue(name, queue)).collect();
    let text = "For each queue that moves: stop its producers, let it drain or unload it with CSQUTIL, stop its servers, \
                define it anew, and start them again. The commands change nothing unless it is empty and closed.";
    step(text.to_owned(), mqsc.clone(), !mqsc.is_empty());

    let rerouted: Vec<_> = today
        .flows
        .iter()
        .zip(&proposal.flows)
        .filter(|(before, now)| before.queue != now.queue)
        .map(|(_, now)| format!("{} to {}", now.name, now.queue))
        .collect();
    step(
        format!("Change the applications that put: {}.", named(rerouted.clone())),
        String::new(),
        !rerouted.is_empty(),
    );

    let every = humantime::format_duration(proposal.run.backup_every.unwrap_or_default());
    step(
        format!("Back up now, and schedule the same every {every}."),
        "BACKUP CFSTRUCT(*)\n".to_owned(),
        new.structures.values().any(|structure| structure.recover),
    );
    steps
}

/// Going by way of a stand-in keeps the attributes that plexq does not model, such as triggering.
fn move_queue(name: &str, queue: &QueueDefinition) -> String {
    let shared = || ("QSGDISP".to_owned(), Shown::Word("SHARED".to_owned()));
    let home = ("CFSTRUCT".to_owned(), Shown::Word(queue.cfstruct.as_deref().unwrap_or_default().to_owned()));
    let hand_over = |from: &str, to: &str| {
        let like = ("LIKE".to_owned(), Shown::Text(from.to_owned()));
        write::command(&format!("DEFINE QLOCAL('{to}')"), vec![like, shared(), home.clone()])
            + &write::command(&format!("DELETE QLOCAL('{from}')"), vec![shared()])
    };
    hand_over(name, STAND_IN) + &hand_over(STAND_IN, name)
}

pub(super) fn as_layout(proposal: &Plan) -> String {
    let mut text = format!("[layouts.{}]\n{}", key(&proposal.name), toml::layout(&proposal.layout, |_| None));
    text.extend(proposal.flows.iter().map(|flow| format!("route.{} = {}\n", key(&flow.name), string(&flow.queue))));
    for (setting, value) in &proposal.set {
        let is_toml = format!("value = {value}").parse::<::toml::Table>().is_ok();
        text += &format!("set.{} = {}\n", string(setting), if is_toml { value.clone() } else { string(value) });
    }
    text
}

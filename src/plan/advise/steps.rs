//! From today to the proposal: the steps, their MQSC, and the layout as a scenario has it.

use std::collections::BTreeMap;

use super::Step;
use crate::{
    formats::{
        mqsc::write::{self, Attributed, Shown},
        tree::write::{self as toml, key, string},
    },
    model::{definition::Offload, layout::Layout, text::abridged},
    scenario::plan::Plan,
};

const NAMES_SHOWN: usize = 12;
const MAX_NAME_CHARS: usize = 48;
const COPY_STEM: &str = "PLEXQ.COPY";
const REFERENCE_ONLY: &str = "\
* The whole layout, to read or to give to plexq check. DO NOT RUN IT on
* a real group: it lacks the attributes that plexq does not model, such
* as INITQ, PROCESS and CLUSTER. Run the migration instead.
";

/// z/OS needs a DSGROUP for SMDS, which a scenario need not give.
pub(super) fn with_data_set_names(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    for (name, structure) in &mut plan.layout.structures {
        if structure.offloads_to() == Some(Offload::Smds) && structure.dsgroup.is_empty() {
            // A qualifier has at most eight characters and starts with a letter.
            let (first, rest) = name.split_at(name.len().min(8));
            structure.dsgroup = format!(
                "MQ.{}.*.{first}{}{rest}.SMDS",
                plan.group.name,
                if rest.is_empty() { "" } else { ".X" }
            );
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

/// MQSC carries on after a command fails. So the steps are in three parts, and none deletes a definition that an
/// earlier part has not put somewhere else. `in_policy` names the structures whose CFRM statements change.
pub(super) fn migration(today: &Plan, proposal: &Plan, in_policy: Vec<String>) -> Vec<Step> {
    let old = &with_data_set_names(today).layout;
    let new = &proposal.layout;
    let named = |names: Vec<String>| abridged(names, NAMES_SHOWN, ", ");
    let by_hand = |part, text: String, is_needed: bool| {
        is_needed.then_some(Step {
            part,
            text,
            mqsc: String::new(),
        })
    };
    let by_mqsc = |part, text: &str, mqsc: String| {
        (!mqsc.is_empty()).then(|| Step {
            part,
            text: text.to_owned(),
            mqsc,
        })
    };
    let flows = || {
        today
            .flows
            .iter()
            .zip(&proposal.flows)
            .filter(|(before, now)| before.queue != now.queue)
    };

    let originals: BTreeMap<_, _> = flows()
        .map(|(before, now)| (&now.queue, today.queue_of(before)))
        .collect();
    let added = originals.into_iter().map(|(name, original)| {
        let differences = changed(
            &write::attributes(&old.queues[original]),
            write::attributes(&new.queues[name]),
        );
        define_like(name, original, "SHARED", differences)
    });
    let [copy, replace, tidy] = moves(old, new);
    let rerouted: Vec<_> = flows()
        .map(|(_, now)| format!("{} to {}", now.name, now.queue))
        .collect();
    let every = humantime::format_duration(proposal.run.backup_every.unwrap_or_default());
    let backup = if new.structures.values().any(|structure| structure.recover) {
        "BACKUP CFSTRUCT(*)\n"
    } else {
        ""
    };
    let policy = format!(
        "Put the statements for {} in the CFRM policy, start it with SETXCF START,POLICY, and rebuild any that are allocated already.",
        named(in_policy.clone())
    );
    let steps = [
        by_hand(1, policy, !in_policy.is_empty()),
        by_mqsc(
            1,
            "On every member:",
            alter(
                "QMGR",
                &write::attributes(&old.qmgr),
                write::attributes(&new.qmgr),
            ),
        ),
        by_mqsc(
            1,
            "Allocate each member's data sets under your own DSGROUP, and define or alter the structures.",
            structures(old, new),
        ),
        by_mqsc(
            1,
            "Define the new queues, and start servers on them. Each has its original's triggering and clusters.",
            added.collect(),
        ),
        by_mqsc(
            1,
            "Copy the definition of each queue that moves, on the member that will run the other steps. STOP unless \
             every command so far has worked and every copy is listed.",
            copy,
        ),
        by_mqsc(
            2,
            "For each queue that moves: stop its producers, let it drain or unload it with CSQUTIL, stop its servers, \
             define it anew, and start them again. The commands change nothing unless it is empty and closed.",
            replace,
        ),
        by_hand(
            2,
            format!(
                "Change the applications that put: {}.",
                named(rerouted.clone())
            ),
            !rerouted.is_empty(),
        ),
        by_mqsc(
            2,
            &format!("Back up now, and schedule the same every {every}."),
            backup.to_owned(),
        ),
        by_mqsc(
            3,
            "Only when every queue that moves is there again, on its new structure, delete the copies.",
            tidy,
        ),
    ];
    steps.into_iter().flatten().collect()
}

fn structures(old: &Layout, new: &Layout) -> String {
    let commands = new.structures.iter().map(|(name, now)| {
        let attributes = write::structure_attributes(now, false);
        match old.structures.get(name) {
            Some(before) => alter(
                &format!("CFSTRUCT('{name}')"),
                &write::structure_attributes(before, false),
                attributes,
            ),
            None => write::command(&format!("DEFINE CFSTRUCT('{name}')"), attributes),
        }
    });
    commands.collect()
}

/// The commands that copy the definitions, that define the queues anew, and that delete the copies. LIKE keeps the
/// attributes that plexq does not model, and a private copy takes none of a structure's 512 places.
fn moves(old: &Layout, new: &Layout) -> [String; 3] {
    let moved = new.queues.iter().filter(|(name, now)| {
        old.queues
            .get(*name)
            .is_some_and(|was| was.cfstruct != now.cfstruct)
    });
    let delete = |name: &str, place| {
        write::command(
            &format!("DELETE QLOCAL('{name}')"),
            vec![word("QSGDISP", place)],
        )
    };
    let [mut copying, mut replacing, mut tidying] = [const { String::new() }; 3];
    for (number, (name, queue)) in (1..).zip(moved) {
        let copy: String = format!("{COPY_STEM}{number}.{name}")
            .chars()
            .take(MAX_NAME_CHARS)
            .collect();
        let home = word("CFSTRUCT", queue.cfstruct.as_deref().unwrap_or_default());
        copying += &define_like(&copy, name, "QMGR", Vec::new());
        replacing += &(delete(name, "SHARED") + &define_like(name, &copy, "SHARED", vec![home]));
        tidying += &delete(&copy, "QMGR");
    }
    if !copying.is_empty() {
        copying += &format!("DISPLAY QLOCAL('{COPY_STEM}*')\n");
    }
    [copying, replacing, tidying]
}

fn define_like(name: &str, original: &str, place: &str, differences: Attributed) -> String {
    let like = vec![
        ("LIKE".to_owned(), Shown::Text(original.to_owned())),
        word("QSGDISP", place),
    ];
    write::command(
        &format!("DEFINE QLOCAL('{name}')"),
        [like, differences].concat(),
    )
}

fn alter(object: &str, before: &Attributed, now: Attributed) -> String {
    let differences = changed(before, now);
    if differences.is_empty() {
        String::new()
    } else {
        write::command(&format!("ALTER {object}"), differences)
    }
}

fn changed(before: &Attributed, now: Attributed) -> Attributed {
    now.into_iter()
        .filter(|attribute| !before.contains(attribute))
        .collect()
}

fn word(keyword: &str, value: &str) -> (String, Shown) {
    (keyword.to_owned(), Shown::Word(value.to_owned()))
}

pub(super) fn as_layout(proposal: &Plan) -> String {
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
    text
}

//! The steps from today to the proposal, and the steps back.
//!
//! MQSC carries on after a command fails. So each way is in three parts, and none deletes a definition that an earlier
//! part has not put somewhere else.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{commands, queues};
use crate::{
    formats::cfrm::{GROUP_CHARS, PolicyChange},
    model::{
        definition::{Duplex, Offload},
        name::QueueName,
        text::printable,
    },
    scenario::plan::Plan,
};

const FORWARD_STEM: &str = "PLEXQ";
const BACK_STEM: &str = "PLEXQ.BACK";
const COLUMNS: usize = 72;

/// One step of a migration.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// 1 prepares and deletes nothing, 2 changes over, and 3 tidies up. Each must have worked before the next is run.
    #[serde(default)]
    pub part: u8,
    /// What to do.
    pub text: String,
    /// For a step that is done by hand: every application, profile or structure that it is for.
    #[serde(default)]
    pub items: Vec<String>,
    /// The commands for it, if it has any.
    pub mqsc: String,
}

pub(super) struct Runbook<'a> {
    today: &'a Plan,
    proposal: &'a Plan,
    policy_name: String,
    policy_changes: &'a [PolicyChange],
    /// Each new queue's original.
    splits: BTreeMap<QueueName, QueueName>,
}

/// A step with nothing to do is left out.
#[derive(Default)]
struct Steps(Vec<Step>);

impl Steps {
    fn by_hand(&mut self, part: u8, text: &str, items: Vec<String>) {
        if !items.is_empty() {
            self.0.push(Step {
                part,
                text: text.to_owned(),
                items,
                mqsc: String::new(),
            });
        }
    }

    fn by_mqsc(&mut self, part: u8, text: &str, mqsc: String) {
        if !mqsc.is_empty() {
            self.0.push(Step {
                part,
                text: text.to_owned(),
                items: Vec::new(),
                mqsc,
            });
        }
    }
}

const PREPARE: &str = "For each queue that moves, copy its definition and define a queue to hold its messages, on the \
    member that will run the other steps. STOP unless every command so far has worked and both are listed for each.";
const SCHEDULE: &str = "Change the schedule of backups to:";
const STOP: &str = "Before you run this part, stop these applications, and their trigger monitors, until DISPLAY QSTATUS with CMDSCOPE(*) shows no \
    handle on their queues:";
const CHANGE_OVER: &str = "Move each queue's messages aside, define it anew, and move them back. If a queue is open or \
    its messages are refused, its commands fail and it keeps them.";
const TIDY: &str =
    "Only when every queue that moves is there again with its messages, delete the copies.";

impl<'a> Runbook<'a> {
    pub fn new(
        today: &'a Plan,
        proposal: &'a Plan,
        policy_name: Option<String>,
        policy_changes: &'a [PolicyChange],
    ) -> Self {
        let mut splits = BTreeMap::new();
        for (before, after) in today.flows.iter().zip(&proposal.flows) {
            let queue = proposal.queue_of(after);
            if !today.layout.queues.contains_key(queue) {
                splits.insert(queue.clone(), today.queue_of(before).clone());
            }
        }
        Self {
            today,
            proposal,
            policy_name: policy_name.unwrap_or_else(|| "policy-name".to_owned()),
            policy_changes,
            splits,
        }
    }

    pub fn forward(&self) -> Vec<Step> {
        let old = &self.today.layout;
        let new = &self.proposal.layout;
        let moving = commands::move_queues(old, new, FORWARD_STEM);
        let mut steps = Steps::default();
        let policy = "Keep a copy of today's CFRM policy. Define proposed.cfrm with IXCMIAPU. It keeps the policy's \
            name, so that needs REPLACE(YES). Then issue:";
        steps.by_hand(1, policy, self.policy_commands());
        steps.by_hand(
            1,
            "Add this queue manager to the group, with logs that can hold the backups:",
            self.new_members(),
        );
        let security = "Have RACF protect what is new. These go by the group's name; if your profiles go by member, \
            repeat them for each:";
        steps.by_hand(1, security, self.security(&moving.prepare));
        steps.by_hand(
            1,
            "Allocate these shared message data sets:",
            self.data_sets(),
        );
        steps.by_mqsc(1, "Alter every member.", commands::manager(old, new));
        let structures =
            commands::define_structures(old, new) + &commands::alter_structures(old, new);
        steps.by_mqsc(1, "Define or alter the structures.", structures);
        let splits = commands::define_splits(&self.splits, old, new);
        steps.by_mqsc(
            1,
            "Define the new queues. Each has its original's triggering and clusters.",
            splits,
        );
        steps.by_hand(
            1,
            "Start servers on each new queue, like those of its original. If it is a reply queue, its requesters must \
             name it as their ReplyToQ and get from it:",
            self.servers(),
        );
        steps.by_mqsc(1, PREPARE, moving.prepare);

        let stopped = self.applications_on(&self.moved());
        steps.by_hand(2, STOP, stopped.clone());
        let aliases = "Before you run this part, have every program close these aliases. Check that none puts a persistent \
            message through them, which would get 2048, and that servers use the queue's own name:";
        steps.by_hand(2, aliases, self.repointed());
        steps.by_mqsc(2, CHANGE_OVER, moving.change_over);
        steps.by_mqsc(
            2,
            "Point each alias at its new queue.",
            commands::repoint_aliases(old, new),
        );
        steps.by_mqsc(2, "Back up.", backup(self.proposal, self.today));
        steps.by_hand(
            2,
            "Change where these applications put non-persistent messages:",
            rerouted(self.today, self.proposal),
        );
        steps.by_hand(2, "Start these applications again:", stopped);
        steps.by_hand(2, SCHEDULE, schedule(self.proposal, self.today));
        steps.by_mqsc(3, TIDY, moving.tidy);
        steps.0
    }

    pub fn back(&self) -> Vec<Step> {
        let old = &self.proposal.layout;
        let new = &self.today.layout;
        let moving = commands::move_queues(old, new, BACK_STEM);
        let mut steps = Steps::default();
        let grown = self
            .policy_changes
            .iter()
            .filter(|change| change.is_cut)
            .map(|change| change.structure.clone());
        let grown: BTreeSet<_> = grown.collect();
        let policy = "Give these structures their old sizes again in the policy, start it, and rebuild them:";
        steps.by_hand(1, policy, grown.into_iter().collect());
        steps.by_mqsc(1, PREPARE, moving.prepare);

        let mut closed = self.moved();
        closed.extend(self.splits.values());
        let stopped = self.applications_on(&closed);
        steps.by_hand(2, STOP, stopped.clone());
        let added = self.splits.keys().map(ToString::to_string).collect();
        steps.by_hand(
            2,
            "Likewise stop whatever uses the queues that were added:",
            added,
        );
        steps.by_mqsc(2, CHANGE_OVER, moving.change_over);
        steps.by_mqsc(
            2,
            "Point each alias at its old queue.",
            commands::repoint_aliases(old, new),
        );
        let merge = "Add what is left on each new queue to its original.";
        steps.by_mqsc(2, merge, commands::merge_splits(&self.splits));
        steps.by_mqsc(2, "Back up.", backup(self.today, self.today));
        steps.by_hand(
            2,
            "Change where these applications put non-persistent messages:",
            rerouted(self.proposal, self.today),
        );
        steps.by_hand(2, "Start these applications again:", stopped);
        steps.by_hand(2, SCHEDULE, schedule(self.today, self.proposal));

        steps.by_mqsc(3, TIDY, moving.tidy);
        let deletions =
            commands::delete_splits(&self.splits) + &commands::delete_structures(old, new);
        let delete = "Delete the queues and structures that were added. Part 3 of the migration must have been run.";
        steps.by_mqsc(3, delete, deletions);
        let alter = "Give the structures and members their old attributes. A lower CFLEVEL needs a structure's queues \
            empty and closed; until then the higher one does no harm.";
        steps.by_mqsc(
            3,
            alter,
            commands::alter_structures(old, new) + &commands::manager(old, new),
        );
        steps.by_hand(
            3,
            "Define the copy of the old CFRM policy with IXCMIAPU, and then issue:",
            self.policy_commands(),
        );
        steps.by_hand(
            3,
            "Once it holds no backup that a recovery needs, retire this queue manager:",
            self.new_members(),
        );
        let spent = "Delete the RACF profiles that the migration defined, and these data sets:";
        steps.by_hand(3, spent, self.data_sets());
        steps.0
    }

    fn repointed(&self) -> Vec<String> {
        let aliases = self.proposal.layout.aliases.iter();
        aliases
            .filter(|&(name, alias)| self.today.layout.aliases.get(name) != Some(alias))
            .map(|(name, _)| name.to_string())
            .collect()
    }

    fn moved(&self) -> BTreeSet<&QueueName> {
        queues::moved(&self.today.layout, &self.proposal.layout)
            .map(|(name, _)| name)
            .collect()
    }

    /// A line for each application, with all its queues among these.
    fn applications_on(&self, queues: &BTreeSet<&QueueName>) -> Vec<String> {
        let mut applications = BTreeMap::<&str, BTreeSet<&str>>::new();
        for &queue in queues {
            let mut flows = self
                .today
                .flows
                .iter()
                .filter(|flow| self.today.queue_of(flow) == queue)
                .peekable();
            if flows.peek().is_none() {
                applications
                    .entry("whatever uses")
                    .or_default()
                    .insert(queue);
            }
            for flow in flows {
                applications
                    .entry(&flow.application)
                    .or_default()
                    .insert(queue);
            }
        }
        let line = |(name, queues): (&str, BTreeSet<&str>)| {
            format!("{name}: {}", Vec::from_iter(queues).join(", "))
        };
        applications.into_iter().map(line).collect()
    }

    fn servers(&self) -> Vec<String> {
        self.splits
            .iter()
            .map(|(name, original)| format!("{name}, like {original}"))
            .collect()
    }

    fn new_members(&self) -> Vec<String> {
        let added = self
            .proposal
            .group
            .members
            .iter()
            .skip(self.today.group.members.len());
        added.map(ToString::to_string).collect()
    }

    /// z/OS starts and stops duplexing by itself. Any other change waits for a rebuild.
    fn policy_commands(&self) -> Vec<String> {
        if self.policy_changes.is_empty() {
            return Vec::new();
        }
        let pending = self
            .policy_changes
            .iter()
            .filter(|change| !change.is_new_structure && change.keyword != "DUPLEX");
        let pending: BTreeSet<_> = pending.map(|change| &change.structure).collect();
        let is_duplexed = |full_name: &&String| {
            let layouts = [&self.today.layout, &self.proposal.layout];
            layouts.into_iter().any(|layout| {
                let name = full_name.get(GROUP_CHARS..).unwrap_or_default();
                let duplex = layout
                    .structures
                    .get(name)
                    .map_or(layout.admin.duplex, |one| one.duplex);
                duplex == Duplex::Enabled
            })
        };
        let mut commands = vec![format!(
            "SETXCF START,POLICY,TYPE=CFRM,POLNAME={}",
            self.policy_name
        )];
        if pending.iter().any(is_duplexed) {
            // A duplexed structure cannot be rebuilt. This stops its duplexing, rebuilds it and duplexes it again.
            commands.push("SETXCF START,REALLOCATE".to_owned());
        } else {
            commands.extend(
                pending
                    .iter()
                    .map(|name| format!("SETXCF START,REBUILD,STRNAME={name}")),
            );
        }
        let prefix = format!("{:@<GROUP_CHARS$}", self.today.group.name);
        commands.push(format!(
            "D XCF,STR,STRNAME={prefix}* until no change is pending"
        ));
        commands
    }

    fn data_sets(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, structure) in &self.proposal.layout.structures {
            let before = self.today.layout.structures.get(name);
            let had_them = before.is_some_and(|before| before.offloads_to() == Some(Offload::Smds));
            let provided = if had_them {
                self.today.group.members.len()
            } else {
                0
            };
            if structure.offloads_to() == Some(Offload::Smds) {
                let members = self.proposal.group.members.iter().skip(provided);
                names.extend(members.map(|member| structure.dsgroup.replace('*', member)));
            }
        }
        names
    }

    fn security(&self, preparation: &str) -> Vec<String> {
        let group = &self.today.group.name;
        let mut items = Vec::new();
        let mut classes = BTreeSet::new();
        let added = self
            .policy_changes
            .iter()
            .filter(|change| change.is_new_structure);
        for structure in added
            .map(|change| &change.structure)
            .collect::<BTreeSet<_>>()
        {
            items.push(format!("RDEFINE FACILITY IXLSTR.{structure} UACC(NONE)"));
            items.push(format!(
                "PERMIT IXLSTR.{structure} CLASS(FACILITY) ID(queue-managers) ACCESS(ALTER)"
            ));
            classes.insert("FACILITY");
        }
        if !self.data_sets().is_empty() {
            items.push(
                "Give every member's user UPDATE to the data sets of the next step".to_owned(),
            );
        }
        for (name, original) in &self.splits {
            items.push(format!(
                "RDEFINE MQQUEUE {group}.{name} FROM({group}.{original})"
            ));
            items.push(format!(
                "RDEFINE MQADMIN {group}.CONTEXT.{name} FROM({group}.CONTEXT.{original})"
            ));
            classes.extend(["MQQUEUE", "MQADMIN"]);
        }
        if !preparation.is_empty() {
            items.push(format!(
                "RDEFINE MQQUEUE {group}.{FORWARD_STEM}.** UACC(NONE)"
            ));
            items.push(format!(
                "RDEFINE MQADMIN {group}.QUEUE.{FORWARD_STEM}.** UACC(NONE)"
            ));
            items.push(format!(
                "PERMIT {group}.QUEUE.{FORWARD_STEM}.** CLASS(MQADMIN) ID(operator) ACCESS(ALTER)"
            ));
            items.push(format!(
                "PERMIT {group}.MOVE.QLOCAL CLASS(MQCMDS) ID(operator) ACCESS(ALTER)"
            ));
            classes.extend(["MQQUEUE", "MQADMIN", "MQCMDS"]);
        }
        for member in self.new_members() {
            items.push(format!(
                "Give the started tasks of {member} the access that the other members' have"
            ));
        }
        if !classes.is_empty() {
            items.push(format!(
                "SETROPTS RACLIST({}) REFRESH",
                Vec::from_iter(classes).join(" ")
            ));
            items.push("Then, in MQSC, REFRESH SECURITY(*) CMDSCOPE(*)".to_owned());
        }
        items
    }
}

fn rerouted(from: &Plan, to: &Plan) -> Vec<String> {
    let lines = queues::rerouted(from, to).map(|(before, after)| {
        format!(
            "{}: from {} to {}",
            before.application, before.queue, after.queue
        )
    });
    lines.collect::<BTreeSet<_>>().into_iter().collect()
}

/// On the plan's backup member, if the group has had it since `start`. A new one may not be running yet.
fn backup(plan: &Plan, start: &Plan) -> String {
    if !plan
        .layout
        .structures
        .values()
        .any(|structure| structure.recover)
    {
        return String::new();
    }
    match plan
        .run
        .backup_member
        .and_then(|member| start.group.members.get(member))
    {
        Some(member) => format!("BACKUP CFSTRUCT(*) CMDSCOPE({member})\n"),
        None => "BACKUP CFSTRUCT(*)\n".to_owned(),
    }
}

/// The plan's backups, if they differ from those `before`.
fn schedule(plan: &Plan, before: &Plan) -> Vec<String> {
    let of = |plan: &Plan| {
        let every = humantime::format_duration(plan.run.backup_every?);
        let command = backup(plan, plan);
        (!command.is_empty()).then(|| format!("{} every {every}", command.trim_end()))
    };
    match of(plan) {
        wanted if wanted == of(before) => Vec::new(),
        wanted => vec![wanted.unwrap_or_else(|| "none".to_owned())],
    }
}

/// An MQSC script for each part, with what to do by hand in comments.
pub(super) fn scripts(steps: &[Step]) -> Vec<String> {
    let comment = |text: &str, first: &str| {
        let options = textwrap::Options::new(COLUMNS)
            .initial_indent(first)
            .subsequent_indent("*        ");
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        let options = if first == "* " {
            options.subsequent_indent("*    ")
        } else {
            options
        };
        textwrap::fill(&printable(text), options) + "\n"
    };
    let mut scripts = Vec::new();
    for part in 1..=3 {
        let mut script = format!("* Part {part} of 3.");
        if part > 1 {
            script += &format!(" Run it only if every command of part {} worked.", part - 1);
        }
        script.push('\n');
        if steps.iter().all(|step| step.part != part) {
            script += "* There is nothing to do in this part.\n";
        }
        for (number, step) in (1..).zip(steps).filter(|(_, step)| step.part == part) {
            script.push('\n');
            script += &comment(&format!("{number}. {}", step.text), "* ");
            script.extend(step.items.iter().map(|item| comment(item, "*      ")));
            script += &step.mqsc;
        }
        scripts.push(script);
    }
    scripts
}

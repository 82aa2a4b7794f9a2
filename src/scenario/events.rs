//! The `[[events]]` tables, resolved against one layout.

use std::time::Duration;

use super::{
    curve,
    flows::{self, FlowIndex},
    limits::{MAX_CHANGES, MAX_EVENTS},
    overrides,
    plan::{Action, Change, Event, Plan, When, Written, recoverable},
    settings::find_member,
};
use crate::formats::diagnostic::{Diagnostic, Diagnostics, suggest};
use crate::formats::tree::Fields;
use crate::formats::tree::{Node, Value};
use crate::model::{
    definition::{Offload, StructureDefinition},
    target::{Target, TargetError},
};

const KEYS: &[&str] = &["at", "fail", "restart", "recover", "backup", "set", "for"];
const ACTIONS: &[&str] = &["fail", "restart", "recover", "backup", "set"];
const FAILURES: &str = "use structures, structure:NAME, structure-of:FLOW, member:NAME, admin, link:MEMBER, \
                        link:MEMBER:FACILITY, smds:STRUCTURE:MEMBER, facility:NAME, servers:FLOW or power";

/// The events for `plan`, whose flows all have their queues.
pub(super) fn read_events(
    list: Option<&Node>,
    plan: &Plan,
    index: &FlowIndex,
    faults: &Diagnostics,
) -> Vec<Event> {
    let tables = list
        .and_then(|list| faults.attempt(|| event_tables(list)))
        .unwrap_or_default();
    let mut reader = EventReader {
        plan,
        index,
        changes: 0,
    };
    let read = |table| {
        Fields::new(Some(table), KEYS, faults);
        let at = faults.attempt(|| reader.when(table));
        let action = faults.attempt(|| reader.action(table));
        Some(Event {
            at: at?,
            action: action?,
            written: reader.written(table),
        })
    };
    tables.iter().filter_map(read).collect()
}

fn event_tables(list: &Node) -> Result<&[Node], Diagnostic> {
    let Value::List(tables) = &list.value else {
        return Err(list.key_at.fault(
            "`events` must be a list",
            "start each event with [[events]], in double brackets",
        ));
    };
    match tables.get(MAX_EVENTS) {
        Some(extra) => Err(extra
            .at
            .fault("too many events", format!("use at most {MAX_EVENTS}"))),
        None => Ok(tables),
    }
}

struct EventReader<'a> {
    plan: &'a Plan,
    index: &'a FlowIndex<'a>,
    changes: usize,
}

impl EventReader<'_> {
    fn when(&self, table: &Node) -> Result<When, Diagnostic> {
        let missing = || {
            table.at.fault(
                "this event has no `at`",
                "add a time, such as at = \"8s\" or at = \"worst\"",
            )
        };
        let node = table.get("at").ok_or_else(missing)?;
        if node.is_word("worst") {
            return Ok(When::Worst);
        }
        let at = node.duration()?;
        if at > self.plan.run.duration {
            let [at, end] = [at, self.plan.run.duration].map(humantime::format_duration);
            let problem = format!("this event comes at {at}, after the run ends at {end}");
            return Err(node
                .at
                .fault(problem, "lengthen run.duration, or shorten `at`"));
        }
        Ok(When::After(at))
    }

    fn written(&self, table: &Node) -> Option<Written> {
        if let Some(node) = table.get("backup") {
            return node
                .text()
                .ok()
                .map(|pattern| Written::Backup(pattern.to_owned()));
        }
        let node = table.get("fail")?;
        let (_, flow) = node
            .text()
            .ok()?
            .split_once(':')
            .filter(|(form, _)| form.trim() == "structure-of")?;
        self.index
            .find(flow.trim(), node)
            .ok()
            .map(Written::StructureOf)
    }

    fn action(&mut self, table: &Node) -> Result<Action, Diagnostic> {
        let mut actions = table
            .entries()
            .iter()
            .filter(|entry| ACTIONS.contains(&entry.key.as_str()));
        let idle = || {
            table.at.fault(
                "this event does nothing",
                "add one of fail, restart, recover, backup or set",
            )
        };
        let node = actions.next().ok_or_else(idle)?;
        if let Some(second) = actions.next() {
            let problem = format!("this event has both `{}` and `{}`", node.key, second.key);
            return Err(second.key_at.fault(
                problem,
                "give each an [[events]] table of its own, with the same `at`",
            ));
        }
        match (node.key.as_str(), table.get("for")) {
            ("set", lasting) => self.set(node, lasting.map(Node::positive_duration).transpose()?),
            (_, Some(lasting)) => Err(lasting.key_at.fault(
                "`for` goes only with `set`",
                "remove it; a later `restart` event brings back a member or link",
            )),
            ("fail", None) => self.fail(node),
            ("restart", None) => self.restart(node),
            ("recover", None) => self.recover(node, table),
            _ => self.backup(node),
        }
    }

    fn fail(&self, node: &Node) -> Result<Action, Diagnostic> {
        let text = node.text()?;
        let target = match text
            .split_once(':')
            .map(|(form, name)| (form.trim(), name.trim()))
        {
            Some(("servers", flow)) => {
                return self.index.find(flow, node).map(Action::CrashServers);
            }
            Some(("structure-of", flow)) => {
                let queue = &self.plan.flows[self.index.find(flow, node)?].queue;
                let home = self
                    .plan
                    .layout
                    .structure_of(queue)
                    .map(|(name, _)| Target::Structure(name.clone()));
                home.ok_or_else(|| node.bad(format!("put {queue} on a structure")))?
            }
            _ => text.parse().map_err(|error| match error {
                TargetError::Form(_) => node.bad(FAILURES),
                other => node.bad(other.to_string()),
            })?,
        };
        self.check_present(&target, node)
            .map(|()| Action::Fail(target))
    }

    fn restart(&self, node: &Node) -> Result<Action, Diagnostic> {
        let text = node.text()?;
        match text
            .parse()
            .ok()
            .or_else(|| text.parse().ok().map(Target::Member))
        {
            Some(target @ (Target::Member(_) | Target::Link(..))) => self
                .check_present(&target, node)
                .map(|()| Action::Restart(target)),
            _ => Err(node.bad("use member:NAME, link:MEMBER or link:MEMBER:FACILITY")),
        }
    }

    fn recover(&self, node: &Node, table: &Node) -> Result<Action, Diagnostic> {
        let patterns = match &node.value {
            Value::List(patterns) if patterns.is_empty() => {
                return Err(node.bad("name at least one structure"));
            }
            Value::List(patterns) => patterns.as_slice(),
            _ => std::slice::from_ref(node),
        };
        let mut structures = Vec::new();
        for pattern in patterns {
            let text = pattern.text()?;
            let matching = recoverable(&self.plan.layout, text);
            if matching.is_empty() && text != "*" {
                let problem = format!(
                    "layout `{}` has no recoverable structure {text}",
                    self.plan.name
                );
                let known = recoverable(&self.plan.layout, "*");
                return Err(pattern
                    .at
                    .fault(problem, suggest(text, known.iter().map(|name| &**name))));
            }
            structures.extend(matching);
        }
        structures.sort();
        structures.dedup();
        let is_at_worst = table.get("at").is_some_and(|at| at.is_word("worst"));
        let delay = if is_at_worst {
            self.plan.run.operator_delay
        } else {
            Duration::ZERO
        };
        Ok(Action::Recover { structures, delay })
    }

    fn backup(&self, node: &Node) -> Result<Action, Diagnostic> {
        let pattern = node.text()?;
        let names = recoverable(&self.plan.layout, pattern);
        if names.is_empty() && pattern != "*" {
            let problem = format!(
                "layout `{}` has no recoverable structure {pattern}",
                self.plan.name
            );
            return Err(node.at.fault(
                problem,
                "name one that every layout has, or use \"*\" for all that are recoverable",
            ));
        }
        Ok(Action::Backup(names))
    }

    fn set(&mut self, table: &Node, lasting: Option<Duration>) -> Result<Action, Diagnostic> {
        let mut changes = Vec::new();
        for setting in overrides::settings(table)? {
            let fixed = || {
                let problem = format!("an event cannot set `{}`", setting.key);
                setting.key_at.fault(
                    problem,
                    "set \"flows.NAME.rate\", \"flows.NAME.servers\" or \"flows.NAME.fails\"",
                )
            };
            let path = setting
                .key
                .strip_prefix("flows.")
                .and_then(|path| path.rsplit_once('.'));
            let (pattern, key) = path.ok_or_else(fixed)?;
            if curve::KEYS.contains(&key) {
                let remedy =
                    "set a plain number, which stands in for the flow's own curve while it lasts";
                return Err(setting.key_at.fault("an event cannot set a curve", remedy));
            }
            let chosen = self.index.matching(pattern, &setting)?;
            self.changes += chosen.len();
            if self.changes > MAX_CHANGES {
                return Err(table.key_at.fault(
                    "events change too much",
                    format!("make at most {MAX_CHANGES} changes"),
                ));
            }
            for flow in chosen {
                changes.push(match key {
                    "rate" => Change::Rate {
                        flow,
                        rate: flows::rate(&setting)?,
                    },
                    "servers" => Change::Servers {
                        flow,
                        servers: flows::applications(&setting)?,
                    },
                    "fails" => Change::Fails {
                        flow,
                        share: flows::share(&setting)?,
                    },
                    _ => return Err(fixed()),
                });
            }
        }
        if changes.is_empty() {
            return Err(table.bad("set something, such as { \"flows.NAME.servers\" = 0 }"));
        }
        Ok(Action::Set { changes, lasting })
    }

    fn check_present(&self, target: &Target, node: &Node) -> Result<(), Diagnostic> {
        let member = |name: &str| find_member(name, node, &self.plan.group.members).map(drop);
        match target {
            Target::Structures | Target::Admin | Target::Power => Ok(()),
            Target::Structure(name) => self.structure(name, node).map(drop),
            Target::Member(name) | Target::Link(name, None) => member(name),
            Target::Link(name, Some(facility)) => {
                member(name).and_then(|()| self.facility(facility, node))
            }
            Target::Facility(name) => self.facility(name, node),
            Target::DataSet(structure, name) => {
                if self.structure(structure, node)?.offloads_to() != Some(Offload::Smds) {
                    let problem = format!(
                        "in layout `{}`, structure {structure} has no data sets",
                        self.plan.name
                    );
                    return Err(node
                        .at
                        .fault(problem, "give it cflevel = 5 and offload = \"SMDS\""));
                }
                member(name)
            }
        }
    }

    fn structure(&self, name: &str, node: &Node) -> Result<&StructureDefinition, Diagnostic> {
        self.plan.layout.structures.get(name).ok_or_else(|| {
            let remedy =
                "name one that every layout has, or use \"structures\" or \"structure-of:FLOW\"";
            node.at.fault(
                format!("layout `{}` has no structure {name}", self.plan.name),
                remedy,
            )
        })
    }

    fn facility(&self, name: &str, node: &Node) -> Result<(), Diagnostic> {
        let facilities = &self.plan.layout.facilities;
        facilities.get(name).map(drop).ok_or_else(|| {
            let remedy = suggest(name, facilities.keys().map(|facility| &**facility));
            node.at.fault(
                format!("layout `{}` has no facility {name}", self.plan.name),
                remedy,
            )
        })
    }
}

/// Says so, if a `recover` event names a structure that will not wait for it.
pub(super) fn overtaken_recoveries(plan: &Plan) -> Option<String> {
    let mut names = Vec::new();
    for event in &plan.events {
        if let Action::Recover { structures, .. } = &event.action {
            let automatic = structures
                .iter()
                .filter(|name| plan.layout.structures[*name].recovers_automatically());
            names.extend(automatic.map(ToString::to_string));
        }
    }
    (!names.is_empty()).then(|| {
        format!(
            "In {}, RECAUTO(YES) recovers {} without waiting for the `recover` event. Set recauto = false to choose the order.",
            plan.name,
            names.join(", ")
        )
    })
}

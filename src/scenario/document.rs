//! From a scenario's text to its plans. The text is parsed once and can be read under any overrides.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Provenance, Scenario,
    events::read_events,
    files::Files,
    fit,
    flows::{FlowIndex, read_flows},
    layouts::{Draft, read_layouts},
    limits::MAX_LAYOUTS,
    overrides,
    plan::{Flow, GroupSettings, Plan, RunSettings},
    settings::read_settings,
};
use crate::formats::diagnostic::{Diagnostic, Diagnostics, InputError, suggest};
use crate::formats::profile::ProfileChanges;
use crate::formats::tree::Fields;
use crate::formats::tree::{Node, Value};

const KEYS: &[&str] = &["group", "run", "flows", "profile", "layouts", "events"];
const LOAD_KEYS: &[&str] = &["group", "run", "flows", "profile"];

/// Valid TOML that has yet to be read as a scenario.
#[derive(Debug)]
pub(crate) struct Document {
    name: String,
    directory: PathBuf,
    root: Node,
    /// Of its bytes.
    checksum: u32,
}

/// What is the same for every layout, unless a layout's `set` changes it.
struct Load {
    group: GroupSettings,
    run: RunSettings,
    flows: Vec<Flow>,
    profile: ProfileChanges,
}

impl Document {
    pub fn parse(name: &str, directory: &Path, bytes: &[u8]) -> Result<Arc<Self>, InputError> {
        Ok(Arc::new(Self {
            name: name.to_owned(),
            directory: directory.to_owned(),
            root: Node::parse_document(name, bytes)?,
            checksum: crc32fast::hash(bytes),
        }))
    }

    pub fn checksum(&self) -> u32 {
        self.checksum
    }

    /// Reads in stages, so that one mistake is not reported again as its consequences.
    pub fn read(self: &Arc<Self>, overrides: &[&str]) -> Result<Scenario, InputError> {
        let faults = &Diagnostics::default();
        let mut root = self.root.clone();
        for (rank, argument) in (1..).zip(overrides) {
            faults.attempt(|| overrides::apply_argument(&mut root, argument, rank));
        }
        Fields::new(Some(&root), KEYS, faults);
        let Load { group, .. } = Load::read(&root, faults);
        let group = root
            .get("group")
            .and_then(|table| table.get("name"))
            .map(|_| &group.name);
        let tables = faults.attempt(|| layout_tables(&root)).unwrap_or_default();
        let drafts = read_layouts(
            tables,
            Files {
                directory: &self.directory,
                group,
            },
            faults,
        );
        faults.stop_if_any()?;

        for (draft, table) in drafts.iter().zip(tables) {
            draft.check(table, faults);
        }
        faults.stop_if_any()?;

        let plans = drafts
            .into_iter()
            .zip(tables)
            .map(|(draft, table)| resolve(&root, draft, table, faults));
        let (plans, provenance) = plans.collect::<Result<_, _>>()?;
        Ok(Scenario {
            name: self.name.clone(),
            plans,
            provenance,
            source: (
                Arc::clone(self),
                overrides.iter().map(|&one| one.to_owned()).collect(),
            ),
        })
    }
}

impl Load {
    fn read(root: &Node, faults: &Diagnostics) -> Self {
        let (group, run) = read_settings(root, faults);
        let flows = read_flows(root.get("flows"), run.duration, faults);
        Self {
            group,
            run,
            flows,
            profile: ProfileChanges::read(root.get("profile"), faults),
        }
    }
}

fn layout_tables(root: &Node) -> Result<&[Node], Diagnostic> {
    let tables = root
        .get("layouts")
        .map_or(Ok(&[][..]), |layouts| layouts.named_entries(MAX_LAYOUTS))?;
    if tables.is_empty() {
        let remedy = "add a [layouts.NAME] table with its structures and queues";
        return Err(root
            .place_of(&["layouts"])
            .fault("the scenario has no layout", remedy));
    }
    Ok(tables)
}

fn resolve(
    root: &Node,
    draft: Draft,
    table: &Node,
    faults: &Diagnostics,
) -> Result<(Plan, Provenance), InputError> {
    let shared = root
        .entries()
        .iter()
        .filter(|entry| LOAD_KEYS.contains(&entry.key.as_str()));
    let mut own = Node {
        value: Value::Table(shared.cloned().collect()),
        ..Node::empty_table("", &root.at)
    };
    for setting in &draft.set {
        faults.attempt(|| overrides::apply(&mut own, setting));
    }
    let Load {
        mut group,
        run,
        mut flows,
        profile,
    } = Load::read(&own, faults);
    group.name = draft.group.clone().unwrap_or(group.name);
    faults.stop_if_any()?;

    let flow_tables = own.get("flows").map_or(&[][..], Node::entries);
    let index = FlowIndex::new(flow_tables);
    for (name, (_, node)) in &draft.route {
        faults.attempt(|| index.find(name, node));
    }
    for (flow, flow_table) in flows.iter_mut().zip(flow_tables) {
        faults.attempt(|| route(flow, flow_table, &draft, &table.key));
    }
    faults.stop_if_any()?;

    let set = draft
        .set
        .iter()
        .map(|setting| (setting.key.clone(), setting.shown()))
        .collect();
    let layout = draft.definitions.layout.clone();
    let peaks = draft.peaks.clone();
    let name = table.key.clone();
    let mut plan = Plan {
        name,
        group,
        run,
        flows,
        layout,
        events: Vec::new(),
        set,
        profile,
        peaks,
        worst: None,
    };
    plan.derive_history();
    plan.events = read_events(root.get("events"), &plan, &index, faults);
    fit::check(&plan, flow_tables, table, &draft.definitions.places, faults);
    let flows = flow_tables
        .iter()
        .map(|table| table.key_at.clone())
        .collect();
    faults.stop_if_any().map(|()| {
        (
            plan,
            Provenance {
                definitions: draft.definitions,
                at: table.key_at.clone(),
                flows,
            },
        )
    })
}

/// Gives the flow its queue in this layout, which must have it.
fn route(
    flow: &mut Flow,
    table: &Node,
    draft: &Draft,
    layout_name: &str,
) -> Result<(), Diagnostic> {
    let mut at = table.place_of(&["queue"]);
    if let Some((queue, node)) = draft.route.get(&flow.name) {
        flow.queue = queue.clone();
        at = &node.at;
    }
    let layout = &draft.definitions.layout;
    if let Some((name, queue)) = layout.resolve(&flow.queue) {
        return queue.structure().map(drop).ok_or_else(|| {
            let problem = format!(
                "in layout `{layout_name}`, {name} is private, and a flow needs a shared queue"
            );
            at.fault(
                problem,
                "give the queue qsgdisp = \"SHARED\" and a cfstruct",
            )
        });
    }
    let queues = layout.queues.keys().map(|queue| &**queue);
    Err(match layout.aliases.get(&flow.queue) {
        Some(alias) => draft
            .definitions
            .places
            .find("alias", &flow.queue, "target")
            .unwrap_or(at)
            .fault(
                format!(
                    "in layout `{layout_name}`, the target of alias {} is not a queue",
                    flow.queue
                ),
                suggest(alias.target.as_deref().unwrap_or_default(), queues),
            ),
        None => at.fault(
            format!(
                "flow `{}` uses {}, which layout `{layout_name}` does not define",
                flow.name, flow.queue
            ),
            format!(
                "add queues.\"{}\" to the layout, or `route` the flow to another queue: {}",
                flow.queue,
                suggest(
                    &flow.queue,
                    queues.chain(layout.aliases.keys().map(|alias| &**alias))
                )
            ),
        ),
    })
}

//! The layout and flows that the definitions and the load add up to, and what had to be assumed on the way.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ImportError,
    flows::Flow,
    load::{Load, QueueLoad},
};
use crate::{
    formats::{definitions::Definitions, finding::Code, smf::StructureSeen},
    model::{
        definition::{Disposition, Duplex, IndexType, QueueDefinition, StructureDefinition},
        id::MAX_MEMBERS,
        layout::{Layout, MAX_QUEUES_PER_STRUCTURE},
        message::MAX_MESSAGE_BYTES,
        name::{GroupName, MemberName, QueueName, StructureName},
        space::capacity,
        units::GIB,
    },
    plan::sources::Sorted,
};

/// Half of a scenario's limit, since a queue may have two.
const MAX_QUEUES_WITH_FLOWS: usize = 2048;
const NAMES_SHOWN: usize = 12;

pub(super) struct Site {
    pub group: Option<GroupName>,
    /// Each with the bytes a second that it logs for other work.
    pub members: Vec<(MemberName, f64)>,
    pub layout: Layout,
    pub flows: Vec<Flow>,
    /// What QEST says of each structure.
    pub observed: BTreeMap<String, StructureSeen>,
    pub notes: Vec<String>,
}

impl Site {
    pub fn new(
        mut sorted: Sorted,
        mut load: Load,
        group: Option<&GroupName>,
        as_shared: bool,
    ) -> Result<Self, ImportError> {
        let mut notes = std::mem::take(&mut load.notes);
        note_mixtures(&load, &mut notes);
        let has_sheets = !sorted.sheets.is_empty();
        let queues = usable_queues(&mut load, &mut notes);
        define_missing(&mut sorted.definitions, &queues, as_shared, &mut notes);
        let group = group.cloned().or(load.group);
        let group = sorted.read_policy(group.as_ref()).or(group);
        sorted.definitions.check_readable()?;

        let Definitions { mut layout, places, findings, .. } = sorted.definitions;
        let caveats = findings.iter().filter(|finding| finding.code != Code::UnusedStructure.name()).take(NAMES_SHOWN);
        let caveats = caveats.map(|finding| format!("{}:{}: {}.", finding.file, finding.line, finding.message));
        layout.queues.retain(|_, queue| queue.structure().is_some());
        layout
            .aliases
            .retain(|_, alias| alias.target.as_ref().is_some_and(|target| layout.queues.contains_key(target)));
        if let Some(silence) = load.silence {
            if layout.queues.is_empty() {
                let definitions = if sorted.has_mqsc {
                    ", and the MQSC defines no shared queue (SHARE is not QSGDISP(SHARED))"
                } else {
                    ""
                };
                let seen = load.structures.keys().cloned().collect::<Vec<_>>();
                notes.extend((!seen.is_empty()).then(|| format!("QEST shows these structures: {}.", abridged(seen))));
                notes.extend(caveats);
                return Err(ImportError::NoTraffic(
                    format!("{silence}{definitions}.\n{}", notes.join("\n")).trim_end().to_owned(),
                ));
            }
            let cause = if has_sheets { silence } else { "no SMF data was given".to_owned() };
            notes.push(format!("There is no usable traffic, so the scenario has no flows: {cause}."));
        }
        let members = load
            .members
            .into_iter()
            .filter_map(|(name, rate)| Some((name.parse().ok()?, rate.unwrap_or(0.0))))
            .collect();
        let mut site = Self { group, members, layout, flows: Vec::new(), observed: load.structures, notes };
        if site.members.len() > MAX_MEMBERS {
            return Err(ImportError::Unclear(
                "a group has at most 32 queue managers: list them with --members".to_owned(),
            ));
        }
        queues.iter().for_each(|(name, queue)| site.add_flows(name, queue));
        let unsized_ones = site
            .layout
            .structures
            .keys()
            .filter(|name| places.stated("structure", name, "size").is_none())
            .cloned()
            .collect();
        site.assume_sizes(unsized_ones);
        site.note_assumptions(&queues);
        site.notes.extend(caveats);
        Ok(site)
    }

    /// 1 GiB, doubled until it holds twice what was seen in it.
    fn assume_sizes(&mut self, names: Vec<StructureName>) {
        for name in &names {
            let own: Vec<_> =
                self.flows.iter().filter(|flow| self.layout.queues[&flow.queue].structure() == Some(name)).collect();
            let backlog = own.iter().map(|flow| flow.backlog as f64).sum::<f64>();
            let mix: Vec<_> = own
                .iter()
                .filter(|flow| flow.backlog > 0)
                .map(|flow| (flow.length, flow.backlog as f64 / backlog))
                .collect();
            let entries = self.observed.get(&**name).map_or(0, |seen| seen.entries) as f64;
            let Some(structure) = self.layout.structures.get_mut(name) else { continue };
            while structure.size < 1024 * GIB
                && capacity(structure, if mix.is_empty() { &[(0, 1.0)] } else { &mix }) < 2.0 * backlog.max(entries)
            {
                structure.size *= 2;
            }
        }
        if !names.is_empty() {
            let names = abridged(names.iter().map(ToString::to_string).collect());
            self.notes.push(format!(
                "Assumed: no CFRM policy sizes {names}, so each has 1 GiB, or more if what was seen in it needs that."
            ));
        }
    }

    fn note_assumptions(&mut self, queues: &BTreeMap<QueueName, QueueLoad>) {
        if self.members.is_empty() {
            self.notes.push("Assumed: the group has three members.".to_owned());
        }
        let duplexed = self.duplexed();
        if !duplexed.is_empty() {
            self.notes.push(format!(
                "The failure takes only one copy of a duplexed structure, so there is no outage or recovery on {}. \
                 To see both copies lost, remove `duplex` from it.",
                abridged(duplexed)
            ));
        }
        self.note_flows(queues);
    }

    /// The structures that have a second copy, which needs a second facility.
    pub fn duplexed(&self) -> Vec<String> {
        let has_two_copies = |structure: &StructureDefinition| {
            let facilities = match &structure.preflist[..] {
                [] => self.layout.facilities.len(),
                listed => listed.iter().collect::<BTreeSet<_>>().len(),
            };
            structure.duplex == Duplex::Enabled && facilities > 1
        };
        let duplexed = self.layout.structures.iter().filter(|(_, structure)| has_two_copies(structure));
        duplexed.map(|(name, _)| name.to_string()).collect()
    }
}

/// Over all of the data, since one persistent message a day is enough to need a recoverable structure.
fn note_mixtures(load: &Load, notes: &mut Vec<String>) {
    for (name, queue) in load
        .queues
        .iter()
        .filter(|(_, queue)| queue.totals.puts.iter().all(|&puts| puts > 0.0))
        .take(MAX_QUEUES_WITH_FLOWS)
    {
        let [transient, persistent] = queue.totals.puts;
        notes.push(format!(
            "Mixed persistence: {name} had {persistent:.0} persistent and {transient:.0} non-persistent puts."
        ));
    }
}

fn usable_queues(load: &mut Load, notes: &mut Vec<String>) -> BTreeMap<QueueName, QueueLoad> {
    let seen = std::mem::take(&mut load.queues).into_iter().filter(|_| load.silence.is_none());
    let (mut queues, mut left_out) = (Vec::new(), Vec::new());
    for (name, queue) in seen {
        match name.parse() {
            Ok(name) => queues.push((name, queue)),
            Err(_) => left_out.push(name),
        }
    }
    queues.sort_by(|a: &(QueueName, QueueLoad), b| {
        b.1.rates.all_puts().total_cmp(&a.1.rates.all_puts()).then(b.1.rates.depth.cmp(&a.1.rates.depth))
    });
    left_out.extend(queues.drain(MAX_QUEUES_WITH_FLOWS.min(queues.len())..).map(|(name, _)| name.to_string()));
    if !left_out.is_empty() {
        notes.push(format!("Left out, as past the 2,048 busiest queues or not valid names: {}.", abridged(left_out)));
    }
    queues.into_iter().collect()
}

/// Gives every queue that had traffic a shared definition, and every shared queue a structure.
fn define_missing(
    definitions: &mut Definitions,
    queues: &BTreeMap<QueueName, QueueLoad>,
    as_shared: bool,
    notes: &mut Vec<String>,
) {
    let layout = &mut definitions.layout;
    let (mut undefined, mut made_shared, mut moved) = (Vec::new(), Vec::new(), Vec::new());
    let spare_names = (1..).filter_map(|number| format!("SHARED{number}").parse::<StructureName>().ok());
    let spare: Vec<_> = spare_names
        .filter(|name| !layout.structures.contains_key(name))
        .take(MAX_QUEUES_WITH_FLOWS / MAX_QUEUES_PER_STRUCTURE)
        .collect();
    for (name, load) in queues {
        let (observed, defined) =
            (load.structure.as_ref().and_then(|name| name.parse().ok()), layout.queues.get(name).cloned());
        match defined.as_ref().and_then(QueueDefinition::structure) {
            Some(home) => moved.extend(observed.filter(|observed| observed != home).map(|_| name.to_string())),
            None => {
                let cfstruct =
                    observed.clone().unwrap_or_else(|| spare[made_shared.len() / MAX_QUEUES_PER_STRUCTURE].clone());
                if observed.is_some() { &mut undefined } else { &mut made_shared }.push(name.to_string());
                let assumed = || QueueDefinition {
                    maxmsgl: MAX_MESSAGE_BYTES,
                    defpsist: load.totals.puts[0] == 0.0 && load.totals.puts[1] > 0.0,
                    ..QueueDefinition::shareable()
                };
                let mut queue = QueueDefinition {
                    qsgdisp: Disposition::Shared,
                    cfstruct: Some(cfstruct),
                    ..defined.unwrap_or_else(assumed)
                };
                if queue.indxtype == IndexType::MessageToken {
                    queue.indxtype = IndexType::None;
                }
                layout.aliases.remove(name);
                layout.queues.insert(name.clone(), queue);
            }
        }
    }
    let mut assumed = BTreeMap::<_, bool>::new();
    for (name, queue) in &layout.queues {
        if let Some(structure) = queue.structure().filter(|structure| !layout.structures.contains_key(*structure)) {
            *assumed.entry(structure.clone()).or_default() |=
                queues.get(name).map_or(queue.defpsist, |load| load.totals.puts[1] > 0.0);
        }
    }
    let structures = assumed.keys().map(ToString::to_string).collect();
    layout.structures.extend(
        assumed
            .into_iter()
            .map(|(name, recover)| (name, StructureDefinition { recover, ..StructureDefinition::non_recoverable() })),
    );
    let sharing = if as_shared {
        "--as-shared: these private queues become shared, with the members' copies as one:"
    } else {
        "Assumed: SMF gives no structure, so these are on one of plexq's naming:"
    };
    let lists = [
        (made_shared, sharing),
        (undefined, "Assumed: no MQSC defines these shared queues, so they have no limits:"),
        (moved, "SMF shows these queues on another structure than the MQSC does, and the MQSC wins:"),
        (
            structures,
            "Assumed: no MQSC defines these structures, so each is at CFLEVEL(5), and recoverable if it had persistent messages:",
        ),
    ];
    notes.extend(
        lists
            .into_iter()
            .filter(|(names, _)| !names.is_empty())
            .map(|(names, text)| format!("{text} {}.", abridged(names))),
    );
}

pub(super) fn abridged(names: Vec<String>) -> String {
    crate::model::text::abridged(names, NAMES_SHOWN, ", ")
}

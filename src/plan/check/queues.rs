//! The rules about queues, and about the traffic on them where a scenario gives it.

use std::collections::{BTreeMap, BTreeSet};

use bytesize::ByteSize;

use super::Subject;
use crate::{
    formats::{diagnostic::Origin, finding::Code},
    model::{
        attribute::Attributes,
        definition::{IndexType, QueueDefinition, QueueUsage, StructureDefinition},
        name::QueueName,
        space::{MAX_IN_FACILITY_BYTES, Room, STARTING_RATIO, capacity},
        text::abridged,
    },
};

const NAMES_SHOWN: usize = 3;

/// A shared queue on a structure that is defined.
#[derive(Clone, Copy)]
struct Shared<'a> {
    name: &'a str,
    queue: &'a QueueDefinition,
    structure_name: &'a str,
    structure: &'a StructureDefinition,
}

impl<'a> Subject<'a> {
    pub(super) fn review_queues(&mut self) {
        let layout = self.layout;
        let persistent_aliases = self.review_aliases();
        self.review_remote_queues();
        let dead_letter_queues = self.member_values(
            "deadq",
            &layout.qmgr.deadq,
            &self.definitions.dead_letter_queues,
        );
        let targets = layout
            .queues
            .values()
            .flat_map(side_queues)
            .map(|(target, ..)| target);
        let targets = targets.chain(dead_letter_queues.iter().flat_map(|&(name, _)| name));
        let takes_any: BTreeSet<_> = targets.map(|name| self.destination(name)).collect();
        let mut by_structure = BTreeMap::<_, Vec<_>>::new();
        for (name, queue) in &layout.queues {
            self.review_backout_queue(name, queue);
            let Some(shared) = self.review_definition(name, queue) else {
                continue;
            };
            self.review_persistence(
                shared,
                persistent_aliases.get(&**name).copied(),
                takes_any.contains(&**name),
            );
            self.review_input(shared);
            by_structure
                .entry(shared.structure_name)
                .or_default()
                .push(shared);
        }
        for queues in by_structure.values() {
            self.review_room(queues);
        }
        for (name, at) in dead_letter_queues
            .into_iter()
            .filter_map(|(name, at)| Some((name.as_ref()?, at)))
        {
            let consequence =
                "a persistent message cannot be dead-lettered (2048), so its channel stops";
            self.review_target(
                name,
                "the dead-letter queue",
                at,
                Code::DeadLetterQueue,
                consequence,
            );
        }
    }

    /// The local queue that a put to `name` ends on, through an alias and a remote queue.
    fn destination(&self, name: &'a str) -> &'a str {
        let base = self
            .layout
            .aliases
            .get(name)
            .and_then(|alias| alias.target.as_deref())
            .unwrap_or(name);
        let remote = self.layout.remotes.get(base);
        remote.map_or(base, |remote| remote.transmission_queue())
    }

    /// The structure that a put to `name` ends on, if it is not recoverable.
    fn refuses_persistent(&self, name: &'a str) -> Option<&'a str> {
        let (structure_name, structure) = self.layout.structure_of(self.destination(name))?;
        (!structure.recover).then_some(structure_name)
    }

    fn review_remote_queues(&mut self) {
        for (name, remote) in self
            .layout
            .remotes
            .iter()
            .filter(|(_, remote)| remote.defpsist)
        {
            let at = self.definitions.places.find("remote", name, "defpsist");
            if let Some((at, structure)) = at.zip(self.refuses_persistent(name)) {
                let what = format!(
                    "remote queue {name}, which sends through {},",
                    remote.transmission_queue()
                );
                self.persistent_default(&what, structure, at);
            }
        }
    }

    /// Returns an alias, for each queue that has one whose messages are persistent by default.
    fn review_aliases(&mut self) -> BTreeMap<&'a str, &'a str> {
        let mut found = BTreeMap::new();
        for (name, alias) in self
            .layout
            .aliases
            .iter()
            .filter(|(_, alias)| alias.defpsist)
        {
            found.extend(alias.target.as_deref().map(|target| (target, &**name)));
            if let Some(structure) = self.refuses_persistent(name) {
                self.persistent_default(
                    &format!("alias {name}"),
                    structure,
                    self.place("alias", name, "defpsist"),
                );
            }
        }
        found
    }

    fn review_definition(
        &mut self,
        name: &'a str,
        queue: &'a QueueDefinition,
    ) -> Option<Shared<'a>> {
        if let Err(error) = queue.check() {
            let at = self.place("queue", name, error.attribute);
            let message = format!(
                "queue {name} needs another {}",
                error.attribute.to_uppercase()
            );
            self.findings.push(Code::BadDefinition.at(
                at,
                message,
                "MQ refuses the definition",
                error.remedy,
            ));
        }
        let structure_name = queue.structure()?;
        let Some(structure) = self.layout.structures.get(structure_name) else {
            self.findings.push(Code::UndefinedStructure.at(
                self.place("queue", name, "cfstruct"),
                format!("queue {name} is on structure {structure_name}, which is not defined"),
                "z/OS would make it at CFLEVEL(1), with no persistent messages, or refuse the queue",
                format!("add DEFINE CFSTRUCT({structure_name}), or correct the name"),
            ));
            return None;
        };
        if queue.indxtype == IndexType::GroupId && structure.cflevel < 3 {
            let message = format!(
                "queue {name} has INDXTYPE(GROUPID), and structure {structure_name} is below CFLEVEL(3)"
            );
            self.findings.push(Code::LevelTooLow.at(
                self.place("queue", name, "indxtype"),
                message,
                "MQ refuses the definition",
                "use CFLEVEL(5)",
            ));
        }
        Some(Shared {
            name,
            queue,
            structure_name,
            structure,
        })
    }

    fn review_backout_queue(&mut self, name: &str, queue: &'a QueueDefinition) {
        for (target, role, attribute) in side_queues(queue) {
            // Nothing persistent can come from a queue that takes nothing persistent.
            let may_be_persistent = self
                .layout
                .structure_of(name)
                .is_none_or(|(_, structure)| structure.recover);
            if may_be_persistent || self.refuses_persistent(target).is_none() {
                let consequence = "a persistent poison message cannot be moved there (2048), so it is delivered for ever";
                let role = format!("the {role} queue of {name}");
                let at = self.place("queue", name, attribute);
                self.review_target(target, &role, at, Code::BackoutQueue, consequence);
            }
        }
    }

    fn review_target(
        &mut self,
        target: &'a QueueName,
        role: &str,
        at: &Origin,
        code: Code,
        consequence: &str,
    ) {
        let is_known = || self.layout.kind_of(target).is_some();
        if let Some(structure) = self.refuses_persistent(target) {
            let message =
                format!("{target}, {role}, is on the non-recoverable structure {structure}");
            self.findings.push(code.at(
                at,
                message,
                consequence,
                "move it to a structure with RECOVER(YES)",
            ));
        } else if !is_known() && !target.starts_with("SYSTEM.") {
            let message = format!("{target}, {role}, is not defined in these files");
            self.findings.push(Code::UndefinedQueue.at(
                at,
                message,
                "plexq cannot tell whether it takes persistent messages",
                "give the file that defines it",
            ));
        }
    }

    fn persistent_default(&mut self, what: &str, structure: &str, at: &Origin) {
        self.findings.push(Code::PersistentDefault.at(
            at,
            format!("{what} has DEFPSIST(YES) on the non-recoverable structure {structure}"),
            "it defines cleanly, and then every put that takes the default gets 2048",
            format!("use DEFPSIST(NO), or a structure with RECOVER(YES) in place of {structure}"),
        ));
    }

    /// Flows say what a queue carries. Without any, only its defaults hint at it.
    fn review_persistence(
        &mut self,
        Shared {
            name,
            queue,
            structure_name,
            structure,
        }: Shared,
        persistent_alias: Option<&str>,
        takes_any: bool,
    ) {
        let flows = self.flows.get(name).map_or(&[][..], Vec::as_slice);
        let [transient, persistent] = [false, true].map(|kind| {
            flows
                .iter()
                .find(|(flow, _)| flow.persistent == kind)
                .copied()
        });
        if !structure.recover {
            if let Some((flow, at)) = persistent {
                let message = format!(
                    "flow `{}` is persistent, and {name} is on the non-recoverable structure {structure_name}",
                    flow.name
                );
                self.findings.push(Code::PersistentDefault.at(
                    at,
                    message,
                    "every put gets 2048, and the server that makes it loops",
                    "move the queue to a recoverable structure",
                ));
            }
            if queue.defpsist {
                self.persistent_default(
                    &format!("queue {name}"),
                    structure_name,
                    self.place("queue", name, "defpsist"),
                );
            }
            return;
        }
        let evidence = match (transient, persistent, persistent_alias) {
            (Some((first, _)), Some((second, _)), _) => {
                Some(format!("flows `{}` and `{}`", first.name, second.name))
            }
            (None, None, Some(alias)) if !queue.defpsist => Some(format!(
                "its own DEFPSIST(NO) and the DEFPSIST(YES) of alias {alias}"
            )),
            _ => None,
        };
        let is_transient = if flows.is_empty() {
            !(queue.defpsist
                || takes_any
                || queue.usage == QueueUsage::Transmission
                || name.starts_with("SYSTEM."))
        } else {
            persistent.is_none()
        };
        match evidence {
            _ if !queue.mixed_reason.is_empty() => {}
            Some(evidence) => self.findings.push(Code::MixedPersistence.at(
                self.place("queue", name, ""),
                format!("queue {name} mixes persistent and non-persistent messages, going by {evidence}"),
                "its non-persistent messages wait behind log forces, and for every recovery",
                "split it in two, or say why not with `mixed_reason` in a scenario",
            )),
            None if is_transient => self.findings.push(Code::WaitsForRecovery.at(
                self.place("queue", name, "cfstruct"),
                format!(
                    "queue {name} {} and is on the recoverable structure {structure_name}",
                    if flows.is_empty() { "has DEFPSIST(NO)" } else { "carries only non-persistent messages" }
                ),
                "after a failure it waits for the whole recovery, and still comes back empty",
                "if no application puts persistent messages on it, move it to a structure with RECOVER(NO)",
            )),
            None => {}
        }
    }

    fn review_input(&mut self, Shared { name, queue, .. }: Shared) {
        let servers: u32 = self
            .flows
            .get(name)
            .into_iter()
            .flatten()
            .map(|(flow, _)| flow.servers.highest())
            .sum();
        if servers > 1 && !queue.share {
            let message = format!("queue {name} has {servers} servers and is NOSHARE");
            self.findings.push(Code::ExclusiveInput.at(
                self.place("queue", name, "share"),
                message,
                "all but one in the whole group get 2042",
                "use SHARE",
            ));
        }
    }

    /// Limits that a site chose get a finding each. Those left at IBM's default share one.
    fn review_room(&mut self, queues: &[Shared]) {
        let Shared {
            structure_name,
            structure,
            ..
        } = queues[0];
        let default = QueueDefinition::ibm_default();
        let too_long = queues.iter().filter(|shared| {
            structure.offloads_to().is_none() && shared.queue.maxmsgl > MAX_IN_FACILITY_BYTES
        });
        let (unchosen, chosen): (Vec<&Shared>, Vec<_>) =
            too_long.partition(|shared| shared.queue.maxmsgl == default.maxmsgl);
        for sharing in chosen
            .chunks(1)
            .chain([&unchosen[..]])
            .filter(|sharing| !sharing.is_empty())
        {
            self.findings.push(Code::NoLongMessages.at(
                self.place("queue", sharing[0].name, "maxmsgl"),
                format!(
                    "MAXMSGL({}) on {} is too long for the CFLEVEL({}) of structure {structure_name}",
                    sharing[0].queue.maxmsgl,
                    listed(sharing),
                    structure.cflevel
                ),
                "a message over 63 KiB gets 2366",
                "use CFLEVEL(5), or MAXMSGL(64512)",
            ));
        }
        let from_scenario = self
            .places
            .find("structure", structure_name, "")
            .is_some_and(|at| !at.source.text.is_empty());
        if !from_scenario
            && self
                .places
                .stated("structure", structure_name, "size")
                .is_none()
        {
            return;
        }
        let too_deep = queues
            .iter()
            .filter(|shared| f64::from(shared.queue.maxdepth) > self.room_for(shared));
        let (unchosen, chosen): (Vec<&Shared>, Vec<_>) =
            too_deep.partition(|shared| shared.queue.maxdepth == default.maxdepth);
        let unchosen = if queues.len() > 1 { &unchosen[..] } else { &[] };
        for sharing in chosen
            .chunks(1)
            .chain([unchosen])
            .filter(|sharing| !sharing.is_empty())
        {
            let size = ByteSize(if structure.allowautoalt {
                structure.size
            } else {
                structure.starting_size()
            });
            let room = self.room_for(sharing[0]);
            self.findings.push(Code::MaxDepthTooHigh.at(
                self.place("queue", sharing[0].name, "maxdepth"),
                format!("MAXDEPTH({}) on {} is more than the {room:.0} messages that structure {structure_name} holds in {size}", sharing[0].queue.maxdepth, listed(sharing)),
                "a backlog fills the structure before the queue, and then every queue on it gets 2192",
                "lower MAXDEPTH, or make the structure larger",
            ));
        }
    }

    /// Without flows to give their sizes, the most messages of any size.
    fn room_for(
        &self,
        Shared {
            name, structure, ..
        }: &Shared,
    ) -> f64 {
        match self.flows.get(name) {
            Some(flows) => {
                let sizes = flows
                    .iter()
                    .flat_map(|(flow, _)| &flow.size.0)
                    .map(|&(length, share)| (length, share / flows.len() as f64));
                capacity(structure, &sizes.collect::<Vec<_>>())
            }
            None if structure.allowautoalt => {
                Room::of_structure(structure.size, 2.0).entries as f64
            }
            None => Room::of_structure(structure.starting_size(), STARTING_RATIO).entries as f64,
        }
    }
}

fn listed(queues: &[&Shared]) -> String {
    abridged(
        queues.iter().map(|shared| shared.name.to_owned()).collect(),
        NAMES_SHOWN,
        ", ",
    )
}

/// Where its failed messages go, each with its role and the attribute that names it.
fn side_queues(
    queue: &QueueDefinition,
) -> impl Iterator<Item = (&QueueName, &'static str, &'static str)> {
    let of_policy = queue.retry.iter().flat_map(|policy| {
        [
            (&policy.error_queue, "error", "retry"),
            (&policy.poison_queue, "poison", "retry"),
        ]
    });
    of_policy
        .chain([(&queue.boqname, "back-out", "boqname")])
        .filter_map(|(target, role, key)| Some((target.as_ref()?, role, key)))
}

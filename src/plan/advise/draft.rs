//! A layout on its way to being a proposal, and the moves that can be made on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{
    demand::Demand,
    names::listed,
    queues::{alias_for, is_left_alone, takers_of_persistent},
    structures::{duplex, new_homes, resize, widen},
};
use crate::{
    model::{
        definition::{
            ConnectivityLoss, Duplex, MAX_PREFLIST, QueueDefinition, StructureDefinition,
        },
        id::MAX_MEMBERS,
        name::{ADMIN_STRUCTURE, FacilityName, MemberName, QueueName, StructureName},
        space::admin_bytes,
    },
    scenario::{curve::Curve, plan::Plan},
};

/// A new structure holds its deepest backlog and this much of its peak load, or the shorter time if memory is short.
pub(super) const RIDE_OUT_S: [f64; 2] = [600.0, 30.0];
/// A queue with this share of its structure's backup is deep.
const DEEP_SHARE: f64 = 0.2;

#[derive(Clone)]
pub(super) struct Draft {
    pub plan: Plan,
    pub changes: Vec<String>,
    /// What a change makes worse that no figure shows.
    pub costs: Vec<String>,
    /// Why a move could not be made.
    pub obstacles: Vec<String>,
    /// The structures whose queues have changed, and so whose sizes may.
    touched: BTreeSet<StructureName>,
    /// By new structure: those of today that its queues come from.
    pub origins: BTreeMap<StructureName, BTreeSet<StructureName>>,
    /// What the outages rest on that the scenario does not state.
    pub guesses: Vec<String>,
}

/// How the non-persistent messages of a queue that must stay may be sent to a new one.
#[derive(Clone, Copy)]
pub(super) struct Splitting {
    pub by_aliases: bool,
    pub by_applications: bool,
}

impl Draft {
    pub fn of(today: &Plan) -> Self {
        Self {
            plan: Plan {
                name: "proposed".to_owned(),
                ..today.clone()
            },
            changes: Vec::new(),
            costs: Vec::new(),
            obstacles: Vec::new(),
            touched: BTreeSet::new(),
            origins: BTreeMap::new(),
            guesses: Vec::new(),
        }
    }

    /// Mends what `check` would call errors.
    pub fn repair(&mut self, demand: &Demand) {
        let layout = &self.plan.layout;
        let is_exposed = |name: &QueueName| {
            layout
                .structure_of(name)
                .is_some_and(|(_, structure)| !structure.recover)
        };
        let stranded = takers_of_persistent(&self.plan)
            .into_iter()
            .filter(is_exposed);
        let (spared, stranded): (BTreeSet<_>, BTreeSet<_>) =
            stranded.partition(|name| is_left_alone(layout, name));
        if !spared.is_empty() {
            self.add_obstacle(format!(
                "Persistent messages get 2048 on {}. MQ's own and transmission queues are for you to move.",
                listed(&spared)
            ));
        }
        if !stranded.is_empty() {
            let homes = self.rehouse(&stranded, "PERSIST", |new| new.recover = true, demand);
            self.changes.push(format!(
                "Move {} to the recoverable {homes}: today its persistent messages get 2048.",
                listed(&stranded)
            ));
        }
        self.fit_admin_structure();
    }

    fn fit_admin_structure(&mut self) {
        let needed = admin_bytes(self.plan.group.members.len());
        if self
            .plan
            .layout
            .admin
            .size
            .take_if(|size| *size < needed)
            .is_some()
        {
            self.changes.push(
                "Enlarge the admin structure, which is too small for the members.".to_owned(),
            );
        }
    }

    /// Takes the chosen non-persistent flows off recoverable structures, splitting the queues that must stay as far as
    /// `splitting` allows.
    pub fn segregate(
        &mut self,
        is_chosen: &dyn Fn(usize) -> bool,
        splitting: Splitting,
        demand: &Demand,
    ) {
        let staying = takers_of_persistent(&self.plan);
        let today = self.plan.clone();
        let mut moved = BTreeSet::new();
        let mut split = Vec::new();
        let mut excused = Vec::new();
        let mut spared = Vec::new();
        let mut queues = BTreeMap::<_, Vec<usize>>::new();
        for (index, flow) in today.flows.iter().enumerate() {
            queues.entry(today.queue_of(flow)).or_default().push(index);
        }
        for (&name, flows) in &queues {
            let mut transient = flows.clone();
            transient.retain(|&flow| !today.flows[flow].persistent);
            let is_recovered = today
                .layout
                .structure_of(name)
                .is_some_and(|(_, structure)| structure.recover);
            if !is_recovered || !transient.iter().any(|&flow| is_chosen(flow)) {
                continue;
            }
            let aliases: Option<Vec<_>> = transient
                .iter()
                .map(|&flow| alias_for(&today, &today.flows[flow]))
                .collect();
            let aliases = aliases.filter(|_| splitting.by_aliases);
            if is_left_alone(&today.layout, name) {
                spared.push(name);
            } else if !today.layout.queues[name].mixed_reason.is_empty() {
                excused.push(name);
            } else if !staying.contains(name) {
                moved.insert(name.clone());
            } else if let Some(aliases) = aliases {
                let new = self.split(name, flows, &transient);
                self.repoint(&today, &transient, &aliases, &new);
                moved.insert(new);
            } else if splitting.by_applications {
                moved.insert(self.split(name, flows, &transient));
                split.push(name);
            }
        }
        if !excused.is_empty() {
            self.add_obstacle(format!(
                "Left as they are, because each has a mixed_reason: {}.",
                listed(excused)
            ));
        }
        if !spared.is_empty() {
            self.add_obstacle(format!(
                "Left as they are, being MQ's own or transmission queues: {}.",
                listed(spared)
            ));
        }
        if !split.is_empty() {
            self.changes.push(format!(
                "Split {}, which persistent messages can reach, so that non-persistent ones have a queue of their own.",
                listed(split)
            ));
        }
        if !moved.is_empty() {
            let homes = self.rehouse(&moved, "NONPERSIST", |new| new.recover = false, demand);
            self.changes.push(format!(
                "Move {} to the non-recoverable {homes}, so as not to wait for a recovery.",
                listed(&moved)
            ));
        }
    }

    fn add_obstacle(&mut self, obstacle: String) {
        if !self.obstacles.contains(&obstacle) {
            self.obstacles.push(obstacle);
        }
    }

    /// Has each of the flows reach `new` through its alias.
    fn repoint(&mut self, today: &Plan, flows: &[usize], aliases: &[&QueueName], new: &QueueName) {
        for (&flow, &name) in flows.iter().zip(aliases) {
            let queue = &today.flows[flow].queue;
            if queue != name {
                self.guesses.push(format!(
                    "This assumes that the non-persistent puts to {queue} come through {name}, which SMF cannot show. \
                     A program that names {queue} itself still waits for its recovery."
                ));
            }
            self.plan.flows[flow].queue = name.clone();
            if let Some(alias) = self.plan.layout.aliases.get_mut(name) {
                alias.target = Some(new.clone());
            }
        }
        let aliases: BTreeSet<_> = aliases.iter().copied().collect();
        self.changes.push(format!(
            "Point the alias {} at a new queue, {new}, so that no program that puts need change.",
            listed(aliases)
        ));
    }

    /// Each side keeps its own servers, and gets one if it had none of them.
    fn split(&mut self, name: &QueueName, flows: &[usize], transient: &[usize]) -> QueueName {
        let Plan {
            layout,
            flows: all,
            set,
            ..
        } = &mut self.plan;
        let endings =
            std::iter::once(".NP".to_owned()).chain((2..).map(|number| format!(".NP{number}")));
        let mut names = endings.filter_map(|ending| {
            format!("{}{ending}", &name[..name.len().min(48 - ending.len())])
                .parse::<QueueName>()
                .ok()
        });
        let new = names
            .find(|name| layout.kind_of(name).is_none())
            .expect("there are more numbers than queues");
        layout.queues.insert(
            new.clone(),
            QueueDefinition {
                defpsist: false,
                ..layout.queues[name].clone()
            },
        );
        let most = flows
            .iter()
            .map(|&flow| &all[flow].servers)
            .max_by_key(|servers| servers.highest());
        let total = || Curve::constant(flows.iter().map(|&flow| all[flow].servers.highest()).sum());
        let servers = most
            .filter(|servers| servers.varies())
            .cloned()
            .unwrap_or_else(total);
        for &flow in transient.iter() {
            all[flow].queue = new.clone();
        }
        let persistent: Vec<_> = flows
            .iter()
            .copied()
            .filter(|flow| !transient.contains(flow))
            .collect();
        for side in [transient, &persistent] {
            if let Some(&first) = side
                .first()
                .filter(|_| side.iter().all(|&flow| all[flow].servers.highest() == 0))
            {
                all[first].servers = servers.clone();
                set.insert(
                    format!("flows.{}.servers", all[first].name),
                    servers.written(),
                );
            }
        }
        new
    }

    /// Keeps the members up when a facility fails.
    pub fn tolerate(&mut self) {
        let layout = &mut self.plan.layout;
        let mut changed = Vec::new();
        if !layout.qmgr.tolerates_loss() {
            layout.qmgr.cfconlos = ConnectivityLoss::Tolerate;
            changed.push("the members".to_owned());
        }
        for (name, structure) in layout
            .structures
            .iter_mut()
            .filter(|(_, one)| !one.tolerates_loss(&layout.qmgr))
        {
            (structure.cflevel, structure.cfconlos) = (5, ConnectivityLoss::Tolerate);
            changed.push(name.to_string());
        }
        if !changed.is_empty() {
            self.changes.push(format!(
                "Give {} CFCONLOS(TOLERATE), so that losing a facility does not end the members.",
                listed(&changed)
            ));
        }
    }

    pub fn automate(&mut self, missed: &[bool]) {
        let mut changed = Vec::new();
        for name in self.structures_of(missed).into_keys() {
            if let Some(structure) = self
                .plan
                .layout
                .structures
                .get_mut(&name)
                .filter(|structure| structure.recover && !structure.recovers_automatically())
            {
                (structure.cflevel, structure.recauto, structure.cfconlos) =
                    (5, true, ConnectivityLoss::Tolerate);
                changed.push(name);
            }
        }
        if !changed.is_empty() {
            self.changes.push(format!(
                "Have {} recover without an operator.",
                listed(&changed)
            ));
        }
    }

    /// Moves deep queues away from the queues that miss their targets. A busy queue gains nothing from that, since
    /// every recovery reads the whole of each log.
    pub fn isolate_deep_queues(&mut self, missed: &[bool], demand: &Demand) {
        let mut bytes = BTreeMap::<_, f64>::new();
        for (flow, held) in demand.backup_bytes(&self.plan) {
            *bytes.entry(self.plan.queue_of(flow)).or_default() += held;
        }
        let mut deep = BTreeSet::new();
        for (structure, missing) in self.structures_of(missed) {
            let own = || {
                bytes.iter().filter(|(queue, _)| {
                    self.plan.layout.queues[**queue].structure() == Some(&structure)
                })
            };
            let total: f64 = own().map(|(_, bytes)| bytes).sum();
            let found: Vec<_> = own()
                .filter(|&(queue, &bytes)| {
                    bytes > total * DEEP_SHARE && !is_left_alone(&self.plan.layout, queue)
                })
                .map(|(&queue, _)| queue.clone())
                .collect();
            if missing.iter().any(|queue| !found.contains(queue)) {
                deep.extend(found);
            }
        }
        if !deep.is_empty() {
            let homes = self.rehouse(&deep, "DEEP", |_| {}, demand);
            self.changes.push(format!(
                "Move the deep {} to {homes}, so that others do not wait for its restore.",
                listed(&deep)
            ));
        }
    }

    pub fn back_up_every(&mut self, interval: Duration) {
        if self
            .plan
            .run
            .backup_every
            .is_some_and(|before| before <= interval)
        {
            return;
        }
        self.plan.set_backup_interval(interval);
        let written = humantime::format_duration(interval).to_string();
        self.changes.push(format!(
            "Back up every {written}, so that there is less log to read."
        ));
        self.plan.set.insert("run.backup_every".to_owned(), written);
    }

    /// Adds a member that does nothing but back up. A recovery then need not read the other structures' backups.
    pub fn add_backup_member(&mut self) {
        let members = &mut self.plan.group.members;
        let spare = MemberName::numbered(MAX_MEMBERS + 1)
            .into_iter()
            .find(|name| !members.contains(name));
        let Some(spare) =
            spare.filter(|_| members.len() < MAX_MEMBERS && self.plan.run.backup_member.is_none())
        else {
            return;
        };
        self.plan.run.backup_member = Some(members.len());
        members.push(spare.clone());
        let names: Vec<_> = members.iter().map(|name| format!("\"{name}\"")).collect();
        self.plan.group.other_log.push(Curve::constant(0.0));
        self.plan.set.insert(
            "group.members".to_owned(),
            format!("[{}]", names.join(", ")),
        );
        self.plan
            .set
            .insert("run.backup_member".to_owned(), spare.to_string());
        self.changes.push(format!(
            "Add a member, for which {spare} is a made-up name, that only takes the backups, so that they do not lengthen the working logs."
        ));
        self.fit_admin_structure();
    }

    /// Lets the structures that never come back, and the admin structure, be allocated in any facility.
    pub fn widen_preflists(&mut self, endless: &[bool]) {
        let homeless = self.structures_of(endless);
        let layout = &mut self.plan.layout;
        let lists = layout
            .structures
            .iter_mut()
            .filter(|(name, _)| homeless.contains_key(*name));
        let lists = lists.map(|(name, one)| (name.to_string(), &mut one.preflist));
        let mut widened = Vec::new();
        for (name, preflist) in
            lists.chain([(ADMIN_STRUCTURE.to_owned(), &mut layout.admin.preflist)])
        {
            if widen(preflist, layout.facilities.keys()) {
                widened.push(name);
            }
        }
        if !widened.is_empty() {
            self.changes.push(format!(
                "Add the other facilities to the PREFLIST of {}, so that there is somewhere to go after a failure.",
                listed(&widened)
            ));
        }
    }

    /// Puts the structure with the largest backup in another facility than the one that fails, if it holds up others.
    pub fn separate(&mut self, failing: &FacilityName, missed: &[bool], demand: &Demand) {
        let layout = &self.plan.layout;
        let Some(other) = layout
            .facilities
            .keys()
            .find(|name| *name != failing)
            .cloned()
        else {
            return;
        };
        let is_there = |one: &StructureDefinition| {
            one.duplex != Duplex::Enabled
                && one.preflist.first().or(layout.facilities.keys().next()) == Some(failing)
        };
        let mut bytes = BTreeMap::<StructureName, f64>::new();
        for (flow, held) in demand.backup_bytes(&self.plan) {
            if let Some((name, _)) = layout
                .structure_of(&flow.queue)
                .filter(|(_, one)| is_there(one))
            {
                *bytes.entry(name.clone()).or_default() += held;
            }
        }
        let missing = self.structures_of(missed);
        let Some((deepest, _)) = bytes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return;
        };
        // For its own queues that would only choose another failure to suffer from.
        if missing.is_empty() || missing.contains_key(&deepest) {
            return;
        }
        if let Some(structure) = self.plan.layout.structures.get_mut(&deepest) {
            structure
                .preflist
                .retain(|name| *name != other && name != failing);
            structure
                .preflist
                .splice(..0, [other.clone(), failing.clone()]);
            structure.preflist.truncate(MAX_PREFLIST);
        }
        self.changes.push(format!(
            "Put {other} first in the PREFLIST of {deepest}, so that others do not wait for its restore."
        ));
        self.costs.push(format!(
            "{deepest} then fails with {other}, whose failure the scenario does not have."
        ));
    }

    /// Duplexes the structures of the queues that miss their targets. With `apart`, those queues first leave any
    /// neighbours that need not pay for it.
    pub fn duplex(&mut self, missed: &[bool], apart: bool, demand: &Demand) {
        let mut structures = self.structures_of(missed);
        structures.retain(|name, _| self.plan.layout.structures[name].duplex != Duplex::Enabled);
        if !structures.is_empty() && self.plan.layout.facilities.len() < 2 {
            return self.add_obstacle("Duplexing needs a second facility.".to_owned());
        }
        let mut in_place = Vec::new();
        for (name, missing) in structures {
            let layout = &self.plan.layout;
            let mut queues = self.plan.flows.iter().map(|flow| self.plan.queue_of(flow));
            let has_others = queues.any(|queue| {
                layout.queues[queue].structure() == Some(&name) && !missing.contains(queue)
            });
            if !apart || !has_others || missing.iter().any(|queue| is_left_alone(layout, queue)) {
                in_place.push(name);
                continue;
            }
            let facilities = layout.facilities.clone();
            let duplexed = |new: &mut StructureDefinition| duplex(new, facilities.keys());
            let homes = self.rehouse(&missing, "DUPLEXED", duplexed, demand);
            self.changes.push(format!(
                "Move {} to the duplexed {homes}, which rides through the loss of a copy.",
                listed(&missing)
            ));
        }
        if in_place.is_empty() {
            return;
        }
        self.changes.push(format!(
            "Duplex {}, to ride through the loss of a copy.",
            listed(&in_place)
        ));
        let layout = &mut self.plan.layout;
        for (_, structure) in layout
            .structures
            .iter_mut()
            .filter(|(name, _)| in_place.contains(name))
        {
            duplex(structure, layout.facilities.keys());
        }
        self.touched.extend(in_place);
    }

    /// By structure: its queues that have a flow which misses its target.
    fn structures_of(&self, missed: &[bool]) -> BTreeMap<StructureName, BTreeSet<QueueName>> {
        let mut structures = BTreeMap::<_, BTreeSet<_>>::new();
        for (flow, _) in self
            .plan
            .flows
            .iter()
            .zip(missed)
            .filter(|&(_, &missed)| missed)
        {
            if let Some((name, _)) = self.plan.layout.structure_of(&flow.queue) {
                structures
                    .entry(name.clone())
                    .or_default()
                    .insert(self.plan.queue_of(flow).clone());
            }
        }
        structures
    }

    /// Puts the queues on new structures, and names those. Each is like the one that its queues leave, but for `adapt`.
    fn rehouse(
        &mut self,
        queues: &BTreeSet<QueueName>,
        stem: &str,
        adapt: impl Fn(&mut StructureDefinition),
        demand: &Demand,
    ) -> String {
        let mut homes = Vec::new();
        for (pattern, queues) in new_homes(&self.plan.layout, queues, adapt) {
            let layout = &mut self.plan.layout;
            let mut names =
                (1..).filter_map(|number| format!("{stem}{number}").parse::<StructureName>().ok());
            let name = names
                .find(|name| !layout.structures.contains_key(name))
                .expect("there are more numbers than structures");
            let mut origins = BTreeSet::new();
            for queue in queues {
                let queue = layout.queues.get_mut(queue);
                let Some(former) = queue.and_then(|queue| queue.cfstruct.replace(name.clone()))
                else {
                    continue;
                };
                match self.origins.get(&former) {
                    Some(earlier) => origins.extend(earlier.iter().cloned()),
                    None => _ = origins.insert(former.clone()),
                }
                self.touched.insert(former);
            }
            self.origins.insert(name.clone(), origins);
            layout.structures.insert(name.clone(), pattern);
            resize(&mut self.plan, &name, RIDE_OUT_S[0], demand);
            self.touched.insert(name.clone());
            homes.push(name);
        }
        listed(&homes)
    }

    pub fn touched(&self) -> &BTreeSet<StructureName> {
        &self.touched
    }
}

//! A layout on its way to being a proposal, and the moves that can be made on it.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use crate::{
    forecast::Outlook,
    model::{
        definition::{ConnectivityLoss, Duplex, QueueDefinition, StructureDefinition},
        layout::MAX_QUEUES_PER_STRUCTURE,
        name::{QueueName, StructureName},
        space::{ControlStorage, admin_bytes},
        text::abridged,
        units::{GIB, MIB},
    },
    plan::size::size_for,
    scenario::{curve::Curve, plan::Plan, timetable::Timetable},
};

/// A new structure holds its deepest backlog and this much of its peak load, or the shorter time if memory is short.
const RIDE_OUT_S: [f64; 2] = [600.0, 30.0];
const SIZE_STEP: u64 = 64 * MIB;
/// A queue with this share of its structure's backup is deep.
const DEEP_SHARE: f64 = 0.2;
const NAMES_SHOWN: usize = 6;

/// What today's flows ask of a structure, wherever they are put.
pub(super) struct Demand {
    /// By flow: the most of its messages that wait at once, and its highest rate with what `next` brings it.
    held: Vec<f64>,
    peak_rates: Vec<f64>,
    control: ControlStorage,
}

#[derive(Clone)]
pub(super) struct Draft {
    pub plan: Plan,
    pub changes: Vec<String>,
    /// Why a move could not be made.
    pub obstacles: Vec<String>,
    /// The structures whose queues have changed, and so whose sizes may.
    touched: BTreeSet<StructureName>,
}

pub(super) fn listed<'a>(names: impl IntoIterator<Item = &'a (impl ToString + 'a)>) -> String {
    abridged(
        names.into_iter().map(ToString::to_string).collect(),
        NAMES_SHOWN,
        ", ",
    )
}

impl Demand {
    pub fn of(plan: &Plan, outlook: &Outlook, control: ControlStorage) -> Self {
        let mut peak_rates = vec![0.0; plan.flows.len()];
        for head in 0..plan.flows.len() {
            let rate = Timetable::of_rate(plan, head).most();
            for flow in plan.steps(head) {
                peak_rates[flow] += rate;
            }
        }
        let held = plan.flows.iter().enumerate().map(|(index, flow)| {
            let queue = outlook.classes.queue_of(index);
            let sharing = || outlook.classes.queues()[queue].flows.iter().copied();
            let standing: f64 = sharing()
                .map(|other| plan.flows[other].backlog as f64)
                .sum();
            let share = peak_rates[index]
                / sharing()
                    .map(|other| peak_rates[other])
                    .sum::<f64>()
                    .max(f64::MIN_POSITIVE);
            let arrived =
                (outlook.records.queues[queue].peak_depth - standing).max(0.0) * share.min(1.0);
            (flow.backlog as f64 + arrived).max(flow.peak_depth as f64)
        });
        Self {
            held: held.collect(),
            peak_rates,
            control,
        }
    }

    pub fn peak_rate(&self, flow: usize) -> f64 {
        self.peak_rates[flow]
    }
}

impl Draft {
    pub fn of(today: &Plan) -> Self {
        Self {
            plan: Plan {
                name: "proposed".to_owned(),
                ..today.clone()
            },
            changes: Vec::new(),
            obstacles: Vec::new(),
            touched: BTreeSet::new(),
        }
    }

    /// Mends what `check` would call errors.
    pub fn repair(&mut self, demand: &Demand) {
        let layout = &self.plan.layout;
        let members = self.plan.group.members.len();
        let is_exposed = |name: &QueueName| {
            layout
                .structure_of(name)
                .is_some_and(|(_, structure)| !structure.recover)
        };
        let stranded: BTreeSet<_> = self
            .takers_of_persistent()
            .into_iter()
            .filter(is_exposed)
            .collect();
        if !stranded.is_empty() {
            let homes = self.rehouse(
                &stranded,
                "PERSIST",
                StructureDefinition::recoverable(),
                demand,
            );
            self.changes.push(format!(
                "Move {} to the recoverable {homes}: today its persistent messages get 2048.",
                listed(&stranded)
            ));
        }
        if self
            .plan
            .layout
            .admin
            .size
            .take_if(|size| *size < admin_bytes(members))
            .is_some()
        {
            self.changes.push(
                "Enlarge the admin structure, which is too small for the members.".to_owned(),
            );
        }
    }

    /// The queues that persistent messages reach by a default, a back-out or a flow.
    fn takers_of_persistent(&self) -> BTreeSet<QueueName> {
        let layout = &self.plan.layout;
        let may_back_out = |(name, _): &(&QueueName, &QueueDefinition)| {
            layout
                .structure_of(name)
                .is_none_or(|(_, structure)| structure.recover)
        };
        let targets = layout
            .queues
            .iter()
            .filter(may_back_out)
            .filter_map(|(_, queue)| queue.boqname.as_ref())
            .chain(&layout.qmgr.deadq);
        let aliases = layout
            .aliases
            .iter()
            .filter(|(_, alias)| alias.defpsist)
            .map(|(name, _)| name);
        let defaults = layout
            .queues
            .iter()
            .filter(|(_, queue)| queue.defpsist)
            .map(|(name, _)| name);
        let flows = self
            .plan
            .flows
            .iter()
            .filter(|flow| flow.persistent)
            .map(|flow| &flow.queue);
        targets
            .chain(aliases)
            .chain(defaults)
            .chain(flows)
            .filter_map(|name| Some(layout.resolve(name)?.0.clone()))
            .collect()
    }

    /// Takes the chosen non-persistent flows off recoverable structures, splitting the queues that must stay.
    pub fn segregate(&mut self, is_chosen: &dyn Fn(usize) -> bool, demand: &Demand) {
        let staying = self.takers_of_persistent();
        let today = self.plan.clone();
        let mut moved = BTreeSet::new();
        let mut split = Vec::new();
        let mut excused = Vec::new();
        let mut queues = BTreeMap::<_, Vec<usize>>::new();
        for (index, flow) in today.flows.iter().enumerate() {
            queues.entry(today.queue_of(flow)).or_default().push(index);
        }
        for (&name, flows) in &queues {
            let transient: Vec<_> = flows
                .iter()
                .copied()
                .filter(|&flow| !today.flows[flow].persistent)
                .collect();
            if !transient.iter().any(|&flow| is_chosen(flow))
                || today
                    .layout
                    .structure_of(name)
                    .is_none_or(|(_, structure)| !structure.recover)
            {
                continue;
            }
            if !today.layout.queues[name].mixed_reason.is_empty() {
                excused.push(name);
            } else if staying.contains(name) {
                moved.insert(self.split(name, flows, &transient));
                split.push(name);
            } else {
                moved.insert(name.clone());
            }
        }
        if !excused.is_empty() {
            self.obstacles.push(format!(
                "Left as they are, because each has a mixed_reason: {}.",
                listed(excused)
            ));
        }
        if !split.is_empty() {
            self.changes.push(format!(
                "Split {}, which persistent messages can reach, so that non-persistent ones have a queue of their own.",
                listed(split)
            ));
        }
        if !moved.is_empty() {
            let homes = self.rehouse(
                &moved,
                "NONPERSIST",
                StructureDefinition::non_recoverable(),
                demand,
            );
            self.changes.push(format!(
                "Move {} to the non-recoverable {homes}, so as not to wait for a recovery.",
                listed(&moved)
            ));
        }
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
            .find(|name| layout.resolve(name).is_none() && !layout.aliases.contains_key(name))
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
        for (flow, held) in self
            .plan
            .flows
            .iter()
            .zip(&demand.held)
            .filter(|(flow, _)| flow.persistent)
        {
            *bytes.entry(self.plan.queue_of(flow)).or_default() += held * flow.size.mean();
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
                .filter(|&(_, &bytes)| bytes > total * DEEP_SHARE)
                .map(|(&queue, _)| queue.clone())
                .collect();
            if missing.iter().any(|queue| !found.contains(queue)) {
                deep.extend(found);
            }
        }
        if !deep.is_empty() {
            let homes = self.rehouse(&deep, "DEEP", StructureDefinition::recoverable(), demand);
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

    /// Duplexes the queues that miss their targets, apart from busy or deep neighbours that need not pay for it.
    pub fn duplex(&mut self, missed: &[bool], demand: &Demand) {
        let structures = self.structures_of(missed);
        if !structures.is_empty() && self.plan.layout.facilities.len() < 2 {
            return self
                .obstacles
                .push("Duplexing needs a second facility.".to_owned());
        }
        for (name, missing) in structures {
            let layout = &self.plan.layout;
            let has_others = self
                .plan
                .flows
                .iter()
                .map(|flow| self.plan.queue_of(flow))
                .any(|queue| {
                    layout.queues[queue].structure() == Some(&name) && !missing.contains(queue)
                });
            let duplexed = StructureDefinition {
                duplex: Duplex::Enabled,
                preflist: Vec::new(),
                ..layout.structures[&name].clone()
            };
            if has_others {
                let recover = duplexed.recover;
                let homes = self.rehouse(
                    &missing,
                    "DUPLEXED",
                    StructureDefinition {
                        duplex: Duplex::Enabled,
                        recover,
                        ..StructureDefinition::non_recoverable()
                    },
                    demand,
                );
                self.changes.push(format!(
                    "Move {} to the duplexed {homes}, which rides through the loss of a copy.",
                    listed(&missing)
                ));
            } else {
                let preflist = Some(layout.structures[&name].preflist.clone())
                    .filter(|listed| listed.len() > 1)
                    .unwrap_or_default();
                self.plan.layout.structures.insert(
                    name.clone(),
                    StructureDefinition {
                        preflist,
                        ..duplexed
                    },
                );
                self.changes.push(format!(
                    "Duplex {name}, so that it rides through the loss of a copy."
                ));
                self.touched.insert(name);
            }
        }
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

    /// Puts the queues on new structures like `pattern`, and names those.
    fn rehouse(
        &mut self,
        queues: &BTreeSet<QueueName>,
        stem: &str,
        pattern: StructureDefinition,
        demand: &Demand,
    ) -> String {
        let mut homes = Vec::new();
        for chunk in queues
            .iter()
            .collect::<Vec<_>>()
            .chunks(MAX_QUEUES_PER_STRUCTURE)
        {
            let layout = &mut self.plan.layout;
            let mut names =
                (1..).filter_map(|number| format!("{stem}{number}").parse::<StructureName>().ok());
            let name = names
                .find(|name| !layout.structures.contains_key(name))
                .expect("there are more numbers than structures");
            for (_, queue) in layout
                .queues
                .iter_mut()
                .filter(|(queue, _)| chunk.binary_search(queue).is_ok())
            {
                self.touched.extend(queue.cfstruct.replace(name.clone()));
            }
            layout.structures.insert(name.clone(), pattern.clone());
            self.plan.peaks.clear();
            self.resize(&name, RIDE_OUT_S[0], demand);
            self.touched.insert(name.clone());
            homes.push(name);
        }
        listed(&homes)
    }

    fn resize(&mut self, name: &StructureName, ride_out: f64, demand: &Demand) {
        let plan = &self.plan;
        let mut lengths = Vec::new();
        for (index, flow) in plan.flows.iter().enumerate() {
            if plan
                .layout
                .structure_of(&flow.queue)
                .is_some_and(|(home, _)| home == name)
            {
                let held = 1.1 * demand.held[index] + demand.peak_rates[index] * ride_out;
                lengths.extend(
                    flow.size
                        .0
                        .iter()
                        .map(|&(length, share)| (length, share * held)),
                );
            }
        }
        let structure = &plan.layout.structures[name];
        let size = size_for(structure, &lengths, demand.control)
            .map_or(1024 * GIB, |size| size.next_multiple_of(SIZE_STEP));
        let resized = StructureDefinition {
            size,
            initsize: None,
            ..structure.clone()
        };
        self.plan.layout.structures.insert(name.clone(), resized);
    }

    /// Itself with the structures that it touched cut ever smaller, for when memory is short.
    pub fn cuts(&self, demand: &Demand) -> impl Iterator<Item = Self> {
        RIDE_OUT_S.into_iter().filter_map(move |ride_out| {
            let mut cut = self.clone();
            let mut names = Vec::new();
            for name in &self.touched {
                let whole = &self.plan.layout.structures[name];
                cut.resize(name, ride_out, demand);
                if cut.plan.layout.structures[name].size < whole.starting_size() {
                    names.push(name);
                } else {
                    cut.plan
                        .layout
                        .structures
                        .insert(name.clone(), whole.clone());
                }
            }
            cut.changes.push(format!(
                "Cut {} to hold {ride_out:.0} s of load beyond the backlog, to fit the facilities.",
                listed(names.iter().copied())
            ));
            (!names.is_empty()).then_some(cut)
        })
    }
}

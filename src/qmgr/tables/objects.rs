//! The definitions, and the queues that they give: from a name to a list, and how each is open.

use std::{collections::BTreeMap, ops, sync::Arc};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::statistics::Activity;
use crate::{
    log::{amendment::Amendment, catalogue::Catalogue},
    model::{
        definition::{InputSharing, QueueDefinition},
        id::QueueId,
        index::{FacilityIndex, HandleIndex, Index, ListIndex, MemberIndex, Table},
        layout::{Counts, Layout, LayoutError},
        name::{FacilityName, QueueName, StructureName},
        reason::Reason,
        time::Time,
    },
    qmgr::request::Access,
};

pub(crate) struct Objects {
    catalogue: Arc<Catalogue>,
    /// Counts the changes of definition.
    revision: u64,
    /// The shared queues whose structures are defined, and the private ones that have been used. Each has the place
    /// that its list has in the facility.
    queues: Table<ListIndex, Queue>,
    shared: FxHashMap<QueueName, ListIndex>,
    /// Several members may each have a private queue of one name.
    private: FxHashMap<QueueName, SmallVec<[ListIndex; 2]>>,
    /// How many queues name each structure, defined or not.
    queues_on: BTreeMap<StructureName, usize>,
    frozen: Vec<ListIndex>,
    /// Those that have no list yet must not get one meanwhile.
    frozen_names: Vec<QueueName>,
}

pub(crate) struct Queue {
    name: QueueName,
    id: QueueId,
    definition: QueueDefinition,
    /// The member that has it, if it is private.
    owner: Option<MemberIndex>,
    /// The handle that it ends with, if it is temporary.
    creator: Option<HandleIndex>,
    opens: Opens,
    /// The entries that are locked while their messages are read from the log.
    being_read: u32,
    /// A write of the catalogue that needs it to stay as it is is under way.
    is_frozen: bool,
    peak_depth: u64,
    /// Nothing on it expires before this.
    soonest_expiry: Time,
    activity: Activity,
    /// The same, since RESET QSTATS.
    since_reset: Activity,
    reset_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Opens {
    pub all: u32,
    pub input: u32,
    pub output: u32,
    pub is_exclusive: bool,
}

impl Objects {
    pub fn new(catalogue: Catalogue) -> Self {
        Self {
            queues_on: catalogue.layout.queues_by_structure(),
            catalogue: Arc::new(catalogue),
            revision: 0,
            queues: Table::default(),
            shared: FxHashMap::default(),
            private: FxHashMap::default(),
            frozen: Vec::new(),
            frozen_names: Vec::new(),
        }
    }

    pub fn catalogue(&self) -> &Arc<Catalogue> {
        &self.catalogue
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.catalogue.layout
    }

    pub fn facility_name(&self, facility: FacilityIndex) -> &FacilityName {
        let name = self.layout().facilities.keys().nth(facility.get());
        name.expect("a group's facilities do not change")
    }

    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub fn set_catalogue(&mut self, catalogue: Catalogue) {
        self.queues_on = catalogue.layout.queues_by_structure();
        self.catalogue = Arc::new(catalogue);
        self.revision += 1;
    }

    /// It copies the catalogue only if someone is looking at it just now.
    pub fn amend(&mut self, amendment: &Amendment) {
        self.queues_on = self.queues_on_after(amendment);
        self.revision += u64::from(amendment.changes_definitions());
        Arc::make_mut(&mut self.catalogue).amend(amendment);
    }

    /// Whether the definitions would stay within MQ's limits on their numbers.
    pub fn check_limits_after(&self, amendment: &Amendment) -> Result<(), LayoutError> {
        let layout = self.layout();
        let counts = Counts {
            structures: count_after(&layout.structures, &amendment.structures),
            queues: count_after(&layout.queues, &amendment.queues),
            aliases: count_after(&layout.aliases, &amendment.aliases)
                + count_after(&layout.models, &amendment.models)
                + count_after(&layout.remotes, &amendment.remotes),
            facilities: layout.facilities.len(),
            queues_on: self.queues_on_after(amendment),
        };
        counts.check()
    }

    fn queues_on_after(&self, amendment: &Amendment) -> BTreeMap<StructureName, usize> {
        let mut queues_on = self.queues_on.clone();
        for (name, new) in &amendment.queues {
            let old = self.layout().queues.get(name);
            if let Some(structure) = old.and_then(QueueDefinition::structure) {
                *queues_on.entry(structure.clone()).or_default() -= 1;
            }
            if let Some(structure) = new.as_ref().and_then(QueueDefinition::structure) {
                *queues_on.entry(structure.clone()).or_default() += 1;
            }
        }
        queues_on.retain(|_, queues| *queues > 0);
        queues_on
    }

    pub fn add_queue(
        &mut self,
        name: &QueueName,
        id: QueueId,
        definition: &QueueDefinition,
        owner: Option<MemberIndex>,
    ) -> ListIndex {
        let index = self.queues.insert(Queue {
            name: name.clone(),
            id,
            definition: definition.clone(),
            owner,
            creator: None,
            opens: Opens::default(),
            being_read: 0,
            is_frozen: false,
            peak_depth: 0,
            soonest_expiry: Time::NEVER,
            activity: Activity::default(),
            since_reset: Activity::default(),
            reset_at: None,
        });
        if owner.is_some() {
            self.private.entry(name.clone()).or_default().push(index);
        } else {
            self.shared.insert(name.clone(), index);
        }
        index
    }

    pub fn remove_queue(&mut self, index: ListIndex) {
        let queue = self.queues.remove(index);
        if queue.owner.is_none() {
            self.shared.remove(&queue.name);
        } else if let Some(copies) = self.private.get_mut(&queue.name) {
            copies.retain(|copy| *copy != index);
            if copies.is_empty() {
                self.private.remove(&queue.name);
            }
        }
    }

    pub fn queues(&self) -> &Table<ListIndex, Queue> {
        &self.queues
    }

    pub fn queues_mut(&mut self) -> impl Iterator<Item = (ListIndex, &mut Queue)> {
        self.queues.iter_mut()
    }

    /// The shared queue of that very name.
    pub fn shared(&self, name: &str) -> Option<ListIndex> {
        self.shared.get(name).copied()
    }

    /// A member's private queue of that very name, if it has been used.
    pub fn private(&self, name: &str, member: MemberIndex) -> Option<ListIndex> {
        let mut copies = self.private.get(name)?.iter().copied();
        copies.find(|&copy| self.queues[copy].owner == Some(member))
    }

    /// Whichever of the two the member has.
    pub fn seen_by(&self, name: &str, member: MemberIndex) -> Option<ListIndex> {
        self.shared(name).or_else(|| self.private(name, member))
    }

    /// The shared queue of that very name, or every member's private one.
    pub fn named(&self, name: &str) -> SmallVec<[ListIndex; 2]> {
        let mut lists = self.private.get(name).cloned().unwrap_or_default();
        lists.extend(self.shared(name));
        lists
    }

    /// An alias's target, or else the name itself.
    pub fn base_of<'a>(&'a self, name: &'a str) -> &'a str {
        let alias = self.layout().aliases.get(name);
        alias
            .and_then(|alias| alias.target.as_deref())
            .unwrap_or(name)
    }

    pub fn freeze_name(&mut self, name: &QueueName) {
        self.frozen_names.push(name.clone());
    }

    pub fn is_name_frozen(&self, name: &QueueName) -> bool {
        self.frozen_names.contains(name)
    }

    pub fn freeze(&mut self, index: ListIndex) {
        self.queues[index].is_frozen = true;
        self.frozen.push(index);
    }

    pub fn thaw(&mut self) {
        self.frozen_names.clear();
        for index in self.frozen.drain(..) {
            self.queues[index].is_frozen = false;
        }
    }
}

/// `changes` has `None` for what is deleted.
fn count_after<N: Ord, D>(defined: &BTreeMap<N, D>, changes: &BTreeMap<N, Option<D>>) -> usize {
    let replaced = changes
        .keys()
        .filter(|name| defined.contains_key(name))
        .count();
    defined.len() - replaced + changes.values().flatten().count()
}

impl ops::Index<ListIndex> for Objects {
    type Output = Queue;

    #[inline]
    fn index(&self, index: ListIndex) -> &Queue {
        &self.queues[index]
    }
}

impl ops::IndexMut<ListIndex> for Objects {
    #[inline]
    fn index_mut(&mut self, index: ListIndex) -> &mut Queue {
        &mut self.queues[index]
    }
}

impl Queue {
    pub fn name(&self) -> &QueueName {
        &self.name
    }

    pub fn id(&self) -> QueueId {
        self.id
    }

    pub fn definition(&self) -> &QueueDefinition {
        &self.definition
    }

    pub fn owner(&self) -> Option<MemberIndex> {
        self.owner
    }

    #[inline]
    pub fn creator(&self) -> Option<HandleIndex> {
        self.creator
    }

    pub fn set_creator(&mut self, handle: HandleIndex) {
        self.creator = Some(handle);
    }

    pub fn opens(&self) -> Opens {
        self.opens
    }

    pub fn being_read(&self) -> u32 {
        self.being_read
    }

    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    pub fn peak_depth(&self) -> u64 {
        self.peak_depth
    }

    pub fn soonest_expiry(&self) -> Time {
        self.soonest_expiry
    }

    pub fn redefine(&mut self, definition: &QueueDefinition) {
        self.definition.clone_from(definition);
    }

    pub fn count_open(&mut self, access: Access) -> Result<(), Reason> {
        if self.is_frozen {
            return Err(Reason::ListInUse);
        }
        if access.is_consumers() {
            let is_exclusive = self.is_exclusive(access);
            if self.opens.is_exclusive || is_exclusive && self.opens.input > 0 {
                return Err(Reason::ObjectInUse);
            }
            self.opens.is_exclusive = is_exclusive;
            self.opens.input += 1;
        }
        if access.includes(Access::OUTPUT) {
            self.opens.output += 1;
        }
        self.opens.all += 1;
        Ok(())
    }

    fn is_exclusive(&self, input: Access) -> bool {
        if !self.definition.share || input.includes(Access::INPUT_EXCLUSIVE) {
            return true;
        }
        !input.includes(Access::INPUT_SHARED) && self.definition.defsopt == InputSharing::Exclusive
    }

    pub fn count_close(&mut self, access: Access) {
        if access.is_consumers() {
            self.opens.is_exclusive = false;
            self.opens.input -= 1;
        }
        if access.includes(Access::OUTPUT) {
            self.opens.output -= 1;
        }
        self.opens.all -= 1;
    }

    /// Its list has been lost, and with that its handles and their locks.
    pub fn forget_handles(&mut self) {
        self.opens = Opens::default();
        self.being_read = 0;
    }

    pub fn begin_reading(&mut self) {
        self.being_read += 1;
    }

    pub fn end_reading(&mut self) {
        self.being_read -= 1;
    }

    /// An entry has been added, which leaves it at `depth`.
    #[inline]
    pub fn note_entry(&mut self, depth: u64, deadline: Time) {
        self.peak_depth = self.peak_depth.max(depth);
        self.note_deadline(deadline);
    }

    #[inline]
    pub fn note_deadline(&mut self, deadline: Time) {
        self.soonest_expiry = self.soonest_expiry.min(deadline);
    }

    /// For a scan, which then notes the deadline of every entry that it leaves.
    pub fn forget_deadlines(&mut self) {
        self.soonest_expiry = Time::NEVER;
    }

    pub fn reset_peak(&mut self, depth: u64) {
        self.peak_depth = depth;
    }

    #[inline]
    pub fn count_put(&mut self, now: Time, depth: u64) {
        self.activity.count_put(now, depth);
        self.since_reset.count_put(now, depth);
    }

    #[inline]
    pub fn count_get(&mut self, now: Time) {
        self.activity.count_get(now);
        self.since_reset.count_get(now);
    }

    /// Its activity, whose counts then start afresh from `depth`.
    pub fn take_activity(&mut self, depth: u64) -> Activity {
        self.activity.take(depth)
    }

    /// Its activity since an operator last reset it, and when that was.
    pub fn operators_activity(
        &mut self,
        depth: u64,
        reset_at: Option<Time>,
    ) -> (Activity, Option<Time>) {
        if reset_at.is_none() {
            return (self.since_reset, self.reset_at);
        }
        (
            self.since_reset.take(depth),
            std::mem::replace(&mut self.reset_at, reset_at),
        )
    }
}

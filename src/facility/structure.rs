//! One list structure: its policy, its space, where it is and who is connected to it.

use super::{
    error::FacilityError,
    placement::Placement,
    space::{Space, Usage},
};
use crate::model::{
    definition::StructureDefinition,
    index::{IndexSet, ListIndex, MemberIndex},
    space::{ControlStorage, Residence, Room},
    time::Time,
    work::{Requests, Work},
};

pub(crate) struct Structure {
    policy: StructureDefinition,
    /// It changes whenever the structure loses its contents.
    epoch: u64,
    space: Space,
    /// The part of its space that a forecast's messages take.
    bulk: Usage,
    lists: Vec<ListIndex>,
    placement: Placement,
    /// When its last move ended, or will.
    paused_until: Time,
    /// The active members that can reach both it and the admin structure.
    reachable_by: IndexSet<MemberIndex>,
    /// The members that have connected since they started, and those that ever have.
    connected: IndexSet<MemberIndex>,
    used_by: IndexSet<MemberIndex>,
    requests: Requests,
    /// It stands for one member's own storage, which is in no facility and has no size.
    is_page_set: bool,
}

impl Structure {
    pub(super) fn new(
        policy: StructureDefinition,
        control_storage: ControlStorage,
        epoch: u64,
    ) -> Self {
        Self {
            space: Space::new(policy.starting_size(), control_storage),
            policy,
            epoch,
            bulk: Usage::default(),
            lists: Vec::new(),
            placement: Placement::Unplaced,
            paused_until: Time::default(),
            reachable_by: IndexSet::default(),
            connected: IndexSet::default(),
            used_by: IndexSet::default(),
            requests: Requests::default(),
            is_page_set: false,
        }
    }

    pub(super) fn page_set(control_storage: ControlStorage, epoch: u64) -> Self {
        let policy = StructureDefinition {
            fullthreshold: 0,
            ..StructureDefinition::recoverable()
        };
        Self {
            is_page_set: true,
            ..Self::new(policy, control_storage, epoch)
        }
    }

    #[inline]
    pub fn is_page_set(&self) -> bool {
        self.is_page_set
    }

    pub fn policy(&self) -> &StructureDefinition {
        &self.policy
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn bulk(&self) -> &Usage {
        &self.bulk
    }

    pub fn lists(&self) -> &[ListIndex] {
        &self.lists
    }

    pub fn placement(&self) -> Placement {
        self.placement
    }

    pub fn paused_until(&self) -> Time {
        self.paused_until
    }

    pub fn reachable_by(&self) -> IndexSet<MemberIndex> {
        self.reachable_by
    }

    pub fn connected(&self) -> IndexSet<MemberIndex> {
        self.connected
    }

    pub fn used_by(&self) -> IndexSet<MemberIndex> {
        self.used_by
    }

    pub fn requests(&self) -> Requests {
        self.requests
    }

    #[inline]
    pub fn is_past_threshold(&self) -> bool {
        self.space.is_past_threshold(&self.policy)
    }

    pub fn set_policy(&mut self, policy: &StructureDefinition) {
        if policy.size != self.policy.size || policy.initsize != self.policy.initsize {
            self.space.reallocate(policy.starting_size());
        }
        self.policy.clone_from(policy);
    }

    pub fn place(&mut self, placement: Placement) {
        self.placement = placement;
    }

    pub fn pause_until(&mut self, time: Time) {
        self.paused_until = time;
    }

    /// Ends any move, and the pause that goes with it.
    pub fn end_move(&mut self, now: Time) {
        self.placement = self.placement.arrived();
        self.paused_until = self.paused_until.min(now);
    }

    /// Says whether some member has lost its way to the structure.
    pub fn set_reachable_by(&mut self, members: IndexSet<MemberIndex>) -> bool {
        let before = std::mem::replace(&mut self.reachable_by, members);
        !before.is_within(members)
    }

    pub fn set_failed_data_sets(&mut self, owners: IndexSet<MemberIndex>) {
        self.space.set_failed_data_sets(owners);
    }

    pub(super) fn alter(&mut self, spare_bytes: u64) -> bool {
        let most_bytes = self
            .policy
            .size
            .min(self.space.bytes().saturating_add(spare_bytes));
        self.policy.allowautoalt && self.space.alter(self.policy.fullthreshold, most_bytes)
    }

    pub fn fit_contents(&mut self) {
        self.space.fit_contents();
    }

    /// Counts space for entries that it does not have.
    #[cfg(test)]
    pub fn leak(&mut self, entries: &[super::Entry<impl super::Content>]) {
        for entry in entries {
            self.space.used_mut().add(entry);
        }
    }

    pub(super) fn set_bulk(&mut self, bytes: u64, capacity: Room, bulk: Usage) {
        self.space.set_size(bytes, capacity);
        *self.space.used_mut() -= &self.bulk;
        *self.space.used_mut() += &bulk;
        self.bulk = bulk;
    }

    pub(super) fn set_connected(&mut self, members: IndexSet<MemberIndex>) {
        self.connected = members;
    }

    pub(super) fn connect(&mut self, member: MemberIndex) {
        self.connected.insert(member);
        self.used_by.insert(member);
    }

    #[inline]
    pub(super) fn admit(
        &mut self,
        length: u32,
        member: MemberIndex,
    ) -> Result<Residence, FacilityError> {
        if self.is_page_set {
            return Ok(Residence::FACILITY);
        }
        let admitted = self.space.admit(&self.policy, length, member);
        if admitted == Err(FacilityError::Full) {
            self.requests.structure_full += 1;
        }
        admitted
    }

    #[inline]
    pub(super) fn used_mut(&mut self) -> &mut Usage {
        self.space.used_mut()
    }

    pub(super) fn add_list(&mut self, list: ListIndex) {
        self.lists.push(list);
    }

    pub(super) fn remove_list(&mut self, list: ListIndex) {
        // Temporary queues come and go at the end, however many lie before them.
        if let Some(place) = self.lists.iter().rposition(|&other| other == list) {
            self.lists.remove(place);
        }
    }

    pub(super) fn begin_epoch(&mut self, epoch: u64) {
        self.epoch = epoch;
    }

    /// Gives what its contents took.
    pub(super) fn empty(&mut self) -> Usage {
        self.bulk = Usage::default();
        std::mem::take(self.space.used_mut())
    }

    #[inline]
    pub(super) fn count_read(&mut self, work: &mut Work) {
        self.requests.single_entry += 1;
        work.requests += 1;
    }

    #[inline]
    pub(super) fn count_update(&mut self, work: &mut Work) {
        self.requests.single_entry += 1;
        work.add_update(self.placement.is_duplexed());
    }

    pub(super) fn count_multiple_read(&mut self, work: &mut Work) {
        self.requests.multiple_entry += 1;
        work.requests += 1;
    }

    #[inline]
    pub(super) fn count_multiple_update(&mut self, work: &mut Work) {
        self.requests.multiple_entry += 1;
        work.add_update(self.placement.is_duplexed());
    }
}

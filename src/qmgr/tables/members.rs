//! The queue managers of the group, and whether each is running.

use std::ops;

use super::log_queue::LogQueue;
use crate::{
    log::error::StorageError,
    model::{
        index::{IndexSet, MemberIndex, Table},
        name::MemberName,
        reason::Reason,
    },
};

const MAX_CONNECTIONS_PER_MEMBER: usize = 32_767;

pub(crate) struct Members {
    table: Table<MemberIndex, Member>,
    active: IndexSet<MemberIndex>,
    /// Counts the starts of all members. A log takes nothing from an epoch that has been fenced.
    epochs: u64,
    /// Counts the connections that named no member, which go to each in turn.
    turns: usize,
    /// Where the last of the connections that keep together went.
    together: Option<MemberIndex>,
    has_changed: bool,
}

/// A member in one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MemberKey {
    pub index: MemberIndex,
    pub epoch: u64,
}

pub(crate) struct Member {
    name: MemberName,
    /// Of its latest start.
    epoch: u64,
    state: MemberState,
    /// `None` while it is active.
    ended_by: Option<EndedBy>,
    connections: usize,
    /// It takes no more connections, and stops once its applications have gone.
    is_quiescing: bool,
    log: LogQueue,
}

#[derive(Clone, Debug)]
pub(crate) enum MemberState {
    Active,
    /// Its log has yet to decide its last commits.
    Fenced,
    /// As `Fenced`, and the last try to seal its log gave this.
    Unsealed(StorageError),
    /// Down, with nothing left to recover.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EndedBy {
    Failure,
    Operator,
    /// It could not write its log.
    Log,
}

impl Members {
    /// None has started.
    pub fn new(names: &[MemberName]) -> Self {
        let stopped = |name: &MemberName| Member {
            name: name.clone(),
            epoch: 0,
            state: MemberState::Stopped,
            ended_by: None,
            connections: 0,
            is_quiescing: false,
            log: LogQueue::default(),
        };
        Self {
            table: names.iter().map(stopped).collect(),
            active: IndexSet::default(),
            epochs: 0,
            turns: 0,
            together: None,
            has_changed: false,
        }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn all(&self) -> IndexSet<MemberIndex> {
        self.table.indices()
    }

    pub fn active(&self) -> IndexSet<MemberIndex> {
        self.active
    }

    pub fn iter(&self) -> impl Iterator<Item = (MemberIndex, &Member)> {
        self.table.iter()
    }

    pub fn values(&self) -> impl Iterator<Item = &Member> {
        self.table.values()
    }

    pub fn named(&self, name: &str) -> Option<MemberIndex> {
        let (index, _) = self.iter().find(|(_, member)| *member.name == *name)?;
        Some(index)
    }

    pub fn key(&self, index: MemberIndex) -> MemberKey {
        MemberKey {
            index,
            epoch: self.table[index].epoch,
        }
    }

    #[inline]
    pub fn is_running(&self, member: MemberKey) -> bool {
        self.active.contains(member.index) && self.table[member.index].epoch == member.epoch
    }

    /// Whether the work that it left in that epoch has yet to be finished.
    pub fn needs_recovery(&self, member: MemberKey) -> bool {
        let is_fenced = matches!(
            self.table[member.index].state,
            MemberState::Fenced | MemberState::Unsealed(_)
        );
        is_fenced && self.key(member.index) == member
    }

    /// The one of `choices` whose turn it is.
    pub fn next_in_turn(&mut self, choices: IndexSet<MemberIndex>) -> Option<MemberIndex> {
        let turn = self.turns;
        self.turns += 1;
        choices
            .iter()
            .nth(turn.checked_rem(choices.len() as usize)?)
    }

    /// The one of `choices` that costs least. The last choice wins a tie, so that a member's return parts nobody.
    pub fn choose_together<Cost: Ord>(
        &mut self,
        choices: IndexSet<MemberIndex>,
        cost: impl Fn(MemberIndex) -> Cost,
    ) -> Option<MemberIndex> {
        let rank = |&member: &MemberIndex| (cost(member), Some(member) != self.together);
        self.together = Some(choices.iter().min_by_key(rank)?);
        self.together
    }

    pub fn count_connection(&mut self, index: MemberIndex) -> Result<(), Reason> {
        if !self.active.contains(index) {
            return Err(Reason::QueueManagerNotAvailable);
        }
        let member = &mut self.table[index];
        if member.is_quiescing {
            return Err(Reason::QueueManagerQuiescing);
        }
        if member.connections == MAX_CONNECTIONS_PER_MEMBER {
            return Err(Reason::MaxConnectionsReached);
        }
        member.connections += 1;
        Ok(())
    }

    pub fn count_disconnection(&mut self, index: MemberIndex) {
        self.table[index].connections -= 1;
    }

    pub fn forget_connections(&mut self, index: MemberIndex) {
        self.table[index].connections = 0;
    }

    /// The key that a member will have if it is the next to start.
    pub fn next_key(&self, index: MemberIndex) -> MemberKey {
        MemberKey {
            index,
            epoch: self.epochs + 1,
        }
    }

    pub fn start(&mut self, key: MemberKey) {
        assert_eq!(key, self.next_key(key.index), "an epoch is used once");
        self.epochs = key.epoch;
        let member = &mut self.table[key.index];
        member.epoch = key.epoch;
        member.ended_by = None;
        member.log.reopen();
        self.set_state(key.index, MemberState::Active);
    }

    pub fn set_state(&mut self, index: MemberIndex, state: MemberState) {
        let was_active = self.active;
        match state {
            MemberState::Active => self.active.insert(index),
            _ => self.active.remove(index),
        }
        self.has_changed |= self.active != was_active;
        self.table[index].state = state;
        self.table[index].is_quiescing = false;
    }

    pub fn quiesce(&mut self, index: MemberIndex) {
        self.table[index].is_quiescing = true;
        self.has_changed = true;
    }

    /// Has the group look again at whether a quiescing member may stop.
    pub fn note_departure(&mut self, index: MemberIndex) {
        self.has_changed |= self.table[index].is_quiescing;
    }

    pub fn quiescing(&self) -> IndexSet<MemberIndex> {
        let quiescing = self.iter().filter(|(_, member)| member.is_quiescing);
        quiescing.map(|(index, _)| index).collect()
    }

    pub fn set_ended_by(&mut self, index: MemberIndex, cause: EndedBy) {
        self.table[index].ended_by = Some(cause);
    }

    #[inline]
    pub fn log_mut(&mut self, index: MemberIndex) -> &mut LogQueue {
        &mut self.table[index].log
    }

    /// Whether a member has started or ended since the last call.
    #[inline]
    pub fn take_changed(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }
}

impl ops::Index<MemberIndex> for Members {
    type Output = Member;

    #[inline]
    fn index(&self, index: MemberIndex) -> &Member {
        &self.table[index]
    }
}

impl Member {
    pub fn name(&self) -> &MemberName {
        &self.name
    }

    pub fn state(&self) -> &MemberState {
        &self.state
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, MemberState::Active)
    }

    #[inline]
    pub fn is_quiescing(&self) -> bool {
        self.is_quiescing
    }

    pub fn ended_by(&self) -> Option<EndedBy> {
        self.ended_by
    }

    pub fn connections(&self) -> usize {
        self.connections
    }

    pub fn log(&self) -> &LogQueue {
        &self.log
    }
}

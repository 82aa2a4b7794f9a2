//! The group's side of connections and of their open queues.

use super::{
    Access, StructureState,
    state::{QueueState, State},
    waiters::Waiting,
};
use crate::{
    facility::{
        admin::{ListKey, UnitKey},
        entry::{Hold, Slot},
        list::CursorKey,
    },
    model::{
        definition::{AliasDefinition, InputSharing},
        name::QueueName,
        reason::Reason,
    },
};

const MAX_CONNECTIONS_PER_MEMBER: usize = 32_767;
/// Four times MQ's default MAXHANDS, so that one connection can hold every queue of two structures.
const MAX_HANDLES_PER_CONNECTION: usize = 1024;

/// Lives exactly as long as its [`Connection`](super::Connection), which holds its index.
pub(super) struct Session {
    pub member: usize,
    /// Its member has ended.
    pub broken: bool,
    /// It counts among its member's connections. A sibling, which only holds a further unit of work, does not.
    pub counted: bool,
    pub unit: Option<UnitKey>,
    /// A failure backed out its unit of work, which its next commit must report.
    pub doomed: bool,
    /// What its units of work are given when they begin.
    pub counts_back_outs: bool,
    /// The serial of the unit that it has prepared. Its name may since have gone to another.
    pub prepared: Option<u64>,
    pub handles: Vec<usize>,
    pub waiting: Waiting,
}

/// Lives exactly as long as its [`Queue`](super::Queue), which holds its index.
pub(super) struct Handle {
    /// `None` once the handle has been closed from the group's side.
    pub session: Option<usize>,
    pub list: ListKey,
    pub structure: usize,
    pub alias: Option<QueueName>,
    pub access: Access,
    pub cursor: Option<CursorKey>,
    pub locked: Option<Slot>,
}

impl Session {
    fn on(member: usize, counted: bool) -> Self {
        let (handles, waiting) = (Vec::new(), Waiting::No);
        Self {
            member,
            broken: false,
            counted,
            unit: None,
            doomed: false,
            counts_back_outs: true,
            prepared: None,
            handles,
            waiting,
        }
    }
}

impl State {
    pub fn connect(&mut self, name: Option<&str>) -> Result<usize, Reason> {
        let member = match name.filter(|&name| *name != *self.catalogue.group) {
            Some(name) => self.member_named(name).ok_or(Reason::QueueManagerNameError)?,
            None => {
                let linked = self.reach(self.admin.facility);
                let choices: Vec<_> = if linked.is_empty() { self.active_members() } else { linked }.iter().collect();
                self.connections_made += 1;
                let turn = (self.connections_made - 1).checked_rem(choices.len());
                choices[turn.ok_or(Reason::QueueManagerNotAvailable)?]
            }
        };
        if !self.members[member].is_active() || self.stopped {
            return Err(Reason::QueueManagerNotAvailable);
        }
        if self.members[member].connections == MAX_CONNECTIONS_PER_MEMBER {
            return Err(Reason::MaxConnectionsReached);
        }
        self.members[member].connections += 1;
        Ok(self.sessions.insert(Session::on(member, true)))
    }

    /// The first of the active members that have lost the fewest links.
    #[cfg(feature = "server")]
    pub fn best_linked_member(&self) -> Option<crate::model::name::MemberName> {
        let best = self.active_members().iter().min_by_key(|&member| self.members[member].cut_from.len());
        best.map(|member| self.members[member].name.clone())
    }

    /// Another session on the same member, which is broken if the first is.
    pub fn connect_beside(&mut self, session: usize) -> usize {
        let Session { member, broken, .. } = self.sessions[session];
        self.sessions.insert(Session { broken, ..Session::on(member, false) })
    }

    /// Backs out the connection's open unit and closes its handles. A prepared unit stays in doubt.
    pub fn disconnect(&mut self, session: usize) {
        if self.panicked {
            return;
        }
        self.abandon_wait(session);
        self.back_out_open_unit(session);
        self.close_handles(session);
        let session = self.sessions.remove(session);
        self.members[session.member].connections -= usize::from(session.counted && !session.broken);
    }

    /// Ends every connection to a member. Their units and handles stay for peer recovery to deal with.
    pub fn break_connections(&mut self, member: usize) {
        self.members[member].connections = 0;
        for (_, session) in self.sessions.iter_mut().filter(|(_, session)| session.member == member) {
            (session.broken, session.unit) = (true, None);
        }
    }

    pub fn close_handles(&mut self, session: usize) {
        for handle in std::mem::take(&mut self.sessions[session].handles) {
            self.detach(handle);
        }
    }

    /// The member of a connection that still works.
    pub fn member_of(&self, session: usize) -> Result<usize, Reason> {
        let session = &self.sessions[session];
        if session.broken { Err(Reason::ConnectionBroken) } else { Ok(session.member) }
    }

    pub fn open(&mut self, session: usize, name: &str, access: Access) -> Result<usize, Reason> {
        let member = self.member_of(session)?;
        if access.includes(Access::INPUT_SHARED | Access::INPUT_EXCLUSIVE) {
            return Err(Reason::OptionsError);
        }
        if self.sessions[session].handles.len() == MAX_HANDLES_PER_CONNECTION {
            return Err(Reason::HandleNotAvailable);
        }
        let alias = self.catalogue.layout.aliases.get_key_value(name).map(|(name, _)| name.clone());
        let index = self.resolve(name)?;
        let queue = &mut self.queues[index];
        let structure = &mut self.structures[queue.structure];
        if !structure.reachable_by.contains(member) {
            return Err(Reason::FacilityNotAvailable);
        }
        if structure.state != StructureState::Active {
            return Err(Reason::StructureFailed);
        }
        queue.count_open(access)?;
        structure.connected.insert(member);
        structure.used_by.insert(member);

        let (structure, list) = (queue.structure, self.list_key(index));
        let handle = Handle { session: Some(session), list, structure, alias, access, cursor: None, locked: None };
        let handle = self.handles.insert(handle);
        self.sessions[session].handles.push(handle);
        Ok(handle)
    }

    /// The queue that opening `name` leads to.
    pub fn resolve(&self, name: &str) -> Result<usize, Reason> {
        // Applications that wait out a failure open their queue over and over, and most name it directly.
        if let Some(&index) = self.queues_by_name.get(name) {
            return Ok(index);
        }
        let layout = &self.catalogue.layout;
        match layout.resolve(name) {
            Some((_, queue)) if queue.structure().is_none() => Err(Reason::FunctionNotSupported),
            Some((base, _)) => self.queues_by_name.get(base).copied().ok_or(Reason::StructureError),
            None if layout.aliases.contains_key(name) => Err(Reason::UnknownAliasBaseQueue),
            None => Err(Reason::UnknownObjectName),
        }
    }

    pub fn close(&mut self, handle: usize) {
        if self.panicked {
            return;
        }
        if let Some(session) = self.handles[handle].session {
            self.sessions[session].handles.retain(|&other| other != handle);
            self.detach(handle);
        }
        self.handles.remove(handle);
    }

    /// The member and queue of a call, if its connection and handle both still work.
    #[inline]
    pub fn usable(&self, session: usize, handle: usize) -> Result<(usize, usize), Reason> {
        let (member, handle) = (self.member_of(session)?, &self.handles[handle]);
        if handle.session != Some(session) {
            Err(Reason::HandleError)
        } else if self
            .structures
            .get(handle.structure)
            .is_some_and(|structure| !structure.reachable_by.contains(member))
        {
            Err(Reason::FacilityNotAvailable)
        } else if self.queues.get(handle.list.queue).is_none_or(|queue| queue.epoch != handle.list.epoch) {
            Err(Reason::StructureFailed)
        } else {
            Ok((member, handle.list.queue))
        }
    }

    #[inline]
    pub fn alias_of(&self, handle: usize) -> Option<&AliasDefinition> {
        self.catalogue.layout.aliases.get(self.handles[handle].alias.as_ref()?)
    }

    pub fn release_browse_lock(&mut self, handle: usize) {
        let list = self.handles[handle].list;
        if let Some(slot) = self.handles[handle].locked.take()
            && let Some(queue) = self.current_queue(list)
        {
            queue.list.set_hold(slot, Hold::Available);
            self.announce(list.queue, slot);
        }
    }

    fn detach(&mut self, index: usize) {
        self.release_browse_lock(index);
        let handle = &mut self.handles[index];
        handle.session = None;
        let (list, access, cursor) = (handle.list, handle.access, handle.cursor.take());
        if let Some(queue) = self.current_queue(list) {
            let input = access.includes(Access::INPUT);
            queue.opens.all -= 1;
            queue.opens.input -= u32::from(input);
            queue.opens.output -= u32::from(access.includes(Access::OUTPUT));
            queue.opens.exclusive &= !input;
            cursor.into_iter().for_each(|cursor| queue.list.close_cursor(cursor));
        }
    }
}

impl QueueState {
    fn count_open(&mut self, access: Access) -> Result<(), Reason> {
        if self.frozen {
            return Err(Reason::ListInUse);
        }
        if access.includes(Access::INPUT) {
            let exclusive = !self.definition.share
                || access.includes(Access::INPUT_EXCLUSIVE)
                || !access.includes(Access::INPUT_SHARED) && self.definition.defsopt == InputSharing::Exclusive;
            if self.opens.exclusive || exclusive && self.opens.input > 0 {
                return Err(Reason::ObjectInUse);
            }
            self.opens.exclusive = exclusive;
            self.opens.input += 1;
        }
        self.opens.all += 1;
        self.opens.output += u32::from(access.includes(Access::OUTPUT));
        Ok(())
    }
}

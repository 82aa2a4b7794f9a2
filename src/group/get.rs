//! One attempt at a get or a browse.

use std::{sync::Arc, task::Waker};

use super::{
    Access, CallError,
    commit::{Forced, REMOVAL_RECORD_BYTES},
    probe::Plant,
    request::{Action, Placed, Position, Request},
    state::State,
    stored::Stored,
};
use crate::{
    facility::{
        admin::{ListKey, Operation},
        entry::{Entry, Hold, Slot},
        list::Found,
    },
    log::{error::StorageError, segment::Location},
    model::{
        definition::IndexType,
        id::{Id, IdStem},
        message::{Envelope, Received},
        reason::Reason,
        time::Time,
    },
};

/// A message, and the force to wait for if its get is a persistent unit of its own.
pub(super) type Delivery = (Received, Option<Forced>);

pub(super) enum Attempt {
    Delivered(Delivery),
    /// Read the message outside the lock, then call [`State::finish_reading`] or [`State::abandon_reading`].
    InLog(Claim),
    /// A plain browse, which holds nothing. Read the message outside the lock.
    BrowsedInLog(Box<Browsed>),
    /// The session is in line, and its waker will be woken.
    Waiting,
}

/// An entry that is held while its message is read.
pub(super) struct Claim {
    list: ListKey,
    slot: Slot,
    pub location: Location,
}

/// A copy of an entry, as a browse found it.
pub(super) struct Browsed {
    entry: Entry<Stored>,
    slot: Slot,
    stem: IdStem,
    at: Time,
}

impl Browsed {
    /// Blocks.
    pub fn read(&self) -> Result<Received, CallError> {
        let envelope = self.entry.content.load().map_err(CallError::unreadable)?;
        Ok(self.entry.received(self.slot, envelope, self.stem, self.at))
    }
}

impl State {
    /// Without a waker, finding nothing is 2033.
    pub fn attempt(
        &mut self,
        session: usize,
        handle: usize,
        request: &Request,
        waker: Option<&Waker>,
    ) -> Result<Attempt, Reason> {
        let waiting = self.stop_waiting(session);
        let attempt = self.select_and_take(session, handle, request);
        self.pass_on(waiting);
        match (attempt, waker) {
            (Err(Reason::NoMessageAvailable), Some(waker)) => {
                self.start_waiting(session, self.handles[handle].list.queue, request, waker);
                Ok(Attempt::Waiting)
            }
            (attempt, _) => attempt,
        }
    }

    pub fn finish_reading(
        &mut self,
        session: usize,
        handle: usize,
        request: &Request,
        claim: &Claim,
        read: Result<Envelope, StorageError>,
    ) -> Result<Delivery, CallError> {
        let is_current = self.release_claim(claim);
        let delivery = self.usable(session, handle).map_err(CallError::from).and_then(|_| {
            let envelope = Arc::new(read.map_err(CallError::unreadable)?);
            Ok(self.deliver(session, handle, request.action, claim.slot, envelope)?)
        });
        if is_current && (delivery.is_err() || request.action == (Action::Browse { lock: false })) {
            self.announce(claim.list.queue, claim.slot);
        }
        delivery
    }

    pub fn abandon_reading(&mut self, claim: &Claim) {
        if self.release_claim(claim) {
            self.announce(claim.list.queue, claim.slot);
        }
    }

    /// Says whether the entry is still there, which it is unless its structure has failed.
    fn release_claim(&mut self, claim: &Claim) -> bool {
        if self.panicked {
            return false;
        }
        let Some(queue) = self.current_queue(claim.list) else { return false };
        queue.list.set_hold(claim.slot, Hold::Available);
        queue.being_read -= 1;
        true
    }

    /// Where a request would land. It changes nothing that anyone can see.
    pub fn locate(&mut self, handle: usize, request: &Request) -> Found {
        let handle = &self.handles[handle];
        let list = &mut self.queues[handle.list.queue].list;
        let slot = match (request.position, handle.cursor) {
            (Position::First, _) | (Position::Next, None) => return list.find(&request.wanted),
            (Position::Next, Some(cursor)) => return list.find_beyond(cursor, &request.wanted),
            (Position::UnderCursor, cursor) => cursor.and_then(|cursor| list.under_cursor(cursor)),
            (Position::At(Placed { slot, key }), _) => list.get(slot, key).map(|_| slot),
        };
        Found { slot: slot.filter(|&slot| list[slot].hold == Hold::Available), passed_over: 0 }
    }

    fn select_and_take(&mut self, session: usize, handle: usize, request: &Request) -> Result<Attempt, Reason> {
        let (member, index) = self.usable(session, handle)?;
        self.check_request(handle, index, request)?;
        if request.position == Position::UnderCursor || matches!(request.action, Action::Browse { .. }) {
            self.release_browse_lock(handle);
        }
        if let Position::At(Placed { slot, .. }) = request.position {
            // The connection may itself have locked it, through a handle that is only for browsing.
            let list = self.handles[handle].list;
            let locks_it =
                |&other: &usize| (self.handles[other].list, self.handles[other].locked) == (list, Some(slot));
            self.sessions[session]
                .handles
                .iter()
                .copied()
                .find(locks_it)
                .into_iter()
                .for_each(|own| self.release_browse_lock(own));
        }
        let mut expired = Vec::new();
        let found = loop {
            match self.locate(handle, request).slot {
                Some(slot) if self.queues[index].list[slot].deadline <= self.now => {
                    expired.push(self.remove(index, slot))
                }
                found => break found,
            }
        };
        if !expired.is_empty() {
            self.discard_expired(member, index, expired);
        }
        let slot = found.ok_or(match request.position {
            Position::UnderCursor => Reason::NoMessageUnderCursor,
            _ => Reason::NoMessageAvailable,
        })?;

        let queue = &mut self.queues[index];
        if request.refuses_persistent && queue.list[slot].is_persistent() {
            return Err(Reason::PersistentNotAllowed);
        }
        let failed_data_sets = self.structures[queue.structure].space.failed_data_sets;
        if queue.list[slot].residence.data_set().is_some_and(|owner| failed_data_sets.contains(owner)) {
            return Err(Reason::DataSetNotAvailable);
        }
        let is_plain_browse = request.action == Action::Browse { lock: false };
        match &queue.list[slot].content {
            Stored::InMemory(envelope) => {
                let envelope = Arc::clone(envelope);
                self.deliver(session, handle, request.action, slot, envelope).map(Attempt::Delivered)
            }
            Stored::InLog(..) if is_plain_browse && !Plant::BrowseLocksWhileReading.is_planted() => {
                let entry = queue.list[slot].clone();
                self.move_cursor(handle, slot);
                Ok(Attempt::BrowsedInLog(Box::new(Browsed { entry, slot, stem: self.stem, at: self.now })))
            }
            Stored::InLog(location, _) => {
                let location = location.clone();
                // A get that is going to be refused must not hide the message from others meanwhile.
                if matches!(request.action, Action::Get(syncpoint) if syncpoint.covers(true)) {
                    self.check_room_in_unit(session, REMOVAL_RECORD_BYTES)?;
                }
                let queue = &mut self.queues[index];
                queue.list.set_hold(slot, Hold::Locked);
                queue.being_read += 1;
                Ok(Attempt::InLog(Claim { list: self.list_key(index), slot, location }))
            }
        }
    }

    fn check_request(&self, handle: usize, queue: usize, request: &Request) -> Result<(), Reason> {
        let (access, queue) = (self.handles[handle].access, &self.queues[queue].definition);
        let is_get = matches!(request.action, Action::Get(_));
        if is_get && !access.includes(Access::INPUT) {
            return Err(Reason::NotOpenForInput);
        }
        if (!is_get || request.position == Position::UnderCursor) && !access.includes(Access::BROWSE) {
            return Err(Reason::NotOpenForBrowse);
        }
        if !queue.get || self.alias_of(handle).is_some_and(|alias| !alias.get) {
            return Err(Reason::GetInhibited);
        }
        match (request.wanted.message != Id::NONE, request.wanted.correl != Id::NONE, queue.indxtype) {
            _ if matches!(request.position, Position::UnderCursor | Position::At(_)) => Ok(()),
            (false, false, _) | (true, _, IndexType::MessageId) | (_, true, IndexType::CorrelId) => Ok(()),
            (true, false, index) if index == IndexType::None || request.scans => Ok(()),
            (true, false, _) => Err(Reason::MessageIdError),
            (_, true, _) => Err(Reason::CorrelIdError),
        }
    }

    fn move_cursor(&mut self, handle: usize, slot: Slot) {
        let handle = &mut self.handles[handle];
        let list = &mut self.queues[handle.list.queue].list;
        let cursor = *handle.cursor.get_or_insert_with(|| list.open_cursor());
        list.move_cursor(cursor, slot);
    }

    fn deliver(
        &mut self,
        session: usize,
        handle: usize,
        action: Action,
        slot: Slot,
        envelope: Arc<Envelope>,
    ) -> Result<Delivery, Reason> {
        let list = self.handles[handle].list;
        let received = self.queues[list.queue].list[slot].received(slot, envelope, self.stem, self.now);
        let persistent = received.persistent;
        match action {
            Action::Browse { lock } => {
                self.move_cursor(handle, slot);
                if lock {
                    self.queues[list.queue].list.set_hold(slot, Hold::Locked);
                    self.handles[handle].locked = Some(slot);
                }
                Ok((received, None))
            }
            Action::Get(syncpoint) if persistent || syncpoint.covers(persistent) => {
                let in_syncpoint = syncpoint.covers(persistent);
                let log_bytes = if persistent { REMOVAL_RECORD_BYTES } else { 0 };
                if in_syncpoint {
                    self.check_room_in_unit(session, log_bytes)?;
                }
                self.queues[list.queue].activity.count_get(self.now);
                self.queues[list.queue].list.set_hold(slot, Hold::UncommittedGet);
                let operation = Operation { is_put: false, persistent, list, slot };
                Ok((received, self.enlist(session, operation, log_bytes, in_syncpoint)))
            }
            Action::Get(_) => {
                self.queues[list.queue].activity.count_get(self.now);
                self.remove(list.queue, slot);
                Ok((received, None))
            }
        }
    }
}

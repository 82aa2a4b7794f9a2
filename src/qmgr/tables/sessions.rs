//! The group's side of connections, and of their open queues.

use std::ops;

use crate::{
    facility::{CursorKey, EntryRef, Interest, ListKey, Port, Slot},
    model::{
        id::Lrsn,
        index::{ContextIndex, HandleIndex, MemberIndex, SessionIndex, Table},
        name::QueueName,
        reason::Reason,
    },
    qmgr::request::Access,
};

/// Four times MQ's default MAXHANDS, so that one connection can hold every queue of two structures.
const MAX_HANDLES_PER_CONNECTION: usize = 1024;

#[derive(Default)]
pub(crate) struct Sessions {
    sessions: Table<SessionIndex, Session>,
    handles: Table<HandleIndex, Handle>,
}

/// It lives exactly as long as its connection, which holds its index.
pub(crate) struct Session {
    member: MemberIndex,
    /// Its member has ended.
    is_broken: bool,
    /// Where its calls go unless they name another.
    context: ContextIndex,
    handles: Vec<HandleIndex>,
    /// Set for an MQI program, which a quiescing member waits for.
    program: Option<Box<Program>>,
}

/// What an MQI program says of itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Program {
    pub name: String,
    pub process: u32,
    /// Blank unless it connected as a client.
    pub channel: String,
    pub connection_name: String,
}

/// The definitions that an open passed through on its way to a local queue.
#[derive(Clone, Debug, Default)]
pub(crate) struct Path {
    pub alias: Option<QueueName>,
    pub remote: Option<QueueName>,
    /// Set if the local queue is a transmission queue on the way to this.
    pub destination: Option<Box<Destination>>,
}

/// A queue of another queue manager.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub queue: QueueName,
    pub manager: String,
}

/// It lives exactly as long as its open queue, which holds its index.
pub(crate) struct Handle {
    /// `None` once the handle has been closed from the group's side.
    session: Option<SessionIndex>,
    port: Port,
    path: Path,
    access: Access,
    browse_cursor: Option<CursorKey>,
    /// Where a search that takes several turns has got to.
    search_cursor: Option<CursorKey>,
    locked: Option<Slot>,
    waiting: Waiting,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Waiting {
    No,
    InLine(Interest),
    /// It alone was woken for this entry, so it must wake another if it does not take it.
    WokenFor {
        entry: EntryRef,
        key: Lrsn,
    },
}

impl Sessions {
    pub fn connect(&mut self, member: MemberIndex, context: ContextIndex) -> SessionIndex {
        self.sessions.insert(Session {
            member,
            is_broken: false,
            context,
            handles: Vec::new(),
            program: None,
        })
    }

    /// Its handles must have been detached.
    pub fn disconnect(&mut self, session: SessionIndex) -> Session {
        let session = self.sessions.remove(session);
        assert!(
            session.handles.is_empty(),
            "a connection's handles are closed with it"
        );
        session
    }

    pub fn set_program(&mut self, session: SessionIndex, program: Program) {
        self.sessions[session].program = Some(Box::new(program));
    }

    pub fn break_one(&mut self, session: SessionIndex) {
        self.sessions[session].is_broken = true;
    }

    pub fn break_all_on(&mut self, member: MemberIndex) {
        for session in self
            .sessions
            .values_mut()
            .filter(|session| session.member == member)
        {
            session.is_broken = true;
        }
    }

    /// After a panic, when the facility has dropped every line.
    pub fn forget_waits(&mut self) {
        for handle in self.handles.values_mut() {
            handle.waiting = Waiting::No;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (SessionIndex, &Session)> {
        self.sessions.iter()
    }

    /// The handles that have not been closed from the group's side.
    pub fn open_handles(&self) -> impl Iterator<Item = &Handle> + Clone {
        self.handles
            .values()
            .filter(|handle| handle.session.is_some())
    }

    /// The member of a connection that still works.
    #[inline]
    pub fn member_of(&self, session: SessionIndex) -> Result<MemberIndex, Reason> {
        let session = &self.sessions[session];
        if session.is_broken {
            Err(Reason::ConnectionBroken)
        } else {
            Ok(session.member)
        }
    }

    /// The port of a handle that is open on this connection.
    #[inline]
    pub fn port_of(&self, session: SessionIndex, handle: HandleIndex) -> Result<Port, Reason> {
        // A queue may outlive its connection.
        if self
            .sessions
            .get(session)
            .is_some_and(|session| session.is_broken)
        {
            return Err(Reason::ConnectionBroken);
        }
        let handle = &self.handles[handle];
        if handle.session == Some(session) {
            Ok(handle.port)
        } else {
            Err(Reason::HandleError)
        }
    }

    pub fn check_room_for_handle(&self, session: SessionIndex) -> Result<(), Reason> {
        if self.sessions[session].handles.len() == MAX_HANDLES_PER_CONNECTION {
            return Err(Reason::HandleNotAvailable);
        }
        Ok(())
    }

    pub fn open(
        &mut self,
        session: SessionIndex,
        port: Port,
        path: Path,
        access: Access,
    ) -> HandleIndex {
        let handle = self.handles.insert(Handle {
            session: Some(session),
            port,
            path,
            access,
            browse_cursor: None,
            search_cursor: None,
            locked: None,
            waiting: Waiting::No,
        });
        self.sessions[session].handles.push(handle);
        handle
    }

    /// Takes a handle from its connection, and says whether it had one.
    pub fn detach(&mut self, handle: HandleIndex) -> bool {
        let Some(session) = self.handles[handle].session.take() else {
            return false;
        };
        self.sessions[session]
            .handles
            .retain(|&other| other != handle);
        true
    }

    pub fn remove_handle(&mut self, handle: HandleIndex) {
        self.handles.remove(handle);
    }

    /// The connection's handle that has this entry locked.
    pub fn locking(&self, session: SessionIndex, entry: EntryRef) -> Option<HandleIndex> {
        let locks_it = |&handle: &HandleIndex| {
            let handle = &self.handles[handle];
            handle.list() == entry.list && handle.locked == Some(entry.slot)
        };
        self.sessions[session]
            .handles
            .iter()
            .copied()
            .find(locks_it)
    }
}

impl ops::Index<SessionIndex> for Sessions {
    type Output = Session;

    fn index(&self, session: SessionIndex) -> &Session {
        &self.sessions[session]
    }
}

impl ops::Index<HandleIndex> for Sessions {
    type Output = Handle;

    #[inline]
    fn index(&self, handle: HandleIndex) -> &Handle {
        &self.handles[handle]
    }
}

impl ops::IndexMut<HandleIndex> for Sessions {
    #[inline]
    fn index_mut(&mut self, handle: HandleIndex) -> &mut Handle {
        &mut self.handles[handle]
    }
}

impl Session {
    pub fn member(&self) -> MemberIndex {
        self.member
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken
    }

    pub fn context(&self) -> ContextIndex {
        self.context
    }

    pub fn program(&self) -> Option<&Program> {
        self.program.as_deref()
    }

    pub fn handles(&self) -> &[HandleIndex] {
        &self.handles
    }
}

impl Handle {
    pub fn port(&self) -> Port {
        self.port
    }

    #[inline]
    pub fn list(&self) -> ListKey {
        self.port.list
    }

    #[inline]
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn access(&self) -> Access {
        self.access
    }

    pub fn has_lock(&self) -> bool {
        self.locked.is_some()
    }

    pub fn lock(&mut self, slot: Slot) {
        self.locked = Some(slot);
    }

    pub fn take_lock(&mut self) -> Option<EntryRef> {
        let slot = self.locked.take()?;
        Some(EntryRef {
            list: self.list(),
            slot,
        })
    }

    pub fn browse_cursor(&self) -> Option<CursorKey> {
        self.browse_cursor
    }

    /// Gives the one that it had.
    pub fn set_browse_cursor(&mut self, cursor: Option<CursorKey>) -> Option<CursorKey> {
        std::mem::replace(&mut self.browse_cursor, cursor)
    }

    #[inline]
    pub fn search_cursor(&self) -> Option<CursorKey> {
        self.search_cursor
    }

    /// Gives the one that it had.
    #[inline]
    pub fn set_search_cursor(&mut self, cursor: Option<CursorKey>) -> Option<CursorKey> {
        std::mem::replace(&mut self.search_cursor, cursor)
    }

    #[inline]
    pub fn waiting(&self) -> &Waiting {
        &self.waiting
    }

    #[inline]
    pub fn set_waiting(&mut self, waiting: Waiting) {
        self.waiting = waiting;
    }
}

//! One attempt at a get or a browse.

use std::{sync::Arc, task::Waker};

use super::{Caller, expiry, open, own_puts, room, syncpoint, wait};
#[cfg(test)]
use crate::model::plant::Plant;
use crate::{
    facility::{Entry, EntryRef, Found, Hold, ListKey, Port, Select},
    log::{error::StorageError, segment::Location},
    model::{
        definition::IndexType,
        id::{Id, IdStem},
        index::HandleIndex,
        message::{Envelope, Received},
        reason::Reason,
        time::Time,
        work::Work,
    },
    qmgr::{
        error::CallError,
        request::{Access, Action, Placed, Position, Request},
        state::State,
        stored::{Stored, received},
        tables::{
            disk_room::REMOVAL_RECORD_BYTES,
            log_queue::Force,
            sessions::Waiting,
            units::{Operation, OperationKind},
        },
    },
};

/// How many entries a search passes over, and how many expired ones a get discards, in one turn at the lock.
const SEARCH_PIECE: u32 = 4096;
const EXPIRY_PIECE: usize = 1024;

pub(crate) enum Attempt {
    Delivered(Delivery),
    /// Read the message outside the lock, then call [`finish_reading`] or [`abandon_reading`].
    InLog(Box<Claim>),
    /// A plain browse, which holds nothing. Read the message outside the lock.
    BrowsedInLog(Box<Browsed>),
    /// The handle is in line, and its waker will be woken. Attempt again then, or call [`wait::abandon`].
    Waiting,
    /// It has had the lock for long enough. Attempt again at once, or call [`wait::abandon`].
    Unfinished,
}

pub(crate) struct Delivery {
    pub message: Received,
    /// To wait for, if the get is a persistent unit of its own.
    pub force: Option<Force>,
    /// It is over the request's limit, so nothing was done.
    pub is_too_long: bool,
}

/// An entry that is held while its message is read.
pub(crate) struct Claim {
    entry: EntryRef,
    location: Location,
}

/// A copy of an entry, as a browse found it.
pub(crate) struct Browsed {
    entry: Entry<Stored>,
    place: EntryRef,
    stem: IdStem,
    at: Time,
}

impl Claim {
    /// Blocks.
    pub fn read(&self) -> Result<Envelope, StorageError> {
        self.location.read()
    }
}

impl Browsed {
    /// Blocks.
    pub fn read(&self) -> Result<Received, CallError> {
        let envelope = self.entry.content.load().map_err(CallError::unreadable)?;
        Ok(received(
            &self.entry,
            self.place.slot,
            envelope,
            self.stem,
            self.at,
        ))
    }
}

/// From `deadline` on, finding nothing is 2033.
#[inline]
pub(crate) fn attempt(
    state: &mut State,
    caller: Caller,
    request: &Request,
    deadline: Time,
    waker: &Waker,
    work: &mut Work,
) -> Result<Attempt, Reason> {
    let was_in_line = matches!(state.sessions[caller.handle].waiting(), Waiting::InLine(_));
    let woken_for = wait::stop(state, caller.handle);
    if !was_in_line {
        // An entry may have come behind the place that an unfinished search had reached.
        wait::end_search(state, caller.handle);
    }
    let selected = select(state, caller, request, work);
    if !matches!(selected, Ok(None)) {
        wait::end_search(state, caller.handle);
    }
    let attempt = match selected {
        Ok(Some((port, entry))) => take(state, caller, request, port, entry, waker, work),
        Ok(None) => Ok(Attempt::Unfinished),
        Err(Reason::NoMessageAvailable) if state.now < deadline => Ok(Attempt::Waiting),
        Err(reason) => Err(reason),
    };
    if let Some((entry, key)) = woken_for {
        wait::forward_wakeup(state, entry, key);
    }
    if matches!(attempt, Ok(Attempt::Waiting | Attempt::Unfinished)) {
        wait::start(state, caller.handle, request.interest(), waker);
    }
    attempt
}

pub(crate) fn finish_reading(
    state: &mut State,
    caller: Caller,
    request: &Request,
    claim: &Claim,
    read: Result<Envelope, StorageError>,
    waker: &Waker,
    work: &mut Work,
) -> Result<Delivery, CallError> {
    let is_current = release_claim(state, claim);
    let deliver_read = || {
        let port = open::port(state, caller.session, caller.handle)?;
        let envelope = Arc::new(read.map_err(CallError::unreadable)?);
        let found = Selected {
            port,
            entry: claim.entry,
            envelope,
        };
        Ok(deliver(state, caller, request, found, waker, work)?)
    };
    let delivery = deliver_read();
    let is_left = !matches!(&delivery, Ok(delivery) if !delivery.is_too_long);
    if is_current && (is_left || request.action == (Action::Browse { lock: false })) {
        wait::announce(state, claim.entry);
    }
    delivery
}

/// Moves the cursor of a browse that has a limit, now that its message is known to fit. False if that has gone.
pub(crate) fn finish_browsing(state: &mut State, handle: HandleIndex, browsed: &Browsed) -> bool {
    let EntryRef { list, slot } = browsed.place;
    let is_there = state.facility.is_current(list)
        && state
            .facility
            .list(list.index)
            .get(slot, browsed.entry.key)
            .is_some();
    if is_there {
        move_cursor(state, handle, browsed.place);
    }
    is_there
}

pub(crate) fn abandon_reading(state: &mut State, claim: &Claim) {
    if release_claim(state, claim) {
        wait::announce(state, claim.entry);
    }
}

/// Says whether the entry is still there, which it is unless its structure has failed.
fn release_claim(state: &mut State, claim: &Claim) -> bool {
    if state.has_panicked() || !state.facility.is_current(claim.entry.list) {
        return false;
    }
    state.facility.move_to(claim.entry, Hold::Available);
    state.objects[claim.entry.list.index].end_reading();
    true
}

/// An available entry, with its message.
struct Selected {
    port: Port,
    entry: EntryRef,
    envelope: Arc<Envelope>,
}

/// `None` if it needs another turn.
#[inline]
fn select(
    state: &mut State,
    caller: Caller,
    request: &Request,
    work: &mut Work,
) -> Result<Option<(Port, EntryRef)>, Reason> {
    let port = open::port(state, caller.session, caller.handle)?;
    check_request(state, caller.handle, port.list, request)?;
    release_own_locks(state, caller, port.list, request);
    if request.fails_if_quiescing && state.members[port.member].is_quiescing() {
        return Err(Reason::QueueManagerQuiescing);
    }
    let mut found = select_unexpired(state, caller.handle, port, request, work);
    if state.objects[port.list.index].owner().is_some()
        && let Ok(Some(_)) | Err(Reason::NoMessageAvailable) = found
    {
        let available = found.unwrap_or(None);
        let first = own_puts::first_beside(state, caller.context, port.list, request, available);
        found = first.map(Some).ok_or(Reason::NoMessageAvailable);
    }
    Ok(found?.map(|entry| (port, entry)))
}

#[inline]
fn take(
    state: &mut State,
    caller: Caller,
    request: &Request,
    port: Port,
    entry: EntryRef,
    waker: &Waker,
    work: &mut Work,
) -> Result<Attempt, Reason> {
    let found = state.facility.entry(entry);
    if request.refuses_persistent && found.is_persistent() {
        return Err(Reason::PersistentNotAllowed);
    }
    state.facility.check_data(entry)?;
    match &found.content {
        Stored::InMemory {
            envelope,
            written_at,
        } => {
            work.waited_nanos = written_at.nanos_since(state.now);
            let found = Selected {
                port,
                entry,
                envelope: Arc::clone(envelope),
            };
            deliver(state, caller, request, found, waker, work).map(Attempt::Delivered)
        }
        Stored::InLog(location, _) => {
            let claim = Claim {
                entry,
                location: location.clone(),
            };
            begin_reading(state, caller, request, claim, work)
        }
    }
}

#[inline]
fn check_request(
    state: &State,
    handle: HandleIndex,
    list: ListKey,
    request: &Request,
) -> Result<(), Reason> {
    let access = state.sessions[handle].access();
    let queue = state.objects[list.index].definition();
    let is_get = matches!(request.action, Action::Get(_));
    if is_get && !access.includes(Access::INPUT) {
        return Err(Reason::NotOpenForInput);
    }
    if (!is_get || request.position == Position::UnderCursor) && !access.includes(Access::BROWSE) {
        return Err(Reason::NotOpenForBrowse);
    }
    if !queue.get || open::alias_of(state, handle).is_some_and(|alias| !alias.get) {
        return Err(Reason::GetInhibited);
    }
    if matches!(request.position, Position::UnderCursor | Position::At(_)) {
        return Ok(());
    }
    let by_message_id = request.wanted.message != Id::NONE;
    let by_correl_id = request.wanted.correl != Id::NONE;
    match (by_message_id, by_correl_id, queue.indxtype) {
        (false, false, _) | (true, _, IndexType::MessageId) | (_, true, IndexType::CorrelId) => {
            Ok(())
        }
        _ if queue.selects_by_any_id() => Ok(()),
        (true, false, index) if index == IndexType::None || request.scans => Ok(()),
        (true, false, _) => Err(Reason::MessageIdError),
        (_, true, _) => Err(Reason::CorrelIdError),
    }
}

#[inline]
fn release_own_locks(state: &mut State, caller: Caller, list: ListKey, request: &Request) {
    if request.position == Position::UnderCursor || matches!(request.action, Action::Browse { .. })
    {
        open::release_browse_lock(state, caller.handle);
    }
    // The connection may itself have locked it, through a handle that is only for browsing.
    if let Position::At(Placed { slot, .. }) = request.position
        && let Some(handle) = state
            .sessions
            .locking(caller.session, EntryRef { list, slot })
    {
        open::release_browse_lock(state, handle);
    }
}

/// Discards the expired entries that it meets. `None` if it needs another turn.
#[inline]
fn select_unexpired(
    state: &mut State,
    handle: HandleIndex,
    port: Port,
    request: &Request,
    work: &mut Work,
) -> Result<Option<EntryRef>, Reason> {
    let list = port.list;
    let select = selection(state, handle, request);
    let mut expired = Vec::new();
    let selected = loop {
        let budget = SEARCH_PIECE.saturating_sub(work.further_entries);
        let entry = match state.facility.select(list, select, budget, work) {
            Found::Entry(slot) => EntryRef { list, slot },
            Found::Nothing if request.position == Position::UnderCursor => {
                break Err(Reason::NoMessageUnderCursor);
            }
            Found::Nothing => break Err(Reason::NoMessageAvailable),
            Found::Unfinished(slot) => {
                wait::continue_search_beyond(state, handle, slot);
                break Ok(None);
            }
        };
        if state.facility.entry(entry).deadline > state.now {
            break Ok(Some(entry));
        }
        if expired.len() == EXPIRY_PIECE {
            break Ok(None);
        }
        expired.push(state.facility.delete(entry));
    };
    if !expired.is_empty() {
        expiry::discard(state, port.member, list, expired);
    }
    selected
}

#[inline]
fn selection<'a>(state: &State, handle: HandleIndex, request: &'a Request) -> Select<'a> {
    let handle = &state.sessions[handle];
    if let Some(cursor) = handle.search_cursor() {
        return Select::Beyond(cursor, &request.wanted);
    }
    match (request.position, handle.browse_cursor()) {
        (Position::First, _) | (Position::Next, None) => Select::First(&request.wanted),
        (Position::Next, Some(cursor)) => Select::Beyond(cursor, &request.wanted),
        (Position::UnderCursor, cursor) => Select::Under(cursor),
        (Position::At(Placed { slot, key }), _) => Select::At { slot, key },
    }
}

/// A plain browse holds nothing meanwhile, since looking must change nothing for a getter.
fn begin_reading(
    state: &mut State,
    caller: Caller,
    request: &Request,
    claim: Claim,
    work: &mut Work,
) -> Result<Attempt, Reason> {
    let action = request.action;
    let entry = claim.entry;
    #[cfg(test)]
    if Plant::BrowseLocksWhileReading.is_planted() && action == (Action::Browse { lock: false }) {
        return Ok(hold_while_reading(state, claim));
    }
    match action {
        Action::Browse { lock: false } => {
            state.facility.read(entry, work);
            if request.limit.is_none() {
                move_cursor(state, caller.handle, entry);
            }
            let copy = state.facility.entry(entry).clone();
            let browsed = Browsed {
                entry: copy,
                place: entry,
                stem: state.stem,
                at: state.now,
            };
            return Ok(Attempt::BrowsedInLog(Box::new(browsed)));
        }
        // A get that is going to be refused must not hide the message from others meanwhile.
        Action::Get(syncpoint) if syncpoint.covers(true) => {
            room::check_unit(state, caller.context, REMOVAL_RECORD_BYTES)?;
        }
        Action::Get(_) | Action::Browse { lock: true } => {}
    }
    Ok(hold_while_reading(state, claim))
}

fn hold_while_reading(state: &mut State, claim: Claim) -> Attempt {
    state.facility.move_to(claim.entry, Hold::Locked);
    state.objects[claim.entry.list.index].begin_reading();
    Attempt::InLog(Box::new(claim))
}

fn move_cursor(state: &mut State, handle: HandleIndex, entry: EntryRef) {
    let header = state.facility.header_mut(entry.list.index);
    let handle = &mut state.sessions[handle];
    let cursor = handle
        .browse_cursor()
        .unwrap_or_else(|| header.open_cursor());
    header.move_cursor(cursor, entry.slot);
    handle.set_browse_cursor(Some(cursor));
}

#[inline]
fn deliver(
    state: &mut State,
    caller: Caller,
    request: &Request,
    Selected {
        port,
        entry,
        envelope,
    }: Selected,
    waker: &Waker,
    work: &mut Work,
) -> Result<Delivery, Reason> {
    let message = received(
        state.facility.entry(entry),
        entry.slot,
        envelope,
        state.stem,
        state.now,
    );
    let mut delivery = Delivery {
        is_too_long: request.is_too_long(&message.envelope),
        message,
        force: None,
    };
    if delivery.is_too_long {
        state.facility.read(entry, work);
        return Ok(delivery);
    }
    let syncpoint = match request.action {
        Action::Get(syncpoint) => syncpoint,
        Action::Browse { lock } => {
            browse(state, caller.handle, entry, lock, work);
            return Ok(delivery);
        }
    };
    let persistent = delivery.message.persistent;
    let operation = Operation {
        kind: OperationKind::Get,
        persistent,
        entry,
    };
    let log_bytes = if persistent { REMOVAL_RECORD_BYTES } else { 0 };
    if state.facility.entry(entry).hold == Hold::UncommittedPut {
        own_puts::cancel(state, caller.context, entry);
    } else if syncpoint.covers(persistent) {
        room::check_unit(state, caller.context, log_bytes)?;
        state
            .facility
            .read_and_move(entry, Hold::UncommittedGet, work);
        syncpoint::enlist(state, caller.context, port.member, operation, log_bytes);
    } else if persistent {
        state
            .facility
            .read_and_move(entry, Hold::UncommittedGet, work);
        delivery.force = Some(syncpoint::commit_alone(
            state,
            caller.context,
            port.member,
            operation,
            log_bytes,
            waker,
            work,
        ));
    } else {
        state.facility.read_and_delete(entry, work);
    }
    state.objects[entry.list.index].count_get(state.now);
    Ok(delivery)
}

fn browse(state: &mut State, handle: HandleIndex, entry: EntryRef, lock: bool, work: &mut Work) {
    move_cursor(state, handle, entry);
    if lock {
        state.facility.read_and_move(entry, Hold::Locked, work);
        state.sessions[handle].lock(entry.slot);
    } else {
        state.facility.read(entry, work);
    }
}

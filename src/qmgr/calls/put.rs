//! A put: its checks, in the order that plexq makes them, and its entry.

use std::{sync::Arc, task::Waker};

use super::{Caller, log, open, room, syncpoint, wait};
use crate::{
    facility::{Entry, EntryRef, Hold, NEVER_LOGGED, NOT_LOGGED_YET, Port},
    model::{
        definition::{Delivery, expiry_cap},
        descriptor::{Descriptor, Padded},
        id::Id,
        index::HandleIndex,
        message::{MAX_PRIORITY, Message},
        reason::Reason,
        space::Residence,
        time::Time,
        work::Work,
    },
    mqi::transmission,
    qmgr::{
        marks::Mark,
        request::{Access, Placed, Syncpoint},
        state::State,
        stored::Stored,
        tables::{
            disk_room::PUT_RECORD_BYTES,
            log_queue::Force,
            units::{Operation, OperationKind},
        },
    },
};

/// A put that has been made.
pub(crate) struct Made {
    pub id: Id,
    pub placed: Placed,
    /// To wait for, if the put is a persistent unit of its own.
    pub force: Option<Force>,
}

/// What the message, the alias and the queue settle between them.
struct Settled {
    persistent: bool,
    priority: u8,
    level: u8,
    deadline: Time,
    length: u32,
}

#[inline]
pub(crate) fn put(
    state: &mut State,
    caller: Caller,
    mut message: Message,
    syncpoint: Syncpoint,
    waker: &Waker,
    work: &mut Work,
) -> Result<Made, Reason> {
    let port = open::port(state, caller.session, caller.handle)?;
    if message.headers.is_some() {
        address_replies(state, port, &mut message);
    }
    let mut settled = settle(state, caller.handle, port, &message)?;
    let mut own_id = None;
    if state.sessions[caller.handle].path().destination.is_some() {
        own_id = Some(address_for_transmission(
            state,
            caller.handle,
            &mut message,
            &settled,
        )?);
        settled = settle(state, caller.handle, port, &message)?;
    }
    let Settled {
        persistent,
        priority,
        level,
        deadline,
        length,
    } = settled;
    let in_syncpoint = syncpoint.covers(persistent);
    let log_bytes = if persistent {
        PUT_RECORD_BYTES + u64::from(length)
    } else {
        0
    };
    if in_syncpoint {
        room::check_unit(state, caller.context, log_bytes)?;
    }
    let residence = admit(state, port, length, persistent, work)?;
    if persistent {
        room::check_disk(state, log_bytes)?;
    }
    room::check_memory(state, length)?;
    let key = state.sequence.next_key().ok_or(Reason::StorageMediumFull)?;

    let hold = if persistent || in_syncpoint {
        Hold::UncommittedPut
    } else {
        Hold::Available
    };
    let entry = Entry {
        key,
        logged: if persistent {
            NOT_LOGGED_YET
        } else {
            NEVER_LOGGED
        },
        deadline,
        length,
        level,
        backouts: 0,
        residence,
        hold,
        content: Stored::in_memory(Arc::new(message.into_envelope(priority, state.now))),
    };
    let id = own_id.unwrap_or(entry.message_id(state.stem));
    let entry = state.facility.write(port.list, entry, work);
    if persistent {
        log::buffer_put(state, port.member, length, work);
    }
    note_written(state, entry, work);

    let mut force = None;
    if hold == Hold::Available {
        wait::announce(state, entry);
    } else {
        let operation = Operation {
            kind: OperationKind::Put,
            persistent,
            entry,
        };
        if in_syncpoint {
            syncpoint::enlist(state, caller.context, port.member, operation, log_bytes);
        } else {
            force = Some(syncpoint::commit_alone(
                state,
                caller.context,
                port.member,
                operation,
                log_bytes,
                waker,
                work,
            ));
        }
    }
    Ok(Made {
        id,
        placed: Placed {
            key,
            slot: entry.slot,
        },
        force,
    })
}

#[inline]
fn settle(
    state: &State,
    handle: HandleIndex,
    port: Port,
    message: &Message,
) -> Result<Settled, Reason> {
    let alias = open::alias_of(state, handle);
    let queue = &state.objects[port.list.index];
    let definition = queue.definition();
    let remote = open::remote_of(state, handle);
    // The first definition on its way gives the defaults.
    let (defpsist, defprty) = match (alias, remote) {
        (Some(alias), _) => (alias.defpsist, alias.defprty),
        (None, Some(remote)) => (remote.defpsist, remote.defprty),
        (None, None) => (definition.defpsist, definition.defprty),
    };
    let priority = message.priority.unwrap_or(defprty);
    let length = message.length();
    if !state.sessions[handle].access().includes(Access::OUTPUT) {
        return Err(Reason::NotOpenForOutput);
    }
    if queue.is_frozen() {
        return Err(Reason::ListInUse);
    }
    if !definition.put
        || alias.is_some_and(|alias| !alias.put)
        || remote.is_some_and(|remote| !remote.put)
    {
        return Err(Reason::PutInhibited);
    }
    if priority > MAX_PRIORITY {
        return Err(Reason::PriorityError);
    }
    if message.expiry.is_some_and(|lifetime| lifetime.is_zero()) {
        return Err(Reason::ExpiryError);
    }
    if length > definition.maxmsgl.into() {
        return Err(Reason::MessageTooBigForQueue);
    }
    let alias_cap = alias.and_then(|alias| alias.capexpry);
    let mut deadline = Time::NEVER;
    for lifetime in [
        message.expiry,
        expiry_cap(definition.capexpry),
        expiry_cap(alias_cap),
        expiry_cap(remote.and_then(|remote| remote.capexpry)),
    ]
    .into_iter()
    .flatten()
    {
        deadline = deadline.min(state.now + lifetime);
    }
    Ok(Settled {
        persistent: message.persistent.unwrap_or(defpsist),
        priority,
        level: if definition.msgdlvsq == Delivery::Fifo {
            definition.defprty
        } else {
            priority
        },
        deadline,
        length: length as u32,
    })
}

pub(crate) fn new_id(state: &mut State) -> Result<Id, Reason> {
    let key = state.sequence.next_key().ok_or(Reason::StorageMediumFull)?;
    Ok(state.stem.id_of(key))
}

/// A reply to a private queue must come back to this member, whichever member the replier is on.
fn address_replies(state: &State, port: Port, message: &mut Message) {
    let Some(headers) = message
        .headers
        .as_mut()
        .filter(|headers| headers.descriptor.is_none())
    else {
        return;
    };
    let queue = headers
        .reply_to
        .as_ref()
        .and_then(|name| state.objects.layout().resolve(name));
    if queue.is_some_and(|(_, definition)| definition.structure().is_none()) {
        let mut descriptor = Descriptor::implied(&message.body, true, state.now);
        descriptor.reply_to_manager = Padded::new(&**state.members[port.member].name());
        headers.descriptor = Some(descriptor);
    }
}

/// Wraps a message as a transmission queue holds it, and gives the MsgId that it has inside.
#[cold]
fn address_for_transmission(
    state: &mut State,
    handle: HandleIndex,
    message: &mut Message,
    settled: &Settled,
) -> Result<Id, Reason> {
    if message.ids.message == Id::NONE {
        message.ids.message = new_id(state)?;
    }
    let id = message.ids.message;
    message.persistent = Some(settled.persistent);
    message.priority = Some(settled.priority);
    if let Some(destination) = &state.sessions[handle].path().destination {
        transmission::wrap(message, &destination.queue, &destination.manager, state.now);
    }
    Ok(id)
}

#[inline]
fn admit(
    state: &mut State,
    port: Port,
    length: u32,
    persistent: bool,
    work: &mut Work,
) -> Result<Residence, Reason> {
    let is_recoverable = state
        .facility
        .structure(port.list.structure)
        .policy()
        .recover;
    if persistent && (!is_recoverable || state.objects[port.list.index].creator().is_some()) {
        return Err(Reason::PersistentNotAllowed);
    }
    if !state.holds.is_empty() {
        room::check_not_filled(state, port)?;
    }
    let maxdepth = state.objects[port.list.index].definition().maxdepth;
    let admitted = state.facility.admit(port, length, maxdepth, work);
    if admitted.is_err() {
        room::watch_fullness(state, port.list.structure);
    }
    Ok(admitted?)
}

#[inline]
fn note_written(state: &mut State, entry: EntryRef, work: &Work) {
    let depth = state.facility.list(entry.list.index).depth();
    let written = state.facility.entry_mut(entry);
    if let Stored::InMemory { written_at, .. } = &mut written.content {
        *written_at = state.now.after_nanos(state.costs.nanos_of(work));
    }
    let queue = &mut state.objects[entry.list.index];
    queue.note_entry(depth, written.deadline);
    queue.count_put(state.now, depth);
    match written.residence {
        Residence::FACILITY => {}
        Residence::DB2 => state.mark(Mark::OffloadedToDb2),
        _ => state.mark(Mark::OffloadedToDataSet),
    }
    room::watch_fullness(state, entry.list.structure);
}

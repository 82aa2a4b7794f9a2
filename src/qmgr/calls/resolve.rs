//! From the name that an application opens to a local queue, through an alias and a remote queue.

use crate::{
    model::{
        definition::{QueueUsage, RemoteDefinition},
        index::{ListIndex, MemberIndex},
        name::QueueName,
        reason::Reason,
    },
    qmgr::{
        state::State,
        tables::sessions::{Destination, Path},
    },
};

/// What an application opens.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub queue: &'a str,
    /// Empty for its own.
    pub manager: &'a str,
}

pub(super) enum Local {
    Listed(ListIndex),
    /// A private queue that has not been used yet.
    Unlisted(QueueName),
}

pub(super) fn resolve(
    state: &State,
    member: MemberIndex,
    address: Address,
) -> Result<(Local, Path), Reason> {
    let mut path = Path::default();
    let local = if is_own(state, member, address) {
        by_name(state, member, address.queue, &mut path)?
    } else {
        by_manager(state, member, address, &mut path)?
    };
    Ok((local, path))
}

/// Any member's name leads straight to a shared queue.
fn is_own(state: &State, member: MemberIndex, address: Address) -> bool {
    let Address { queue, manager } = address;
    if manager.is_empty() || *manager == *state.objects.catalogue().group {
        return true;
    }
    let is_shared = || state.objects.shared(state.objects.base_of(queue)).is_some();
    state
        .members
        .named(manager)
        .is_some_and(|named| named == member || is_shared())
}

fn by_name(
    state: &State,
    member: MemberIndex,
    name: &str,
    path: &mut Path,
) -> Result<Local, Reason> {
    if let Some(local) = local(state, member, name)? {
        return Ok(local);
    }
    let layout = state.objects.layout();
    let mut base = name;
    if let Some((name, alias)) = layout.aliases.get_key_value(name) {
        path.alias = Some(name.clone());
        base = alias.target.as_ref().ok_or(Reason::UnknownAliasBaseQueue)?;
        if let Some(local) = local(state, member, base)? {
            return Ok(local);
        }
    }
    if let Some((name, remote)) = layout.remotes.get_key_value(base) {
        path.remote = Some(name.clone());
        let queue = remote.rname.as_ref().ok_or(Reason::UnknownObjectName)?;
        return through(state, member, queue, remote, path);
    }
    let is_other_kind = layout.model(base).is_some() || layout.aliases.contains_key(base);
    Err(match (path.alias.is_some(), is_other_kind) {
        (true, true) => Reason::AliasBaseTypeError,
        (true, false) => Reason::UnknownAliasBaseQueue,
        (false, true) => Reason::QueueTypeError,
        (false, false) => Reason::UnknownObjectName,
    })
}

fn by_manager(
    state: &State,
    member: MemberIndex,
    address: Address,
    path: &mut Path,
) -> Result<Local, Reason> {
    let queue = address
        .queue
        .parse()
        .map_err(|_| Reason::UnknownObjectName)?;
    match state
        .objects
        .layout()
        .remotes
        .get_key_value(address.manager)
    {
        Some((name, remote)) if remote.rname.is_none() => {
            path.remote = Some(name.clone());
            through(state, member, &queue, remote, path)
        }
        _ => {
            let implied = RemoteDefinition::of(queue.clone(), address.manager);
            through(state, member, &queue, &implied, path)
        }
    }
}

fn through(
    state: &State,
    member: MemberIndex,
    queue: &QueueName,
    remote: &RemoteDefinition,
    path: &mut Path,
) -> Result<Local, Reason> {
    let manager = &remote.rqmname;
    if remote.xmitq.is_none() && is_own(state, member, Address { queue, manager }) {
        return local(state, member, queue)?.ok_or(Reason::UnknownObjectName);
    }
    let layout = state.objects.layout();
    let mut name = remote.transmission_queue();
    if remote.xmitq.is_none() && !layout.queues.contains_key(name) {
        name = layout
            .qmgr
            .defxmitq
            .as_ref()
            .ok_or(Reason::UnknownRemoteManager)?;
    }
    let definition = layout
        .queues
        .get(name)
        .ok_or(Reason::UnknownTransmissionQueue)?;
    if definition.usage != QueueUsage::Transmission {
        return Err(Reason::TransmissionUsageError);
    }
    path.destination = Some(Box::new(Destination {
        queue: queue.clone(),
        manager: manager.clone(),
    }));
    local(state, member, name)?.ok_or(Reason::UnknownTransmissionQueue)
}

/// The member's local queue of that very name.
fn local(state: &State, member: MemberIndex, name: &str) -> Result<Option<Local>, Reason> {
    if let Some(list) = state.objects.seen_by(name, member) {
        return Ok(Some(Local::Listed(list)));
    }
    match state.objects.layout().queues.get_key_value(name) {
        Some((_, queue)) if queue.structure().is_some() => Err(Reason::StructureError),
        Some((name, queue)) if queue.is_private_on(state.members[member].name()) => {
            Ok(Some(Local::Unlisted(name.clone())))
        }
        _ => Ok(None),
    }
}

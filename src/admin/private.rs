//! Which members a command on a private queue is for. A name has one definition, on one member or on all.

use super::{reply::Refusal, session::Session};
use crate::{
    client::AdminError,
    formats::mqsc::{command::Command, define::Reading, vocabulary::Verb},
    model::{
        change::Change,
        definition::{Disposition, QueueDefinition},
        layout::Layout,
        name::MemberName,
    },
};

/// Whether it defines on one member a queue that only another has so far.
pub(super) fn adds_a_copy(
    session: &Session,
    command: &Command,
    layout: &Layout,
    reading: &Reading,
) -> bool {
    let Some(Change::Queue(name, new)) = &reading.change else {
        return false;
    };
    let Some(old) = layout.queues.get(name).filter(|old| *old == new) else {
        return false;
    };
    let scope = session.scope(command).unwrap_or_default();
    old.member
        .as_ref()
        .is_some_and(|owner| !scope.contains(owner))
}

/// Gives a new private queue to the member that defines it, and refuses a command for a member that lacks the queue.
pub(super) fn place_private_queue(
    session: &Session,
    command: &Command,
    scope: &[MemberName],
    layout: &Layout,
    change: &mut Change,
) -> Result<(), Refusal> {
    let old = change.queue_name().and_then(|name| layout.queues.get(name));
    let is_for_all = command.named_scope()?.as_deref() == Some("*");
    match change {
        Change::Queue(_, new) if command.verb == Verb::Define && new.structure().is_none() => {
            let is_only_here = old.is_none_or(|old| old.member.as_ref() == scope.first());
            let is_one_members = new.qsgdisp == Disposition::Private && !is_for_all && is_only_here;
            new.member = scope.first().filter(|_| is_one_members).cloned();
            Ok(())
        }
        Change::Queue(name, _) => old.map_or(Ok(()), |old| check_has(scope, name, old)),
        Change::DeleteQueue { name, .. } => old.map_or(Ok(()), |old| {
            check_has(scope, name, old)?;
            check_others_are_empty(session, scope, name, old)
        }),
        _ => Ok(()),
    }
}

pub(super) fn check_has(
    scope: &[MemberName],
    name: &str,
    queue: &QueueDefinition,
) -> Result<(), Refusal> {
    match &queue.member {
        Some(owner) if !scope.contains(owner) => Err(Refusal::Absent(format!(
            "queue {name} is private to {owner}; add CMDSCOPE({owner})"
        ))),
        _ => Ok(()),
    }
}

/// A CLEAR or a DELETE takes every member's queue of that name, so it must not take messages that it was not for.
pub(super) fn check_others_are_empty(
    session: &Session,
    scope: &[MemberName],
    name: &str,
    queue: &QueueDefinition,
) -> Result<(), Refusal> {
    if queue.structure().is_some() {
        return Ok(());
    }
    let group = session.group();
    for member in group.members() {
        let status = group.inspector().queue_on(name, &member.name);
        if !scope.contains(&member.name) && status.is_some_and(|status| status.depth > 0) {
            let whose = format!(
                "{name} on {}, which this would empty too without CMDSCOPE(*),",
                member.name
            );
            return Err(AdminError::NotEmpty(whose).into());
        }
    }
    Ok(())
}

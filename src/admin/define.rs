//! DEFINE, ALTER and DELETE. A run of them shares one write of the catalogue, so that a dump loads in a few syncs.

use super::{
    actions::is_action,
    private::{adds_a_copy, place_private_queue},
    reply::{Refusal, Reply, is_warning},
    session::Session,
};
use crate::{
    client::AdminError,
    formats::mqsc::{
        ObjectionKind,
        command::Command,
        define::{self, is_definition},
        statement::Statement,
        vocabulary::{Object, Verb},
    },
    model::{change::Change, definition::Disposition, layout::Layout},
};

/// Structures and deletions renew ids, so each has a write of its own.
pub(super) fn may_share_a_write(statement: &Statement) -> bool {
    Command::parse(statement).map_or(true, |command| {
        let renews = is_definition(&command)
            && (command.object == Object::Structure || command.verb == Verb::Delete);
        !(renews || is_action(&command))
    })
}

/// If the group refuses the batch, it is halved until the command at fault stands alone.
pub(super) async fn define(session: &Session, batch: &[Statement], replies: &mut Vec<Reply>) {
    let mut pending = vec![batch];
    while let Some(batch) = pending.pop() {
        let commands = batch
            .iter()
            .filter_map(|statement| Command::parse(statement).ok());
        let names: Vec<_> = commands
            .flat_map(|command| define::queues_consulted(&command))
            .collect();
        let (mut layout, revision) = session.group().operator().excerpt(&names);
        let mut changes = Vec::new();
        let answers: Vec<_> = batch
            .iter()
            .map(|statement| try_on(session, &mut layout, statement, &mut changes))
            .collect();
        let mut outcome = Ok(true);
        if !changes.is_empty() {
            outcome = session
                .group()
                .operator()
                .change_from(revision, changes)
                .await;
        }
        match (outcome, batch) {
            (Ok(true), _) => replies.extend(answers),
            // Another operator came first, and an ALTER must start from what they left.
            (Ok(false), _) => pending.push(batch),
            (Err(error), [only]) => {
                replies.push(Reply::to(only, session.speaker()).close(
                    only,
                    Command::parse(only).ok().as_ref(),
                    Err(error.into()),
                ));
            }
            (Err(_), _) => pending.extend([&batch[batch.len() / 2..], &batch[..batch.len() / 2]]),
        }
    }
}

/// Makes the statement's change to a copy of the definitions.
fn try_on(
    session: &Session,
    layout: &mut Layout,
    statement: &Statement,
    changes: &mut Vec<Change>,
) -> Reply {
    let mut reply = Reply::to(statement, session.speaker());
    let command = match Command::parse(statement) {
        Ok(command) => command,
        Err(objection) => return reply.close(statement, None, Err(objection.into())),
    };
    let mut attempt = || {
        if !is_definition(&command) {
            command.check_is_one()?;
            command.check_verb_suits_object()?;
            return Err(Refusal::unmodelled(&command));
        }
        let mut reading = define::read(&command, layout);
        if adds_a_copy(session, &command, layout, &reading) {
            reading
                .objections
                .retain(|objection| objection.kind != ObjectionKind::Exists);
        }
        let is_sound = reading
            .objections
            .iter()
            .all(|objection| is_warning(objection.kind));
        let Some(mut change) = reading.change.filter(|_| is_sound) else {
            return Err(Refusal::Objections(reading.objections));
        };
        let scope = session.scope(&command)?;
        // An attribute that plexq keeps counts as changed by an ALTER, whatever its value.
        let only_others = command.verb == Verb::Alter
            && reading.changed.is_empty()
            && reading.attributes_passed_over > u64::from(command.named_scope()?.is_some());
        if only_others && !statement.text.contains("CAPEXPRY") {
            return Err(Refusal::PassedOver);
        }
        check_disposition_stays(layout, &change)?;
        place_private_queue(session, &command, &scope, layout, &mut change)?;
        if let Change::Structure(name, structure) = &mut change
            && let Some(policy) = session
                .policy()
                .filter(|_| !layout.structures.contains_key(name))
            && !policy.apply_to(name, structure)
        {
            return Err(Refusal::Failed(format!(
                "the policy has no {}, so on z/OS its queues would get 2349; give the policy that has it",
                policy.full_name(name)
            )));
        }
        change.check(layout).map_err(AdminError::from)?;
        for warning in reading.objections.iter() {
            reply.object(statement, warning);
        }
        change.clone().apply_to(layout);
        changes.push(change);
        Ok(())
    };
    let outcome = attempt();
    reply.close(statement, Some(&command), outcome)
}

/// z/OS would make a second queue of the same name. A group here has one, which would be replaced unawares.
fn check_disposition_stays(layout: &Layout, change: &Change) -> Result<(), Refusal> {
    let Change::Queue(name, new) = change else {
        return Ok(());
    };
    let was_shared = layout
        .queues
        .get(name)
        .map(|old| old.qsgdisp == Disposition::Shared);
    let cause = match (was_shared, new.qsgdisp == Disposition::Shared) {
        (Some(true), false) => {
            "is shared, and this defines a private one; add QSGDISP(SHARED), or delete it first"
        }
        (Some(false), true) => "is private, and this defines a shared one; delete it first",
        _ => return Ok(()),
    };
    Err(Refusal::Failed(format!("queue {name} {cause}")))
}

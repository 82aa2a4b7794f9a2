//! The commands that act on a running group.

use std::time::Duration;

use super::{
    moving,
    options::Options,
    private,
    reply::{Refusal, Reply},
    session::Session,
    usage,
};
use crate::{
    client::{AdminError, BackupRequest, Resolution, StructureState},
    formats::mqsc::{
        command::Command,
        define::is_definition,
        vocabulary::{Object, Verb},
    },
    model::text::counted,
    model::{
        definition::Offload,
        name::{StructureName, matches_generic},
        target::Target,
    },
};

type Outcome = Result<(), Refusal>;

/// Whether it shows or does something here, as opposed to defining it or not mattering.
pub(super) fn is_action(command: &Command) -> bool {
    match (command.verb, command.object) {
        _ if is_definition(command) => false,
        (Verb::Reset, Object::QueueStatistics) => true,
        (Verb::Reset | Verb::Alter, Object::DataSet) | (Verb::Stop, Object::DataSetConnection) => {
            true
        }
        (Verb::Display, object) => !matches!(
            object,
            Object::Other | Object::InDoubt | Object::QueueStatistics
        ),
        (Verb::Backup | Verb::Recover | Verb::Reset, Object::Structure)
        | (Verb::Clear | Verb::Move, Object::LocalQueue) => true,
        (Verb::Refresh | Verb::Start | Verb::Stop, Object::Manager)
        | (Verb::Resolve, Object::InDoubt) => true,
        _ => false,
    }
}

pub(super) async fn operate(
    session: &Session,
    command: &Command<'_>,
    reply: &mut Reply,
) -> Outcome {
    match command.verb {
        Verb::Move => moving::move_messages(session, command, reply).await,
        Verb::Reset if command.object == Object::QueueStatistics => {
            usage::reset_statistics(session, command, reply)
        }
        Verb::Backup => back_up(session, command).await,
        Verb::Recover => recover(session, command).await,
        Verb::Reset if command.object == Object::DataSet => reset_data_sets(session, command).await,
        Verb::Alter => Err(Refusal::Failed(
            "one member's DSBUFS and DSEXPAND are not modelled; use ALTER CFSTRUCT".to_owned(),
        )),
        Verb::Reset => {
            Options::of(command, &["ACTION"])?
                .required("ACTION", "FAIL")?
                .word(&["FAIL"])?;
            session.scope(command)?;
            Ok(session
                .group()
                .operator()
                .reset_structure(&command.name().text()?)?)
        }
        Verb::Clear => clear(session, command, reply).await,
        Verb::Resolve => resolve(session, command, reply).await,
        Verb::Refresh => refresh(session, command, reply).await,
        Verb::Start | Verb::Stop if command.object == Object::Manager => {
            start_or_stop(session, command).await
        }
        _ => Err(Refusal::unmodelled(command)),
    }
}

async fn back_up(session: &Session, command: &Command<'_>) -> Outcome {
    let options = Options::of(command, &["EXCLINT"])?;
    let pattern = command.name().text()?;
    let mut request = BackupRequest::of(&pattern);
    if let Some(exclint) = options.get("EXCLINT") {
        let seconds = exclint
            .text()?
            .parse()
            .ok()
            .filter(|seconds| (30..=600).contains(seconds));
        request = request.exclint(Duration::from_secs(
            seconds.ok_or_else(|| exclint.bad("use 30 to 600 seconds"))?,
        ));
    }
    let backups = session
        .group()
        .backup(request.on(&session.one_member(command)?))
        .await?;
    if backups.is_empty() {
        Err(AdminError::unknown("recoverable structure", &pattern).into())
    } else {
        Ok(())
    }
}

/// A generic name stands for the structures that need it.
async fn recover(session: &Session, command: &Command<'_>) -> Outcome {
    let purge = Options::of(command, &["TYPE"])?.word("TYPE", &["NORMAL", "PURGE"])? == "PURGE";
    let patterns = command.name().list()?;
    let member = session.one_member(command)?;
    let mut names = Vec::new();
    for pattern in &patterns {
        let failed = session
            .group()
            .structures()
            .into_iter()
            .filter(|structure| {
                structure.state == StructureState::Failed || !structure.failed_data_sets.is_empty()
            });
        match pattern.ends_with('*') {
            true => names.extend(
                failed
                    .map(|structure| structure.name.to_string())
                    .filter(|name| matches_generic(pattern, name)),
            ),
            false => names.push(pattern.to_string()),
        }
    }
    if names.is_empty() {
        return Err(Refusal::Failed(
            "CSQE102E no structure of that name has failed".to_owned(),
        ));
    }
    if purge {
        for name in &names {
            session.group().purge_structure(name).await?;
        }
    } else {
        session
            .group()
            .operator()
            .recover_on(
                &member,
                &names.iter().map(String::as_str).collect::<Vec<_>>(),
            )
            .await?;
    }
    Ok(())
}

/// A data set here is either usable or failed, and only a recovery mends it.
async fn reset_data_sets(session: &Session, command: &Command<'_>) -> Outcome {
    let options = Options::of(command, &["CFSTRUCT", "ACCESS", "STATUS"])?;
    let owner = command.name().text()?;
    let structure: StructureName = options.required("CFSTRUCT", "NAME")?.parsed()?;
    let access = options.word("ACCESS", &["ENABLED", "DISABLED"])?;
    let status = match options.get("ACCESS") {
        Some(_) => options.get("STATUS"),
        None => Some(options.required("STATUS", "FAILED")?),
    };
    let status = status
        .map(|status| status.word(&["FAILED", "RECOVERED"]))
        .transpose()?;
    session.scope(command)?;
    let offload = session.group().with_layout(|layout| {
        layout
            .structures
            .get(&structure)
            .map(|own| own.offloads_to())
    });
    let mut owners = session.group().members();
    owners.retain(|member| owner == "*" || *member.name == *owner);
    let cause = match (offload, access, status) {
        (None, ..) => return Err(AdminError::unknown("structure", &structure).into()),
        _ if owners.is_empty() => return Err(AdminError::unknown("member", &owner).into()),
        (Some(None | Some(Offload::Db2)), ..) => {
            format!("structure {structure} does not have OFFLOAD(SMDS)")
        }
        (_, "DISABLED", _) => {
            "ACCESS(DISABLED) is not modelled; STATUS(FAILED) takes a data set away".to_owned()
        }
        (.., Some("RECOVERED")) => {
            "STATUS(RECOVERED) is not modelled; use RECOVER CFSTRUCT".to_owned()
        }
        _ => {
            for member in owners.into_iter().filter(|_| status.is_some()) {
                session
                    .group()
                    .fail(&Target::DataSet(structure.clone(), member.name))
                    .await?;
            }
            return Ok(());
        }
    };
    Err(Refusal::Failed(cause))
}

async fn clear(session: &Session, command: &Command<'_>, reply: &mut Reply) -> Outcome {
    let as_shared =
        Options::of(command, &["QSGDISP"])?.word("QSGDISP", &["PRIVATE", "SHARED"])? == "SHARED";
    let name = command.name().text()?;
    let scope = session.scope(command)?;
    let queue = session
        .group()
        .with_layout(|layout| layout.queues.get(&*name).cloned());
    let queue = queue.ok_or_else(|| AdminError::unknown("queue", &name))?;
    match (queue.structure().is_some(), as_shared) {
        (true, false) => {
            return Err(Refusal::Absent(format!(
                "there is no private queue {name}; for the shared one, add QSGDISP(SHARED)"
            )));
        }
        (false, true) => return Err(AdminError::unknown("shared queue", &name).into()),
        _ => {}
    }
    private::check_has(&scope, &name, &queue)?;
    private::check_others_are_empty(session, &scope, &name, &queue)?;
    let removed = session.group().clear(&name).await?;
    reply.say(&format!("{} removed", counted(removed, "message")));
    Ok(())
}

/// Connections have no names here, so with NID(*) the name is a member's, a unit's own, or generic.
async fn resolve(session: &Session, command: &Command<'_>, reply: &mut Reply) -> Outcome {
    let options = Options::of(command, &["ACTION", "NID", "QMNAME"])?;
    let name = command.name().text()?;
    let commit = options
        .required("ACTION", "COMMIT or BACKOUT")?
        .word(&["COMMIT", "BACKOUT"])?
        == "COMMIT";
    let ids = options.required("NID", "*")?.list()?;
    let owner = options
        .get("QMNAME")
        .map(|member| member.text())
        .transpose()?;
    session.one_member(command)?;
    let mut units = session.group().in_doubt();
    units.retain(|unit| owner.as_ref().is_none_or(|owner| *unit.member == **owner));
    if ids == ["*"] {
        units.retain(|unit| {
            matches_generic(&name, &unit.member) || matches_generic(&name, &unit.xid)
        });
    } else {
        units.retain(|unit| ids.iter().any(|id| *id == unit.xid));
    }
    let is_missing = |id: &&std::borrow::Cow<str>| {
        if *id == "*" {
            units.is_empty()
        } else {
            !units.iter().any(|unit| unit.xid == **id)
        }
    };
    if let Some(id) = ids.iter().find(is_missing) {
        return Err(Refusal::Failed(format!(
            "no unit of work is in doubt for {name} with NID({id}); DISPLAY CONN(*) shows those that are"
        )));
    }
    for unit in units {
        session
            .group()
            .resolve(
                &unit.xid,
                if commit {
                    Resolution::Commit
                } else {
                    Resolution::BackOut
                },
            )
            .await?;
        reply.say(&format!(
            "{} is {}, with {} puts and {} gets",
            unit.xid,
            if commit { "committed" } else { "backed out" },
            unit.puts,
            unit.gets
        ));
    }
    Ok(())
}

async fn refresh(session: &Session, command: &Command<'_>, reply: &mut Reply) -> Outcome {
    let options = Options::of(command, &["TYPE", "NAME", "OBJECT", "INCLINT"])?;
    if options
        .required("TYPE", "EXPIRY")?
        .word(&["EXPIRY", "CONFIGEV", "EARLY", "PROXYSUB"])?
        != "EXPIRY"
    {
        return Err(Refusal::unmodelled(command));
    }
    session.scope(command)?;
    let pattern = options
        .get("NAME")
        .map_or(Ok("*".into()), |name| name.text())?;
    reply.say(&format!(
        "{} expired messages were discarded",
        session.group().discard_expired(&pattern).await?
    ));
    Ok(())
}

async fn start_or_stop(session: &Session, command: &Command<'_>) -> Outcome {
    let is_start = command.verb == Verb::Start;
    let mode = Options::of(
        command,
        if is_start {
            &["PARM", "ENVPARM", "BACKMIG"]
        } else {
            &["MODE"]
        },
    )?
    .word("MODE", &["QUIESCE", "FORCE", "RESTART"])?;
    let own_name = command
        .name()
        .value
        .map(|_| command.name().text())
        .transpose()?
        .map(String::from);
    let named = own_name
        .or(command.named_scope()?)
        .unwrap_or_else(|| session.home().to_string());
    let mut members = session.group().members();
    members.retain(|member| named == "*" || *member.name == named);
    if members.is_empty() {
        return Err(AdminError::unknown("member", &named).into());
    }
    members.retain(|member| member.active != is_start);
    if members.is_empty() {
        return Err(Refusal::Failed(format!(
            "queue manager {named} is {} already",
            if is_start { "active" } else { "stopped" }
        )));
    }
    for member in members {
        if is_start {
            session
                .group()
                .restart(&Target::Member(member.name))
                .await?;
        } else if mode == "QUIESCE" {
            session.group().operator().quiesce_member(&member.name)?;
        } else {
            session.group().operator().stop_member(&member.name)?;
        }
    }
    Ok(())
}

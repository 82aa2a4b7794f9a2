//! DISPLAY, and its tables of definitions.

use super::{
    queues::queues,
    reply::{Refusal, Reply, Said},
    session::Session,
    status,
    table::{Table, keywords},
    usage,
};
use crate::{
    formats::mqsc::{
        command::{Command, Parameter},
        vocabulary::Object,
        write::{self, Attributed, Shown},
    },
    model::{
        definition::StructureDefinition,
        descriptor::UTF_8,
        layout::Layout,
        message::{MAX_MESSAGE_BYTES, MAX_PRIORITY},
        name::{ADMIN_STRUCTURE, matches_generic},
    },
};

/// The release of MQ whose behaviour plexq follows, for programs that ask.
const VERSION: &str = "09040000";
const COMMAND_LEVEL: u64 = 940;
pub(crate) const COMMAND_QUEUE: &str = "SYSTEM.COMMAND.INPUT";

/// Each member in the command's scope answers for itself.
pub(super) fn display(
    session: &Session,
    command: &Command,
    reply: &mut Reply,
) -> Result<(), Refusal> {
    let mut parameters = command.parameters()?;
    let mut take = |keyword| {
        parameters
            .iter()
            .position(|parameter| parameter.keyword == keyword)
            .map(|place| parameters.remove(place))
    };
    let kind = take("TYPE");
    let _ = take("CMDSCOPE");
    let kind_among =
        |words: &[&'static str]| kind.map_or(Ok(words[0]), |kind: Parameter| kind.word(words));
    let disposition = take("QSGDISP").map(|stated| {
        stated
            .value
            .map(|_| stated.word(&["LIVE", "ALL", "SHARED", "PRIVATE", "QMGR", "GROUP", "COPY"]))
            .transpose()
    });
    let disposition = disposition.transpose()?.flatten().unwrap_or("LIVE");
    let pattern = if matches!(
        command.object,
        Object::Manager | Object::Group | Object::Log | Object::Usage
    ) {
        "*".into()
    } else {
        command.name().text()?
    };
    if command.object == Object::Structure && pattern == ADMIN_STRUCTURE {
        return Err(command
            .name()
            .bad("use DISPLAY CFSTATUS(CSQ_ADMIN), since it has no definition")
            .into());
    }
    // An operator must be able to see that every member is down.
    let members = if command.object == Object::Group {
        vec![session.speaker()]
    } else {
        session.scope(command)?
    };
    for member in members {
        let mut table = match command.object {
            Object::Structure => session
                .group()
                .with_layout(|layout| structures(layout, &pattern)),
            Object::LocalQueue => queues(session, &member, &pattern, "QLOCAL", disposition),
            Object::Alias => queues(session, &member, &pattern, "QALIAS", disposition),
            Object::ModelQueue => queues(session, &member, &pattern, "QMODEL", disposition),
            Object::RemoteQueue => queues(session, &member, &pattern, "QREMOTE", disposition),
            Object::AnyQueue => queues(
                session,
                &member,
                &pattern,
                kind_among(&["QUEUE", "QLOCAL", "QALIAS", "QREMOTE", "QMODEL", "QCLUSTER"])?,
                disposition,
            ),
            Object::Manager => manager(session, &member),
            Object::StructureStatus => status::structure_status(
                session,
                &pattern,
                kind_among(&["SUMMARY", "CONNECT", "BACKUP", "SMDS"])?,
            ),
            Object::QueueStatus => status::queue_status(
                session,
                &pattern,
                &member,
                kind_among(&["QUEUE", "HANDLE"])?,
            ),
            Object::Connection => status::connection_status(
                session,
                &pattern,
                &member,
                kind_among(&["CONN", "HANDLE", "ALL", "*"])?,
            ),
            Object::Log => usage::log(session, &member),
            Object::Usage => usage::usage(
                session,
                &member,
                kind_among(&["PAGESET", "DATASET", "SMDS", "ALL"])?,
            )?,
            Object::DataSet => {
                usage::data_sets(session, &pattern, &usage::structure_among(&parameters)?)?
            }
            Object::DataSetConnection => usage::data_set_connections(
                session,
                &pattern,
                &member,
                &usage::structure_among(&parameters)?,
            )?,
            Object::Thread => usage::threads(
                session,
                &pattern,
                &member,
                kind_among(&["ACTIVE", "INDOUBT", "*"])?,
            ),
            _ => status::members(session),
        };
        let is_list = pattern.ends_with('*')
            && matches!(
                command.object,
                Object::Structure
                    | Object::LocalQueue
                    | Object::Alias
                    | Object::ModelQueue
                    | Object::RemoteQueue
                    | Object::AnyQueue
            );
        let not_kept = table.select(&parameters, !is_list)?;
        if table.rows.is_empty() {
            let kind = command.object.word().unwrap_or_default();
            let text = format!("CSQMDRTS NO {kind} FOUND MATCHING REQUEST CRITERIA");
            reply
                .messages
                .push(Said::Message("CSQM297I", member.clone(), text));
        } else if !not_kept.is_empty() {
            reply.say(&format!("plexq does not keep {}", not_kept.join(", ")));
        }
        reply.messages.extend(
            table
                .rows
                .into_iter()
                .map(|row| Said::Object(table.message_id, member.clone(), row)),
        );
    }
    Ok(())
}

pub(super) fn manager(session: &Session, member: &str) -> Table {
    let names = [
        ("QMNAME", member.to_owned()),
        ("QSGNAME", session.group().name().to_string()),
        ("PLATFORM", "MVS".to_owned()),
        ("VERSION", VERSION.to_owned()),
        ("SYNCPT", "AVAILABLE".to_owned()),
        ("COMMANDQ", COMMAND_QUEUE.to_owned()),
    ];
    let mut row: Attributed = names
        .into_iter()
        .map(|(keyword, value)| (keyword.to_owned(), Shown::Word(value)))
        .collect();
    let limits = [
        ("CMDLEVEL", COMMAND_LEVEL),
        ("CCSID", UTF_8 as u64),
        ("MAXMSGL", MAX_MESSAGE_BYTES.into()),
        ("MAXPRTY", MAX_PRIORITY.into()),
    ];
    row.extend(limits.map(|(keyword, value)| (keyword.to_owned(), Shown::Number(value))));
    row.extend(
        session
            .group()
            .with_layout(|layout| write::attributes(&layout.qmgr)),
    );
    Table {
        message_id: "CSQM409I",
        keywords: keywords(&row),
        identifying: 1,
        has_unknown_attributes: true,
        rows: vec![row],
    }
}

fn structures(layout: &Layout, pattern: &str) -> Table {
    let row = |name: &str, structure| {
        [
            vec![("CFSTRUCT".to_owned(), Shown::Word(name.to_owned()))],
            write::structure_attributes(structure, true),
        ]
        .concat()
    };
    let rows = layout
        .structures
        .iter()
        .filter(|(name, _)| matches_generic(pattern, name))
        .map(|(name, structure)| row(name, structure));
    let fullest = StructureDefinition::recoverable();
    Table {
        message_id: "CSQM201I",
        keywords: keywords(&row("", &fullest)),
        identifying: 1,
        has_unknown_attributes: false,
        rows: rows.collect(),
    }
}

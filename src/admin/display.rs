//! DISPLAY, and its tables of definitions.

use super::{
    reply::{Refusal, Reply, Said},
    session::Session,
    status,
    table::Table,
};
use crate::{
    formats::mqsc::{
        command::{Command, Parameter},
        define::{DEFAULT_ALIAS, DEFAULT_QUEUE},
        vocabulary::Object,
        write::{self, Attributed, Shown},
    },
    model::{
        attribute::Attributes,
        definition::{AliasDefinition, QueueDefinition, StructureDefinition},
        layout::Layout,
        name::{ADMIN_STRUCTURE, matches_generic, matching},
    },
};

/// Each member in the command's scope answers for itsession.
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
    let pattern = if matches!(command.object, Object::Manager | Object::Group) {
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
            Object::LocalQueue => queues(session, &pattern, "QLOCAL", disposition),
            Object::Alias => queues(session, &pattern, "QALIAS", disposition),
            Object::AnyQueue => queues(
                session,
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
            _ => status::members(session),
        };
        let is_list = pattern.ends_with('*')
            && matches!(
                command.object,
                Object::Structure | Object::LocalQueue | Object::Alias | Object::AnyQueue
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

fn queues(session: &Session, pattern: &str, kind: &str, disposition: &str) -> Table {
    let head = |name: &str, kind: &str| {
        vec![
            ("QUEUE".to_owned(), Shown::Text(name.to_owned())),
            ("TYPE".to_owned(), Shown::Word(kind.to_owned())),
        ]
    };
    let local = |name: &str, queue: &QueueDefinition| {
        let mut row = head(name, "QLOCAL");
        let mut attributes = write::attributes(queue);
        attributes.sort_by_key(|(keyword, _)| keyword != "QSGDISP");
        row.extend(attributes);
        row.push((
            "CURDEPTH".to_owned(),
            Shown::Number(session.group().queue(name).map_or(0, |status| status.depth)),
        ));
        row
    };
    let alias = |name: &str, alias: &AliasDefinition| {
        [
            head(name, "QALIAS"),
            vec![("QSGDISP".to_owned(), Shown::Word("QMGR".to_owned()))],
            write::attributes(alias),
        ]
        .concat()
    };
    let mut rows: Vec<Attributed> = session.group().with_layout(|layout| {
        let queues = matching(&layout.queues, pattern).map(|(name, queue)| local(name, queue));
        let aliases = matching(&layout.aliases, pattern).map(|(name, own)| alias(name, own));
        queues.chain(aliases).collect()
    });
    let blanks = [
        local(DEFAULT_QUEUE, &QueueDefinition::ibm_default()),
        alias(DEFAULT_ALIAS, &AliasDefinition::ibm_default()),
    ];
    if rows.is_empty() {
        rows.extend(
            blanks
                .iter()
                .filter(|row| row[0].1.to_string() == pattern)
                .cloned(),
        );
    }
    rows.retain(|row| {
        let own_kind = row[1].1.to_string();
        let own_disposition = row[2].1.to_string();
        let is_private = matches!(&*own_disposition, "QMGR" | "COPY");
        (kind == "QUEUE" || kind == own_kind)
            && (matches!(disposition, "LIVE" | "ALL")
                || disposition == own_disposition
                || disposition == "PRIVATE" && is_private)
    });
    Table {
        message_id: "CSQM401I",
        keywords: keywords(&blanks.concat()),
        identifying: 3,
        has_unknown_attributes: false,
        rows,
    }
}

fn manager(session: &Session, member: &str) -> Table {
    let names = [
        ("QMNAME", member.to_owned()),
        ("QSGNAME", session.group().name().to_string()),
        ("PLATFORM", "MVS".to_owned()),
    ];
    let mut row: Attributed = names
        .into_iter()
        .map(|(keyword, value)| (keyword.to_owned(), Shown::Word(value)))
        .collect();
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

fn keywords(row: &Attributed) -> Vec<String> {
    row.iter().map(|(keyword, _)| keyword.clone()).collect()
}

//! The table of DISPLAY QUEUE, and of its four kinds.

use super::{
    session::Session,
    table::{Table, keywords},
};
use crate::{
    formats::mqsc::{
        define::{DEFAULT_ALIAS, DEFAULT_QUEUE},
        write::{self, Attributed, Shown},
    },
    model::{
        attribute::Attributes,
        definition::{AliasDefinition, Disposition, QueueDefinition, RemoteDefinition},
        name::{QueueName, matching},
    },
};

/// The shared queues that match, and the member's private and temporary ones.
pub(super) fn local_queues(
    session: &Session,
    pattern: &str,
    member: &str,
) -> Vec<(QueueName, QueueDefinition)> {
    let mut queues: Vec<_> = session.group().with_layout(|layout| {
        matching(&layout.queues, pattern)
            .filter(|(_, queue)| queue.structure().is_some() || queue.is_private_on(member))
            .map(|(name, queue)| (name.clone(), queue.clone()))
            .collect()
    });
    queues.extend(
        session
            .group()
            .inspector()
            .temporary_queues(pattern, Some(member)),
    );
    queues
}

/// Of the queue that holds the messages, which for the group's definition is a member's copy.
pub(super) fn disposition(queue: &QueueDefinition) -> Shown {
    let word = match queue.qsgdisp {
        Disposition::Shared => "SHARED",
        Disposition::Private => "QMGR",
        Disposition::Group | Disposition::Copy => "COPY",
    };
    Shown::Word(word.to_owned())
}

pub(super) fn queues(
    session: &Session,
    member: &str,
    pattern: &str,
    kind: &str,
    disposition: &str,
) -> Table {
    let mut rows = Vec::new();
    for (name, queue) in local_queues(session, pattern, member) {
        rows.push(local_row(session, member, &name, &queue));
    }
    session.group().with_layout(|layout| {
        for (name, alias) in matching(&layout.aliases, pattern) {
            rows.push(row(name, "QALIAS", write::attributes(alias)));
        }
        for (name, model) in matching(&layout.models, pattern) {
            rows.push(row(name, "QMODEL", write::attributes_with_type(model)));
        }
        for (name, remote) in matching(&layout.remotes, pattern) {
            rows.push(row(name, "QREMOTE", write::attributes(remote)));
        }
        if let Some(supplied) = layout.model(pattern).filter(|_| rows.is_empty()) {
            rows.push(row(
                pattern,
                "QMODEL",
                write::attributes_with_type(&supplied),
            ));
        }
    });
    let blanks = [
        local_row(
            session,
            member,
            DEFAULT_QUEUE,
            &QueueDefinition::ibm_default(),
        ),
        row(
            DEFAULT_ALIAS,
            "QALIAS",
            write::attributes(&AliasDefinition::ibm_default()),
        ),
        row(
            "",
            "QREMOTE",
            write::attributes(&RemoteDefinition::ibm_default()),
        ),
    ];
    if rows.is_empty() {
        let defaults = blanks[..2]
            .iter()
            .filter(|row| row[0].1.to_string() == pattern);
        rows.extend(defaults.cloned());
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

fn local_row(session: &Session, member: &str, name: &str, queue: &QueueDefinition) -> Attributed {
    let mut row = row(name, "QLOCAL", write::attributes_with_type(queue));
    let status = session.group().inspector().queue_on(name, member);
    let [depth, input, output] = status.map_or([0; 3], |status| {
        [
            status.depth,
            status.input_handles.into(),
            status.output_handles.into(),
        ]
    });
    for (keyword, count) in [("IPPROCS", input), ("OPPROCS", output), ("CURDEPTH", depth)] {
        row.push((keyword.to_owned(), Shown::Number(count)));
    }
    row
}

fn row(name: &str, kind: &str, mut attributes: Attributed) -> Attributed {
    attributes.sort_by_key(|(keyword, _)| keyword != "QSGDISP");
    let mut row = vec![
        ("QUEUE".to_owned(), Shown::Text(name.to_owned())),
        ("TYPE".to_owned(), Shown::Word(kind.to_owned())),
    ];
    row.append(&mut attributes);
    row
}

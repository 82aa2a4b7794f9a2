//! DISPLAY LOG, USAGE, SMDS, SMDSCONN and THREAD, and RESET QSTATS.

use super::{
    options::Options,
    queues,
    reply::{Refusal, Reply, Said},
    session::Session,
    status::{connection_id, connections_on, position, word},
    table::{Column, Table},
};
use crate::{
    client::{
        Activity, AdminError, Backup, ConnectionDetails, LogDetails, StructureUser, UnitState,
    },
    formats::mqsc::{
        ObjectionKind::Syntax,
        command::{Command, Parameter},
        write::{
            self,
            Shown::{self, Number},
        },
    },
    model::{
        definition::{Offload, StructureDefinition},
        name::{QueueName, StructureName, matches_generic},
    },
};

/// One member's data set for one structure.
struct DataSet {
    structure: StructureName,
    definition: StructureDefinition,
    owner: StructureUser,
    has_failed: bool,
}

pub(super) fn log(session: &Session, member: &str) -> Table {
    let columns: [Column<(&str, LogDetails)>; 4] = [
        ("QMNAME", |(member, _)| word(member)),
        ("LOGRBA", |(_, log)| position(log.end)),
        ("SEGMENTS", |(_, log)| Number(log.segments as u64)),
        ("WRITTEN", |(_, log)| Number(log.bytes_written)),
    ];
    let details = session.group().inspector().log_details(member);
    Table::of(
        "CSQJ370I",
        1,
        &columns,
        details.map(|details| (member, details)),
    )
}

pub(super) fn usage(session: &Session, member: &str, kind: &str) -> Result<Table, Refusal> {
    match kind {
        "DATASET" => Ok(oldest_needed(session, member)),
        "SMDS" => Ok(data_set_usage(session, member)),
        _ => Err(Refusal::Failed(
            "page sets are not modelled; use TYPE(SMDS) or TYPE(DATASET)".to_owned(),
        )),
    }
}

/// The structures whose last backup lies in the member's log, and where it starts.
fn oldest_needed(session: &Session, member: &str) -> Table {
    let backups = session
        .group()
        .structures()
        .into_iter()
        .filter_map(|structure| structure.backup);
    let mut own: Vec<_> = backups.filter(|backup| *backup.member == *member).collect();
    own.sort_by_key(|backup| backup.positions[0]);
    Table::of(
        "CSQI024I",
        1,
        &[
            ("CFSTRUCT", |backup: &Backup| word(&backup.structure)),
            ("TYPE", |_| word("DATASET")),
            ("STARTRBA", |backup| position(backup.positions[0])),
            ("ENDRBA", |backup| position(backup.positions[1])),
        ],
        own,
    )
}

fn data_set_usage(session: &Session, member: &str) -> Table {
    let columns: [Column<DataSet>; 5] = [
        ("CFSTRUCT", |set| word(&set.structure)),
        ("TYPE", |_| word("SMDS")),
        ("SMDS", |set| word(&set.owner.name)),
        ("DSBLOCK", |set| set.attribute("DSBLOCK")),
        ("USEDBYTES", |set| Number(set.owner.data_set_bytes)),
    ];
    Table::of(
        "CSQE280I",
        3,
        &columns,
        find_data_sets(session, member, "*"),
    )
}

/// The structure that DISPLAY SMDS and SMDSCONN must name.
pub(super) fn structure_among(parameters: &[Parameter]) -> Result<String, Refusal> {
    let stated = parameters
        .iter()
        .find(|parameter| parameter.keyword == "CFSTRUCT");
    let stated =
        stated.ok_or_else(|| Syntax.at(0, "this command needs CFSTRUCT", "add CFSTRUCT(NAME)"))?;
    Ok(stated.text()?.into_owned())
}

pub(super) fn data_sets(session: &Session, owner: &str, structure: &str) -> Result<Table, Refusal> {
    let columns: [Column<DataSet>; 4] = [
        ("SMDS", |set| word(&set.owner.name)),
        ("CFSTRUCT", |set| word(&set.structure)),
        ("DSBUFS", |set| set.attribute("DSBUFS")),
        ("DSEXPAND", |set| set.attribute("DSEXPAND")),
    ];
    Ok(Table::of(
        "CSQM201I",
        2,
        &columns,
        named_data_sets(session, owner, structure)?,
    ))
}

/// As `member` sees them.
pub(super) fn data_set_connections(
    session: &Session,
    owner: &str,
    member: &str,
    structure: &str,
) -> Result<Table, Refusal> {
    fn is_open((set, _): &(DataSet, bool)) -> bool {
        !set.has_failed && (set.owner.has_used || set.owner.data_set_bytes > 0)
    }
    let columns: [Column<(DataSet, bool)>; 6] = [
        ("SMDSCONN", |(set, _)| word(&set.owner.name)),
        ("CFSTRUCT", |(set, _)| word(&set.structure)),
        ("OPENMODE", |pair @ (_, is_own)| {
            match (is_open(pair), is_own) {
                (false, _) => word("NONE"),
                (true, true) => word("UPDATE"),
                (true, false) => word("READONLY"),
            }
        }),
        ("STATUS", |pair| {
            word(if is_open(pair) { "OPEN" } else { "CLOSED" })
        }),
        ("AVAIL", |(set, _)| {
            word(if set.has_failed { "ERROR" } else { "NORMAL" })
        }),
        ("EXPANDST", |_| word("NORMAL")),
    ];
    let sets = named_data_sets(session, owner, structure)?
        .into_iter()
        .map(|set| {
            let is_own = *set.owner.name == *member;
            (set, is_own)
        });
    Ok(Table::of("CSQM201I", 2, &columns, sets))
}

/// Connections have no names here, so the name is a member's, or generic.
pub(super) fn threads(session: &Session, pattern: &str, member: &str, kind: &str) -> Table {
    let is_in_doubt = |connection: &ConnectionDetails| {
        matches!(connection.unit, UnitState::Prepared | UnitState::Unresolved)
    };
    let mut connections = connections_on(session, member);
    connections.retain(|connection| {
        let is_of_kind = kind == "*" || is_in_doubt(connection) == (kind == "INDOUBT");
        is_of_kind && matches_generic(pattern, &connection.member)
    });
    let columns: [Column<ConnectionDetails>; 4] = [
        ("THREAD", |connection| word(&connection.member)),
        ("CONN", connection_id),
        ("TYPE", |connection| {
            word(if connection.xid.is_some() {
                "INDOUBT"
            } else {
                "ACTIVE"
            })
        }),
        ("NID", |connection| {
            word(connection.xid.as_deref().unwrap_or_default())
        }),
    ];
    Table::of("CSQV401I", 3, &columns, connections)
}

/// The counts are the whole group's, where z/OS keeps them for each member.
pub(super) fn reset_statistics(
    session: &Session,
    command: &Command,
    reply: &mut Reply,
) -> Result<(), Refusal> {
    Options::of(command, &[])?;
    let pattern = command.name().text()?;
    let member = session.scope(command)?.swap_remove(0);
    let group = session.group();
    let names = queues::local_queues(session, &pattern, &member);
    if names.is_empty() {
        return Err(AdminError::unknown("queue", &pattern).into());
    }
    let taken = names.into_iter().map(|(name, queue)| {
        let (activity, reset_at) = group.inspector().operators_activity(&name, &member, true);
        (
            name,
            activity,
            group.now().saturating_sub(reset_at.since_zero()).as_secs(),
            queues::disposition(&queue),
        )
    });
    let columns: [Column<(QueueName, Activity, u64, Shown)>; 6] = [
        ("QSTATS", |(name, ..)| word(name)),
        ("QSGDISP", |(.., disposition)| disposition.clone()),
        ("RESETINT", |(_, _, seconds, _)| Number(*seconds)),
        ("HIQDEPTH", |(_, activity, ..)| {
            Number(activity.highest_depth)
        }),
        ("MSGSIN", |(_, activity, ..)| Number(activity.puts)),
        ("MSGSOUT", |(_, activity, ..)| Number(activity.gets)),
    ];
    let table = Table::of("CSQM201I", 2, &columns, taken);
    for row in table.rows {
        reply
            .messages
            .push(Said::Object(table.message_id, member.clone(), row));
    }
    Ok(())
}

fn named_data_sets(
    session: &Session,
    owner: &str,
    structure: &str,
) -> Result<Vec<DataSet>, Refusal> {
    let is_known = session.group().with_layout(|layout| {
        layout
            .structures
            .keys()
            .any(|name| matches_generic(structure, name))
    });
    if !is_known {
        return Err(AdminError::unknown("structure", structure).into());
    }
    Ok(find_data_sets(session, owner, structure))
}

fn find_data_sets(session: &Session, owner: &str, structure: &str) -> Vec<DataSet> {
    let group = session.group();
    let mut sets = Vec::new();
    for status in group
        .structures()
        .into_iter()
        .filter(|status| matches_generic(structure, &status.name))
    {
        let definition = group.with_layout(|layout| layout.structures.get(&status.name).cloned());
        let definition =
            definition.filter(|definition| definition.offloads_to() == Some(Offload::Smds));
        let Some((definition, details)) =
            definition.zip(group.inspector().structure_details(&status.name))
        else {
            continue;
        };
        for user in details
            .members
            .into_iter()
            .filter(|user| matches_generic(owner, &user.name))
        {
            sets.push(DataSet {
                structure: status.name.clone(),
                definition: definition.clone(),
                has_failed: status.failed_data_sets.contains(&user.name),
                owner: user,
            });
        }
    }
    sets
}

impl DataSet {
    fn attribute(&self, keyword: &str) -> write::Shown {
        let attributes = write::structure_attributes(&self.definition, true);
        let found = attributes.into_iter().find(|(own, _)| own == keyword);
        found.map_or(word(""), |(_, value)| value)
    }
}

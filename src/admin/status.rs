//! The tables of DISPLAY CFSTATUS, QSTATUS, CONN and GROUP.

use std::time::Duration;

use super::{
    queues,
    session::Session,
    table::{Column, Table},
};
use crate::{
    client::{
        Access, ConnectionDetails, Program, QueueStatus, QueueUse, StructureDetails,
        StructureState, StructureStatus, StructureUser, UnitState,
    },
    formats::mqsc::write::Shown::{self, Number},
    model::{
        definition::Offload,
        name::{ADMIN_STRUCTURE, GroupName, MemberName, QueueName, matches_generic},
        units::{KIB, MIB},
    },
};

/// It also stands in wherever the id of a display's message is not known.
const STATUS: &str = "CSQM201I";

struct Structure {
    status: StructureStatus,
    details: StructureDetails,
    offload: Option<Offload>,
}

struct QueueTimes {
    /// Of the oldest message.
    age: Duration,
    last_put: Option<Duration>,
    last_get: Option<Duration>,
}

/// What DISPLAY CFSTATUS TYPE(SUMMARY) shows, of the admin structure too.
struct Summary {
    name: String,
    status: &'static str,
    bytes: u64,
    fullness: f64,
    entries: [u64; 2],
    failed_at: Option<Duration>,
    offload: Option<Offload>,
}

pub(super) fn structure_status(session: &Session, pattern: &str, kind: &str) -> Table {
    let statuses = session
        .group()
        .structures()
        .into_iter()
        .filter(|status| matches_generic(pattern, &status.name));
    let structures: Vec<_> = statuses
        .filter_map(|status| {
            let offload = session
                .group()
                .with_layout(|layout| layout.structures.get(&status.name)?.offloads_to());
            Some(Structure {
                details: session
                    .group()
                    .inspector()
                    .structure_details(&status.name)?,
                status,
                offload,
            })
        })
        .collect();
    let users = structures.iter().flat_map(|structure| {
        structure
            .details
            .members
            .iter()
            .map(move |user| (structure, user))
    });
    match kind {
        "CONNECT" => connections(users),
        "SMDS" => {
            data_sets(users.filter(|(structure, _)| structure.offload == Some(Offload::Smds)))
        }
        "BACKUP" => backups(&structures),
        _ => summaries(
            matches_generic(pattern, ADMIN_STRUCTURE)
                .then(|| admin_summary(session))
                .into_iter()
                .chain(structures.iter().map(Structure::summary)),
        ),
    }
}

fn admin_summary(session: &Session) -> Summary {
    let admin = session.group().inspector().admin_details();
    let status = if admin.usable { "ACTIVE" } else { "FAILED" };
    let fullness = admin.units as f64 / admin.entries as f64;
    Summary {
        name: ADMIN_STRUCTURE.to_owned(),
        status,
        bytes: admin.bytes,
        fullness,
        entries: [admin.entries, admin.units],
        failed_at: None,
        offload: None,
    }
}

/// Handles and uncommitted work are the answering member's only, as on z/OS.
pub(super) fn queue_status(session: &Session, pattern: &str, member: &str, kind: &str) -> Table {
    if kind == "HANDLE" {
        let connections = connections_on(session, member);
        let mut columns = handle_columns("QSTATUS").to_vec();
        columns.push(("APPLTAG", |(connection, _)| {
            word(
                connection
                    .program
                    .as_ref()
                    .map_or("", |program| &program.name),
            )
        }));
        let mut table = Table::of(
            "CSQM441I",
            3,
            &columns,
            handles(&connections).filter(|(_, (queue, _))| matches_generic(pattern, queue)),
        );
        for row in table.rows.iter_mut() {
            row.swap(0, 2);
        }
        return table;
    }
    let local = queues::local_queues(session, pattern, member);
    let queues = local.iter().filter_map(|(name, queue)| {
        let group = session.group();
        let oldest = group.inspector().oldest_put(name, member);
        let (activity, _) = group.inspector().operators_activity(name, member, false);
        let times = QueueTimes {
            age: oldest.map_or(Duration::ZERO, |put| {
                group.now().saturating_sub(put.since_zero())
            }),
            last_put: activity.last_put.map(|at| at.since_zero()),
            last_get: activity.last_get.map(|at| at.since_zero()),
        };
        Some((
            group.inspector().queue_on(name, member)?,
            group.inspector().queue_use(name, member),
            queues::disposition(queue),
            times,
        ))
    });
    Table::of::<(QueueStatus, QueueUse, Shown, QueueTimes)>(
        "CSQM441I",
        3,
        &[
            ("QSTATUS", |(status, ..)| word(&status.name)),
            ("TYPE", |_| word("QUEUE")),
            ("QSGDISP", |(_, _, disposition, _)| disposition.clone()),
            ("CURDEPTH", |(status, ..)| Number(status.depth)),
            ("IPPROCS", |(_, own, ..)| Number(own.input_handles)),
            ("OPPROCS", |(_, own, ..)| Number(own.output_handles)),
            ("UNCOM", |(_, own, ..)| yes_or_no(own.uncommitted)),
            ("MSGAGE", |(.., times)| Number(times.age.as_secs())),
            ("LPUTDATE", |(.., times)| date(times.last_put)),
            ("LPUTTIME", |(.., times)| time(times.last_put)),
            ("LGETDATE", |(.., times)| date(times.last_get)),
            ("LGETTIME", |(.., times)| time(times.last_get)),
            // MQ leaves it blank too, unless MONQ is on.
            ("QTIME", |_| word("")),
        ],
        queues,
    )
}

pub(super) fn connection_status(
    session: &Session,
    pattern: &str,
    member: &str,
    kind: &str,
) -> Table {
    let mut connections = connections_on(session, member);
    connections
        .retain(|connection| matches_generic(pattern, &connection_id(connection).to_string()));
    if kind == "HANDLE" {
        return Table::of(STATUS, 3, &handle_columns("OBJNAME"), handles(&connections));
    }
    let columns: [Column<ConnectionDetails>; 11] = [
        ("CONN", connection_id),
        ("TYPE", |_| word("CONN")),
        ("QMNAME", |connection| word(&connection.member)),
        ("APPLTAG", |connection| word(program(connection).name)),
        ("APPLTYPE", |connection| {
            word(if connection.program.is_some() {
                "USER"
            } else {
                "SYSTEM"
            })
        }),
        ("PID", |connection| {
            Number(program(connection).process.into())
        }),
        ("CHANNEL", |connection| word(program(connection).channel)),
        ("CONNAME", |connection| {
            word(program(connection).connection_name)
        }),
        ("UOWSTATE", |connection| {
            word(match connection.unit {
                UnitState::None => "NONE",
                UnitState::Active => "ACTIVE",
                UnitState::Prepared => "PREPARED",
                UnitState::Unresolved => "UNRESOLVED",
            })
        }),
        ("NID", |connection| {
            word(connection.xid.as_deref().unwrap_or_default())
        }),
        ("OBJNAME", |connection| {
            word(
                connection
                    .queues
                    .iter()
                    .map(|(queue, _)| &**queue)
                    .collect::<Vec<_>>()
                    .join(","),
            )
        }),
    ];
    Table::of(STATUS, 2, &columns, connections)
}

fn program(connection: &ConnectionDetails) -> Program {
    connection.program.clone().unwrap_or_default()
}

/// Any member shows a unit that has lost its connection, since its own may be down.
pub(super) fn connections_on(session: &Session, member: &str) -> Vec<ConnectionDetails> {
    let mut connections = session.group().inspector().connection_details();
    connections.retain(|connection| {
        *connection.member == *member || connection.unit == UnitState::Unresolved
    });
    connections
}

pub(super) fn members(session: &Session) -> Table {
    let members = (1..)
        .zip(session.group().members())
        .map(|(number, member)| {
            let down = if session
                .group()
                .inspector()
                .was_stopped_on_request(&member.name)
            {
                "INACTIVE"
            } else {
                "FAILED"
            };
            let is_quiescing = session.group().inspector().is_quiescing(&member.name);
            let up = if is_quiescing { "QUIESCING" } else { "ACTIVE" };
            (
                number,
                if member.active { up } else { down },
                member.name,
                session.group().name(),
            )
        });
    Table::of::<(u64, &str, MemberName, GroupName)>(
        "CSQ5100I",
        2,
        &[
            ("QSGNAME", |member| word(&member.3)),
            ("QMNAME", |member| word(&member.2)),
            ("NUMBER", |member| Number(member.0)),
            ("CPF", |member| word(format!("+{}", member.2))),
            ("STATUS", |member| word(member.1)),
        ],
        members,
    )
}

impl Structure {
    fn state(&self) -> &'static str {
        match self.status.state {
            StructureState::Recovering => "INRECOVER",
            StructureState::Active if self.status.backing_up => "INBACKUP",
            StructureState::Active if self.status.facilities.is_empty() => "NOTFOUND",
            StructureState::Active => "ACTIVE",
            _ => "FAILED",
        }
    }

    fn backup_position(&self, end: usize) -> Shown {
        let backup = self.status.backup.as_ref();
        position(backup.map_or(0, |backup| backup.positions[end]))
    }

    fn summary(&self) -> Summary {
        let StructureStatus {
            ref name,
            bytes,
            fullness,
            entries,
            entries_used,
            ..
        } = self.status;
        Summary {
            name: name.to_string(),
            status: self.state(),
            bytes,
            fullness,
            entries: [entries, entries_used],
            failed_at: self.details.failed_at,
            offload: self.offload,
        }
    }
}

fn summaries(summaries: impl Iterator<Item = Summary>) -> Table {
    let columns: [Column<Summary>; 11] = [
        ("CFSTATUS", |summary| word(&summary.name)),
        ("TYPE", |_| word("SUMMARY")),
        ("CFTYPE", |summary| {
            word(if summary.name == ADMIN_STRUCTURE {
                "ADMIN"
            } else {
                "APPL"
            })
        }),
        ("STATUS", |summary| word(summary.status)),
        ("OFFLDUSE", |summary| {
            word(summary.offload.map_or("NONE", |offload| {
                if offload == Offload::Smds {
                    "SMDS"
                } else {
                    "DB2"
                }
            }))
        }),
        ("SIZEMAX", |summary| Number(summary.bytes / KIB)),
        ("SIZEUSED", |summary| {
            Number((summary.fullness * 100.0).ceil() as u64)
        }),
        ("ENTSMAX", |summary| Number(summary.entries[0])),
        ("ENTSUSED", |summary| Number(summary.entries[1])),
        ("FAILDATE", |summary| date(summary.failed_at)),
        ("FAILTIME", |summary| time(summary.failed_at)),
    ];
    Table::of(STATUS, 2, &columns, summaries)
}

fn connections<'a>(users: impl Iterator<Item = (&'a Structure, &'a StructureUser)>) -> Table {
    let columns: [Column<(&Structure, &StructureUser)>; 6] = [
        ("CFSTATUS", |(structure, _)| word(&structure.status.name)),
        ("TYPE", |_| word("CONNECT")),
        ("QMNAME", |(_, user)| word(&user.name)),
        ("STATUS", |(structure, user)| {
            match (
                user.has_used,
                user.connected && structure.status.state == StructureState::Active,
            ) {
                (false, _) => word("NONE"),
                (true, connected) => word(if connected { "ACTIVE" } else { "FAILED" }),
            }
        }),
        ("FAILDATE", |(structure, user)| {
            date(structure.details.failed_at.filter(|_| user.has_used))
        }),
        ("FAILTIME", |(structure, user)| {
            time(structure.details.failed_at.filter(|_| user.has_used))
        }),
    ];
    Table::of(STATUS, 3, &columns, users)
}

fn data_sets<'a>(users: impl Iterator<Item = (&'a Structure, &'a StructureUser)>) -> Table {
    fn has_failed((structure, user): &(&Structure, &StructureUser)) -> bool {
        structure.status.failed_data_sets.contains(&user.name)
    }
    let columns: [Column<(&Structure, &StructureUser)>; 5] = [
        ("CFSTATUS", |(structure, _)| word(&structure.status.name)),
        ("TYPE", |_| word("SMDS")),
        ("SMDS", |(_, user)| word(&user.name)),
        ("STATUS", |pair @ (structure, user)| {
            match structure.status.state {
                StructureState::Recovering => word("INRECOVER"),
                _ if has_failed(pair) => word("FAILED"),
                _ => word(if user.has_used || user.data_set_bytes > 0 {
                    "ACTIVE"
                } else {
                    "NOTFOUND"
                }),
            }
        }),
        ("ACCESS", |pair| {
            word(if has_failed(pair) {
                "SUSPENDED"
            } else {
                "ENABLED"
            })
        }),
    ];
    Table::of(STATUS, 3, &columns, users)
}

fn backups(structures: &[Structure]) -> Table {
    let columns: [Column<&Structure>; 12] = [
        ("CFSTATUS", |structure| word(&structure.status.name)),
        ("TYPE", |_| word("BACKUP")),
        ("STATUS", |structure| {
            word(
                if structure.status.backup.is_none() && structure.state() == "ACTIVE" {
                    "NONE"
                } else {
                    structure.state()
                },
            )
        }),
        ("QMNAME", |structure| {
            word(
                structure
                    .status
                    .backup
                    .as_ref()
                    .map_or("", |backup| &backup.member),
            )
        }),
        ("BKUPDATE", |structure| {
            date(
                structure
                    .status
                    .backup
                    .as_ref()
                    .map(|backup| backup.finished),
            )
        }),
        ("BKUPTIME", |structure| {
            time(
                structure
                    .status
                    .backup
                    .as_ref()
                    .map(|backup| backup.finished),
            )
        }),
        ("BKUPSIZE", |structure| {
            Number(
                structure
                    .status
                    .backup
                    .as_ref()
                    .map_or(0, |backup| backup.bytes.div_ceil(MIB)),
            )
        }),
        ("BKUPSRBA", |structure| structure.backup_position(0)),
        ("BKUPERBA", |structure| structure.backup_position(1)),
        (
            "LOGS",
            |Structure {
                 status, details, ..
             }| {
                let holds_backup = |user: &StructureUser| {
                    status
                        .backup
                        .as_ref()
                        .is_some_and(|backup| backup.member == user.name)
                };
                let needed = details
                    .members
                    .iter()
                    .filter(|user| user.has_used || holds_backup(user));
                word(needed.map(|user| &*user.name).collect::<Vec<_>>().join(","))
            },
        ),
        ("FAILDATE", |structure| date(structure.details.failed_at)),
        ("FAILTIME", |structure| time(structure.details.failed_at)),
    ];
    Table::of(STATUS, 2, &columns, structures)
}

type Handle<'a> = (&'a ConnectionDetails, &'a (QueueName, Access));

fn handles(connections: &[ConnectionDetails]) -> impl Iterator<Item = Handle<'_>> {
    connections.iter().flat_map(|connection| {
        connection
            .queues
            .iter()
            .map(move |queue| (connection, queue))
    })
}

fn handle_columns<'a>(queue_keyword: &'static str) -> [Column<Handle<'a>>; 6] {
    [
        ("CONN", |(connection, _)| connection_id(connection)),
        ("TYPE", |_| word("HANDLE")),
        (queue_keyword, |(_, (queue, _))| word(queue)),
        ("INPUT", |(_, (_, access))| {
            match access.includes(Access::INPUT) {
                true => word(if access.includes(Access::INPUT_EXCLUSIVE) {
                    "EXCL"
                } else {
                    "SHARED"
                }),
                false => word("NO"),
            }
        }),
        ("OUTPUT", |(_, (_, access))| {
            yes_or_no(access.includes(Access::OUTPUT))
        }),
        ("BROWSE", |(_, (_, access))| {
            yes_or_no(access.includes(Access::BROWSE))
        }),
    ]
}

/// As an RBA: a log segment's number and then an offset, in 8 hexadecimal digits each.
pub(super) fn position(in_log: u64) -> Shown {
    word(format!("{in_log:016X}"))
}

pub(super) fn connection_id(connection: &ConnectionDetails) -> Shown {
    word(format!("{:016X}", connection.number))
}

pub(super) fn word(text: impl std::fmt::Display) -> Shown {
    Shown::Word(text.to_string())
}

fn yes_or_no(holds: bool) -> Shown {
    word(if holds { "YES" } else { "NO" })
}

fn date(moment: Option<Duration>) -> Shown {
    in_utc(moment, "%Y-%m-%d")
}

fn time(moment: Option<Duration>) -> Shown {
    in_utc(moment, "%H.%M.%S")
}

fn in_utc(moment: Option<Duration>, form: &str) -> Shown {
    let moment =
        moment.and_then(|moment| jiff::Timestamp::from_second(moment.as_secs() as i64).ok());
    moment.map_or(word(""), |moment| word(moment.strftime(form)))
}

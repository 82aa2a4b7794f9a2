//! The tables of DISPLAY CFSTATUS, QSTATUS, CONN and GROUP.

use std::time::Duration;

use super::{
    session::Session,
    table::{Column, Table},
};
use crate::{
    client::{
        Access, ConnectionDetails, QueueStatus, QueueUse, StructureDetails, StructureState,
        StructureStatus, StructureUser, UnitState,
    },
    formats::mqsc::write::Shown::{self, Number},
    model::{
        definition::Offload,
        name::{ADMIN_STRUCTURE, GroupName, MemberName, QueueName, matches_generic, matching},
        units::{KIB, MIB},
    },
};

const STATUS: &str = "CSQM201I";

struct Structure {
    status: StructureStatus,
    details: StructureDetails,
    offload: Option<Offload>,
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
        let mut table = Table::of(
            "CSQM441I",
            3,
            &handle_columns("QSTATUS"),
            handles(&connections).filter(|(_, (queue, _))| matches_generic(pattern, queue)),
        );
        for row in table.rows.iter_mut() {
            row.swap(0, 2);
        }
        return table;
    }
    let names: Vec<_> = session.group().with_layout(|layout| {
        matching(&layout.queues, pattern)
            .map(|(name, _)| name.clone())
            .collect()
    });
    let queues = names.iter().filter_map(|name| {
        Some((
            session.group().queue(name).ok()?,
            session.group().inspector().queue_use(name, member),
        ))
    });
    Table::of::<(QueueStatus, QueueUse)>(
        "CSQM441I",
        3,
        &[
            ("QSTATUS", |(status, _)| word(&status.name)),
            ("TYPE", |_| word("QUEUE")),
            ("QSGDISP", |_| word("SHARED")),
            ("CURDEPTH", |(status, _)| Number(status.depth)),
            ("IPPROCS", |(_, own)| Number(own.input_handles)),
            ("OPPROCS", |(_, own)| Number(own.output_handles)),
            ("UNCOM", |(_, own)| yes_or_no(own.uncommitted)),
            // MQ leaves these blank too, unless MONQ is on.
            ("MSGAGE", |_| word("")),
            ("QTIME", |_| word("")),
            ("LPUTDATE", |_| word("")),
            ("LPUTTIME", |_| word("")),
            ("LGETDATE", |_| word("")),
            ("LGETTIME", |_| word("")),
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
    let columns: [Column<ConnectionDetails>; 6] = [
        ("CONN", connection_id),
        ("TYPE", |_| word("CONN")),
        ("QMNAME", |connection| word(&connection.member)),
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

/// Any member shows a unit that has lost its connection, since its own may be down.
fn connections_on(session: &Session, member: &str) -> Vec<ConnectionDetails> {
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
            (
                number,
                if member.active { "ACTIVE" } else { down },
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
    let columns: [Column<&Structure>; 10] = [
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

fn connection_id(connection: &ConnectionDetails) -> Shown {
    word(format!("{:016X}", connection.number))
}

fn word(text: impl std::fmt::Display) -> Shown {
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

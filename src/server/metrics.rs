//! Prometheus metrics: IBM's exporter's names where it has them, and `plexq_` ones for the rest.

use std::{fmt::Write, sync::Arc, time::Duration};

use super::{Site, alerts::ALERTS, observer::History};
use crate::{
    client::{Activity, MemberStatus, QueueStatus, StructureState, StructureStatus},
    delivery::Counts,
    model::{
        definition::{QueueDefinition, QueueUsage},
        time::Time,
    },
};

/// A name, its help, and its value for one object if there is one.
type Metric<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

struct Member {
    status: MemberStatus,
    uptime: Duration,
}

struct Queue {
    status: QueueStatus,
    definition: QueueDefinition,
    activity: Activity,
    counts: Counts,
    oldest_put: Option<Time>,
    now: Time,
}

struct Structure {
    status: StructureStatus,
    history: History,
    is_stale: bool,
    bytes_to_replay: Option<u64>,
    now: Duration,
}

const MEMBER: &[Metric<Member>] = &[
    ("ibmmq_qmgr_status", "0 stopped, 2 running", |m| {
        Some(2.0 * f64::from(m.status.active))
    }),
    (
        "ibmmq_qmgr_command_server_status",
        "0 stopped, 2 running",
        |m| Some(2.0 * f64::from(m.status.active)),
    ),
    ("ibmmq_qmgr_connection_count", "Connections", |m| {
        Some(m.status.connections as f64)
    }),
    ("ibmmq_qmgr_uptime", "Seconds since it started", |m| {
        m.status.active.then_some(m.uptime.as_secs_f64())
    }),
];

const QUEUE: &[Metric<Queue>] = &[
    ("ibmmq_queue_depth", "CURDEPTH", |q| {
        Some(q.status.depth as f64)
    }),
    ("ibmmq_queue_attribute_max_depth", "MAXDEPTH", |q| {
        Some(q.definition.maxdepth.into())
    }),
    (
        "ibmmq_queue_attribute_usage",
        "0 normal, 1 transmission",
        |q| Some((q.definition.usage == QueueUsage::Transmission).into()),
    ),
    ("ibmmq_queue_input_handles", "Handles open for input", |q| {
        Some(q.status.input_handles.into())
    }),
    (
        "ibmmq_queue_output_handles",
        "Handles open for output",
        |q| Some(q.status.output_handles.into()),
    ),
    (
        "ibmmq_queue_uncommitted_messages",
        "1 if it has uncommitted work",
        |q| Some((q.status.uncommitted_puts + q.status.uncommitted_gets > 0).into()),
    ),
    (
        "ibmmq_queue_oldest_message_age",
        "Seconds since the oldest message's put",
        |q| q.since(q.oldest_put),
    ),
    (
        "ibmmq_queue_time_since_put",
        "Seconds since the last put, or 0",
        |q| q.since(q.activity.last_put),
    ),
    (
        "ibmmq_queue_time_since_get",
        "Seconds since the last get, or 0",
        |q| q.since(q.activity.last_get),
    ),
    (
        "ibmmq_queue_mqput_mqput1_count",
        "Puts since the last scrape",
        |q| Some(q.activity.puts as f64),
    ),
    (
        "ibmmq_queue_mqget_count",
        "Gets since the last scrape",
        |q| Some(q.activity.gets as f64),
    ),
    (
        "ibmmq_queue_hi_depth",
        "Greatest depth since the last scrape",
        |q| Some(q.activity.highest_depth as f64),
    ),
    (
        "plexq_queue_leases_lapsed_total",
        "Leases that ran out",
        |q| Some(q.counts.lapsed as f64),
    ),
    (
        "plexq_queue_deferred_total",
        "Messages moved to its error queue",
        |q| Some(q.counts.deferred as f64),
    ),
    (
        "plexq_queue_poisoned_total",
        "Messages moved to its poison queue",
        |q| Some(q.counts.poisoned as f64),
    ),
    (
        "plexq_queue_moves_blocked_total",
        "Moves from it that the target refused",
        |q| Some(q.counts.blocked as f64),
    ),
];

const STRUCTURE: &[Metric<Structure>] = &[
    (
        "plexq_structure_state",
        "0 active, 1 failed, 2 recovering, 3 being re-created",
        |s| {
            Some(match s.status.state {
                StructureState::Active => 0.0,
                StructureState::Failed => 1.0,
                StructureState::Recovering => 2.0,
                StructureState::Reallocating => 3.0,
            })
        },
    ),
    (
        "plexq_structure_available",
        "1 if some member can open its queues",
        |s| Some(s.status.available.into()),
    ),
    ("plexq_structure_size_bytes", "Its size", |s| {
        Some(s.status.bytes as f64)
    }),
    ("plexq_structure_entries", "Entries that it has", |s| {
        Some(s.status.entries as f64)
    }),
    ("plexq_structure_entries_used", "Entries in use", |s| {
        Some(s.status.entries_used as f64)
    }),
    ("plexq_structure_elements", "Elements that it has", |s| {
        Some(s.status.elements as f64)
    }),
    ("plexq_structure_elements_used", "Elements in use", |s| {
        Some(s.status.elements_used as f64)
    }),
    (
        "plexq_structure_used_ratio",
        "The greater share in use of entries and elements",
        |s| Some(s.status.fullness),
    ),
    (
        "plexq_structure_offloaded_bytes",
        "Space in its data sets",
        |s| Some(s.status.data_set_bytes as f64),
    ),
    (
        "plexq_structure_backup_age_seconds",
        "Time since its backup, if it has one",
        |s| {
            Some(
                s.now
                    .saturating_sub(s.status.backup.as_ref()?.finished)
                    .as_secs_f64(),
            )
        },
    ),
    (
        "plexq_structure_backup_stale",
        "1 if its backup is older than it should be",
        |s| Some(s.is_stale.into()),
    ),
    (
        "plexq_structure_replay_bytes",
        "Backup and log that a recovery would read",
        |s| Some(s.bytes_to_replay? as f64),
    ),
    (
        "plexq_structure_single_entry_requests_total",
        "Requests for one entry (QESTCSEC)",
        |s| Some(s.status.requests.single_entry as f64),
    ),
    (
        "plexq_structure_multiple_entry_requests_total",
        "Requests for several entries (QESTCMEC)",
        |s| Some(s.status.requests.multiple_entry as f64),
    ),
    (
        "plexq_structure_full_total",
        "Writes that found it full (QESTSFUL)",
        |s| Some(s.status.requests.structure_full as f64),
    ),
    (
        "plexq_structure_failures_total",
        "Times that it lost its contents",
        |s| Some(s.history.failures as f64),
    ),
    (
        "plexq_structure_recoveries_total",
        "Recoveries that finished",
        |s| Some(s.history.recoveries as f64),
    ),
    (
        "plexq_structure_last_recovery_seconds",
        "Measured time of its last recovery",
        |s| Some(s.history.last_recovery?.as_secs_f64()),
    ),
    (
        "plexq_structure_outage_seconds_total",
        "Time in which no member could open its queues",
        |s| Some(s.status.outage.as_secs_f64()),
    ),
];

const GROUP: &[Metric<Arc<Site>>] = &[
    (
        "plexq_log_written_bytes_total",
        "Bytes that all members have logged",
        |s| Some(s.group.log_bytes_written() as f64),
    ),
    (
        "plexq_admin_structure_requests_total",
        "Requests to CSQ_ADMIN",
        |s| Some(s.group.inspector().admin_details().requests.single_entry as f64),
    ),
    (
        "plexq_leases",
        "Leases and operators' locks that are out",
        |s| Some(s.broker.lease_count() as f64),
    ),
    (
        "plexq_alerts_undelivered_total",
        "Alerts that the webhook never took",
        |s| Some(s.observations.lock().alerts_undelivered as f64),
    ),
];

impl Queue {
    fn since(&self, then: Option<Time>) -> Option<f64> {
        Some(then.map_or(0.0, |then| (self.now - then).as_secs_f64()))
    }
}

/// In Prometheus's text format. It may wait for the disk.
pub(super) fn scrape(site: &Arc<Site>) -> String {
    let mut page = Page::default();
    page.table(MEMBER, &members(site));
    page.table(QUEUE, &queues(site));
    page.table(STRUCTURE, &structures(site));

    let group = &site.group;
    let own = labels(&[("group", &group.name())]);
    let times = group.inspector().commit_times();
    page.table(GROUP, &[(own.clone(), Arc::clone(site))]);
    let alerts = ALERTS.iter().zip(site.observations.lock().alerts);
    let alerts: Vec<_> = alerts
        .map(|(kind, count)| (format!("{own},kind=\"{kind:?}\""), count))
        .collect();
    page.table(
        &[("plexq_alerts_total", "Alerts raised", |&count| {
            Some(count as f64)
        })],
        &alerts,
    );
    page.family(
        "plexq_commit_seconds",
        "Measured time from a persistent commit's append to its force",
        "histogram",
    );
    let bounded = times
        .cumulative()
        .map(|(bound, count)| (bound.as_secs_f64().to_string(), count));
    for (bound, count) in bounded.chain([("+Inf".to_owned(), times.count())]) {
        page.sample(
            "plexq_commit_seconds_bucket",
            &format!("{own},le=\"{bound}\""),
            count as f64,
        );
    }
    page.sample(
        "plexq_commit_seconds_sum",
        &own,
        times.total().as_secs_f64(),
    );
    page.sample("plexq_commit_seconds_count", &own, times.count() as f64);
    page.0
}

fn members(site: &Site) -> Vec<(String, Member)> {
    let description = site.group.with_layout(|layout| layout.qmgr.descr.clone());
    let member = |status: MemberStatus| {
        let uptime = site
            .group
            .now()
            .saturating_sub(site.observations.lock().start_of(&status.name));
        (
            labels(&[
                ("qmgr", &status.name),
                ("platform", "ZOS"),
                ("description", &description),
            ]),
            Member { status, uptime },
        )
    };
    site.group.members().into_iter().map(member).collect()
}

/// A shared queue shows once, under the group's name, so that a sum counts it once.
fn queues(Site { group, broker, .. }: &Site) -> Vec<(String, Queue)> {
    let qmgr = group.name();
    let any_member = group.members().swap_remove(0).name;
    let now = group.platform().now();
    let queue = |name: &str, definition: &QueueDefinition| {
        definition.structure()?;
        let status = group.queue(name).ok()?;
        let activity = group.inspector().take_activity(name);
        let oldest_put = group.inspector().oldest_put(name, &any_member);
        let usage = if definition.usage == QueueUsage::Transmission {
            "XMITQ"
        } else {
            "NORMAL"
        };
        let described = [
            ("usage", usage),
            ("description", &definition.descr),
            ("cluster", ""),
        ];
        let labels = labels(
            &[
                [("qmgr", &*qmgr), ("platform", "ZOS"), ("queue", name)],
                described,
            ]
            .concat(),
        );
        Some((
            labels,
            Queue {
                status,
                definition: definition.clone(),
                activity,
                counts: broker.counts(name),
                oldest_put,
                now,
            },
        ))
    };
    group.with_layout(|layout| {
        layout
            .queues
            .iter()
            .filter_map(|(name, definition)| queue(name, definition))
            .collect()
    })
}

fn structures(
    Site {
        group,
        observations,
        ..
    }: &Site,
) -> Vec<(String, Structure)> {
    let structure = |status: StructureStatus| {
        let name = &*status.name;
        let recoverable = group.with_layout(|layout| {
            layout
                .structures
                .get(name)
                .is_some_and(|known| known.recover)
        });
        let history = observations
            .lock()
            .structures
            .get(name)
            .copied()
            .unwrap_or_default();
        let is_stale = observations.lock().stale_backups.contains(name);
        let bytes_to_replay = recoverable
            .then(|| group.inspector().bytes_to_replay(name).ok())
            .flatten();
        let labels = labels(&[
            ("group", &group.name()),
            ("structure", name),
            ("recoverable", &recoverable.to_string()),
        ]);
        (
            labels,
            Structure {
                status,
                history,
                is_stale,
                bytes_to_replay,
                now: group.now(),
            },
        )
    };
    group.structures().into_iter().map(structure).collect()
}

/// IBM's exporter writes an empty value as `-`.
fn labels(pairs: &[(&str, &str)]) -> String {
    let label = |&(name, value): &(&str, &str)| match value {
        "" => format!("{name}=\"-\""),
        _ => format!(
            "{name}=\"{}\"",
            value
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace(char::is_control, " ")
        ),
    };
    pairs.iter().map(label).collect::<Vec<_>>().join(",")
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn table<T>(&mut self, metrics: &[Metric<T>], objects: &[(String, T)]) {
        for (name, help, value) in metrics {
            let kind = match name.rsplit('_').next() {
                Some("total") => "counter",
                // Prometheus keeps this ending for histograms, but IBM's names have it.
                Some("count") => "untyped",
                _ => "gauge",
            };
            self.family(name, help, kind);
            for (labels, object) in objects {
                if let Some(value) = value(object) {
                    self.sample(name, labels, value);
                }
            }
        }
    }

    fn family(&mut self, name: &str, help: &str, kind: &str) {
        let _ = writeln!(self.0, "# HELP {name} {help}\n# TYPE {name} {kind}");
    }

    fn sample(&mut self, name: &str, labels: &str, value: f64) {
        let _ = writeln!(self.0, "{name}{{{labels}}} {value}");
    }
}

//! What the server learns from the group's events.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde_json::{Value, json};

use super::{Site, alerts::ALERTS, timestamp};
use crate::{
    client::{Event, EventKind, Events},
    model::name::StructureName,
};

#[derive(Default)]
pub(super) struct Observations {
    pub began: Duration,
    restarts: BTreeMap<String, Duration>,
    pub structures: BTreeMap<String, History>,
    pub stale_backups: BTreeSet<StructureName>,
    pub disk_is_full: bool,
    /// In the order of [`ALERTS`].
    pub alerts: [u64; ALERTS.len()],
    pub alerts_undelivered: u64,
}

/// A structure's, since the server started.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub failures: u64,
    pub recoveries: u64,
    pub last_recovery: Option<Duration>,
}

impl Observations {
    pub fn starting(now: Duration) -> Self {
        Self {
            began: now,
            ..Self::default()
        }
    }

    pub fn start_of(&self, member: &str) -> Duration {
        self.restarts.get(member).copied().unwrap_or(self.began)
    }

    fn note(
        &mut self,
        Event {
            at,
            kind,
            subject,
            recovery,
            ..
        }: Event,
    ) {
        for (alert, count) in ALERTS.iter().zip(&mut self.alerts) {
            *count += u64::from(*alert == kind);
        }
        match (kind, recovery) {
            (EventKind::MemberStarted, _) => drop(self.restarts.insert(subject, at)),
            (EventKind::StructureFailed, _) => {
                self.structures.entry(subject).or_default().failures += 1
            }
            (_, Some(recovery)) => {
                for structure in &recovery.structures {
                    let history = self.structures.entry(structure.to_string()).or_default();
                    (history.recoveries, history.last_recovery) =
                        (history.recoveries + 1, Some(recovery.elapsed));
                }
            }
            _ => {}
        }
    }
}

pub(super) async fn observe(site: Arc<Site>, mut events: Events) {
    while let Some(event) = events.next().await {
        if matches!(
            event.kind,
            EventKind::MemberFailed | EventKind::PowerLost | EventKind::Halted
        ) {
            site.member_ended.notify_waiters();
        }
        // Nobody asked for these, so they are shown by default.
        if matches!(
            event.kind,
            EventKind::DiskFull | EventKind::LogFailed | EventKind::Halted
        ) {
            tracing::error!("{event}");
        }
        site.observations.lock().note(event);
        site.injector.catch_up();
    }
}

pub(super) fn shown_event(event: &Event) -> Value {
    let Event {
        at,
        kind,
        subject,
        text,
        ..
    } = event;
    json!({"time": timestamp(*at), "kind": format!("{kind:?}"), "id": kind.message_id(), "subject": subject, "text": text, "alert": ALERTS.contains(kind)})
}

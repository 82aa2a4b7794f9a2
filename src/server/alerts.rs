//! The events that someone should hear about, the watches on backups and the disk, and the webhook.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio_rustls::rustls::crypto::ring;
use ureq::{Agent, tls::TlsConfig};

use super::{Site, observer::shown_event};
use crate::client::{EventKind, Events};

pub(super) const ALERTS: [EventKind; 11] = [
    EventKind::Poisoned,
    EventKind::MoveBlocked,
    EventKind::StructureNearlyFull,
    EventKind::StructureFailed,
    EventKind::RecoveryFailed,
    EventKind::BackupFailed,
    EventKind::BackupStale,
    EventKind::LogsPinned,
    EventKind::DiskFull,
    EventKind::LogFailed,
    EventKind::Halted,
];
pub(super) const STALE_WITHOUT_SCHEDULE: Duration = Duration::from_secs(3600);

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Before each attempt at a call.
const PAUSES_MS: [u64; 5] = [0, 250, 500, 1000, 2000];
const CALL_LIMIT: Duration = Duration::from_secs(5);

/// Alerts once for each spell. A structure with no backup has been without one since it was first seen.
pub(super) async fn watch_backups(site: Arc<Site>, limit: Duration) {
    let group = &site.group;
    let mut first_seen = BTreeMap::new();
    loop {
        let now = group.now();
        let mut structures = group.structures();
        group.with_layout(|layout| {
            structures.retain(|one| {
                layout
                    .structures
                    .get(&one.name)
                    .is_some_and(|own| own.recover)
            })
        });
        first_seen.retain(|name, _| structures.iter().any(|structure| structure.name == *name));
        structures.retain(|structure| {
            let seen = *first_seen.entry(structure.name.clone()).or_insert(now);
            now.saturating_sub(
                structure
                    .backup
                    .as_ref()
                    .map_or(seen, |backup| backup.finished),
            ) > limit
        });
        let stale: BTreeSet<_> = structures
            .into_iter()
            .map(|structure| structure.name)
            .collect();
        let before = std::mem::replace(&mut site.observations.lock().stale_backups, stale.clone());
        for name in stale.difference(&before) {
            let text = format!(
                "structure {name} has not been backed up for over {}",
                humantime::format_duration(limit)
            );
            group.operator().publish(EventKind::BackupStale, name, text);
        }
        group.sleep(LOOK_EVERY).await;
    }
}

/// Alerts once for each spell. Measuring also has puts refused before a write can fail.
pub(super) async fn watch_disk(site: Arc<Site>) {
    loop {
        let group = site.group.clone();
        let is_full = !site
            .group
            .platform()
            .blocking(move || group.inspector().disk_has_room())
            .await;
        let was_full = std::mem::replace(&mut site.observations.lock().disk_is_full, is_full);
        if is_full && !was_full {
            let text = "the disk is nearly full, so persistent puts get 2192 until there is room"
                .to_owned();
            site.group
                .operator()
                .publish(EventKind::DiskFull, &site.group.name(), text);
        }
        site.group.sleep(LOOK_EVERY).await;
    }
}

/// One at a time and in order. While the receiver is slow, the group's last 10,000 events are the only backlog.
pub(super) async fn call_webhook(site: Arc<Site>, mut events: Events, url: String) {
    #[allow(
        deprecated,
        reason = "the other provider needs more than Rust to build"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(ring::default_provider().into())
        .build();
    let config = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .tls_config(tls);
    let agent = config.timeout_global(Some(CALL_LIMIT)).build().new_agent();
    'alerts: while let Some(event) = events.next().await {
        if !ALERTS.contains(&event.kind) {
            continue;
        }
        let mut alert = shown_event(&event);
        alert["group"] = site.group.name().to_string().into();
        for pause in PAUSES_MS {
            site.group.sleep(Duration::from_millis(pause)).await;
            let request = agent.post(&url).content_type("application/json");
            let body = alert.to_string();
            match site
                .group
                .platform()
                .blocking(move || request.send(body).map(|answer| answer.status()))
                .await
            {
                Ok(status) if status.is_success() => continue 'alerts,
                refused => tracing::warn!(?refused, "the webhook did not take an alert"),
            }
        }
        site.observations.lock().alerts_undelivered += 1;
    }
}

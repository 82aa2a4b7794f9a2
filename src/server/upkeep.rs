//! The backups that keep a served group's logs bounded.

use std::time::Duration;

use crate::{
    client::{BackupRequest, Group},
    model::units::MIB,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Less log than this replays in a few milliseconds, and is not worth a backup ahead of its time.
const LEAST_GROWTH: u64 = 64 * MIB;

/// At each interval, and as soon as the logs have grown by twice what a backup would copy. So they stay within a
/// few times what is queued, and backups add at most half to what is written.
pub(super) async fn back_up(group: Group, interval: Duration) {
    let reader = group.clone();
    let inherited = group.platform().blocking(move || {
        let replays = reader
            .structures()
            .into_iter()
            .filter_map(|structure| reader.inspector().bytes_to_replay(&structure.name).ok());
        replays.max().unwrap_or(0)
    });
    let oldest = group
        .structures()
        .into_iter()
        .filter_map(|structure| Some(structure.backup?.finished))
        .fold(group.now(), Duration::min);
    let mut inherited = inherited.await;
    let mut written = 0;
    let mut last = oldest;
    loop {
        group.sleep(LOOK_EVERY.min(interval)).await;
        let growth = inherited + group.log_bytes_written() - written;
        if group.now() - last >= interval
            || growth >= LEAST_GROWTH.max(2 * group.inspector().persistent_bytes())
        {
            // A failure is published, and the next round tries again.
            let _ = group
                .backup(BackupRequest::of("*").exclint(Duration::ZERO))
                .await;
            (inherited, written, last) = (0, group.log_bytes_written(), group.now());
        }
    }
}

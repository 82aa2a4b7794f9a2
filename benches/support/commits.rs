//! Durable appends: the disk's own, and an embedded group's.

use std::{
    fs::File,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use plexq::{Access, GroupOptions, Message, Syncpoint};

use super::{KIB, Outcome, layout, scratch};

pub const ROUND: Duration = Duration::from_millis(500);

/// Appends of 1 KiB a second, each synced. Overwriting a pre-written file is the fastest that the disk can do it.
pub fn bare_syncs(prewritten: bool) -> Outcome<f64> {
    const LENGTH: usize = 16 << 20;
    let directory = scratch()?;
    let file = File::create(directory.path().join("bare"))?;
    if prewritten {
        (0..LENGTH)
            .step_by(64 * KIB)
            .try_for_each(|offset| file.write_all_at(&[0; 64 * KIB], offset as u64))?;
    }
    file.sync_all()?;
    let began = Instant::now();
    let mut syncs = 0;
    while began.elapsed() < ROUND {
        file.write_all_at(&[7; KIB], (syncs * KIB % LENGTH) as u64)?;
        file.sync_data()?;
        syncs += 1;
    }
    Ok(syncs as f64 / began.elapsed().as_secs_f64())
}

/// Commits a second, each of one persistent message of 1 KiB and each awaited.
pub async fn commits(clients: usize) -> Outcome<f64> {
    let directory = scratch()?;
    let group = GroupOptions::new(layout()?)
        .members(1)
        .open(&directory)
        .await?;
    let message = Message::new(vec![7; KIB]).persistent(true);
    let began = Instant::now();
    let mut tasks = Vec::new();
    for _ in 0..clients {
        let mut connection = group.connect()?;
        let message = message.clone();
        tasks.push(group.spawn(async move {
            let output = connection.open("P", Access::OUTPUT).await?;
            while began.elapsed() < ROUND {
                connection
                    .put(&output, message.clone(), Syncpoint::Yes)
                    .await?;
                connection.commit().await?;
            }
            Outcome::Ok(())
        }));
    }
    for task in tasks {
        task.await.ok_or("a client was dropped")??;
    }
    Ok(group.queue("P")?.depth as f64 / began.elapsed().as_secs_f64())
}

//! Durable commits on one member: against a bare write and fdatasync, and while a backup runs.
#![expect(
    clippy::disallowed_methods,
    reason = "benchmarks measure the real world"
)]

mod support;

use std::time::{Duration, Instant};

use plexq::{BackupRequest, Group, GroupOptions, Message, Syncpoint};
use support::{
    KIB, Outcome, Target,
    commits::{bare_syncs, commits},
    fill, layout, median, note, report, scratch,
};

const ROUNDS: usize = 9;

#[tokio::main]
async fn main() -> Outcome {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([
            bare_syncs(true)?,
            bare_syncs(false)?,
            commits(1).await?,
            commits(16).await?,
            commits(64).await?,
        ]);
    }
    let of = |figure: &dyn Fn(&[f64; 5]) -> f64| median(rounds.iter().map(figure).collect());
    let names = [
        "bare syncs, pre-written file",
        "bare syncs, growing file",
        "1 client",
        "16 clients",
        "64 clients",
    ];
    for (place, name) in names.into_iter().enumerate() {
        note(&format!("{name}, a second"), of(&|round| round[place]));
    }
    report(
        "one client's commit against a bare sync of a pre-written file",
        of(&|r| r[0] / r[2]),
        Target::AtMost(1.5),
    );
    report(
        "64 clients' rate against one client's",
        of(&|round| round[4] / round[2]),
        Target::AtLeast(10.0),
    );
    beside_a_backup().await
}

/// The backup is of 500,000 messages, into the log that the client commits to.
async fn beside_a_backup() -> Outcome {
    let directory = scratch()?;
    let group = GroupOptions::new(layout()?)
        .members(1)
        .open(&directory)
        .await?;
    fill(
        &group,
        "P",
        500_000,
        &Message::new(vec![7; KIB]).persistent(true),
    )
    .await?;
    let mut rounds = Vec::new();
    for _ in 0..5 {
        let quiet = p99_ms_during(&group, |group| async move {
            group.sleep(Duration::from_secs(1)).await;
            Ok(())
        })
        .await?;
        let request = BackupRequest::of("*").exclint(Duration::ZERO);
        let began = Instant::now();
        let busy = p99_ms_during(&group, |group| async move {
            Ok(group.backup(request).await.map(drop)?)
        })
        .await?;
        rounds.push([quiet, busy, busy - quiet, began.elapsed().as_secs_f64()]);
    }
    let of = |place: usize| median(rounds.iter().map(|round| round[place]).collect());
    note("p99 commit with no backup, ms", of(0));
    note("p99 commit during a backup, ms", of(1));
    note("that backup, s", of(3));
    report(
        "what a backup adds to the p99 commit, ms",
        of(2),
        Target::AtMost(1.0),
    );
    Ok(())
}

async fn p99_ms_during<F: Future<Output = Outcome> + Send + 'static>(
    group: &Group,
    work: impl FnOnce(Group) -> F,
) -> Outcome<f64> {
    let work = tokio::spawn(work(group.clone()));
    let mut connection = group.connect()?;
    let mut times = Vec::new();
    while !work.is_finished() {
        let began = Instant::now();
        connection
            .put_one(
                "P",
                Message::new(vec![7; KIB]).persistent(true),
                Syncpoint::No,
            )
            .await?;
        times.push(began.elapsed());
    }
    work.await??;
    times.sort();
    Ok(times[times.len() * 99 / 100].as_secs_f64() * 1e3)
}

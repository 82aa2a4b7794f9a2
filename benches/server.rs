//! A served group: its start, waiting consumers, a deep queue's first page, and a soak.
#![expect(
    clippy::disallowed_methods,
    reason = "benchmarks measure the real world"
)]

mod support;

use std::{
    fs,
    time::{Duration, Instant},
};

use support::{
    Outcome, Target, is_chosen, median, memory_of, note, report, scratch,
    systems::{Running, System, awaited_puts},
};
use tokio::{task::JoinSet, time::sleep};

const MIB: f64 = (1 << 20) as f64;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    if is_chosen("quick") {
        start().await?;
        waiting_consumers().await?;
        deep_queue().await?;
    }
    if is_chosen("soak") {
        soak().await
    } else {
        Ok(())
    }
}

async fn start() -> Outcome {
    let mut times = Vec::new();
    for _ in 0..9 {
        let directory = scratch()?;
        let began = Instant::now();
        System::Plexq
            .start(directory.path(), true)?
            .connect()
            .await?
            .put(1)
            .await?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    report(
        "from the start of a new group to a durable put, ms",
        median(times),
        Target::AtMost(1000.0),
    );
    Ok(())
}

/// The processor time of all of its threads.
fn busy_seconds(server: &Running) -> Outcome<f64> {
    let nanos = fs::read_dir(format!("/proc/{}/task", server.child.id()))?.map(|thread| {
        let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
        Ok(statistics
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse::<f64>()?)
    });
    Ok(nanos.sum::<Outcome<f64>>()? / 1e9)
}

async fn waiting_consumers() -> Outcome {
    let directory = scratch()?;
    let mut consumers = JoinSet::new();
    let server = System::Plexq.start(directory.path(), true)?;
    for _ in 0..1000 {
        let mut client = server.connect().await?;
        consumers.spawn(async move { client.receive().await.map(|()| client) });
    }
    // Past the time for which the runtime keeps idle threads, whose end would take their time out of the sum.
    sleep(Duration::from_secs(11)).await;
    let before = busy_seconds(&server)?;
    let began = Instant::now();
    sleep(Duration::from_secs(10)).await;
    let share = (busy_seconds(&server)? - before) / began.elapsed().as_secs_f64();
    report(
        "1,000 waiting consumers, percent of a core",
        share * 100.0,
        Target::AtMost(1.0),
    );
    note(
        "their server's memory, MiB",
        memory_of(server.child.id(), "VmRSS")? / MIB,
    );

    server.connect().await?.put(1).await?;
    let _holder = consumers.join_next().await.ok_or("no consumer")???;
    assert!(
        server.http("/plexq/v1/status")?.contains("\"waiting\":999"),
        "a put wakes one"
    );
    Ok(())
}

async fn deep_queue() -> Outcome {
    let directory = scratch()?;
    let server = System::Plexq.start(directory.path(), true)?;
    server.connect().await?.fill(1_000_000).await?;
    let timed = |path: &str| {
        let began = Instant::now();
        server
            .http(path)
            .map(|_| began.elapsed().as_secs_f64() * 1e3)
    };
    let page = timed("/plexq/v1/status")?
        + timed("/plexq/v1/queues/PAY.IN/messages?limit=100&preview=200")?;
    report(
        "1,000,000 deep: the status and a first page, ms",
        page,
        Target::AtMost(1000.0),
    );
    note(
        "1,000,000 deep: a search for an id that is absent, ms",
        timed(&format!("/plexq/v1/queues/PAY.IN/messages?id={:048}", 1))?,
    );
    note("1,000,000 deep: the metrics, ms", timed("/metrics")?);
    Ok(())
}

/// Four producers at full speed and eight consumers, with the default backups.
async fn soak() -> Outcome {
    const MINUTES: usize = 10;
    let directory = scratch()?;
    let mut consumers = JoinSet::<Outcome>::new();
    let server = System::Plexq.start(directory.path(), true)?;
    for _ in 0..8 {
        let mut client = server.connect().await?;
        client
            .send("SUBSCRIBE\ndestination:/queue/PAY.IN\nid:1\nack:client\n\n\0")
            .await?;
        consumers.spawn(async move {
            loop {
                for _ in 0..100 {
                    client.expect("MESSAGE").await?;
                }
                client.acknowledge().await?;
            }
        });
    }
    let mut peaks = [[0.0_f64; 2]; MINUTES];
    for (minute, [memory, disk]) in peaks.iter_mut().enumerate() {
        let mut puts = 0.0;
        for _ in 0..60 {
            puts += awaited_puts(&server, 4, Duration::from_secs(1)).await?;
            let files = fs::read_dir(directory.path().join("data"))?
                .filter_map(|file| file.ok()?.metadata().ok());
            *disk = disk.max(files.map(|file| file.len()).sum::<u64>() as f64 / MIB);
            *memory = memory.max(memory_of(server.child.id(), "VmRSS")? / MIB);
        }
        println!(
            "minute {}: {:.0} puts a second, at most {memory:.1} MiB of memory and {disk:.0} MiB of disk",
            minute + 1,
            puts / 60.0
        );
    }
    assert!(consumers.try_join_next().is_none(), "a consumer has failed");
    for (place, name) in ["memory", "disk"].into_iter().enumerate() {
        let [early, late] = [0, MINUTES / 2].map(|from| {
            peaks[from..][..MINUTES / 2]
                .iter()
                .map(|peak| peak[place])
                .fold(0.0, f64::max)
        });
        report(
            &format!("soak: the second half's peak {name} against the first's"),
            late / early,
            Target::AtMost(1.2),
        );
    }
    Ok(())
}

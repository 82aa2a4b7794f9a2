//! Structure recovery against reading and checksumming the same files, and re-creation during a recovery.
#![expect(
    clippy::disallowed_methods,
    reason = "benchmarks measure the real world"
)]

mod support;

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use plexq::{Access, Group, GroupOptions, Message, StructureState, Syncpoint, Target as Part};
use support::{
    KIB, Outcome, Target, fill, layout, median, memory, note, read_and_checksum, report, scratch,
    timed,
};

const ROUNDS: usize = 9;
const MILLION: u64 = 1_000_000;
/// Time for the failed structure's memory to be freed, so that one round does not slow the next.
const SETTLE: Duration = Duration::from_millis(400);

#[tokio::main]
async fn main() -> Outcome {
    if let Some(directory) = std::env::var_os("PLEXQ_BENCH_MEMORY_OF") {
        return print_recovery_memory(Path::new(&directory)).await;
    }
    let usual = Case {
        puts: MILLION,
        gets: 0,
        bytes: KIB,
        members: 3,
        cold: false,
        target: None,
    };
    let tenth = case(
        "100,000 queued",
        Case {
            puts: MILLION / 10,
            ..usual
        },
    )
    .await?;
    let whole = case(
        "1,000,000 queued",
        Case {
            target: Some(2.0),
            ..usual
        },
    )
    .await?;
    case(
        "1,000,000 put, 90% consumed",
        Case {
            gets: MILLION / 10 * 9,
            target: Some(2.0),
            ..usual
        },
    )
    .await?;
    report(
        "1,000,000 against 100,000, times as long",
        whole / tenth,
        Target::AtMost(12.0),
    );
    if std::env::args().any(|argument| argument == "all") {
        case(
            "cold cache",
            Case {
                cold: true,
                ..usual
            },
        )
        .await?;
        case(
            "100 bytes",
            Case {
                bytes: 100,
                ..usual
            },
        )
        .await?;
        case(
            "20,000 of 60 KiB",
            Case {
                puts: 20_000,
                bytes: 60 * KIB,
                ..usual
            },
        )
        .await?;
        case(
            "32 members",
            Case {
                members: 32,
                ..usual
            },
        )
        .await?;
        case(
            "10,000,000 queued",
            Case {
                puts: 10 * MILLION,
                ..usual
            },
        )
        .await?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Case {
    puts: u64,
    gets: u64,
    bytes: usize,
    members: usize,
    /// The files are dropped from the page cache before each read.
    cold: bool,
    /// The most that it may take against the baseline.
    target: Option<f64>,
}

/// Returns the median recovery, in seconds.
async fn case(
    name: &str,
    Case {
        puts,
        gets,
        bytes,
        members,
        cold,
        target,
    }: Case,
) -> Outcome<f64> {
    let directory = scratch()?;
    let group = GroupOptions::new(layout()?)
        .members(members)
        .open(&directory)
        .await?;
    fill(
        &group,
        "P",
        puts,
        &Message::new(vec![7; bytes]).persistent(true),
    )
    .await?;
    consume(&group, gets).await?;
    // Closing seals the logs, so the files hold nothing but what a recovery reads.
    group.close().await?;
    let group = GroupOptions::new(layout()?).open(&directory).await?;

    let mut baselines = Vec::new();
    let mut recoveries = Vec::new();
    let mut ratios = Vec::new();
    read_and_checksum(directory.path())?;
    for _ in 0..ROUNDS {
        group.fail(&Part::Structures).await?;
        group.sleep(SETTLE).await;
        let chill = || {
            if cold {
                drop_from_cache(directory.path())
            } else {
                Ok(())
            }
        };
        chill()?;
        let (baseline, ()) = timed(async { read_and_checksum(directory.path()) }).await?;
        chill()?;
        let (took, recovery) = timed(async { Ok(group.recover(["KEPT"]).await?) }).await?;
        assert_eq!(
            (recovery.puts_replayed, recovery.messages_restored),
            (puts, puts - gets)
        );
        baselines.push(baseline.as_secs_f64());
        recoveries.push(took.as_secs_f64());
        ratios.push(took.div_duration_f64(baseline));
    }
    let recovery = median(recoveries);
    note(
        &format!("{name}: read and CRC, ms"),
        median(baselines) * 1e3,
    );
    note(&format!("{name}: recovery, ms"), recovery * 1e3);
    let against = format!("{name}: recovery against read and CRC");
    match target {
        Some(most) => report(&against, median(ratios), Target::AtMost(most)),
        None => note(&against, median(ratios)),
    }
    if target.is_some() && gets == 0 {
        recreate_during_recovery(&group).await?;
    }
    group.close().await?;

    // A process of its own has no freed memory to reuse, and so shows all that a recovery needs.
    let child = Command::new(std::env::current_exe()?)
        .env("PLEXQ_BENCH_MEMORY_OF", directory.path())
        .output()?;
    let bytes = String::from_utf8(child.stdout)?.trim().parse::<f64>()?;
    let allowed = (32 << 20) + 200 * puts;
    report(
        &format!("{name}: recovery's peak memory, MB"),
        bytes / 1e6,
        Target::AtMost((allowed / MILLION) as f64),
    );
    Ok(recovery)
}

#[cfg(not(target_os = "linux"))]
fn drop_from_cache(_: &Path) -> Outcome {
    Err("only Linux can drop a file from its page cache".into())
}

#[cfg(target_os = "linux")]
fn drop_from_cache(directory: &Path) -> Outcome {
    use rustix::fs::{Advice, Mode, OFlags};
    for entry in std::fs::read_dir(directory)? {
        let file = rustix::fs::open(entry?.path(), OFlags::RDONLY, Mode::empty())?;
        rustix::fs::fadvise(file, 0, None, Advice::DontNeed)?;
    }
    Ok(())
}

async fn consume(group: &Group, messages: u64) -> Outcome {
    for _ in 0..messages / 1000 {
        let mut connection = group.connect()?;
        let input = connection.open("P", Access::INPUT).await?;
        for _ in 0..1000 {
            connection.get(&input, Syncpoint::Yes).await?;
        }
        connection.disconnect().await?;
    }
    Ok(())
}

/// From the failure of a non-recoverable structure to a finished put on it, while `KEPT` recovers on every core.
async fn recreate_during_recovery(group: &Group) -> Outcome {
    let lost = Part::Structure("LOST".parse()?);
    let message = Message::new(vec![7; KIB]);
    for depth in [1000, MILLION] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            fill(group, "N", depth, &message).await?;
            group.fail(&Part::Structure("KEPT".parse()?)).await?;
            group.sleep(SETTLE).await;
            let recovering = group.clone();
            let mut connection = group.connect()?;
            let recovery = group.spawn(async move { recovering.recover(["KEPT"]).await });
            group.sleep(Duration::from_millis(20)).await;

            let began = Instant::now();
            group.fail(&lost).await?;
            let output = connection.open("N", Access::OUTPUT).await?;
            connection
                .put(&output, message.clone(), Syncpoint::No)
                .await?;
            times.push(began.elapsed().as_secs_f64() * 1e6);

            assert_eq!(
                (group.structure("KEPT")?.state, group.queue("N")?.depth),
                (StructureState::Recovering, 1)
            );
            recovery.await.ok_or("the recovery was dropped")??;
        }
        note(
            &format!("re-creation at depth {depth} during a recovery: slowest, µs"),
            times.iter().copied().fold(0.0, f64::max),
        );
        report(
            &format!("re-creation at depth {depth} during a recovery: median, µs"),
            median(times),
            Target::AtMost(1000.0),
        );
    }
    Ok(())
}

async fn print_recovery_memory(directory: &Path) -> Outcome {
    let group = GroupOptions::new(layout()?)
        .without_recovery()
        .open(directory)
        .await?;
    let before = memory("VmRSS")?;
    group.recover(["KEPT"]).await?;
    println!("{}", memory("VmHWM")? - before);
    Ok(())
}

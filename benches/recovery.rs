//! Structure recovery against reading and checksumming the same files, and re-creation during a recovery.
#![expect(clippy::disallowed_methods, clippy::disallowed_types, reason = "benchmarks measure the real world")]

mod support;

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
    process::Command,
    sync::Mutex,
    time::{Duration, Instant},
};

use plexq::{Access, Group, GroupOptions, Message, StructureState, Syncpoint, Target as Part};
use support::{KIB, Outcome, Target, fill, layout, median, memory, note, report, scratch, timed};

const ROUNDS: usize = 9;
const MILLION: u64 = 1_000_000;
/// Time for the failed structure's memory to be freed, so that one round does not slow the next.
const SETTLE: Duration = Duration::from_millis(400);

#[tokio::main]
async fn main() -> Outcome {
    if let Some(directory) = std::env::var_os("PLEXQ_BENCH_MEMORY_OF") {
        return print_recovery_memory(Path::new(&directory)).await;
    }
    let tenth = case("100,000 queued", MILLION / 10, 0).await?;
    let whole = case("1,000,000 queued", MILLION, 0).await?;
    case("1,000,000 put, 90% consumed", MILLION, MILLION / 10 * 9).await?;
    report("1,000,000 against 100,000, times as long", whole / tenth, Target::AtMost(12.0));
    Ok(())
}

/// Returns the median recovery, in seconds.
async fn case(name: &str, puts: u64, gets: u64) -> Outcome<f64> {
    let directory = scratch()?;
    let group = GroupOptions::new(layout()?).open(&directory).await?;
    fill(&group, "P", puts, &Message::new(vec![7; KIB]).persistent(true)).await?;
    consume(&group, gets).await?;
    // Closing seals the logs, so the files hold nothing but what a recovery reads.
    group.close().await?;
    let group = GroupOptions::new(layout()?).open(&directory).await?;

    let (mut floors, mut recoveries, mut ratios) = (Vec::new(), Vec::new(), Vec::new());
    read_and_checksum(directory.path())?;
    for _ in 0..ROUNDS {
        group.fail(&Part::Structures).await?;
        group.sleep(SETTLE).await;
        let (floor, ()) = timed(async { read_and_checksum(directory.path()) }).await?;
        let (took, recovery) = timed(async { Ok(group.recover(["KEPT"]).await?) }).await?;
        assert_eq!((recovery.puts_replayed, recovery.messages_restored), (puts, puts - gets));
        floors.push(floor.as_secs_f64());
        recoveries.push(took.as_secs_f64());
        ratios.push(took.div_duration_f64(floor));
    }
    let recovery = median(recoveries);
    note(&format!("{name}: read and CRC, ms"), median(floors) * 1e3);
    note(&format!("{name}: recovery, ms"), recovery * 1e3);
    if puts == MILLION {
        report(&format!("{name}: recovery against read and CRC"), median(ratios), Target::AtMost(3.0));
    }
    if (puts, gets) == (MILLION, 0) {
        recreate_during_recovery(&group).await?;
    }
    group.close().await?;

    // A process of its own has no freed memory to reuse, and so shows all that a recovery needs.
    let child = Command::new(std::env::current_exe()?).env("PLEXQ_BENCH_MEMORY_OF", directory.path()).output()?;
    let (bytes, allowed) = (String::from_utf8(child.stdout)?.trim().parse::<f64>()?, (32 << 20) + 200 * puts);
    report(&format!("{name}: recovery's peak memory, MB"), bytes / 1e6, Target::AtMost((allowed / MILLION) as f64));
    Ok(recovery)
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

/// The floor: every file through a reused buffer, on all cores.
fn read_and_checksum(directory: &Path) -> Outcome {
    let files = Mutex::new(fs::read_dir(directory)?);
    let next = || files.lock().expect("no reader panics").next();
    let read = || -> Outcome {
        let (mut buffer, mut crc) = (vec![0; 256 * KIB], crc32fast::Hasher::new());
        while let Some(entry) = next() {
            let mut file = File::open(entry?.path())?;
            while let length @ 1.. = file.read(&mut buffer)? {
                crc.update(&buffer[..length]);
            }
        }
        std::hint::black_box(crc.finalize());
        Ok(())
    };
    let cores = std::thread::available_parallelism()?.get();
    std::thread::scope(|scope| {
        let readers: Vec<_> = (0..cores).map(|_| scope.spawn(read)).collect();
        readers.into_iter().try_for_each(|reader| reader.join().expect("no reader panics"))
    })
}

/// From the failure of a non-recoverable structure to a finished put on it, while `KEPT` recovers on every core.
async fn recreate_during_recovery(group: &Group) -> Outcome {
    let (lost, message) = (Part::Structure("LOST".parse()?), Message::new(vec![7; KIB]));
    for depth in [1000, MILLION] {
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            fill(group, "N", depth, &message).await?;
            group.fail(&Part::Structure("KEPT".parse()?)).await?;
            group.sleep(SETTLE).await;
            let (recovering, mut connection) = (group.clone(), group.connect()?);
            let recovery = group.spawn(async move { recovering.recover(["KEPT"]).await });
            group.sleep(Duration::from_millis(20)).await;

            let began = Instant::now();
            group.fail(&lost).await?;
            let output = connection.open("N", Access::OUTPUT).await?;
            connection.put(&output, message.clone(), Syncpoint::No).await?;
            times.push(began.elapsed().as_secs_f64() * 1e6);

            assert_eq!((group.structure("KEPT")?.state, group.queue("N")?.depth), (StructureState::Recovering, 1));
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
    let group = GroupOptions::new(layout()?).without_recovery().open(directory).await?;
    let before = memory("VmRSS")?;
    group.recover(["KEPT"]).await?;
    println!("{}", memory("VmHWM")? - before);
    Ok(())
}

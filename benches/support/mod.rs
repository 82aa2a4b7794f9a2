//! What the benchmarks share. Each compares plexq with a yardstick taken in the same run, since machines drift.
#![allow(dead_code, reason = "each benchmark uses its own part")]
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "benchmarks measure the real world"
)]

pub mod commits;
#[cfg(all(feature = "cli", feature = "server"))]
pub mod systems;

use std::{
    fs::{self, File},
    io::Read,
    num::NonZeroUsize,
    path::Path,
    sync::Mutex,
    time::{Duration, Instant},
};

use plexq::{
    Access, Group, Id, Layout, Message, Profile, StructureDefinition, Syncpoint,
    experiment::{Compare, Scenario},
};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const KIB: usize = 1024;
const HALF_PERSISTENT: &str = r#"
run = { duration = "1h", detail = "full" }
flows.payments = { queue = "PAY.IN", persistent = true, rate = 1000, servers = 4, service = "200us" }
flows.quotes = { queue = "QUOTE.IN", rate = 1000, servers = 4, service = "200us" }
layouts.mixed.structures.APP1 = { recover = true }
layouts.mixed.queues = { "PAY.IN" = { cfstruct = "APP1" }, "QUOTE.IN" = { cfstruct = "APP1" } }
events = [{ at = "worst", fail = "structures" }]
"#;

/// On the disk that holds the build, since the system's temporary directory may be memory.
pub fn scratch() -> Outcome<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

/// `P` on the recoverable structure `KEPT`, which waits for an operator, and `N` on the non-recoverable `LOST`.
pub fn layout() -> Outcome<Layout> {
    let mut kept = StructureDefinition::recoverable();
    let mut lost = StructureDefinition::non_recoverable();
    (kept.size, kept.recauto, lost.size) = (64 << 30, false, 64 << 30);
    Ok(Layout::default()
        .with_structure("KEPT", kept, &["P"])?
        .with_structure("LOST", lost, &["N"])?)
}

/// Puts messages with CorrelIds from 1 up, a thousand to a commit, through each member in turn.
pub async fn fill(group: &Group, queue: &str, messages: u64, message: &Message) -> Outcome {
    for first in (0..messages).step_by(1000) {
        let mut connection = group.connect()?;
        let output = connection.open(queue, Access::OUTPUT).await?;
        for number in first..messages.min(first + 1000) {
            connection
                .put(
                    &output,
                    message.clone().correl_id(Id::from(number + 1)),
                    Syncpoint::Yes,
                )
                .await?;
        }
        connection.disconnect().await?;
    }
    Ok(())
}

/// The baseline: every file through a reused buffer, on all cores.
pub fn read_and_checksum(directory: &Path) -> Outcome {
    let files = Mutex::new(fs::read_dir(directory)?);
    let next = || files.lock().expect("no reader panics").next();
    let read = || -> Outcome {
        let mut buffer = vec![0; 256 * KIB];
        let mut crc = crc32fast::Hasher::new();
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
        readers
            .into_iter()
            .try_for_each(|reader| reader.join().expect("no reader panics"))
    })
}

/// The seconds that it took on one core, and the messages that went through.
pub fn model(overrides: &[&str]) -> Outcome<(f64, f64)> {
    let scenario = Scenario::from_text("hour", HALF_PERSISTENT, overrides)?;
    let profile = Profile::load("z16")?;
    let began = Instant::now();
    let comparison = Compare::new(&scenario)
        .threads(NonZeroUsize::MIN)
        .model(&profile)?;
    let consumed: u64 = comparison.layouts[0].runs[0]
        .flows
        .iter()
        .map(|flow| flow.consumed)
        .sum();
    Ok((began.elapsed().as_secs_f64(), consumed as f64))
}

pub async fn timed<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<(Duration, T)> {
    let began = Instant::now();
    let output = work.await?;
    Ok((began.elapsed(), output))
}

pub fn seconds<T>(work: impl FnOnce() -> Outcome<T>) -> Outcome<(f64, T)> {
    let began = Instant::now();
    let output = work()?;
    Ok((began.elapsed().as_secs_f64(), output))
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn report(what: &str, figure: f64, target: Target) {
    let (met, sign, limit) = match target {
        Target::AtMost(limit) => (figure <= limit, "<=", limit),
        Target::AtLeast(limit) => (figure >= limit, ">=", limit),
    };
    println!(
        "{what:<72} {figure:>12.2}   {} {sign} {limit}",
        if met { "meets " } else { "MISSES" }
    );
}

pub fn note(what: &str, figure: f64) {
    println!("{what:<72} {figure:>12.2}");
}

pub fn memory(field: &str) -> Outcome<f64> {
    memory_of(std::process::id(), field)
}

/// A figure from a process's `status` file, in bytes.
pub fn memory_of(process: u32, field: &str) -> Outcome<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .ok_or("no such field")?;
    Ok(line
        .trim_matches(|c: char| !c.is_ascii_digit())
        .parse::<f64>()?
        * 1024.0)
}

/// Whether the command line names this part, `all` or nothing.
pub fn is_chosen(part: &str) -> bool {
    let named: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    named.is_empty() || named.iter().any(|name| name == part || name == "all")
}

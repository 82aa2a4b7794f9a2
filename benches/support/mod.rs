//! What the benchmarks share. Each compares plexq with a yardstick taken in the same run, since machines drift.
#![allow(dead_code, reason = "each benchmark uses its own part")]
#![allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "benchmarks measure the real world")]

use std::time::{Duration, Instant};

use plexq::{Access, Group, Id, Layout, Message, StructureDefinition, Syncpoint};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const KIB: usize = 1024;

/// On the disk that holds the build, since the system's temporary directory may be memory.
pub fn scratch() -> Outcome<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

/// `P` on the recoverable structure `KEPT`, which waits for an operator, and `N` on the non-recoverable `LOST`.
pub fn layout() -> Outcome<Layout> {
    let (mut kept, mut lost) = (StructureDefinition::recoverable(), StructureDefinition::non_recoverable());
    (kept.size, kept.recauto, lost.size) = (64 << 30, false, 64 << 30);
    Ok(Layout::default().with_structure("KEPT", kept, &["P"])?.with_structure("LOST", lost, &["N"])?)
}

/// Puts messages with CorrelIds from 1 up, a thousand to a commit, through each member in turn.
pub async fn fill(group: &Group, queue: &str, messages: u64, message: &Message) -> Outcome {
    for first in (0..messages).step_by(1000) {
        let mut connection = group.connect()?;
        let output = connection.open(queue, Access::OUTPUT).await?;
        for number in first..messages.min(first + 1000) {
            connection.put(&output, message.clone().correl_id(Id::from(number + 1)), Syncpoint::Yes).await?;
        }
        connection.disconnect().await?;
    }
    Ok(())
}

pub async fn timed<T>(work: impl Future<Output = Outcome<T>>) -> Outcome<(Duration, T)> {
    let began = Instant::now();
    let output = work.await?;
    Ok((began.elapsed(), output))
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
    println!("{what:<72} {figure:>12.2}   {} {sign} {limit}", if met { "meets " } else { "MISSES" });
}

pub fn note(what: &str, figure: f64) {
    println!("{what:<72} {figure:>12.2}");
}

/// A figure from `/proc/self/status`, in bytes.
pub fn memory(field: &str) -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? * 1024.0)
}

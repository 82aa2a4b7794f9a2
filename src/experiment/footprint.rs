//! What a run will need of this machine, so that one which cannot fit is refused before it starts.

use std::{io, path::Path, time::Duration};

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{error::RunError, windows::Windows};
use crate::{
    forecast::Outlook,
    model::units::MIB,
    scenario::{
        plan::{Plan, other_log_interval},
        timetable::Timetable,
    },
};

/// Memory for a message on a queue: its entry and descriptor. The bodies of a run share one buffer.
const QUEUED_BYTES: f64 = 260.0;
const REPLAYED_BYTES: f64 = 130.0;
/// The records of a message's put and get, without its body.
const RECORD_BYTES: f64 = 130.0;
const BASE_BYTES: f64 = 64.0 * MIB as f64;
/// A number in a time series, in the result and as text.
const SAMPLE_BYTES: f64 = 32.0;
/// On one core. A message is a put and a get.
const CALLS_A_SECOND: f64 = 800_000.0;
/// What these take, as a number of messages.
const COPY_MESSAGES: f64 = 0.15;
const BACKUP_MESSAGES: f64 = 200.0;
const OTHER_FORCE_MESSAGES: f64 = 0.4;

/// An estimate.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    /// In bytes.
    memory: f64,
    /// The logs at their longest, likewise.
    logs: f64,
    seconds: f64,
    remedy: &'static str,
}

/// What the machine has free, in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    pub memory: u64,
    /// `None` if the logs are kept in memory.
    pub disk: Option<u64>,
    /// How much of such logs a simulation can move to a temporary file.
    pub spill: u64,
}

/// What running every message takes, as a number of messages. It goes by the load alone, so that a scenario's layouts
/// all get the same detail.
pub(super) fn work_in_full(plan: &Plan) -> f64 {
    let rounds = plan.backup_times().len() as f64;
    let mut work = rounds * BACKUP_MESSAGES;
    for (index, flow) in plan.flows.iter().enumerate() {
        let own = Timetable::of_rate(plan, index).total() + flow.backlog as f64;
        work += own * plan.steps(index).count() as f64 + flow.history as f64;
        let is_served = Timetable::of_servers(plan, index)
            .stretches()
            .iter()
            .all(|shift| shift.value > 0);
        if flow.persistent {
            work += rounds
                * COPY_MESSAGES
                * if is_served {
                    flow.backlog as f64
                } else {
                    own / 2.0
                };
        }
    }
    for rate in plan
        .group
        .other_log
        .iter()
        .map(|curve| curve.highest())
        .filter(|&rate| rate > 0.0)
    {
        work += OTHER_FORCE_MESSAGES * plan.run.duration.as_secs_f64() / other_log_interval(rate);
    }
    work
}

impl Footprint {
    /// Of a run of every message, which `outlook` foresees. A modelled run logs no bodies.
    pub fn in_full(plan: &Plan, outlook: &Outlook, real_bodies: bool) -> Self {
        let history = &outlook.history;
        let structures = plan.layout.structures.values().enumerate();
        let recoverable: Vec<_> = structures
            .filter(|(_, one)| one.recover)
            .map(|(place, _)| place)
            .collect();
        let mut replayed = 0.0_f64;
        let mut logs = 0.0_f64;
        for &at in history.times().iter().filter(|_| !recoverable.is_empty()) {
            // The log goes back to the last backup's replay point until the next backup is usable.
            let replay = history.replay(&recoverable, at);
            let records = (replay.puts + 2 * replay.messages) as f64;
            let whole = (replay.log_bytes.iter().sum::<u64>() + replay.backup_bytes) as f64;
            replayed = replayed.max((replay.puts + replay.messages) as f64);
            logs = logs.max(if real_bodies {
                whole
            } else {
                records * RECORD_BYTES
            });
        }
        let messages: f64 = outlook.tallies.iter().map(|tally| tally.put).sum();
        let queued: f64 = outlook
            .records
            .structures
            .iter()
            .map(|record| record.peak.messages)
            .sum();
        let replay = if outlook.records.changes.is_empty() {
            0.0
        } else {
            replayed * REPLAYED_BYTES
        };
        let calls = history
            .calls(0.0, f64::INFINITY)
            .max(2.0 * work_in_full(plan));
        Self {
            memory: base_bytes(plan) + 2.0 * messages + queued * QUEUED_BYTES + replay,
            logs,
            seconds: calls / CALLS_A_SECOND
                + if real_bodies {
                    plan.run.duration.as_secs_f64()
                } else {
                    0.0
                },
            remedy: match real_bodies {
                true => "model it with --profile, or use less history, backlog or load",
                false => "use --detail windows, which carries backlogs in bulk",
            },
        }
    }

    pub fn of_windows(plan: &Plan, outlook: &Outlook, windows: &Windows) -> Self {
        let messages = windows.calls() / 2.0;
        let steps = outlook.history.times().len() as f64;
        Self {
            memory: base_bytes(plan) + messages.min(1e6) * QUEUED_BYTES,
            logs: messages * RECORD_BYTES,
            seconds: (windows.calls() + steps * plan.flows.len() as f64) / CALLS_A_SECOND,
            remedy: "take fewer samples, with a longer --set run.sample_every=...",
        }
    }

    pub fn time(self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    pub fn memory_on(self, machine: Machine) -> u64 {
        let logs_in_memory = match machine.disk {
            Some(_) => 0,
            None => (self.logs as u64).saturating_sub(machine.spill),
        };
        (self.memory as u64).saturating_add(logs_in_memory)
    }

    pub fn check(self, layout: &str, machine: Machine) -> Result<(), RunError> {
        let (resource, needed, available, remedy) = match machine.disk {
            Some(disk) if self.logs as u64 > disk => (
                "disk",
                self.logs as u64,
                disk,
                "use less history, backlog or load, a larger --dir, or --profile to model it",
            ),
            _ if self.memory_on(machine) > machine.memory => (
                "memory",
                self.memory_on(machine),
                machine.memory,
                self.remedy,
            ),
            _ => return Ok(()),
        };
        Err(RunError::TooBig {
            layout: layout.to_owned(),
            resource,
            needed,
            available,
            remedy,
        })
    }
}

/// With the time series.
fn base_bytes(plan: &Plan) -> f64 {
    let samples = plan.run.samples.as_ref().map_or_else(
        || plan.run.duration.div_duration_f64(plan.run.sample_every),
        |at| at.len() as f64,
    );
    BASE_BYTES + samples * 4.0 * plan.flows.len() as f64 * SAMPLE_BYTES
}

impl Machine {
    pub fn without_disk() -> Self {
        let system = System::new_with_specifics(
            RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
        );
        let limit = system.cgroup_limits().map_or(u64::MAX, |limits| {
            limits.total_memory.saturating_sub(limits.rss)
        });
        Self {
            memory: system.available_memory().min(limit),
            disk: None,
            spill: 0,
        }
    }

    pub fn for_models() -> Self {
        let temporary = Self::with_directory(&std::env::temp_dir());
        Self {
            spill: temporary.ok().and_then(|machine| machine.disk).unwrap_or(0),
            ..Self::without_disk()
        }
    }

    pub fn with_directory(directory: &Path) -> io::Result<Self> {
        let machine = Self::without_disk();
        let system = rustix::fs::statvfs(directory)?;
        let free = system.f_bavail.saturating_mul(system.f_frsize);
        Ok(if is_memory_backed(directory)? {
            Self {
                memory: if system.f_blocks == 0 {
                    machine.memory
                } else {
                    machine.memory.min(free)
                },
                ..machine
            }
        } else {
            Self {
                disk: Some(free),
                ..machine
            }
        })
    }
}

fn is_memory_backed(directory: &Path) -> io::Result<bool> {
    /// tmpfs and ramfs, by Linux's magic numbers.
    const MEMORY_BACKED: [u32; 2] = [0x0102_1994, 0x8584_58f6];
    Ok(cfg!(target_os = "linux")
        && MEMORY_BACKED.contains(&(rustix::fs::statfs(directory)?.f_type as _)))
}

//! What a run will need of this machine, so that one which cannot fit is refused before it starts.

use std::{io, path::Path};

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::error::RunError;
use crate::model::{
    space::{Room, STARTING_RATIO},
    units::MIB,
};
use crate::scenario::{
    plan::{Action, Plan},
    timetable::Timetable,
};

/// Memory for a message on a queue: its entry and descriptor. The bodies of a run share one buffer.
const QUEUED_BYTES: f64 = 260.0;
const REPLAYED_BYTES: f64 = 130.0;
/// The records of a message's put and get, without its body.
const RECORD_BYTES: f64 = 130.0;
const BASE_BYTES: f64 = 64.0 * MIB as f64;

/// An estimate, in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    memory: f64,
    /// The logs at their longest.
    logs: f64,
    /// All that go through, which is what a simulation's time depends on.
    pub messages: f64,
}

/// What the machine has free, in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Machine {
    pub memory: u64,
    /// `None` if the logs are kept in memory.
    pub disk: Option<u64>,
}

impl Footprint {
    /// A modelled run logs no bodies.
    pub fn of(plan: &Plan, real_bodies: bool) -> Self {
        let duration = plan.run.duration.as_secs_f64();
        // The log goes back to the last backup's replay point until the next backup counts.
        let kept =
            plan.run.backup_every.map_or(duration, |every| (every + plan.run.exclint).as_secs_f64().min(duration));
        let arrivals = arrivals(plan);
        let (mut messages, mut queued, mut replayed, mut logs) = (0.0, 0.0, 0.0, 0.0);
        for (index, flow) in plan.flows.iter().enumerate() {
            let (backlog, history) = (flow.backlog as f64, flow.history as f64);
            let held = (backlog + unserved(plan, index, &arrivals)).min(capacity(plan, index));
            messages += backlog + history + arrivals[index];
            queued += held;
            if flow.persistent {
                let recent = history + arrivals[index] * kept / duration;
                replayed += held + recent;
                logs += (recent + 2.0 * held) * (RECORD_BYTES + if real_bodies { flow.size.mean() } else { 0.0 });
            }
        }
        if real_bodies {
            logs += plan.group.other_log.iter().map(|curve| curve.highest()).sum::<f64>()
                * (kept + plan.run.since_backup.as_secs_f64());
        }
        let fails = plan.events.iter().any(|event| matches!(event.action, Action::Fail(_)));
        let replay = if fails { replayed * REPLAYED_BYTES } else { 0.0 };
        Self { memory: BASE_BYTES + 2.0 * messages + queued * QUEUED_BYTES + replay, logs, messages }
    }

    pub fn memory_on(self, machine: Machine) -> u64 {
        (self.memory + if machine.disk.is_none() { self.logs } else { 0.0 }) as u64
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
                "use less history, backlog or load, or back up more often",
            ),
            _ => return Ok(()),
        };
        Err(RunError::TooBig { layout: layout.to_owned(), resource, needed, available, remedy })
    }
}

/// By flow, the messages put during the run: its own, and those passed on to it.
fn arrivals(plan: &Plan) -> Vec<f64> {
    let mut arrivals = vec![0.0; plan.flows.len()];
    for (head, flow) in plan.flows.iter().enumerate() {
        let own = Timetable::of_rate(plan, head).total();
        arrivals[head] += own;
        std::iter::successors(flow.next, |&step| plan.flows[step].next)
            .for_each(|step| arrivals[step] += own + flow.backlog as f64);
    }
    arrivals
}

/// The flow's messages that its queue's servers will have no time for.
fn unserved(plan: &Plan, index: usize, arrivals: &[f64]) -> f64 {
    let (mut offered, mut needed) = (0.0, 0.0);
    for (other, flow) in plan.flows.iter().enumerate().filter(|(_, flow)| flow.queue == plan.flows[index].queue) {
        needed += arrivals[other] * flow.service.mean().as_secs_f64();
        let servers = Timetable::of_servers(plan, other);
        offered +=
            servers.stretches().iter().map(|s| f64::from(s.value) * (s.until - s.from).as_secs_f64()).sum::<f64>();
    }
    arrivals[index] * if offered == 0.0 { 1.0 } else { (1.0 - offered / needed).max(0.0) }
}

fn capacity(plan: &Plan, index: usize) -> f64 {
    let queue = &plan.flows[index].queue;
    let entries = plan
        .layout
        .structure_of(queue)
        .map_or(0, |(_, structure)| Room::of_structure(structure.size, STARTING_RATIO).entries);
    plan.layout.resolve(queue).map_or(0, |(_, queue)| entries.min(queue.maxdepth.into())) as f64
}

impl Machine {
    pub fn without_disk() -> Self {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()));
        let limit = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        Self { memory: system.available_memory().min(limit), disk: None }
    }

    /// How many modelled runs of these plans fit in memory at once.
    pub fn room_to_model(self, plans: &[Plan]) -> Result<usize, RunError> {
        plans.iter().try_fold(usize::MAX, |most, plan| {
            let footprint = Footprint::of(plan, false);
            footprint.check(&plan.name, self).map(|()| most.min((self.memory / footprint.memory_on(self)) as usize))
        })
    }

    pub fn with_directory(directory: &Path) -> io::Result<Self> {
        /// tmpfs and ramfs, by Linux's magic numbers.
        const MEMORY_BACKED: [u32; 2] = [0x0102_1994, 0x8584_58f6];
        let (machine, system) = (Self::without_disk(), rustix::fs::statvfs(directory)?);
        let free = system.f_bavail.saturating_mul(system.f_frsize);
        Ok(if MEMORY_BACKED.contains(&(rustix::fs::statfs(directory)?.f_type as u32)) {
            Self { memory: if system.f_blocks == 0 { machine.memory } else { machine.memory.min(free) }, disk: None }
        } else {
            Self { disk: Some(free), ..machine }
        })
    }
}

//! Finding every process of a program, those that have left its process group too.

use std::{
    ffi::OsString,
    io, iter,
    process::{self, Command},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

const VARIABLE: &str = "PLEXQ_MARK";
/// A program may fork while its processes are being ended.
const MOST_ROUNDS: usize = 20;
/// The list of processes is not read at one instant, so it could hold a circle.
const MOST_ANCESTORS: usize = 64;

/// The processes that descend from some commands, known by a mark in their environment or by their parents.
#[derive(Clone, Debug)]
pub struct Processes {
    mark: String,
    /// Zero until there is one.
    first: Arc<AtomicU32>,
}

impl Processes {
    /// With a mark that no process has yet.
    ///
    /// # Errors
    /// If the system gives no random numbers.
    pub fn new() -> io::Result<Self> {
        let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self {
            mark: format!("{number:016x}"),
            first: Arc::default(),
        })
    }

    /// Makes `command`, and whatever it starts, one of them.
    pub fn mark(&self, command: &mut Command) {
        command.env(VARIABLE, &self.mark);
    }

    /// Names the process that was started, in case it overwrites its environment.
    pub fn set_first(&self, id: u32) {
        self.first.store(id, Relaxed);
    }

    /// Sends each SIGKILL, and again to any that appear meanwhile. It blocks for a few milliseconds.
    pub fn kill(&self) {
        for _ in 0..MOST_ROUNDS {
            if self.for_each(|process| _ = process.kill()) == 0 {
                return;
            }
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.for_each(|_| {})
    }

    /// Says how many there were.
    fn for_each(&self, act: impl Fn(&Process)) -> usize {
        let wanted = OsString::from(format!("{VARIABLE}={}", self.mark));
        let environments = ProcessRefreshKind::nothing()
            .without_tasks()
            .with_environ(UpdateKind::Always);
        let mut system = System::new();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, environments);
        // Once it has been waited for, its number may come to be a stranger's.
        let is_first = |found: &Process| {
            found.pid().as_u32() == self.first.load(Relaxed)
                && found
                    .parent()
                    .is_some_and(|parent| parent.as_u32() == process::id())
        };
        let is_ours = |found: &Process| is_first(found) || found.environ().contains(&wanted);
        let mut count = 0;
        for process in system.processes().values() {
            let ancestry = iter::successors(Some(process), |child| system.process(child.parent()?));
            if process.status() != ProcessStatus::Zombie
                && ancestry.take(MOST_ANCESTORS).any(is_ours)
            {
                act(process);
                count += 1;
            }
        }
        count
    }
}

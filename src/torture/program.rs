//! A command's processes: starting them, keeping the end of their output, and leaving none behind.

use std::{
    collections::VecDeque,
    io,
    os::fd::OwnedFd,
    process::{Command, ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Child, task::JoinHandle};

use crate::{model::text::printable, server::Processes};

const KEPT_BYTES: usize = 4096;
const KEPT_LINES: usize = 8;
const LONGEST_LINE: usize = 200;
/// For the last output of processes that have been killed.
const OUTPUT_WAIT: Duration = Duration::from_millis(100);

/// One start of a command. Dropping it kills whatever is left.
pub(super) struct Program {
    child: Child,
    killer: Killer,
    reader: JoinHandle<()>,
}

/// Ends all of a program's processes, from any thread.
#[derive(Clone)]
pub(super) struct Killer {
    processes: Processes,
    /// `None` once it has been killed, after which the number could come to be another's.
    group: Arc<Mutex<Option<Pid>>>,
}

/// The end of what has been written to standard output and standard error.
#[derive(Clone, Default)]
pub(super) struct Output(Arc<Mutex<VecDeque<u8>>>);

impl Program {
    pub fn start(mut command: Command, output: &Output) -> io::Result<Self> {
        let processes = Processes::new()?;
        processes.mark(&mut command);
        let (from_program, to_output) = io::pipe()?;
        command
            .stdin(Stdio::null())
            .stdout(to_output.try_clone()?)
            .stderr(to_output);
        let receiver = pipe::Receiver::from_owned_fd(OwnedFd::from(from_program))?;
        let child = tokio::process::Command::from(command)
            .process_group(0)
            .spawn()?;
        processes.set_first(child.id().unwrap_or(0));
        let group = child.id().and_then(|id| Pid::from_raw(id as i32));
        Ok(Self {
            child,
            killer: Killer {
                processes,
                group: Arc::new(Mutex::new(group)),
            },
            reader: tokio::spawn(output.clone().read(receiver)),
        })
    }

    pub fn killer(&self) -> Killer {
        self.killer.clone()
    }

    /// That of the process that was started, once it has ended.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub async fn ended(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub fn has_processes(&self) -> bool {
        self.killer.processes.count() > 0
    }

    pub async fn stop(mut self) {
        self.killer.kill();
        let _ = self.child.wait().await;
        let _ = tokio::time::timeout(OUTPUT_WAIT, &mut self.reader).await;
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.killer.kill();
        self.reader.abort();
    }
}

impl Killer {
    pub fn kill(&self) {
        let mut group = self.group.lock();
        if let Some(group) = group.take() {
            // Stopped first, so that its children are still known by their parents. Each fails if they have all ended.
            let _ = kill_process_group(group, Signal::STOP);
            self.processes.kill();
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    pub fn has_killed(&self) -> bool {
        self.group.lock().is_none()
    }
}

impl Output {
    pub fn last_lines(&self) -> Vec<String> {
        let mut bytes = self.0.lock();
        let text = String::from_utf8_lossy(bytes.make_contiguous());
        let lines = text
            .lines()
            .rev()
            .filter(|line| !line.trim().is_empty())
            .take(KEPT_LINES);
        let mut lines: Vec<String> = lines
            .map(|line| printable(line).chars().take(LONGEST_LINE).collect())
            .collect();
        lines.reverse();
        lines
    }

    async fn read(self, mut pipe: pipe::Receiver) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let mut kept = self.0.lock();
            kept.extend(&buffer[length.saturating_sub(KEPT_BYTES)..length]);
            let excess = kept.len().saturating_sub(KEPT_BYTES);
            kept.drain(..excess);
        }
    }
}

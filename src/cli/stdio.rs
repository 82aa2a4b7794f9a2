//! Standard input and output, where a message depends on them. `std` reads a closed descriptor as empty, and reports
//! a write to one as done.
#![expect(
    clippy::disallowed_types,
    reason = "a user's file is no part of a group"
)]

use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal, Write},
    os::{
        fd::AsFd,
        unix::fs::{FileTypeExt, MetadataExt},
    },
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    fs::{OFlags, fcntl_getfl},
    io::ioctl_fionread,
};

/// How long a pipe's reader gets to take a message. Some programs read only once their child has exited.
const READER_PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

/// The stream as a file, whose errors are reported.
pub fn open(stream: impl AsFd) -> io::Result<File> {
    let file = File::from(stream.as_fd().try_clone_to_owned()?);
    // Before `main`, Rust puts /dev/null in the place of a closed stream. Unlike a shell, it opens that both ways.
    let is_both_ways = fcntl_getfl(&file)? & OFlags::RWMODE == OFlags::RDWR;
    if is_both_ways && is_null_device(&file)? {
        return Err(io::Error::other(
            "it is closed, or is /dev/null opened for both reading and writing",
        ));
    }
    Ok(file)
}

fn is_null_device(file: &File) -> io::Result<bool> {
    let own = file.metadata()?;
    let is_null = std::fs::metadata("/dev/null").is_ok_and(|null| null.rdev() == own.rdev());
    Ok(is_null && own.file_type().is_char_device())
}

/// Standard output, for messages that are removed once they are written.
pub struct Destination(File);

impl Destination {
    pub fn open() -> io::Result<Self> {
        open(io::stdout()).map(Self)
    }

    pub fn is_terminal(&self) -> bool {
        self.0.is_terminal()
    }

    pub fn write(&mut self, bytes: &[u8], is_persistent: bool) -> io::Result<()> {
        let kind = self.0.metadata()?.file_type();
        // A reader that has left earlier messages unread is not waited for again.
        let reader_keeps_up = kind.is_fifo() && ioctl_fionread(&self.0)? == 0;
        self.0.write_all(bytes)?;
        if reader_keeps_up {
            self.wait_for_reader()?;
        }
        if kind.is_file() && is_persistent {
            self.0.sync_data()?;
        }
        Ok(())
    }

    /// A pipe takes bytes that its reader, such as `head`, may never read. No event says that it has been emptied.
    fn wait_for_reader(&self) -> io::Result<()> {
        let began = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let mut watched = [PollFd::new(&self.0, PollFlags::empty())];
            let timeout = Timespec::try_from(pause).map_err(io::Error::other)?;
            let has_closed = rustix::io::retry_on_intr(|| poll(&mut watched, Some(&timeout)))? > 0;
            if ioctl_fionread(&self.0)? == 0 {
                return Ok(());
            }
            if has_closed {
                return Err(ErrorKind::BrokenPipe.into());
            }
            if began.elapsed() > READER_PATIENCE {
                return Ok(());
            }
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

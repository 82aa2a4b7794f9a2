//! One program's socket. Its own thread blocks on it, until it moves to the runtime's tasks for good.

use std::{
    future::poll_fn,
    io::{self, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    pin::pin,
    sync::OnceLock,
    task::Poll,
};

use tokio::{io::Interest, net::UnixStream as Registered};

use crate::mqi::frame::FrameReader;

pub(super) struct Channel {
    stream: UnixStream,
    /// The same socket, once it no longer blocks.
    registered: OnceLock<Registered>,
}

impl Channel {
    pub fn new(stream: UnixStream) -> Self {
        Self {
            stream,
            registered: OnceLock::new(),
        }
    }

    pub fn blocks(&self) -> bool {
        self.registered.get().is_none()
    }

    /// If the system refuses, it goes on blocking.
    pub fn stop_blocking(&self) {
        if self.blocks()
            && let Ok(registered) = self.register()
        {
            let _ = self.registered.set(registered);
        }
    }

    /// It may still write its last answer.
    pub fn hang_up(&self) {
        let _ = self.stream.shutdown(Shutdown::Read);
    }

    pub async fn read(&self, reader: &mut FrameReader) -> io::Result<()> {
        let Some(socket) = self.registered.get() else {
            return reader.read(&self.stream);
        };
        // A whole frame may have come with the last one, and then the socket has nothing to say.
        if reader.has_more() {
            match reader.read(&self.stream) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome,
            }
        }
        socket
            .async_io(Interest::READABLE, || reader.read(&self.stream))
            .await
    }

    pub async fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        let Some(socket) = self.registered.get() else {
            return (&self.stream).write_all(bytes);
        };
        while !bytes.is_empty() {
            let written = socket
                .async_io(Interest::WRITABLE, || (&self.stream).write(bytes))
                .await?;
            bytes = &bytes[written..];
        }
        Ok(())
    }

    /// `None` if the program has sent something, or gone, before `work` is done.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        // Most gets find a message at once, and should not pay for registering the socket.
        if let Poll::Ready(output) =
            poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await
        {
            return Some(output);
        }
        let for_now = self.blocks().then(|| self.register().ok()).flatten();
        // With no file to spare, a program's death is noticed only once the wait is over.
        let Some(socket) = self.registered.get().or(for_now.as_ref()) else {
            return Some(work.await);
        };
        let output = tokio::select! {
            biased;
            () = spoken_or_gone(socket) => None,
            output = work => Some(output),
        };
        if for_now.is_some() {
            // If this fails, so does the next read, which ends the connection.
            let _ = self.stream.set_nonblocking(false);
        }
        output
    }

    fn register(&self) -> io::Result<Registered> {
        let copy = self.stream.try_clone()?;
        copy.set_nonblocking(true)?;
        Registered::from_std(copy).inspect_err(|_| drop(self.stream.set_nonblocking(false)))
    }
}

/// A socket still counts as readable after its last request has been read.
async fn spoken_or_gone(socket: &Registered) {
    while socket
        .ready(Interest::READABLE)
        .await
        .is_ok_and(|ready| !ready.is_read_closed())
    {
        let unread = socket.try_io(Interest::READABLE, || {
            match rustix::io::ioctl_fionread(socket)? {
                0 => Err(io::ErrorKind::WouldBlock.into()),
                _ => Ok(()),
            }
        });
        if !unread.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return;
        }
    }
}

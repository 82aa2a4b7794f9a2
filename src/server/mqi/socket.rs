//! The listening socket. It lies in a directory that only its user can enter.

use std::{
    fs, io,
    net::SocketAddr,
    os::unix::{
        fs::{DirBuilderExt, MetadataExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use tokio::net::UnixListener;

use crate::mqi::frame;

/// Its file goes when it is dropped.
pub(in crate::server) struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    /// It is named for the HTTP address, so that a program finds a server again after its restart.
    pub fn bind(directory: Option<&Path>, http: SocketAddr) -> Result<Self, (PathBuf, io::Error)> {
        let user = rustix::process::geteuid().as_raw();
        let directory =
            directory.map_or_else(|| frame::socket_directory(user).into(), Path::to_owned);
        let path = directory.join(frame::socket_name(&http.to_string()));
        let bind = || {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(&directory)?;
            let found = fs::symlink_metadata(&directory)?;
            if found.uid() != user || found.mode() & 0o077 != 0 {
                return Err(io::Error::other(
                    "its directory must be this user's, and closed to all others",
                ));
            }
            // This process has the address, so whoever made an earlier file has gone.
            let _ = fs::remove_file(&path);
            Ok(Self {
                listener: UnixListener::bind(&path)?,
                path: std::path::absolute(&path)?,
            })
        };
        bind().map_err(|error| (path.clone(), error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The stream blocks.
    pub async fn accept(&self) -> io::Result<UnixStream> {
        let stream = self.listener.accept().await?.0.into_std()?;
        stream.set_nonblocking(false)?;
        Ok(stream)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

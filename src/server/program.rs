//! Starting a program so that it finds plexq's library in place of IBM's.

use std::{
    env,
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    process::Command,
};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::mqi::sdk;

const LIBRARY_PATH: &str = if cfg!(target_os = "macos") {
    "DYLD_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// plexq's MQI libraries, in a private directory that goes when this is dropped.
#[derive(Debug)]
pub struct Libraries(TempDir);

/// Where a program finds a server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Addresses {
    /// The URL of its HTTP port.
    pub url: String,
    /// The address of its STOMP port.
    pub stomp: String,
    /// The path of its MQI socket.
    pub mqi: PathBuf,
}

impl Libraries {
    /// Writes them out.
    ///
    /// # Errors
    /// If the system's temporary directory cannot be written.
    pub fn new() -> io::Result<Self> {
        let directory = tempfile::Builder::new().prefix("plexq-").tempdir()?;
        sdk::write_libraries(directory.path())?;
        Ok(Self(directory))
    }

    /// Gives `command` the environment in which it loads them and connects to that server.
    pub fn lend_to(&self, command: &mut Command, server: &Addresses) {
        let directory = self.0.path();
        command.env("PLEXQ_URL", &server.url);
        command.env("PLEXQ_STOMP", &server.stomp);
        command.env("PLEXQ_SOCKET", &server.mqi);
        command.env(LIBRARY_PATH, ahead_of(LIBRARY_PATH, directory));
        // Node's binding would otherwise prefer IBM's client in node_modules, and reach a real queue manager.
        command.env("MQIJS_PREFER_INSTALLED_LIBRARY", "1");
        // GnuCOBOL looks for a program that is called dynamically only in what it has been told to load.
        command.env("COB_LIBRARY_PATH", ahead_of("COB_LIBRARY_PATH", directory));
        command.env(
            "COB_PRE_LOAD",
            ahead_of("COB_PRE_LOAD", Path::new("libmqmcb")),
        );
    }
}

fn ahead_of(variable: &str, first: &Path) -> OsString {
    let mut list = first.as_os_str().to_owned();
    if let Some(rest) = env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    list
}

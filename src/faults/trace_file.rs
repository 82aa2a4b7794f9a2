//! A trace, written as it happens.
#![expect(clippy::disallowed_types, reason = "a trace is no part of a group")]

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use serde_json::Value;

use super::injector::Injector;

/// A file with one JSON object on each line. Clones write to the same file.
#[derive(Clone, Debug)]
pub struct TraceFile(Arc<Mutex<io::Result<File>>>);

impl TraceFile {
    /// Makes the file, or empties it. A new one is private, since it shows messages' ids.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        Ok(Self(Arc::new(Mutex::new(Ok(options.open(path)?)))))
    }

    /// Writes that injector's trace from now on.
    pub fn follow(&self, injector: &Injector) {
        let file = self.clone();
        injector.on_entry(move |entry| file.write(&entry.to_json()));
    }

    /// As [`follow`](Self::follow), and each line says which trial it is from.
    pub(crate) fn follow_trial(&self, injector: &Injector, trial: u64) {
        let file = self.clone();
        injector.on_entry(move |entry| {
            let mut fields = entry.to_json();
            fields["trial"] = trial.into();
            file.write(&fields);
        });
    }

    /// Says whether everything has been written.
    ///
    /// # Errors
    /// The first failure to write, after which nothing more was.
    pub fn check(&self) -> io::Result<()> {
        match &*self.0.lock() {
            Ok(_) => Ok(()),
            Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
        }
    }

    fn write(&self, fields: &Value) {
        let line = format!("{fields}\n");
        let mut state = self.0.lock();
        if let Ok(file) = &mut *state
            && let Err(error) = file.write_all(line.as_bytes())
        {
            *state = Err(error);
        }
    }
}

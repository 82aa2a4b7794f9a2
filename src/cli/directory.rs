//! The arguments that say where a live group keeps its files.

use std::path::{Path, PathBuf};

use plexq::{EventKind, Group, GroupOptions, Key, OpenError, StorageError};
use tempfile::TempDir;

use super::{exit::Failure, output::remark};

#[derive(clap::Args, Default)]
pub struct DirectoryArguments {
    /// The group's directory, which keeps its definitions and messages; an empty one gets a new group [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Leave the directory's recoverable structures failed, for RECOVER CFSTRUCT
    #[arg(long, requires = "dir")]
    no_recovery: bool,

    /// Discard every message in the directory and keep its definitions; `plexq salvage` keeps what is intact
    #[arg(long, requires = "dir", conflicts_with = "no_recovery")]
    cold_start: bool,

    /// The key of the encrypted structures: 64 hexadecimal digits, as `openssl rand -hex 32` writes
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl DirectoryArguments {
    #[cfg(feature = "server")]
    pub fn is_named(&self) -> bool {
        self.dir.is_some() || self.key_file.is_some()
    }

    /// Whether opening it will make a new group.
    pub fn is_new(&self) -> bool {
        let has_group = |directory: &PathBuf| {
            ["catalogue", "catalogue.copy"]
                .iter()
                .any(|name| directory.join(name).exists())
        };
        !self.dir.as_ref().is_some_and(has_group)
    }

    /// A temporary directory lasts until it is dropped, and needs no key file.
    pub async fn open(
        &self,
        mut options: GroupOptions,
    ) -> Result<(Group, Option<TempDir>), Failure> {
        if self.no_recovery {
            options = options.without_recovery();
        }
        if self.cold_start {
            options = options.cold_start();
        }
        let scratch = self
            .dir
            .is_none()
            .then(|| tempfile::Builder::new().prefix("plexq-").tempdir());
        let scratch = scratch.transpose().map_err(Failure::while_running)?;
        options = match &self.key_file {
            Some(path) => options.key(Key::from_file(path)?),
            None if scratch.is_some() => {
                options.key(Key::throwaway().map_err(Failure::while_running)?)
            }
            None => options,
        };
        let directory = self
            .dir
            .as_deref()
            .or(scratch.as_ref().map(TempDir::path))
            .unwrap_or(".".as_ref());
        let abandoned = count_abandoned(directory);
        let group = options
            .open(directory)
            .await
            .map_err(|error| explained(error, directory, self.key_file.as_deref()))?;
        if self.cold_start {
            remark("a cold start has discarded every message");
        }
        if count_abandoned(directory) > abandoned {
            remark("the segments that could not be read are kept as *.abandoned");
        }
        if self.key_file.is_some()
            && !group
                .layout()
                .structures
                .values()
                .any(|structure| structure.encrypt)
        {
            remark("warning: no structure has encrypt = true, so the key encrypts nothing");
        }
        let mut events = group.events();
        while let Some(event) = events.try_next() {
            if matches!(
                event.kind,
                EventKind::FileRestored | EventKind::LogTrimmed | EventKind::BackupFailed
            ) {
                remark(&event.to_string());
            }
        }
        Ok((group, scratch))
    }
}

fn count_abandoned(directory: &Path) -> usize {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| {
            entry
                .path()
                .extension()
                .is_some_and(|ending| ending == "abandoned")
        })
        .count()
}

fn explained(error: OpenError, directory: &Path, key_file: Option<&Path>) -> Failure {
    use StorageError::{Damaged, DifferentAges, Missing, MissingKey, WrongKey};
    match error {
        OpenError::Storage(MissingKey { .. } | WrongKey { .. }) => {
            Failure::input(format_args!("{error} with --key-file"))
        }
        OpenError::Storage(Damaged { .. } | Missing { .. } | DifferentAges { .. }) => {
            let quoted = |path: &Path| {
                shlex::try_quote(&path.to_string_lossy())
                    .unwrap_or_default()
                    .into_owned()
            };
            let key = key_file
                .map(|path| format!(" --key-file {}", quoted(path)))
                .unwrap_or_default();
            Failure::while_running(format_args!(
                "{error}:\n  plexq salvage {} --out NEW{key}",
                quoted(directory)
            ))
        }
        OpenError::NotAsStated { .. } => Failure::input(format_args!(
            "{error}.\nA scenario only seeds a new directory. Change this group with MQSC first, use another directory, or \
             leave out the scenario, --layout and --set to serve it as it is"
        )),
        _ => Failure::while_running(error),
    }
}

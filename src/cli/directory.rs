//! The arguments that say where a live group keeps its files.

use std::path::PathBuf;

use plexq::{Group, GroupOptions, Key, OpenError, StorageError};
use tempfile::TempDir;

use super::{exit::Failure, output::remark};

#[derive(clap::Args)]
pub struct DirectoryArguments {
    /// The group's directory, which keeps its definitions and messages; an empty one gets a new group [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Leave the directory's recoverable structures failed, for RECOVER CFSTRUCT
    #[arg(long, requires = "dir")]
    no_recovery: bool,

    /// Discard every message in the directory and keep its definitions: the last resort for a damaged log
    #[arg(long, requires = "dir", conflicts_with = "no_recovery")]
    cold_start: bool,

    /// The key of the encrypted structures: 64 hexadecimal digits, as `openssl rand -hex 32` writes
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl DirectoryArguments {
    /// A temporary directory lasts until it is dropped, and needs no key file.
    pub async fn open(&self, mut options: GroupOptions) -> Result<(Group, Option<TempDir>), Failure> {
        if self.no_recovery {
            options = options.without_recovery();
        }
        if self.cold_start {
            options = options.cold_start();
        }
        let scratch = self.dir.is_none().then(|| tempfile::Builder::new().prefix("plexq-").tempdir());
        let scratch = scratch.transpose().map_err(Failure::while_running)?;
        options = match &self.key_file {
            Some(path) => options.key(Key::from_file(path)?),
            None if scratch.is_some() => options.key(Key::throwaway().map_err(Failure::while_running)?),
            None => options,
        };
        match options.open(self.dir.as_deref().or(scratch.as_ref().map(TempDir::path)).unwrap_or(".".as_ref())).await {
            Ok(group) => {
                if self.cold_start {
                    remark(
                        "a cold start has discarded every message; segments that could not be read are kept as *.abandoned",
                    );
                }
                Ok((group, scratch))
            }
            Err(OpenError::Storage(error @ (StorageError::MissingKey { .. } | StorageError::WrongKey { .. }))) => {
                Err(Failure::input(format_args!("{error} with --key-file")))
            }
            Err(OpenError::Storage(
                ref error @ (StorageError::Damaged { ref path, .. } | StorageError::Missing { ref path, .. }),
            )) if !path.ends_with("catalogue") => {
                let may_purge = !self.no_recovery && path.extension().is_some_and(|extension| extension == "log");
                let purge = if may_purge {
                    "--no-recovery may let you purge only the structures that need it, and "
                } else {
                    ""
                };
                Err(Failure::while_running(format_args!(
                    "{error}. If it cannot be restored, {purge}--cold-start discards every message"
                )))
            }
            Err(error) => Err(Failure::while_running(error)),
        }
    }
}

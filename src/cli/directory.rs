//! The arguments that say where a live group keeps its files.

use std::{error::Error, path::PathBuf};

use plexq::{Group, GroupOptions};
use tempfile::TempDir;

#[derive(clap::Args)]
pub struct DirectoryArguments {
    /// The group's directory, which keeps its definitions and messages; an empty one gets a new group [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Leave the directory's recoverable structures failed, for RECOVER CFSTRUCT
    #[arg(long, requires = "dir")]
    no_recovery: bool,
}

impl DirectoryArguments {
    /// A temporary directory lasts until it is dropped.
    pub async fn open(&self, mut options: GroupOptions) -> Result<(Group, Option<TempDir>), Box<dyn Error>> {
        if self.no_recovery {
            options = options.without_recovery();
        }
        if let Some(directory) = &self.dir {
            return Ok((options.open(directory).await?, None));
        }
        let scratch = tempfile::Builder::new().prefix("plexq-").tempdir()?;
        Ok((options.open(&scratch).await?, Some(scratch)))
    }
}

//! `plexq salvage`.

use std::path::PathBuf;

use plexq::{Key, SalvageError, StorageError};

use super::{
    exit::{Done, Failure},
    output::Output,
};

/// Copy all that is intact in a damaged group's directory to a new one, and say what may have been lost
#[derive(clap::Args)]
pub struct Arguments {
    /// The group's directory, which is only read
    dir: PathBuf,

    /// A new or empty directory for the copy
    #[arg(long, value_name = "NEW")]
    out: PathBuf,

    /// The key of the encrypted structures
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let key = arguments.key_file.map(Key::from_file).transpose()?;
    let salvage =
        plexq::salvage(&arguments.dir, &arguments.out, key.as_ref()).map_err(explained)?;
    arguments.output.print(&salvage)?;
    Ok(Done::clean_if(salvage.is_whole()))
}

fn explained(error: SalvageError) -> Failure {
    match error {
        SalvageError::Storage(StorageError::MissingKey { .. } | StorageError::WrongKey { .. }) => {
            Failure::input(format_args!("{error} with --key-file"))
        }
        SalvageError::NoGroup(_) | SalvageError::BadDestination(_) => Failure::input(error),
        _ => Failure::while_running(error),
    }
}

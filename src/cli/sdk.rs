//! `plexq sdk`.

use std::path::PathBuf;

use super::{
    exit::{Done, Failure},
    output::print,
};

/// Write the C headers, COBOL copybooks and libraries that building an MQI program needs
#[derive(clap::Args)]
pub struct Arguments {
    /// It gets inc/ and lib64/, as builds expect of MQ_FILE_PATH
    #[arg(value_name = "DIR")]
    directory: PathBuf,
}

pub fn run(Arguments { directory }: Arguments) -> Result<Done, Failure> {
    let shown = directory.display();
    plexq::server::write_sdk(&directory)
        .map_err(|error| Failure::while_running(format_args!("cannot write {shown}: {error}")))?;
    print(format_args!(
        "Headers and copybooks are in {shown}/inc, and libraries in {shown}/lib64.\n"
    ))?;
    Ok(Done::Clean)
}

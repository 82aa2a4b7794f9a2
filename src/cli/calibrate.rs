//! `plexq calibrate`.

use std::{path::PathBuf, time::Duration};

use plexq::{
    GroupName,
    plan::{self, DateOrder, Observations, Sources, parse_size},
};

use super::{
    exit::{Done, Failure},
    output,
    sources::EncodingArgument,
};

/// Make a hardware profile, on standard output, from what you have observed
#[derive(clap::Args)]
pub struct Arguments {
    /// mq-smf-csv's QEST and QJST files, for the times of requests and log writes
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The built-in profile that gives every other figure: z14, z15, z16 or ideal. Add +metro-mirror or +zhyperwrite
    /// for mirrored logs
    #[arg(long, value_name = "NAME", default_value = "z16")]
    profile: String,

    /// How long a structure's recovery took, from its failure or the RECOVER command to CSQE131I
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, requires = "log_read")]
    recovery: Option<Duration>,

    /// The log that it read, over all members
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "recovery")]
    log_read: Option<u64>,

    /// The backup that it restored
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "recovery")]
    backup_read: Option<u64>,

    /// The messages that it restored
    #[arg(long, value_name = "N", requires = "recovery")]
    messages: Option<u64>,

    /// A structure's allocated size
    #[arg(long, value_name = "SIZE", value_parser = parse_size, requires = "entries")]
    structure_size: Option<u64>,

    /// Its entries, as ENTSMAX shows them
    #[arg(long, value_name = "N", requires = "structure_size")]
    entries: Option<u64>,

    /// Its elements, if there are not 6 for each entry
    #[arg(long, value_name = "N", requires = "structure_size")]
    elements: Option<u64>,

    /// The queue sharing group, if the files cover several
    #[arg(long, value_name = "NAME")]
    group: Option<GroupName>,

    /// How to read a date such as 03/04/2026
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,

    #[command(flatten)]
    encoding: EncodingArgument,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let mut observed = Observations::default();
    observed.sources = Sources::new(arguments.files);
    (observed.sources.group, observed.sources.encoding) =
        (arguments.group, arguments.encoding.encoding);
    observed.date_order = arguments.date_order;
    observed.recovery = arguments.recovery;
    observed.log_bytes = arguments.log_read.unwrap_or(0);
    observed.backup_bytes = arguments.backup_read.unwrap_or(0);
    observed.messages = arguments.messages.unwrap_or(0);
    observed.structure_bytes = arguments.structure_size;
    (observed.entries, observed.elements) = (arguments.entries.unwrap_or(0), arguments.elements);
    output::print(plan::calibrate(&arguments.profile, &observed)?)?;
    Ok(Done::Clean)
}

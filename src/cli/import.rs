//! `plexq import`.

use std::time::Duration;

use plexq::plan::{self, DateOrder, ImportOptions, Period};

use super::{
    exit::{Done, Failure},
    output,
    sources::SourceArguments,
};

/// Make a scenario, on standard output, from MQSC, a CFRM policy and mq-smf-csv's files
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: SourceArguments,

    /// Take rates from all of the data, not from its peak interval
    #[arg(long)]
    average: bool,

    /// Treat private queues as if they were shared
    #[arg(long)]
    as_shared: bool,

    /// The queue managers that make up the group, where the data does not say
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    members: Vec<String>,

    /// How long the WQ data covers, if there is no WTAS data
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    interval: Option<Duration>,

    /// How to read a date such as 03/04/2026
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
}

pub fn run(
    Arguments { sources, average, as_shared, members, interval, date_order }: Arguments,
) -> Result<Done, Failure> {
    let mut options = ImportOptions::default();
    options.period = if average { Period::Average } else { Period::Peak };
    (options.as_shared, options.members, options.interval, options.date_order) =
        (as_shared, members, interval, date_order);
    let imported = plan::import(&sources.into(), &options).map_err(Failure::input)?;
    output::print(&imported.scenario)?;
    imported.notes.iter().for_each(|note| output::remark(note));
    Ok(Done::Clean)
}

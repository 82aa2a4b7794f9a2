//! `plexq import`.

use std::time::Duration;

use plexq::plan::{self, ClockTime, DateOrder, ImportOptions, Period};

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

    /// Where the stretch of SMF data to use starts, such as 2026-10-30T06:00 [default: all of the data up to a day,
    /// else the day that needs most]
    #[arg(long, value_name = "TIME")]
    from: Option<ClockTime>,

    /// Where it ends
    #[arg(long, value_name = "TIME")]
    to: Option<ClockTime>,

    /// Give each flow one mean rate, over all of the data or the stretch, in place of a curve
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

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let mut options = ImportOptions::default();
    options.period = if arguments.average {
        Period::Average
    } else {
        Period::Peak
    };
    options.from = arguments.from;
    options.to = arguments.to;
    options.as_shared = arguments.as_shared;
    options.members = arguments.members;
    options.interval = arguments.interval;
    options.date_order = arguments.date_order;
    let imported = plan::import(&arguments.sources.into(), &options).map_err(Failure::input)?;
    output::print(&imported.scenario)?;
    for note in &imported.notes {
        output::remark(note);
    }
    Ok(Done::Clean)
}

//! `plexq check`.

use plexq::plan::{self, CheckOptions, Finding, Severity};

use super::{
    exit::{Done, Failure},
    members::Members,
    output::Output,
    sources::SourceArguments,
};

/// Review MQSC, CFRM and scenario files
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    sources: SourceArguments,

    /// The queue managers that the admin structure must serve; a scenario gives its own
    #[arg(long, value_name = "N|NAME,...", default_value = "3")]
    members: Members,

    /// The facility's control code level, 24 or 25
    #[arg(long, value_name = "LEVEL", default_value_t = 25, value_parser = clap::value_parser!(u8).range(24..=25))]
    cfcc: u8,

    /// Leave out the findings that have these codes, such as not-modelled
    #[arg(long, value_name = "CODE,...", value_delimiter = ',')]
    silence: Vec<String>,

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let mut options = CheckOptions::new(arguments.members.count());
    options.cfcc = arguments.cfcc;
    options.silence = arguments.silence;
    let review = plan::check_with(&arguments.sources.into(), &options)?;
    arguments.output.print(&review)?;
    let is_unreadable = review.findings.iter().any(Finding::is_unreadable);
    Ok(if is_unreadable {
        Done::WithBadInput
    } else {
        Done::clean_if(review.worst() != Some(Severity::Error))
    })
}

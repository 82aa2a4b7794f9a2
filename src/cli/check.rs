//! `plexq check`.

use plexq::plan::{self, Finding, Severity};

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

    #[command(flatten)]
    output: Output,
}

pub fn run(arguments: Arguments) -> Result<Done, Failure> {
    let review = plan::check(&arguments.sources.into(), arguments.members.count())?;
    arguments.output.print(&review)?;
    let is_unreadable = review.findings.iter().any(Finding::is_unreadable);
    Ok(if is_unreadable {
        Done::WithBadInput
    } else {
        Done::clean_if(review.worst() != Some(Severity::Error))
    })
}

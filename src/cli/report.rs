//! `plexq report`.

use std::path::PathBuf;

use plexq::report::Saved;

use super::{
    exit::{Done, Failure},
    output::Outputs,
};

/// Show a saved result again, merging the shards of a sweep or a fault campaign
#[derive(clap::Args)]
pub struct Arguments {
    /// Files that --format json printed, or directories of them, such as a sweep's
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    output: Outputs,
}

pub fn run(Arguments { paths, output }: Arguments) -> Result<Done, Failure> {
    let saved = Saved::load(&paths)?;
    output.write(&saved)?;
    let missing = match &saved {
        Saved::Sweep(grid) => grid.missing_shards(),
        Saved::Campaign(campaign) => campaign.missing(),
        _ => Vec::new(),
    };
    if !missing.is_empty() && !output.is_text() {
        let shards: Vec<_> = missing.iter().map(ToString::to_string).collect();
        super::output::remark(&format!("missing shards: {}", shards.join(", ")));
    }
    Ok(Done::clean_if(saved.is_clean()))
}

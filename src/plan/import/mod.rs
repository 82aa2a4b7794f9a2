//! A site's definitions, policy and SMF statistics, as a scenario.

mod counts;
mod flows;
mod load;
mod members;
mod site;
#[cfg(test)]
mod tests;
mod window;
mod write;

use std::time::Duration;

use self::{load::Load, site::Site};
use super::{DateOrder, Sources};
use crate::{
    experiment::Scenario,
    formats::{
        fault::{InputError, Origin},
        smf::Statistics,
    },
};

/// Which part of the data gives the rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Period {
    /// The interval with the most puts.
    #[default]
    Peak,
    /// All of it.
    Average,
}

/// How to import.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Which part of the data gives the rates.
    pub period: Period,
    /// Treats private queues as if they were shared.
    pub as_shared: bool,
    /// The queue managers to take, if not all of the group.
    pub members: Vec<String>,
    /// How long WQ data covers, where there is no WTAS data to say.
    pub interval: Option<Duration>,
    /// How to read dates that a spreadsheet has made ambiguous.
    pub date_order: Option<DateOrder>,
}

/// What [`import`] made.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// A scenario file that stands alone, with comments.
    pub scenario: String,
    /// What was found, left out and assumed. The scenario's comments say the same.
    pub notes: Vec<String>,
}

/// Files that give no scenario.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// A file cannot be read.
    #[error(transparent)]
    Input(#[from] InputError),
    /// There are no shared queues, and no traffic to make any from.
    #[error("there is no usable traffic: {0}")]
    NoTraffic(String),
    /// The options must say which queue managers are meant.
    #[error("{0}")]
    Unclear(String),
}

/// Makes a scenario from MQSC, a CFRM policy and the output of mq-smf-csv. It invents no traffic.
///
/// # Errors
/// If a file cannot be read, the files cover several groups, or they hold nothing to make a scenario from.
pub fn import(sources: &Sources, options: &ImportOptions) -> Result<Imported, ImportError> {
    let mut sorted = sources.sort()?;
    if let Some(path) = sorted.scenarios.first() {
        let fault = Origin::file(&path.display().to_string())
            .fault("this is a scenario already", "give MQSC, CFRM and SMF files");
        return Err(InputError::from(fault).into());
    }
    let statistics =
        sorted.read_statistics(Statistics::new(options.as_shared, options.date_order), sources.encoding)?;
    sorted.definitions.check_readable()?;
    let load = Load::of(&statistics, sources.group.as_ref(), options)?;
    let site = Site::new(sorted, load, sources.group.as_ref(), options.as_shared)?;
    let mut imported = Imported { scenario: write::scenario(&site, sources), notes: site.notes };
    if let Err(error) = Scenario::from_text("the scenario", &imported.scenario, &[]) {
        imported.notes.push(format!(
            "The files are at odds with each other, so the scenario needs editing before it runs: {error}"
        ));
    }
    Ok(imported)
}

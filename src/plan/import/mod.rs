//! A site's definitions, policy and SMF statistics, as a scenario.

mod backups;
mod clock;
mod consumers;
mod counts;
mod curve;
mod flows;
mod grid;
mod hardest_day;
mod history;
mod load;
mod members;
mod missing;
mod notes;
mod other_log;
mod provenance;
mod site;
mod stretch;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod write;

use std::{io, time::Duration};

pub use self::clock::{ClockTime, ClockTimeError};
use self::{
    counts::GroupCounts, grid::Grid, load::Load, members::Group, notes::Notes, site::Site,
    survey::Survey,
};
use super::{DateOrder, Sources};
use crate::{
    formats::{
        diagnostic::{InputError, Origin},
        smf::{Kind, Statistics},
        tree::MAX_FILE_BYTES,
    },
    scenario::Scenario,
};

/// A month of quarter hours.
const MAX_STEPS: usize = 3000;
/// Over all queues. It bounds the memory.
const MAX_QUEUE_STEPS: usize = 300_000;
/// Leaves room for the layouts that a planner will add.
const MAX_SCENARIO_BYTES: usize = MAX_FILE_BYTES as usize / 8 * 7;

/// How the data gives the rates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Period {
    /// Interval by interval, peaks and all. Of more than a day, the day that needs most.
    #[default]
    Peak,
    /// As one average over all of it.
    Average,
}

/// How to import.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// How the data gives the rates.
    pub period: Period,
    /// Where the stretch of data to use starts, if not with the data.
    pub from: Option<ClockTime>,
    /// Where it ends, if not with the data.
    pub to: Option<ClockTime>,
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
    /// The options must say which queue managers or which times are meant, or do not suit the data.
    #[error("{0}")]
    Unclear(String),
    /// The counts that were put aside while the files were read are lost.
    #[error("a temporary file cannot be read back: {0}")]
    TemporaryFile(#[source] io::Error),
}

/// Makes a scenario from MQSC, a CFRM policy and the output of mq-smf-csv. Its notes name all that it assumes.
///
/// # Errors
/// If a file cannot be read, the files cover several groups, the options do not suit them, or they hold nothing to make
/// a scenario from.
pub fn import(sources: &Sources, options: &ImportOptions) -> Result<Imported, ImportError> {
    let mut sorted = sources.sort()?;
    if let Some(path) = sorted.scenarios.first() {
        let file = Origin::file(&path.display().to_string());
        return Err(InputError::from(file.fault(
            "this is a scenario already",
            "give MQSC, CFRM and SMF files",
        ))
        .into());
    }
    let statistics = Statistics::new(options.as_shared, options.date_order);
    let statistics = sorted.read_statistics(statistics, sources.encoding)?;
    sorted.definitions.check_readable()?;

    let mut notes = Notes::default();
    let mut group = Group::choose(
        &statistics,
        sources.group.as_ref(),
        &options.members,
        &mut notes,
    )?;
    group.name = sources.group.clone().or(group.name);
    let counts = GroupCounts::new(&statistics, &group.members, &sorted.definitions.layout);
    let mut survey = Survey::of(&counts, options, &mut notes)?;
    let grid = match survey.typical_interval.filter(|_| survey.silence.is_none()) {
        Some(typical) => Some(stretch::choose(
            &counts, &survey, typical, options, &mut notes,
        )?),
        None => None,
    };
    let unused = sorted
        .sheets
        .iter()
        .filter(|(header, _)| header.kind() == Kind::Other);
    notes.add_list(
        "Not used, as not QQST, WQ, WTAS, QJST or QEST data:",
        unused.map(|(header, _)| header.name()),
    );
    if sorted.sheets.is_empty() {
        survey.silence = Some("no SMF data was given".to_owned());
    }
    let has_mqsc = sorted.has_mqsc;
    let mut site = Site::new(
        sorted,
        &group,
        &statistics.queues,
        &survey,
        options.as_shared,
        &mut notes,
    )?;
    let (imported, load) = match grid {
        Some(grid) => with_traffic(&counts, &survey, &mut site, grid, options, &notes, sources)?,
        None => {
            note_silence(&survey, &site, &group, has_mqsc, options, &mut notes)?;
            let load = Load::none(&counts);
            (finish(&mut site, &load, notes, sources), load)
        }
    };
    Ok(noting_contradictions(imported, &site, load, sources))
}

/// Long curves take many times their size to read, and cannot contradict a layout, so a sketch is tried first.
fn noting_contradictions(
    mut imported: Imported,
    site: &Site,
    load: Load,
    sources: &Sources,
) -> Imported {
    let sketch = write::scenario(site, &load.without_curves(), &Notes::default(), sources);
    if Scenario::from_text("the scenario", &sketch, &[]).is_err()
        && let Err(error) = Scenario::from_text("the scenario", &imported.scenario, &[])
    {
        imported.notes.push(format!(
            "The files are at odds with each other, so the scenario needs editing before it runs: {error}"
        ));
    }
    imported
}

/// In steps of the data's interval, or as near to it as memory and a scenario's size allow.
fn with_traffic(
    counts: &GroupCounts,
    survey: &Survey,
    site: &mut Site,
    finest: Grid,
    options: &ImportOptions,
    notes: &Notes,
    sources: &Sources,
) -> Result<(Imported, Load), ImportError> {
    let mut most_steps = MAX_STEPS.min(MAX_QUEUE_STEPS / site.busy_queues().len().max(1));
    // A stretch of an hour or two is too short to show how often backups come.
    let around =
        stretch::day_of_data_around(survey, finest).map(|day| day.with_at_most(most_steps));
    let around = around.map(|day| {
        Load::of(
            counts,
            survey,
            site,
            day,
            Period::Peak,
            None,
            &mut Notes::default(),
        )
    });
    let known_backups = around.transpose()?.and_then(|load| load.backups);
    loop {
        let grid = finest.with_at_most(most_steps);
        let mut notes = notes.clone();
        if options.period == Period::Average {
            notes.add("--average: every rate is its mean over the stretch, so peaks and batches do not show.");
        } else if grid.step_ms() > finest.step_ms() {
            notes.add(format!(
                "Rates are means over {}, not the data's {}, to keep the scenario small. A shorter stretch has finer \
                 steps.",
                clock::duration(grid.step_ms()),
                clock::duration(finest.step_ms())
            ));
        }
        let load = Load::of(
            counts,
            survey,
            site,
            grid,
            options.period,
            known_backups,
            &mut notes,
        )?;
        let imported = finish(site, &load, notes, sources);
        if imported.scenario.len() <= MAX_SCENARIO_BYTES || grid.steps() == 1 {
            return Ok((imported, load));
        }
        most_steps = grid.steps().div_ceil(2);
    }
}

/// Refuses files or options that leave nothing to make a scenario from.
fn note_silence(
    survey: &Survey,
    site: &Site,
    group: &Group,
    has_mqsc: bool,
    options: &ImportOptions,
    notes: &mut Notes,
) -> Result<(), ImportError> {
    let cause = survey.silence.as_deref().unwrap_or_default();
    if site.layout().queues.is_empty() {
        let definitions = if has_mqsc {
            ", and the MQSC defines no shared queue (SHARE is not QSGDISP(SHARED))"
        } else {
            ""
        };
        notes.add_list("QEST shows these structures:", group.structures().keys());
        site.note_findings(notes);
        let account = format!("{cause}{definitions}.\n{}", notes.all().join("\n"));
        return Err(ImportError::NoTraffic(account.trim_end().to_owned()));
    }
    if options.from.or(options.to).is_some()
        || options.interval.is_some()
        || options.period == Period::Average
    {
        let problem = format!("{cause}. --from, --to, --interval and --average all need some");
        return Err(ImportError::NoTraffic(problem));
    }
    notes.add(format!(
        "There is no usable traffic, so the scenario has no flows: {cause}."
    ));
    Ok(())
}

fn finish(site: &mut Site, load: &Load, mut notes: Notes, sources: &Sources) -> Imported {
    site.assume_sizes(&load.flows);
    if load.members.is_empty() {
        notes.add("Assumed: the group has three members.");
    }
    site.note_assumptions(&mut notes);
    site.note_findings(&mut notes);
    Imported {
        scenario: write::scenario(site, load, &notes, sources),
        notes: notes.all().to_vec(),
    }
}

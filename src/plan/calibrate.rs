//! A site's own observations, as a profile.

use std::time::Duration;

use bytesize::ByteSize;

use super::{DateOrder, PlanError, Sources};
use crate::{
    formats::{
        smf::{LOG_PAGE_BYTES, Member, Membership, Statistics, Timed},
        tree::write::{comment, string},
    },
    model::{
        profile::{Parameter, Profile},
        space::{FIXED_BYTES, Room, STARTING_RATIO},
        units::{KIB, MIB},
    },
};

/// Control storage beyond this much and a twentieth of the structure is no error of the fit, but a wrong ratio.
const MOST_CONTROL_BYTES: u64 = 64 * MIB;

/// What a site has seen. Anything may be left out.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Observations {
    /// From a structure's failure, or the RECOVER command, to CSQE131I.
    pub recovery: Option<Duration>,
    /// The log that it read, over all members.
    pub log_bytes: u64,
    /// The backup that it restored.
    pub backup_bytes: u64,
    /// The messages that it restored.
    pub messages: u64,
    /// A structure's allocated size.
    pub structure_bytes: Option<u64>,
    /// Its entries, as ENTSMAX shows them.
    pub entries: u64,
    /// Its elements, if there are not 6 for each entry.
    pub elements: Option<u64>,
    /// mq-smf-csv's QEST and QJST files.
    pub sources: Sources,
    /// How to read dates that a spreadsheet has made ambiguous.
    pub date_order: Option<DateOrder>,
}

/// A profile file that extends the built-in one called `base`, with the figures that the observations settle.
///
/// # Errors
/// If there is no such built-in profile, nothing usable was observed, or the observations cannot be right.
pub fn calibrate(base: &str, observations: &Observations) -> Result<String, PlanError> {
    let mut text = format!(
        "{}extends = {}\n",
        comment("Calibrated by plexq from a site's own observations."),
        string(base)
    );
    let untouched = text.len();
    let start = Profile::from_text("--profile", &text)?;
    text += &from_statistics(&start, observations)?;
    // The recovery's rate is what is left once the site's own requests are paid for.
    text += &from_recovery(&Profile::from_text("the profile", &text)?, observations)?;
    text += &from_structure(observations)?;
    PlanError::unless(
        text.len() > untouched,
        "nothing usable was observed: give a recovery, a structure's entries, or QEST or QJST data that has requests or log writes",
    )?;
    Profile::from_text("the profile", &text)?;
    Ok(text)
}

fn figure(parameter: Parameter, value: &str, source: &str) -> String {
    format!(
        "{} = {{ value = {}, source = {} }}\n",
        parameter.key(),
        string(value),
        string(source)
    )
}

fn nanoseconds(seconds: f64) -> String {
    format!("{:.0}ns", seconds * 1e9)
}

fn from_statistics(
    base: &Profile,
    Observations {
        sources,
        date_order,
        ..
    }: &Observations,
) -> Result<String, PlanError> {
    let mut sorted = sources.sort()?;
    let statistics =
        sorted.read_statistics(Statistics::new(false, *date_order), sources.encoding)?;
    sorted.definitions.check_readable()?;
    PlanError::unless(
        !sorted.has_mqsc && sorted.policies.len() + sorted.scenarios.len() == 0,
        "the files must be mq-smf-csv's QEST and QJST output",
    )?;
    let wanted = sources
        .group
        .as_ref()
        .map(|name| Membership::Group(name.to_string()));
    let members: Vec<_> = statistics
        .members
        .iter()
        .filter(|member| {
            wanted
                .as_ref()
                .is_none_or(|group| member.membership == *group)
        })
        .collect();
    let mean = |of: fn(&Member) -> Timed| {
        let active: Vec<_> = members
            .iter()
            .filter(|member| of(member).count > 0.0 && of(member).seconds > 0.0)
            .collect();
        let (count, seconds) = active.iter().fold((0.0, 0.0), |(count, seconds), member| {
            (count + of(member).count, seconds + of(member).seconds)
        });
        let names: Vec<_> = active.iter().map(|member| member.name.as_str()).collect();
        (count > 0.0).then(|| {
            (
                seconds / count,
                format!("the mean of {count:.0} on {}", names.join(", ")),
            )
        })
    };
    let mut text = String::new();
    if let Some((seconds, sample)) = mean(|member| member.requests) {
        let duplexing =
            base.figure(Parameter::DuplexedRequest).amount / base.figure(Parameter::Request).amount;
        text += &figure(
            Parameter::Request,
            &nanoseconds(seconds),
            &format!("QEST: {sample}"),
        );
        if duplexing.is_normal() {
            text += &format!(
                "duplexed_request = {{ value = {}, assumed = \"as many times a request as in the base profile\" }}\n",
                string(&nanoseconds(seconds * duplexing))
            );
        }
    }
    if let Some((seconds, sample)) = mean(|member| member.page_writes) {
        let fixed =
            (seconds - LOG_PAGE_BYTES / base.figure(Parameter::LogWriteRate).amount).max(0.0);
        text += &figure(
            Parameter::LogWrite,
            &nanoseconds(fixed),
            &format!("QJST, writes of one page: {sample}"),
        );
        text += "mirroring = \"none\" # the observed writes include any mirroring\n";
    }
    Ok(text)
}

/// Reading and restoring get one rate, fitted as if the logs were read in turn: the slow end of a modelled range.
fn from_recovery(profile: &Profile, observed: &Observations) -> Result<String, PlanError> {
    let Some(elapsed) = observed.recovery else {
        return Ok(String::new());
    };
    let costs = profile.costs();
    let bytes = observed.log_bytes as f64 + observed.backup_bytes as f64;
    let fixed =
        costs.reallocation.as_secs_f64() + costs.request.as_secs_f64() * observed.messages as f64;
    let reading = elapsed.as_secs_f64() - fixed;
    PlanError::unless(
        reading > 0.0,
        &format!(
            "the recovery must be longer than the {fixed:.1} s that its reallocation and its messages take in the profile"
        ),
    )?;
    PlanError::unless(
        (1e3..=1e11).contains(&(bytes / reading)),
        "that much log in that time is not between 1 KB/s and 100 GB/s; check the units",
    )?;
    let source = format!(
        "a recovery that read {} of log and {} of backup in {}",
        ByteSize(observed.log_bytes),
        ByteSize(observed.backup_bytes),
        humantime::format_duration(elapsed)
    );
    Ok([Parameter::LogReadRate, Parameter::RestoreRate]
        .map(|parameter| figure(parameter, &format!("{:.0}B/s", bytes / reading), &source))
        .concat())
}

fn from_structure(
    &Observations {
        structure_bytes,
        entries,
        elements,
        ..
    }: &Observations,
) -> Result<String, PlanError> {
    let Some(bytes) = structure_bytes else {
        return Ok(String::new());
    };
    PlanError::unless(
        (1..1 << 40).contains(&entries) && elements < Some(1 << 40),
        "give the structure's entries, from 1 up",
    )?;
    let held = Room {
        entries,
        elements: elements.unwrap_or((entries as f64 * STARTING_RATIO) as u64),
    }
    .structure_bytes()
        - FIXED_BYTES;
    let remedy = match elements {
        None => "if the structure has altered its ratio, give its elements too",
        Some(_) => "check that the size, the entries and the elements are of one moment",
    };
    let control = bytes.saturating_sub(held);
    PlanError::unless(
        control >= KIB,
        &format!("so many entries need over {}; {remedy}", ByteSize(held)),
    )?;
    PlanError::unless(
        control <= MOST_CONTROL_BYTES + bytes / 20,
        &format!(
            "so few entries leave {} of the structure unexplained; {remedy}",
            ByteSize(control)
        ),
    )?;
    Ok(figure(
        Parameter::ControlStorage,
        &format!("{}KiB", control / KIB),
        &format!(
            "a structure of {} that has {entries} entries",
            ByteSize(bytes)
        ),
    ))
}

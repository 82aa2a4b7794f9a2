//! Scenario files: the load, the layouts to compare under it, and what fails.

pub(crate) mod curve;
mod document;
mod events;
mod files;
mod fit;
mod flows;
mod layouts;
mod limits;
mod overrides;
pub(crate) mod plan;
mod settings;
#[cfg(test)]
mod tests;
pub(crate) mod timetable;

use std::{path::Path, sync::Arc, time::Duration};

use document::Document;
use plan::Plan;

use crate::formats::{
    cfrm::Policy,
    definitions::Definitions,
    diagnostic::{InputError, Origin},
    file,
    finding::Code,
    tree::MAX_FILE_BYTES,
};

const BUILT_IN: &[(&str, &str)] = &[
    ("default", include_str!("../../structures/default.toml")),
    ("bridge", include_str!("../../structures/bridge.toml")),
    (
        "deep-backlog",
        include_str!("../../structures/deep-backlog.toml"),
    ),
    ("chain", include_str!("../../structures/chain.toml")),
    (
        "shared-reply",
        include_str!("../../structures/shared-reply.toml"),
    ),
    ("bank", include_str!("../../structures/bank.toml")),
    ("dev", include_str!("../../structures/dev.toml")),
    ("day", include_str!("../../structures/day.toml")),
    (
        "recovery-time",
        include_str!("../../structures/recovery-time.toml"),
    ),
    ("stalls", include_str!("../../structures/stalls.toml")),
    (
        "call-times",
        include_str!("../../structures/call-times.toml"),
    ),
    (
        "time-to-full",
        include_str!("../../structures/time-to-full.toml"),
    ),
    ("workers", include_str!("../../structures/workers.toml")),
    ("pipeline", include_str!("../../structures/pipeline.toml")),
    (
        "encryption",
        include_str!("../../structures/encryption.toml"),
    ),
];

/// A checked scenario: one load and one list of events, on each of several layouts.
///
/// Every loader takes overrides in the form of `--set`, applied in order.
///
/// ```
/// use plexq::experiment::Scenario;
///
/// let scenario = Scenario::built_in("default", &["flows.payments.rate=500", "run.backup_every=15m"])?;
/// assert!(scenario.layout_names().eq(["mixed", "segregated"]));
/// # Ok::<(), plexq::InputError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    name: String,
    plans: Vec<Plan>,
    /// One for each plan.
    provenance: Vec<Provenance>,
    /// What it was read from, and under which overrides.
    source: (Arc<Document>, Vec<String>),
}

/// Where a plan's parts were written, and what reading its files found.
#[derive(Clone, Debug)]
pub(crate) struct Provenance {
    pub definitions: Definitions,
    /// The layout's table.
    pub at: Origin,
    pub flows: Vec<Origin>,
}

impl Scenario {
    /// Reads the file at `name_or_path` or, if there is no such file, the built-in scenario of that name.
    ///
    /// # Errors
    /// If there is neither, or as [`Scenario::from_file`].
    pub fn load(name_or_path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self, InputError> {
        let path = name_or_path.as_ref();
        match Self::built_in_names().find(|name| path.as_os_str() == *name) {
            Some(name) if !path.is_file() => Self::built_in(name, overrides),
            _ => Self::from_file(path, overrides),
        }
    }

    /// Reads a TOML file.
    ///
    /// # Errors
    /// If it cannot be read, or as [`Scenario::from_text`].
    pub fn from_file(path: impl AsRef<Path>, overrides: &[&str]) -> Result<Self, InputError> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let bytes = file::read(path, MAX_FILE_BYTES)
            .map_err(|error| error.if_missing(|| not_found(&name)))?;
        Document::parse(&name, path.parent().unwrap_or(path), &bytes)?.read(overrides)
    }

    /// Reads one of [`Scenario::built_in_names`].
    ///
    /// # Errors
    /// If there is none of that name, or an override is wrong.
    pub fn built_in(name: &str, overrides: &[&str]) -> Result<Self, InputError> {
        let (_, text) = BUILT_IN
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| not_found(name))?;
        Self::from_text(name, text, overrides)
    }

    /// Reads TOML, which errors and results will call `name`. Its paths are relative to the working directory.
    ///
    /// # Errors
    /// If the text or an override is wrong, or the load cannot run on one of the layouts.
    pub fn from_text(name: &str, text: &str, overrides: &[&str]) -> Result<Self, InputError> {
        Document::parse(name, Path::new(""), text.as_bytes())?.read(overrides)
    }

    /// The names of the scenarios that are compiled in.
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|&(name, _)| name)
    }

    /// The built-in name, or the file's path as given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The layouts' names, in file order.
    pub fn layout_names(&self) -> impl Iterator<Item = &str> {
        self.plans().iter().map(|plan| plan.name.as_str())
    }

    /// How often that layout is backed up. `None` for never, or if there is no such layout.
    pub fn backup_every(&self, layout: &str) -> Option<Duration> {
        self.plans
            .iter()
            .find(|plan| plan.name == layout)?
            .run
            .backup_every
    }

    /// The checksums of its file and of those that it names, and its overrides.
    pub(crate) fn as_given(&self) -> (Vec<u32>, &[String]) {
        let (document, overrides) = &self.source;
        let mut checksums = vec![document.checksum()];
        for provenance in &self.provenance {
            checksums.extend(&provenance.definitions.checksums);
        }
        (checksums, overrides)
    }

    /// One for each layout, in file order. There is at least one.
    pub(crate) fn plans(&self) -> &[Plan] {
        &self.plans
    }

    /// The same scenario under further overrides.
    pub(crate) fn overridden(&self, more: &[String]) -> Result<Self, InputError> {
        let (document, overrides) = &self.source;
        document.read(
            &overrides
                .iter()
                .chain(more)
                .map(String::as_str)
                .collect::<Vec<_>>(),
        )
    }

    /// `None` if it has no overrides, or cannot be read without them.
    pub(crate) fn without_overrides(&self) -> Option<Self> {
        let (document, overrides) = &self.source;
        if overrides.is_empty() {
            None
        } else {
            document.read(&[]).ok()
        }
    }

    /// The same scenario with other plans, which the caller has checked. There must be at least one.
    pub(crate) fn with_plans(&self, plans: Vec<Plan>) -> Self {
        Self {
            name: self.name.clone(),
            plans,
            provenance: Vec::new(),
            source: self.source.clone(),
        }
    }

    pub(crate) fn provenance(&self) -> &[Provenance] {
        &self.provenance
    }

    /// The policy of the layout at that place: the site's own, or else statements that stand for it.
    pub(crate) fn policy(&self, place: usize) -> Arc<Policy> {
        let plan = &self.plans[place];
        let assumed = || {
            Arc::new(Policy::assumed(
                &plan.group.name,
                plan.group.members.len(),
                &plan.layout,
            ))
        };
        self.written_policy(place).unwrap_or_else(assumed)
    }

    pub(crate) fn written_policy(&self, place: usize) -> Option<Arc<Policy>> {
        self.provenance
            .get(place)?
            .definitions
            .written_policy
            .clone()
    }

    /// What its MQSC and policy files hold that results leave out or must assume.
    pub(crate) fn caveats(&self) -> Vec<String> {
        const MOST: usize = 5;
        let mut caveats = Vec::new();
        for plan in &self.plans {
            caveats.extend(events::overtaken_recoveries(plan));
        }
        for Provenance { definitions, .. } in &self.provenance {
            let findings = definitions
                .findings
                .iter()
                .filter(|finding| finding.code != Code::UnusedStructure.name());
            let said = findings
                .map(|finding| format!("{}:{}: {}.", finding.file, finding.line, finding.message));
            let unsized_ones = definitions.without_policy().map(|name| {
                format!("Structure {name} is not in the policy, so it was given 1 GiB.")
            });
            for caveat in unsized_ones.chain(said) {
                if caveats.len() <= MOST && !caveats.contains(&caveat) {
                    caveats.push(caveat);
                }
            }
        }
        if let Some(last) = caveats.get_mut(MOST) {
            *last = "`plexq check` lists more that the files hold.".to_owned();
        }
        caveats
    }
}

fn not_found(name: &str) -> InputError {
    InputError::not_found("scenario", name, Scenario::built_in_names())
}

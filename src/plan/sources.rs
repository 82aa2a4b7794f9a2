//! A set of files, each told apart by what it holds.

use std::path::{Path, PathBuf};

use crate::{
    experiment::Scenario,
    formats::{
        cfrm,
        definitions::{Definitions, MAX_TEXT_BYTES},
        diagnostic::{InputError, Origin},
        file::{self, Encoding},
        finding::Finding,
        smf::{Header, Statistics},
    },
    model::name::GroupName,
};

/// Many times the largest policy. Only the start of a larger file is searched for one.
const MAX_POLICY_BYTES: usize = 8 << 20;

/// MQSC, CFRM, SMF and scenario files, in any order. MQSC files are read in the order given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sources {
    /// The files.
    pub paths: Vec<PathBuf>,
    /// Of those that have no byte-order mark. A scenario is always UTF-8.
    pub encoding: Encoding,
    /// The queue sharing group, where the files cover several.
    pub group: Option<GroupName>,
}

/// The files, with the MQSC read and the rest sorted. What could not be read is among the findings.
pub(super) struct Sorted<'a> {
    pub definitions: Definitions,
    pub has_mqsc: bool,
    pub policies: Vec<(String, String)>,
    pub scenarios: Vec<&'a Path>,
    pub sheets: Vec<(Header, &'a Path)>,
}

impl Sources {
    /// These files, in UTF-8.
    pub fn new(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            paths: paths.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    pub(super) fn sort(&self) -> Result<Sorted<'_>, InputError> {
        let (policies, scenarios, sheets) = Default::default();
        let mut sorted = Sorted {
            definitions: Definitions::for_mqsc(),
            has_mqsc: false,
            policies,
            scenarios,
            sheets,
        };
        let mut seen = Vec::new();
        for path in &self.paths {
            // Read twice, a file's traffic would count twice.
            let identity = path.canonicalize().unwrap_or_else(|_| path.clone());
            if !seen.contains(&identity) {
                seen.push(identity);
                sorted
                    .take(path, self.encoding)
                    .or_else(|error| sorted.report(error))?;
            }
        }
        Ok(sorted)
    }
}

impl<'a> Sorted<'a> {
    fn take(&mut self, path: &'a Path, encoding: Encoding) -> Result<(), InputError> {
        let name = path.display().to_string();
        let is_named = |extension: &str| {
            path.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(extension))
        };
        if is_named("toml")
            || !path.is_file() && Scenario::built_in_names().any(|built_in| built_in == name)
        {
            self.scenarios.push(path);
            return Ok(());
        }
        let (start, reader) = file::open_text(path, encoding)?;
        if let Some(header) = Header::find(&name, &start) {
            self.sheets.push((header?, path));
        } else if is_named("csv") {
            let remedy = "give mq-smf-csv's output, whose header names Date, Time and QMgr";
            return Err(Origin::file(&name)
                .fault("this CSV file has no header of SMF columns", remedy)
                .into());
        } else if start.lines().any(|line| line.starts_with("[layouts")) {
            self.scenarios.push(path);
        } else {
            let text = file::read_text(path, reader, MAX_TEXT_BYTES)?;
            self.definitions.check_encoding(&name, &text);
            let is_policy = cfrm::is_policy(if text.len() <= MAX_POLICY_BYTES {
                &text
            } else {
                &start
            });
            if !is_policy || text.contains("PGM=CSQUTIL") {
                self.definitions.read_mqsc(&name, &text);
                self.has_mqsc = true;
            }
            self.policies.extend(is_policy.then_some((name, text)));
        }
        Ok(())
    }

    /// Keeps a file's faults and goes on to the next. A file that cannot be opened ends the work.
    pub fn report(&mut self, error: InputError) -> Result<(), InputError> {
        let InputError::Invalid(faults) = error else {
            return Err(error);
        };
        for fault in faults.iter() {
            self.definitions.report(Finding::from(fault));
        }
        Ok(())
    }

    pub fn read_statistics(
        &mut self,
        mut statistics: Statistics,
        encoding: Encoding,
    ) -> Result<Statistics, InputError> {
        self.sheets.sort_by_key(|(header, _)| header.kind());
        for (header, path) in &self.sheets {
            if !path.is_file() {
                return Err(Origin::file(header.name())
                    .fault("SMF data cannot come through a pipe", "save it as a file")
                    .into());
            }
            statistics
                .read(header, file::open_text(path, encoding)?.1)
                .map_err(file::unreadable(path))?;
        }
        self.report(InputError::Invalid(std::mem::take(&mut statistics.faults)))?;
        Ok(statistics)
    }

    /// Returns the group that the policy is for.
    pub fn read_policy(&mut self, group: Option<&GroupName>) -> Option<GroupName> {
        for (name, _) in self.policies.iter().skip(1) {
            let fault = Origin::file(name)
                .fault("this is a second CFRM policy", "give only the active one");
            self.definitions.report(Finding::from(&fault));
        }
        let (name, text) = self.policies.first()?;
        self.definitions.read_policy(name, text, group)
    }
}

//! A review of definitions: what will fail, and what will cost more than it need.

mod queues;
mod structures;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{PlanError, Sources};
use crate::{
    experiment::results::SCHEMA,
    formats::{
        definitions::Definitions,
        diagnostic::{InputError, Origin, suggest},
        finding::{Code, Finding, Severity},
        mqsc::member_values::MemberValues,
        places::Places,
    },
    model::{
        definition::{AliasDefinition, QueueDefinition, StructureDefinition},
        layout::Layout,
    },
    scenario::{Scenario, plan::Flow},
};

/// What [`check`] found, and the objects as finally defined.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Review {
    /// The version of the JSON.
    pub schema: u32,
    /// In order of name.
    pub structures: Vec<Named<StructureDefinition>>,
    /// The local queues, shared and private.
    pub queues: Vec<Named<QueueDefinition>>,
    /// The aliases.
    pub aliases: Vec<Named<AliasDefinition>>,
    /// Each once, the gravest first, and then in order of file and line.
    pub findings: Vec<Finding>,
    /// How many findings were left out because their codes were silenced.
    pub silenced: u64,
    /// How many commands, attributes and structures of each kind did not matter.
    pub passed_over: BTreeMap<String, u64>,
}

/// A definition with its name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Named<D> {
    /// Its name.
    pub name: String,
    /// The layout of a scenario that it is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub layout: Option<String>,
    /// Its attributes.
    #[serde(flatten)]
    pub definition: D,
}

/// How to review.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckOptions {
    /// The queue managers that the admin structure must serve. A scenario gives its own.
    pub members: usize,
    /// The facility's control code level, 24 or 25.
    pub cfcc: u8,
    /// The codes of the findings to leave out.
    pub silence: Vec<String>,
}

impl CheckOptions {
    /// At CFCC 25, with nothing silenced.
    pub fn new(members: usize) -> Self {
        Self {
            members,
            cfcc: 25,
            silence: Vec::new(),
        }
    }
}

/// One layout under review.
struct Subject<'a> {
    definitions: &'a Definitions,
    layout: &'a Layout,
    places: &'a Places,
    /// Blamed where nothing nearer is known.
    home: &'a Origin,
    members: usize,
    cfcc: u8,
    /// By real queue: a scenario's flows, each with its table.
    flows: BTreeMap<&'a str, Vec<(&'a Flow, &'a Origin)>>,
    findings: Vec<Finding>,
}

/// Reviews MQSC files with their CFRM policy, as one group of `members`, and each layout of each scenario.
///
/// # Errors
/// If a file cannot be opened. What is wrong inside one is a finding.
pub fn check(sources: &Sources, members: usize) -> Result<Review, InputError> {
    review(sources, &CheckOptions::new(members))
}

/// As [`check`], with options.
///
/// # Errors
/// Also if a code to silence is unknown, or is that of a file which could not be read.
pub fn check_with(sources: &Sources, options: &CheckOptions) -> Result<Review, PlanError> {
    PlanError::unless(
        (24..=25).contains(&options.cfcc),
        "the CFCC level must be 24 or 25",
    )?;
    let silenceable = || {
        Code::ALL
            .iter()
            .filter(|code| !code.is_unreadable())
            .map(|code| code.name())
    };
    if let Some(name) = options
        .silence
        .iter()
        .find(|name| !silenceable().any(|known| known == *name))
    {
        let remedy = suggest(name, silenceable());
        return Err(PlanError::Question(format!(
            "`{name}` is not a code that can be silenced; {remedy}"
        )));
    }
    Ok(review(sources, options)?)
}

fn review(sources: &Sources, options: &CheckOptions) -> Result<Review, InputError> {
    let mut sorted = sources.sort()?;
    sorted.read_policy(sources.group.as_ref());
    let (structures, queues, aliases, findings, passed_over) = Default::default();
    let mut review = Review {
        schema: SCHEMA,
        structures,
        queues,
        aliases,
        findings,
        silenced: 0,
        passed_over,
    };
    for (header, _) in &sorted.sheets {
        let remedy = "turn it into a scenario with `plexq import`, and check that";
        review.findings.push(Code::Ignored.at(
            &Origin::file(header.name()),
            "this is SMF data",
            "the review leaves it out",
            remedy,
        ));
    }
    for path in std::mem::take(&mut sorted.scenarios) {
        match Scenario::load(path, &[]) {
            Ok(scenario) => review.add_scenario(&scenario, options.cfcc),
            Err(error) => sorted.report(error)?,
        }
    }
    let home = Origin::file(
        &sources
            .paths
            .first()
            .map(|path| path.display().to_string())
            .unwrap_or_default(),
    );
    let findings = Subject::new(&sorted.definitions, &home, options.members, options.cfcc).review();
    review.add(sorted.definitions, findings, None);
    let place = |file: &str| {
        sources
            .paths
            .iter()
            .position(|path| path.as_os_str() == file)
            .unwrap_or(usize::MAX)
    };
    review.findings.sort_by_cached_key(|finding| {
        (
            finding.severity,
            place(&finding.file),
            finding.file.clone(),
            finding.line,
        )
    });
    // Each member's dump repeats the shared definitions. A fault of syntax is to be mended wherever it is.
    let mut seen = BTreeSet::new();
    review.findings.retain(|finding| {
        let is_about_a_line = finding.is_unreadable() || finding.message.starts_with("this ");
        let place = is_about_a_line.then(|| (finding.file.clone(), finding.line));
        seen.insert((
            finding.code.clone(),
            finding.message.clone(),
            finding.layout.clone(),
            place,
        ))
    });
    let found = review.findings.len();
    review
        .findings
        .retain(|finding| !options.silence.contains(&finding.code));
    review.silenced = (found - review.findings.len()) as u64;
    Ok(review)
}

impl Review {
    /// The gravest of the findings, if there are any.
    pub fn worst(&self) -> Option<Severity> {
        self.findings.iter().map(|finding| finding.severity).min()
    }

    fn add_scenario(&mut self, scenario: &Scenario, cfcc: u8) {
        for (plan, provenance) in scenario.plans().iter().zip(scenario.provenance()) {
            let mut subject = Subject::new(
                &provenance.definitions,
                &provenance.at,
                plan.group.members.len(),
                cfcc,
            );
            for (flow, at) in plan.flows.iter().zip(&provenance.flows) {
                let queue = plan.queue_of(flow);
                subject.flows.entry(queue).or_default().push((flow, at));
            }
            self.add(
                provenance.definitions.clone(),
                subject.review(),
                Some(&plan.name),
            );
        }
    }

    fn add(
        &mut self,
        definitions: Definitions,
        findings: Vec<Finding>,
        layout_name: Option<&String>,
    ) {
        fn named<D>(
            objects: BTreeMap<impl ToString, D>,
            layout: Option<&String>,
        ) -> impl Iterator<Item = Named<D>> {
            objects.into_iter().map(move |(name, definition)| Named {
                name: name.to_string(),
                layout: layout.cloned(),
                definition,
            })
        }
        let Definitions {
            layout,
            findings: from_reading,
            passed_over,
            ..
        } = definitions;
        self.structures
            .extend(named(layout.structures, layout_name));
        self.queues.extend(named(layout.queues, layout_name));
        self.aliases.extend(named(layout.aliases, layout_name));
        self.findings.extend(
            from_reading
                .into_iter()
                .chain(findings)
                .map(|finding| Finding {
                    layout: layout_name.cloned(),
                    ..finding
                }),
        );
        // Layouts that extend one another have read the same files.
        for (kind, count) in passed_over {
            self.passed_over
                .entry(kind)
                .and_modify(|known| *known = count.max(*known))
                .or_insert(count);
        }
    }
}

impl<'a> Subject<'a> {
    fn new(definitions: &'a Definitions, home: &'a Origin, members: usize, cfcc: u8) -> Self {
        let Definitions { layout, places, .. } = definitions;
        Self {
            definitions,
            layout,
            places,
            home,
            members,
            cfcc,
            flows: BTreeMap::new(),
            findings: Vec::new(),
        }
    }

    fn review(mut self) -> Vec<Finding> {
        self.review_group();
        self.review_structures();
        self.review_queues();
        self.findings
    }

    /// Every value that members may have for an attribute. A scenario's `qmgr` table speaks for them all.
    fn member_values<T: std::fmt::Debug>(
        &self,
        attribute: &str,
        last: &'a T,
        from_mqsc: &'a MemberValues<T>,
    ) -> Vec<(&'a T, &'a Origin)> {
        match self.places.stated("qmgr", "attributes", attribute) {
            Some(at) if !at.source.text.is_empty() => vec![(last, at)],
            _ => from_mqsc.iter().collect(),
        }
    }

    fn place(&self, kind: &'static str, name: &str, attribute: &str) -> &'a Origin {
        self.places.find(kind, name, attribute).unwrap_or(self.home)
    }
}

//! The layout that the definitions and the data add up to, and what had to be assumed on the way.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    ImportError,
    flows::Flow,
    members::Group,
    missing::define_missing,
    notes::{Notes, abridged},
    survey::Survey,
};
use crate::formats::cfrm::Policy;
use crate::{
    formats::{
        definitions::Definitions,
        finding::{Code, Finding},
        smf::StructureSeen,
    },
    model::{
        definition::{ConnectivityLoss, Duplex, QueueDefinition, StructureDefinition},
        layout::Layout,
        name::{GroupName, QueueName, StructureName},
        space::capacity,
        units::GIB,
    },
    plan::sources::Sorted,
};
use std::sync::Arc;

/// Half of a scenario's limit, since a queue may have two.
const MAX_QUEUES_WITH_FLOWS: usize = 2048;
const MIXTURES_SHOWN: usize = 12;
const FINDINGS_SHOWN_ALIKE: usize = 3;
pub(super) const ASSUMED_OPERATOR_DELAY: &str = "5m";

pub(super) struct Site {
    group: Option<GroupName>,
    layout: Layout,
    /// The queues that get flows, each with its number in the statistics.
    busy_queues: BTreeMap<QueueName, usize>,
    /// What QEST says of the layout's structures.
    peaks: BTreeMap<StructureName, StructureSeen>,
    /// The structures that no policy sizes.
    unsized_structures: Vec<StructureName>,
    findings: Vec<Finding>,
    policy: Option<Arc<Policy>>,
}

impl Site {
    /// `names` are those of the survey's queues.
    pub fn new(
        mut sorted: Sorted,
        group: &Group,
        names: &[String],
        survey: &Survey,
        as_shared: bool,
        notes: &mut Notes,
    ) -> Result<Self, ImportError> {
        let busy_queues = if survey.silence.is_none() {
            busiest(names, survey, notes)
        } else {
            BTreeMap::new()
        };
        define_missing(
            &mut sorted.definitions.layout,
            &busy_queues,
            survey,
            as_shared,
            notes,
        );
        let name = sorted
            .read_policy(group.name.as_ref())
            .or(group.name.clone());
        sorted.definitions.check_readable()?;
        let policy = sorted.definitions.written_policy.take();
        if sorted
            .definitions
            .layout
            .queues
            .values()
            .any(|queue| queue.structure().is_some())
        {
            settle_connectivity_loss(&mut sorted.definitions, notes);
        }

        let Definitions {
            mut layout,
            places,
            findings,
            ..
        } = sorted.definitions;
        layout.queues.retain(|_, queue| queue.structure().is_some());
        layout.models.clear();
        layout.remotes.clear();
        let queues = &layout.queues;
        layout.aliases.retain(|_, alias| {
            alias
                .target
                .as_ref()
                .is_some_and(|target| queues.contains_key(target))
        });
        let seen = group.structures();
        let peaks = layout
            .structures
            .keys()
            .filter_map(|name| Some((name.clone(), *seen.get(&**name)?)))
            .collect();
        let is_unsized = |name: &&StructureName| places.stated("structure", name, "size").is_none();
        let unsized_structures = layout
            .structures
            .keys()
            .filter(is_unsized)
            .cloned()
            .collect();
        Ok(Self {
            group: name,
            layout,
            busy_queues,
            peaks,
            unsized_structures,
            policy,
            findings,
        })
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_deref()
    }

    pub fn group(&self) -> Option<&GroupName> {
        self.group.as_ref()
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn busy_queues(&self) -> &BTreeMap<QueueName, usize> {
        &self.busy_queues
    }

    pub fn peaks(&self) -> &BTreeMap<StructureName, StructureSeen> {
        &self.peaks
    }

    pub fn definitions_of(
        &self,
        name: &QueueName,
    ) -> Option<(&QueueDefinition, &StructureDefinition)> {
        let (_, structure) = self.layout.structure_of(name)?;
        Some((self.layout.queues.get(name)?, structure))
    }

    /// A second copy needs a second facility.
    pub fn is_duplexed(&self, structure: &StructureDefinition) -> bool {
        let facilities = match &structure.preflist[..] {
            [] => self.layout.facilities.len(),
            listed => listed.iter().collect::<BTreeSet<_>>().len(),
        };
        structure.duplex == Duplex::Enabled && facilities > 1
    }

    pub fn duplexed(&self) -> Vec<&StructureName> {
        self.structures_where(|structure| self.is_duplexed(structure))
    }

    /// The structures whose recovery waits for an operator.
    pub fn manual(&self) -> Vec<&StructureName> {
        self.structures_where(|structure| structure.recover && !structure.recovers_automatically())
    }

    fn structures_where(
        &self,
        holds: impl Fn(&StructureDefinition) -> bool,
    ) -> Vec<&StructureName> {
        self.layout
            .structures
            .iter()
            .filter(|(_, structure)| holds(structure))
            .map(|(name, _)| name)
            .collect()
    }

    /// 1 GiB, doubled until it holds twice what was seen in it.
    pub fn assume_sizes(&mut self, flows: &[Flow]) {
        for name in &self.unsized_structures {
            let own = flows
                .iter()
                .filter(|flow| self.layout.queues[&flow.queue].structure() == Some(name));
            let depths: Vec<_> = own
                .map(|flow| (flow.length, flow.backlog.max(flow.peak_depth) as f64))
                .collect();
            let messages: f64 = depths.iter().map(|(_, depth)| depth).sum();
            let mix = match messages > 0.0 {
                true => depths
                    .iter()
                    .map(|&(length, depth)| (length, depth / messages))
                    .collect(),
                false => vec![(0, 1.0)],
            };
            let entries = self.peaks.get(name).map_or(0, |seen| seen.entries) as f64;
            let Some(structure) = self.layout.structures.get_mut(name) else {
                continue;
            };
            while structure.size < 1024 * GIB
                && capacity(structure, &mix) < 2.0 * messages.max(entries)
            {
                structure.size *= 2;
            }
        }
    }

    pub fn note_assumptions(&self, notes: &mut Notes) {
        if !self.unsized_structures.is_empty() {
            notes.add(format!(
                "Assumed: no CFRM policy sizes {}, so each has 1 GiB, or more if what was seen in it needs that.",
                abridged(&self.unsized_structures)
            ));
        }
        notes.add_list(
            &format!(
                "Assumed: an operator takes {ASSUMED_OPERATOR_DELAY} (run.operator_delay) to start the recovery of a \
                 structure with RECAUTO(NO) or a level below 5:"
            ),
            self.manual(),
        );
        if !self.duplexed().is_empty() {
            notes.add(format!(
                "The failure takes only one copy of a duplexed structure, so there is no outage or recovery on {}. \
                 To see both copies lost, remove `duplex` from it.",
                abridged(self.duplexed())
            ));
        }
        let full = self.peaks.iter().filter(|(_, seen)| seen.times_full > 0);
        notes.add_list(
            "QEST found these structures full, so they needed more than their peaks show:",
            full.map(|(name, seen)| format!("{name} ({} times)", seen.times_full)),
        );
    }

    /// What reading the definitions found, with a few of each kind.
    pub fn note_findings(&self, notes: &mut Notes) {
        let mut shown = BTreeMap::<&str, usize>::new();
        let mut has_more = false;
        for finding in self
            .findings
            .iter()
            .filter(|finding| finding.code != Code::UnusedStructure.name())
        {
            let alike = shown.entry(&finding.code).or_default();
            *alike += 1;
            if *alike <= FINDINGS_SHOWN_ALIKE {
                notes.add(format!(
                    "{}:{}: {}.",
                    finding.file, finding.line, finding.message
                ));
            } else {
                has_more = true;
            }
        }
        if has_more {
            notes.add("There are more findings like those. `plexq check` on the MQSC and the policy lists them.");
        }
    }
}

fn busiest(names: &[String], survey: &Survey, notes: &mut Notes) -> BTreeMap<QueueName, usize> {
    let weight = |number: usize| {
        survey.queues[number].traffic.all_puts() + survey.queues[number].peak() as f64
    };
    let mut numbers: Vec<_> = (0..names.len())
        .filter(|&number| !survey.queues[number].is_idle())
        .collect();
    numbers.sort_by(|&a, &b| {
        weight(b)
            .total_cmp(&weight(a))
            .then(names[a].cmp(&names[b]))
    });
    note_mixtures(&numbers, names, survey, notes);
    let mut queues = BTreeMap::new();
    let mut left_out = Vec::new();
    for number in numbers {
        match names[number].parse() {
            Ok(name) if queues.len() < MAX_QUEUES_WITH_FLOWS => {
                queues.insert(name, number);
            }
            _ => left_out.push(&names[number]),
        }
    }
    notes.add_list(
        "Left out except as other log, as past the 2,048 busiest queues or not valid names:",
        left_out,
    );
    queues
}

/// Over all of the data, since one persistent message a day is enough to need a recoverable structure.
fn note_mixtures(numbers: &[usize], names: &[String], survey: &Survey, notes: &mut Notes) {
    let puts = |number: usize| survey.queues[number].traffic.puts;
    let mut mixed = numbers
        .iter()
        .copied()
        .filter(|&number| puts(number).iter().all(|&puts| puts > 0.0));
    for number in mixed.by_ref().take(MIXTURES_SHOWN) {
        let [transient, persistent] = puts(number);
        notes.add(format!(
            "Mixed persistence: {} had {persistent:.0} persistent and {transient:.0} non-persistent puts.",
            names[number]
        ));
    }
    notes.add_list(
        "Mixed persistence, with a flow of each kind, is also on",
        mixed.map(|number| &names[number]),
    );
}

/// As `check` does: the members tolerate a loss of connectivity unless one is stated not to.
fn settle_connectivity_loss(definitions: &mut Definitions, notes: &mut Notes) {
    let stated: Vec<_> = definitions
        .connectivity_losses
        .iter()
        .map(|(loss, _)| *loss)
        .collect();
    let some_terminate = stated.contains(&ConnectivityLoss::Terminate);
    definitions.layout.qmgr.cfconlos = if some_terminate {
        ConnectivityLoss::Terminate
    } else {
        ConnectivityLoss::Tolerate
    };
    if stated.is_empty() {
        notes.add(
            "Assumed: no ALTER QMGR states CFCONLOS, so the members have TOLERATE. IBM's default is TERMINATE, under \
             which they end when a facility is lost.",
        );
    } else if some_terminate && stated.contains(&ConnectivityLoss::Tolerate) {
        notes.add("Assumed: some members have CFCONLOS(TERMINATE), and a layout has one value, so all have it.");
    }
}

//! The failures to plan for, and what each does to a layout.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    model::{
        cost::Costs,
        name::{FacilityName, StructureName},
        target::Target,
    },
    plan::estimate::{Pass, Placement, Recoveries},
    scenario::plan::{Action, Plan},
};

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Failure {
    OneStructure,
    /// They then share one recovery, so keeping a deep queue apart gains nothing.
    AllStructures,
    Facility(FacilityName),
    Admin,
    Power,
}

/// What one failure does to one layout.
pub(super) struct Blow<'a> {
    /// The structures that lose their messages, each with its recovery if it has one.
    pub lost: BTreeMap<&'a StructureName, Option<Pass>>,
    /// How long every queue is out, and every recovery must wait.
    pub pause: Duration,
    /// The structures that no facility then takes.
    pub homeless: Vec<String>,
    /// Whether no member can work again without an operator's help.
    pub is_fatal: bool,
}

impl Failure {
    /// Those of the plan's events. Without any that loses a structure, each structure fails by itself.
    pub fn feared_in(plan: &Plan) -> Vec<Self> {
        let mut failures = Vec::new();
        for failure in failed_in(plan).filter_map(Self::of) {
            if !failures.contains(&failure) {
                failures.push(failure);
            }
        }
        if failures.iter().all(|failure| *failure == Self::Admin) {
            failures.push(Self::OneStructure);
        }
        failures
    }

    /// Names the plan's failures that advice does not cover.
    pub fn left_out_of(plan: &Plan) -> Vec<String> {
        failed_in(plan).filter(|target| Self::of(target).is_none()).map(Target::to_string).collect()
    }

    fn of(target: &Target) -> Option<Self> {
        Some(match target {
            Target::Structure(_) => Self::OneStructure,
            Target::Structures => Self::AllStructures,
            Target::Facility(name) => Self::Facility(name.clone()),
            Target::Admin => Self::Admin,
            Target::Power => Self::Power,
            Target::Member(_) | Target::Link(..) | Target::DataSet(..) => return None,
        })
    }

    pub fn described(&self) -> String {
        match self {
            Self::OneStructure => "each structure fails by itself".to_owned(),
            Self::AllStructures => "every structure loses a copy at once".to_owned(),
            Self::Facility(name) => format!("facility {name} fails"),
            Self::Admin => "the admin structure fails".to_owned(),
            Self::Power => "the power fails".to_owned(),
        }
    }

    /// Structures that fail one after another at the same moment each get a recovery of their own.
    pub fn targets(&self, plan: &Plan) -> Vec<Target> {
        match self {
            Self::OneStructure => plan.layout.structures.keys().cloned().map(Target::Structure).collect(),
            Self::AllStructures => vec![Target::Structures],
            Self::Facility(name) => vec![Target::Facility(name.clone())],
            Self::Admin => vec![Target::Admin],
            Self::Power => vec![Target::Power],
        }
    }

    pub fn strike<'a>(&self, plan: &'a Plan, recoveries: &Recoveries<'a>, costs: &Costs) -> Blow<'a> {
        let (layout, before) = (&plan.layout, Placement::of(plan));
        let is_lost = |copies: &[&FacilityName]| match self {
            Self::OneStructure | Self::AllStructures => copies.len() < 2,
            Self::Facility(name) => copies.iter().all(|&facility| facility == name),
            Self::Admin => false,
            Self::Power => true,
        };
        let lost = || before.copies.iter().filter(|(_, copies)| is_lost(copies)).map(|(&name, _)| name);
        let passes = match self {
            Self::OneStructure => lost().flat_map(|name| recoveries.passes([name].into_iter())).collect(),
            _ => recoveries.passes(lost()),
        };
        let recovered =
            passes.into_iter().flat_map(|(names, pass)| names.into_iter().map(move |name| (name, Some(pass))));
        let mut blow = Blow {
            lost: lost().map(|name| (name, None)).chain(recovered).collect(),
            pause: Duration::ZERO,
            homeless: Vec::new(),
            is_fatal: false,
        };
        match self {
            Self::OneStructure | Self::AllStructures => {}
            Self::Admin => blow.pause = costs.admin_rebuild,
            Self::Power => blow.pause = costs.member_restart,
            Self::Facility(name) => {
                let (after, takes_admin) = (before.without(name), before.admin == Some(name));
                blow.pause = if takes_admin { costs.admin_rebuild } else { Duration::ZERO };
                blow.homeless = after.homeless();
                blow.is_fatal = after.admin.is_none()
                    || takes_admin && !layout.qmgr.tolerates_loss()
                    || lost().any(|name| !layout.structures[name].tolerates_loss(&layout.qmgr));
            }
        }
        blow
    }
}

impl Blow<'_> {
    /// In seconds, with backups every `interval`.
    pub fn outage(&self, structure: &StructureName, interval: f64, costs: &Costs) -> f64 {
        match self.lost.get(structure) {
            _ if self.is_fatal || self.homeless.iter().any(|name| *name == **structure) => f64::INFINITY,
            Some(Some(pass)) => self.pause.as_secs_f64() + pass.safe_seconds(interval),
            Some(None) => self.pause.max(costs.reallocation).as_secs_f64(),
            None => self.pause.as_secs_f64(),
        }
    }
}

fn failed_in(plan: &Plan) -> impl Iterator<Item = &Target> {
    plan.events.iter().filter_map(|event| if let Action::Fail(target) = &event.action { Some(target) } else { None })
}

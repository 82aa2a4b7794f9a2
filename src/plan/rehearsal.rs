//! A group to try MQSC on, as a site's files describe it.

use std::{path::Path, sync::Arc};

use super::{PlanError, Sources};
use crate::{
    admin::Mqsc,
    client::{Group, GroupOptions},
    experiment::{self, RunError, Scenario},
    formats::{
        cfrm::Policy,
        diagnostic::{InputError, Origin, suggest},
    },
    model::layout::Layout,
    scenario::plan::Plan,
};

/// Structures at their real sizes, and queues with their backlog.
#[derive(Debug)]
pub struct Rehearsal {
    /// With a scenario.
    plan: Option<Plan>,
    layout: Layout,
    policy: Option<Arc<Policy>>,
}

impl Rehearsal {
    /// From a scenario or MQSC files, a CFRM policy, or a policy with either. A policy that is given counts as started,
    /// and takes the place of the scenario's own. `layout` is one of the scenario's, by default the first.
    ///
    /// # Errors
    /// If a file cannot be read, or the files do not go together.
    pub fn of(sources: &Sources, layout: Option<&str>) -> Result<Self, PlanError> {
        let mut sorted = sources.sort()?;
        let misplaced = |path: &Path, problem: &str, remedy: &str| {
            InputError::from(Origin::file(&path.display().to_string()).fault(problem, remedy))
        };
        if let Some((_, path)) = sorted.sheets.first() {
            return Err(misplaced(
                path,
                "this is SMF data",
                "make a scenario with `plexq import`, and give that",
            )
            .into());
        }
        let scenario = match sorted.scenarios[..] {
            [] => None,
            [path] if !sorted.has_mqsc => Some(Scenario::load(path, &[])?),
            [.., path] => {
                let remedy = "give one scenario or else MQSC files, and the commands to try on standard input";
                return Err(misplaced(
                    path,
                    "this scenario is not the only source of definitions",
                    remedy,
                )
                .into());
            }
        };
        let Some(scenario) = scenario else {
            PlanError::unless(
                layout.is_none(),
                "only a scenario has layouts to choose from",
            )?;
            sorted.read_policy(sources.group.as_ref());
            sorted.definitions.check_readable()?;
            return Ok(Self {
                plan: None,
                layout: sorted.definitions.layout,
                policy: sorted.definitions.written_policy,
            });
        };
        let place = match layout {
            None => 0,
            Some(name) => scenario
                .layout_names()
                .position(|own| own == name)
                .ok_or_else(|| {
                    PlanError::Question(format!(
                        "the scenario has no layout `{name}`; {}",
                        suggest(name, scenario.layout_names())
                    ))
                })?,
        };
        let plan = scenario.plans()[place].clone();
        sorted.definitions.layout = plan.layout.clone();
        let is_started = sorted.read_policy(Some(&plan.group.name)).is_some();
        sorted.definitions.check_readable()?;
        let mut layout = sorted.definitions.layout;
        // A policy says nothing of a facility's memory.
        layout.facilities.extend(plan.layout.facilities.clone());
        let policy = if is_started {
            sorted.definitions.written_policy
        } else {
            scenario.written_policy(place)
        };
        Ok(Self {
            plan: Some(plan),
            layout,
            policy,
        })
    }

    /// Whether a scenario is among the files. It then names the group and its members.
    pub fn has_scenario(&self) -> bool {
        self.plan.is_some()
    }

    /// For the group, with the name and the members that the files give it.
    pub fn options(&self) -> GroupOptions {
        let Some(plan) = &self.plan else {
            let options = GroupOptions::new(self.layout.clone());
            return match &self.policy {
                Some(policy) => options.name(policy.group()),
                None => options,
            };
        };
        GroupOptions::for_plan(&Plan {
            layout: self.layout.clone(),
            ..plan.clone()
        })
    }

    /// Puts each flow's backlog on a new group, and backs it up if the scenario has backups. Without `real_bodies`, a
    /// message takes its length in a structure, and hardly any memory or disk.
    ///
    /// # Errors
    /// If a backlog does not fit.
    pub async fn load_backlog(&self, group: &Group, real_bodies: bool) -> Result<(), RunError> {
        match &self.plan {
            Some(plan) => experiment::load_backlog(group, plan, real_bodies).await,
            None => Ok(()),
        }
    }

    /// A session in which each structure that is defined gets its size from the policy.
    pub fn session(&self, group: &Group) -> Mqsc {
        Mqsc::new(group).under(self.policy.clone())
    }
}

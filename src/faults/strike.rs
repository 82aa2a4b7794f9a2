//! Doing a fault's damage to a group, and repairing just that.

use std::time::Duration;

use super::{
    fault::{Fault, Part, Strike},
    repair,
};
use crate::{
    client::{AdminError, Call, Group, Hold, StructureState},
    model::{
        name::{MemberName, StructureName},
        target::Target,
    },
};

/// What one fault has broken.
#[derive(Default)]
pub(super) struct Damage {
    target: Option<Target>,
    holds: Vec<Hold>,
    members: Vec<MemberName>,
    structures: Vec<StructureName>,
    quiescing: Option<MemberName>,
}

impl Damage {
    /// Strikes the group. `None` if the call has no such part, as a private queue has no structure.
    pub fn inflict(group: &Group, fault: &Fault, call: &Call) -> Option<Self> {
        let queue = call.queue.as_ref().or(call.last_queue.as_ref());
        let structure = || {
            let queue = queue?;
            group.with_layout(|layout| Some(layout.structure_of(queue)?.0.clone()))
        };
        let member = || call.member.clone();
        let target = match &fault.strike {
            Strike::Named(target) => target.clone(),
            Strike::Own(Part::Member) => Target::Member(member()?),
            Strike::Own(Part::Link) => Target::Link(member()?, None),
            Strike::Own(Part::Structure) => Target::Structure(structure()?),
            Strike::Own(Part::DataSet) => Target::DataSet(structure()?, member()?),
            Strike::Own(Part::Facility) => {
                let status = group.structure(&structure()?).ok()?;
                Target::Facility(status.facilities.first()?.clone())
            }
            Strike::QueueFull(name) => {
                let name = name.as_deref().or(queue.map(|queue| &**queue))?;
                let local = group.queue(name).ok()?.name;
                return Some(Self::holding(group, Hold::FullQueue(local)));
            }
            Strike::StructureFull(name) => {
                let name = name.clone().or_else(structure)?;
                return Some(Self::holding(group, Hold::FullStructure(name)));
            }
            Strike::Quiesce(name) => return Self::quiescing(group, name.clone().or_else(member)?),
            Strike::Disconnect | Strike::LostAnswer | Strike::Kill => return Some(Self::default()),
        };
        Self::failing(group, target, fault.lasts).ok()
    }

    fn holding(group: &Group, hold: Hold) -> Self {
        group.operator().place_hold(hold.clone());
        Self {
            holds: vec![hold],
            ..Self::default()
        }
    }

    fn quiescing(group: &Group, member: MemberName) -> Option<Self> {
        group.operator().quiesce_member(&member).ok()?;
        Some(Self {
            members: vec![member.clone()],
            quiescing: Some(member),
            ..Self::default()
        })
    }

    fn failing(group: &Group, target: Target, lasts: Duration) -> Result<Self, AdminError> {
        let operator = group.operator();
        let mut members = active_members(group);
        let sound = sound_structures(group);
        // A recovery may start at once, before anyone can look at which structures have failed.
        for name in &sound {
            operator.place_hold(Hold::Recovery(name.clone()));
        }
        let failed = match target {
            Target::Admin => operator.fail_admin_for(lasts),
            _ => operator.fail_at_once(&target),
        };
        let still_active = active_members(group);
        members.retain(|member| !still_active.contains(member));
        let still_sound = sound_structures(group);
        let (spared, structures): (Vec<_>, Vec<_>) = sound
            .into_iter()
            .partition(|name| still_sound.contains(name));
        for name in spared {
            operator.lift_hold(&Hold::Recovery(name));
        }
        failed?;
        Ok(Self {
            target: Some(target),
            holds: structures.iter().cloned().map(Hold::Recovery).collect(),
            members,
            structures,
            quiescing: None,
        })
    }

    pub fn is_none(&self) -> bool {
        self.target.is_none() && self.holds.is_empty() && self.quiescing.is_none()
    }

    pub fn has_ended(&self, member: &MemberName) -> bool {
        self.quiescing.is_none() && self.members.contains(member)
    }

    /// The member whose outage starts only once its programs have gone.
    pub fn quiescing_member(&self) -> Option<&MemberName> {
        self.quiescing.as_ref()
    }

    /// Those that stay failed until it is repaired.
    pub fn failed_structures(&self) -> &[StructureName] {
        &self.structures
    }

    /// Whatever is refused here has been repaired already, or is another failure's doing.
    pub async fn repair(self, group: &Group) {
        for hold in &self.holds {
            group.operator().lift_hold(hold);
        }
        if let Some(target @ (Target::Link(..) | Target::Facility(_))) = &self.target {
            let _ = group.restart(target).await;
        }
        for member in self.members {
            let _ = group.restart(&Target::Member(member)).await;
        }
        let mut needy = repair::needy_structures(group);
        needy.retain(|name| self.structures.contains(name));
        let _ = repair::mend(group, &needy).await;
    }
}

fn active_members(group: &Group) -> Vec<MemberName> {
    let members = group.members().into_iter();
    members
        .filter(|member| member.active)
        .map(|member| member.name)
        .collect()
}

fn sound_structures(group: &Group) -> Vec<StructureName> {
    let structures = group.structures().into_iter();
    let sound = structures.filter(|status| {
        status.state == StructureState::Active && status.failed_data_sets.is_empty()
    });
    sound.map(|status| status.name).collect()
}

//! The account of the time in which no member can use a structure.

use std::time::Duration;

use super::{EventKind, StructureState, state::State};
use crate::model::time::Time;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outage {
    /// Of those that have ended.
    past: Duration,
    since: Option<Time>,
    /// The part that reading the logs in parallel would have spared.
    avoidable: Duration,
}

impl Outage {
    pub fn is_over(self) -> bool {
        self.since.is_none()
    }

    pub fn total(self, now: Time) -> Duration {
        self.past + self.since.map_or(Duration::ZERO, |since| now - since)
    }

    pub fn fastest(self, now: Time) -> Duration {
        self.total(now).saturating_sub(self.avoidable)
    }

    pub fn start_afresh(&mut self, now: Time) {
        *self = Self { since: self.since.map(|_| now), ..Self::default() };
    }
}

impl State {
    /// Keeps the account of a structure's outage. Says whether some member has just lost the use of it.
    pub fn note_availability(&mut self, index: usize) -> bool {
        let reachable_by = self.reach(self.structures[index].placement.primary).both(self.reach(self.admin.facility));
        let paused = self.paused_until(index) > self.now;
        let structure = &mut self.structures[index];
        let narrowed = !std::mem::replace(&mut structure.reachable_by, reachable_by).is_within(reachable_by);
        if structure.state != StructureState::Active || reachable_by.is_empty() || paused {
            structure.outage.since.get_or_insert(self.now);
        } else if let Some(since) = structure.outage.since.take() {
            structure.outage.past += self.now - since;
            if std::mem::take(&mut structure.recreated) {
                let name = structure.name.clone();
                self.publish(EventKind::StructureRecreated, &name, format!("structure {name} is back, empty"));
            }
        }
        if narrowed {
            self.structures[index].queues.clone().into_iter().for_each(|queue| self.rouse_all(queue));
        }
        narrowed
    }

    /// A recovery that ends now could have ended `saving` sooner. That spares only the time that no pause covers.
    pub fn note_faster_recovery(&mut self, index: usize, saving: Duration) {
        let since_pause = self.now - self.paused_until(index);
        self.structures[index].outage.avoidable += saving.min(since_pause);
    }

    /// When its own copying and the admin structure's rebuild are both over.
    #[inline]
    pub fn paused_until(&self, index: usize) -> Time {
        self.structures[index].paused_until.max(self.admin.paused_until)
    }
}

//! FULLTHRESHOLD and ALLOWAUTOALT. z/OS samples a structure every few seconds, so a burst can outrun it.

use std::{sync::Arc, time::Duration};

use bytesize::ByteSize;

use super::{
    EventKind,
    shared::{Job, Shared},
    state::{State, Structure, StructureKey},
};

pub(crate) const SAMPLE_EVERY: Duration = Duration::from_secs(5);

impl Structure {
    #[inline]
    fn is_past_threshold(&self) -> bool {
        self.definition.fullthreshold > 0 && self.space.is_over(self.definition.fullthreshold)
    }
}

impl State {
    /// Starts sampling a structure that has passed its threshold.
    #[inline]
    pub fn watch_fullness(&mut self, index: usize) {
        let structure = &mut self.structures[index];
        if !structure.monitored && structure.is_past_threshold() {
            structure.monitored = true;
            self.effects.jobs.push(Job::Monitor(self.structure_key(index)));
        }
    }

    /// Says whether to go on sampling.
    fn sample(&mut self, key: StructureKey, first: bool) -> bool {
        let Some(structure) = self.current_structure(key) else { return false };
        structure.monitored = structure.is_past_threshold();
        if !structure.monitored {
            return false;
        }
        let (name, fullness, placement) = (structure.name.clone(), structure.space.fullness(), structure.placement);
        if first {
            self.publish(
                EventKind::StructureNearlyFull,
                &name,
                format!("structure {name} is {:.0}% full", fullness * 100.0),
            );
        }
        let spare = placement.facilities().map(|facility| self.free_memory(facility)).min().unwrap_or(0);
        let Structure { definition, space, .. } = &mut self.structures[key.index];
        let most_bytes = definition.size.min(space.bytes.saturating_add(spare));
        if definition.allowautoalt && space.alter(definition.fullthreshold, most_bytes) {
            let (size, room) = (ByteSize(space.bytes), space.capacity);
            let text =
                format!("structure {name} is now {size}, with {} entries and {} elements", room.entries, room.elements);
            self.publish(EventKind::StructureAltered, &name, text);
        }
        true
    }
}

impl Shared {
    pub async fn monitor(self: Arc<Self>, structure: StructureKey) {
        let mut first = true;
        while self.nap_until(self.platform.now() + SAMPLE_EVERY).await && self.lock().sample(structure, first) {
            first = false;
        }
    }
}

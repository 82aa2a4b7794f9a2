//! FULLTHRESHOLD and ALLOWAUTOALT. z/OS samples a structure every few seconds, so a burst can outrun it.

use std::sync::Arc;

use super::{
    EventKind,
    shared::{Job, Shared},
    state::{State, Structure, StructureKey},
    text,
};
use crate::facility::space::SAMPLE_EVERY;

impl State {
    /// Starts sampling a structure that has passed its threshold.
    #[inline]
    pub fn watch_fullness(&mut self, index: usize) {
        let structure = &mut self.structures[index];
        // A forecast alters the structures that it carries messages for.
        if !structure.monitored && structure.space.is_past_threshold(&structure.definition) && self.forecast.is_none() {
            structure.monitored = true;
            self.effects.jobs.push(Job::Monitor(self.structure_key(index)));
        }
    }

    /// Says whether to go on sampling.
    fn sample(&mut self, key: StructureKey, first: bool) -> bool {
        let Some(structure) = self.current_structure(key) else { return false };
        structure.monitored = structure.space.is_past_threshold(&structure.definition);
        if !structure.monitored {
            return false;
        }
        let (name, fullness, placement) = (structure.name.clone(), structure.space.fullness(), structure.placement);
        if first {
            self.publish(EventKind::StructureNearlyFull, &name, text::nearly_full(&name, fullness));
        }
        let spare = placement.facilities().map(|facility| self.free_memory(facility)).min().unwrap_or(0);
        let Structure { definition, space, .. } = &mut self.structures[key.index];
        let most_bytes = definition.size.min(space.bytes.saturating_add(spare));
        if definition.allowautoalt && space.alter(definition.fullthreshold, most_bytes) {
            let text = text::altered(&name, space.bytes, space.capacity);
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

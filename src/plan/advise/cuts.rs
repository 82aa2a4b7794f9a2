//! Making a proposal fit the facilities' memory.

use super::{
    demand::Demand,
    draft::{Draft, RIDE_OUT_S},
    names::listed,
    structures::resize,
};
use crate::model::name::StructureName;

/// A draft with the structures that `may_cut` allows of those that it touched cut ever smaller, for when memory is short.
pub(super) fn cuts(
    draft: &Draft,
    may_cut: impl Fn(&StructureName) -> bool,
    demand: &Demand,
) -> impl Iterator<Item = Draft> {
    RIDE_OUT_S.into_iter().filter_map(move |ride_out| {
        let mut cut = draft.clone();
        let mut names = Vec::new();
        for name in draft.touched().iter().filter(|name| may_cut(name)) {
            let whole = &draft.plan.layout.structures[name];
            resize(&mut cut.plan, name, ride_out, demand);
            if cut.plan.layout.structures[name].size < whole.starting_size() {
                names.push(name);
            } else {
                cut.plan
                    .layout
                    .structures
                    .insert(name.clone(), whole.clone());
            }
        }
        cut.changes.push(format!(
            "Cut {} to hold {ride_out:.0} s of load beyond the backlog, to fit the facilities.",
            listed(names.iter().copied())
        ));
        (!names.is_empty()).then_some(cut)
    })
}

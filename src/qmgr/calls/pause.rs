//! Calls wait while a structure that they need is being moved, or the admin structure rebuilt.

use crate::{
    model::{
        index::{ContextIndex, HandleIndex},
        time::Time,
    },
    qmgr::state::State,
};

/// What a call needs.
#[derive(Clone, Copy)]
pub(crate) enum Needs<'a> {
    Queue(&'a str),
    Handle(HandleIndex),
    /// Every structure that its unit in flight has touched.
    Unit(ContextIndex),
}

/// When the call may go ahead, if that is not now.
#[inline]
pub(crate) fn ends(state: &State, needs: Needs) -> Option<Time> {
    if state.pauses_end <= state.now {
        return None;
    }
    let end = match needs {
        Needs::Queue(name) => {
            let list = state.objects.shared(state.objects.base_of(name))?;
            state.paused_until(state.facility.header(list).structure())
        }
        Needs::Handle(handle) => {
            let handle = &state.sessions[handle];
            state.facility.check(handle.port()).ok()?;
            state.paused_until(handle.list().structure)
        }
        Needs::Unit(context) => {
            let structures = state.units[state.contexts[context].unit()?].structures();
            structures
                .iter()
                .map(|structure| state.paused_until(structure))
                .max()?
        }
    };
    (end > state.now).then_some(end)
}

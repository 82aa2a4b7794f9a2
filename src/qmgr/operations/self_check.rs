//! Checking that the tables agree with each other. A fault campaign does so after each turn at the lock.

use crate::{
    facility::{Hold, Usage},
    model::index::Index,
    qmgr::{request::Access, state::State, tables::units::OperationKind},
};

/// Adding up every entry takes as long as many turns. A wrong sum stays wrong, so a later turn still finds it.
const TURNS_BETWEEN_SUMS: u32 = 64;

#[derive(Default)]
pub(crate) struct SelfCheck {
    turns: u32,
    first_fault: Option<String>,
    /// By list.
    claims: Vec<Claims>,
}

/// What the handles and the units of work have of one queue.
#[derive(Clone, Copy, Default)]
struct Claims {
    handles: u32,
    input_handles: u32,
    output_handles: u32,
    locks: u32,
    puts: u32,
    gets: u32,
}

impl SelfCheck {
    pub fn first_fault(&self) -> Option<&str> {
        self.first_fault.as_deref()
    }

    #[inline(never)]
    pub fn run(&mut self, state: &State) {
        self.turns += 1;
        if self.first_fault.is_some() || state.has_panicked() {
            return;
        }
        let adds_up_entries = self.turns.is_multiple_of(TURNS_BETWEEN_SUMS);
        self.first_fault = self
            .check_claims(state)
            .and_then(|()| check_space(state, adds_up_entries))
            .err();
    }

    fn check_claims(&mut self, state: &State) -> Result<(), String> {
        self.claims.clear();
        self.claims
            .resize(state.objects.queues().capacity(), Claims::default());
        for handle in state.sessions.open_handles() {
            if state.facility.is_current(handle.list()) {
                let claims = &mut self.claims[handle.list().index.get()];
                claims.handles += 1;
                claims.input_handles += u32::from(handle.access().is_consumers());
                claims.output_handles += u32::from(handle.access().includes(Access::OUTPUT));
                claims.locks += u32::from(handle.has_lock());
            }
        }
        let mut unlogged_bytes = 0;
        for (_, unit) in state.units.iter() {
            unlogged_bytes += unit.unlogged_bytes();
            for operation in unit.operations() {
                let list = operation.entry.list;
                match operation.kind {
                    _ if !state.facility.is_current(list) => {}
                    OperationKind::Put => self.claims[list.index.get()].puts += 1,
                    OperationKind::Get => self.claims[list.index.get()].gets += 1,
                }
            }
        }
        if unlogged_bytes != state.units.unlogged_bytes() {
            return Err("the disk space set aside is not what the units of work need".to_owned());
        }
        for (index, queue) in state.objects.queues().iter() {
            let claims = self.claims[index.get()];
            let opens = queue.opens();
            if [claims.handles, claims.input_handles, claims.output_handles]
                != [opens.all, opens.input, opens.output]
            {
                return Err(format!(
                    "the open counts of {} do not match its handles",
                    queue.name()
                ));
            }
            let list = state.facility.list(index);
            let held = [Hold::UncommittedPut, Hold::UncommittedGet, Hold::Locked]
                .map(|hold| list.count(hold));
            if held != [claims.puts, claims.gets, claims.locks + queue.being_read()] {
                return Err(format!(
                    "the held entries of {} do not match its units of work and locks",
                    queue.name()
                ));
            }
        }
        Ok(())
    }
}

fn check_space(state: &State, adds_up_entries: bool) -> Result<(), String> {
    for (index, structure) in state.facility.structures().iter() {
        let lists = structure
            .lists()
            .iter()
            .map(|&list| state.facility.list(list));
        let used = structure.space().used();
        let entries: u64 = lists.clone().map(|list| list.len() as u64).sum();
        let mut is_right = entries + structure.bulk().room.entries == used.room.entries;
        if adds_up_entries {
            let mut sum: Usage = structure.bulk().clone();
            for (_, entry) in lists.flat_map(|list| list.entries()) {
                sum.add(entry);
            }
            is_right &= sum == *used;
        }
        if !is_right {
            let name = state.structures[index].name();
            return Err(format!(
                "the space in use in {name} is not the sum of its entries"
            ));
        }
    }
    Ok(())
}

//! Checking that the state agrees with itself, after each turn at the lock. A fault campaign turns it on.

use smallvec::{SmallVec, smallvec};

use super::{
    Access, Group,
    state::{Opens, State},
};
use crate::facility::{admin::ListKey, entry::Hold, space::Usage};

/// Adding up every entry takes as long as many turns. A wrong sum stays wrong, so a later turn still finds it.
const TURNS_BETWEEN_SUMS: u32 = 64;

#[derive(Default)]
pub(super) struct SelfCheck {
    turns: u32,
    first_fault: Option<String>,
}

/// What the handles and the units of work have of one queue.
#[derive(Clone, Copy, Default)]
struct Claims {
    opens: Opens,
    locks: u32,
    puts: u32,
    gets: u32,
}

impl Group {
    pub(crate) fn start_self_check(&self) {
        self.shared().lock().self_check = Some(SelfCheck::default());
    }

    /// The first thing that the check found wrong.
    pub(crate) fn self_check_fault(&self) -> Option<String> {
        self.shared().lock().self_check.as_ref()?.first_fault.clone()
    }
}

impl State {
    #[inline(never)]
    pub fn check_self(&mut self) {
        let Some(mut check) = self.self_check.take() else { return };
        check.turns += 1;
        if check.first_fault.is_none() {
            let adds_up_entries = check.turns.is_multiple_of(TURNS_BETWEEN_SUMS);
            check.first_fault = self.check_claims().and_then(|()| self.check_space(adds_up_entries)).err();
        }
        self.self_check = Some(check);
    }

    fn check_claims(&self) -> Result<(), String> {
        let is_current = |list: ListKey| self.queues.get(list.queue).is_some_and(|queue| queue.epoch == list.epoch);
        let mut claims: SmallVec<[Claims; 16]> = smallvec![Claims::default(); self.queues.capacity()];
        for (_, handle) in &self.handles {
            if handle.session.is_some() && is_current(handle.list) {
                let own = &mut claims[handle.list.queue];
                own.opens.all += 1;
                own.opens.input += u32::from(handle.access.includes(Access::INPUT));
                own.opens.output += u32::from(handle.access.includes(Access::OUTPUT));
                own.locks += u32::from(handle.locked.is_some());
            }
        }
        let mut promised_bytes = 0;
        for (_, unit) in self.units.iter() {
            promised_bytes += unit.unlogged_bytes;
            for operation in unit.operations.iter().filter(|operation| is_current(operation.list)) {
                let own = &mut claims[operation.list.queue];
                own.puts += u32::from(operation.is_put);
                own.gets += u32::from(!operation.is_put);
            }
        }
        if promised_bytes != self.disk.promised_bytes {
            return Err("the disk space set aside is not what the units of work need".to_owned());
        }
        for (index, queue) in &self.queues {
            let Claims { opens, locks, puts, gets } = claims[index];
            if [opens.all, opens.input, opens.output] != [queue.opens.all, queue.opens.input, queue.opens.output] {
                return Err(format!("the open counts of {} do not match its handles", queue.name));
            }
            let held = [Hold::UncommittedPut, Hold::UncommittedGet, Hold::Locked].map(|hold| queue.list.count(hold));
            if held != [puts, gets, locks + queue.being_read] {
                return Err(format!("the held entries of {} do not match its units of work and locks", queue.name));
            }
        }
        Ok(())
    }

    fn check_space(&self, adds_up_entries: bool) -> Result<(), String> {
        for (_, structure) in &self.structures {
            let lists = || structure.queues.iter().map(|&queue| &self.queues[queue].list);
            let entries = lists().map(|list| list.len() as u64).sum::<u64>() + structure.bulk.room.entries;
            let sum = || {
                let mut sum = Usage::default();
                sum += &structure.bulk;
                for (_, entry) in lists().flat_map(|list| list.entries()) {
                    sum.add(entry);
                }
                sum
            };
            if entries != structure.space.used.room.entries || adds_up_entries && sum() != structure.space.used {
                return Err(format!("the space in use in {} is not the sum of its entries", structure.name));
            }
        }
        Ok(())
    }
}

//! When each waiting task is next due. A task has at most one deadline, so a timer needs no waker of its own.

use crate::model::time::Time;

/// The tasks in order of deadline, the earliest last. Most deadlines are near, so setting one moves few others, and
/// that takes half the time of a heap.
#[derive(Default)]
pub(super) struct TaskTimers {
    order: Vec<(Time, usize)>,
    /// By task.
    deadlines: Vec<Option<Time>>,
}

/// How many of the earliest timers are tried one by one before the rest are bisected.
const NEAR_TIMERS: usize = 8;

impl TaskTimers {
    #[inline]
    pub fn earliest(&self) -> Time {
        self.order
            .last()
            .map_or(Time::NEVER, |&(deadline, _)| deadline)
    }

    #[inline]
    pub fn deadline(&self, task: usize) -> Time {
        self.deadlines
            .get(task)
            .copied()
            .flatten()
            .unwrap_or(Time::NEVER)
    }

    /// The task must have no timer. Equal deadlines fire in the order that they were set.
    #[inline]
    pub fn set(&mut self, task: usize, deadline: Time) {
        if task >= self.deadlines.len() {
            self.deadlines.resize(task + 1, None);
        }
        self.deadlines[task] = Some(deadline);
        let far_timers = self.order.len().saturating_sub(NEAR_TIMERS);
        if far_timers > 0 && self.order[far_timers].0 <= deadline {
            let place = self.first_not_after(deadline);
            self.order.insert(place, (deadline, task));
            return;
        }
        let mut place = self.order.len();
        self.order.push((deadline, task));
        while place > 0 && self.order[place - 1].0 <= deadline {
            self.order[place] = self.order[place - 1];
            place -= 1;
        }
        self.order[place] = (deadline, task);
    }

    #[inline]
    pub fn cancel(&mut self, task: usize) {
        if let Some(&Some(deadline)) = self.deadlines.get(task) {
            self.remove(task, deadline);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Time, usize)> {
        let (deadline, task) = self.order.pop()?;
        self.deadlines[task] = None;
        Some((deadline, task))
    }

    #[inline(never)]
    fn remove(&mut self, task: usize, deadline: Time) {
        let first = self.first_not_after(deadline);
        let among_equals = self.order[first..]
            .iter()
            .position(|&(_, other)| other == task);
        self.order
            .remove(first + among_equals.expect("a task with a deadline is in the order"));
        self.deadlines[task] = None;
    }

    fn first_not_after(&self, deadline: Time) -> usize {
        self.order.partition_point(|&(other, _)| other > deadline)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn timers_fire_by_deadline_and_then_in_the_order_set() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut timers = TaskTimers::default();
        let mut expected: Vec<(Time, usize)> = Vec::new();
        for _ in 0..5000 {
            let task = random.random_range(0..40);
            timers.cancel(task);
            expected.retain(|&(_, other)| other != task);
            if random.random_bool(0.8) {
                let deadline = Time(random.random_range(0..20));
                timers.set(task, deadline);
                expected.push((deadline, task));
                expected.sort_by_key(|&(deadline, _)| deadline);
            } else if !expected.is_empty() {
                assert_eq!(timers.pop(), Some(expected.remove(0)));
            }
        }
    }
}

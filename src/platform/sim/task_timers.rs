//! When each waiting task is next due. A task has at most one deadline, so a timer needs no waker of its own.

use crate::model::time::Time;

const TASK_BITS: u32 = 24;
const NOT_SET: usize = usize::MAX;

/// A binary heap that knows where each task is in it.
#[derive(Default)]
pub(super) struct TaskTimers {
    /// A deadline, a serial number and a task, in one integer that compares without a branch. The serial keeps equal
    /// deadlines in the order that they were set.
    heap: Vec<u128>,
    /// By task.
    places: Vec<usize>,
    serial: u64,
}

impl TaskTimers {
    #[inline]
    pub fn earliest(&self) -> Time {
        self.heap
            .first()
            .map_or(Time::NEVER, |&key| deadline_of(key))
    }

    #[inline]
    pub fn deadline(&self, task: usize) -> Time {
        let key = self
            .places
            .get(task)
            .and_then(|&place| self.heap.get(place));
        key.map_or(Time::NEVER, |&key| deadline_of(key))
    }

    /// The task must have no timer.
    #[inline]
    pub fn set(&mut self, task: usize, deadline: Time) {
        if task >= self.places.len() {
            assert!(
                task < 1 << TASK_BITS,
                "there are more tasks than a simulation can have"
            );
            self.places.resize(task + 1, NOT_SET);
        }
        self.serial += 1;
        let key = u128::from(deadline.0) << 64 | u128::from(self.serial << TASK_BITS | task as u64);
        self.heap.push(key);
        self.sift_up(self.heap.len() - 1, key);
    }

    #[inline]
    pub fn cancel(&mut self, task: usize) {
        let Some(&place) = self.places.get(task).filter(|&&place| place != NOT_SET) else {
            return;
        };
        self.places[task] = NOT_SET;
        if let Some(last) = self.heap.pop()
            && place < self.heap.len()
        {
            let leaf = self.sink_gap(place);
            self.sift_up(leaf, last);
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(Time, usize)> {
        let key = *self.heap.first()?;
        self.cancel(task_of(key));
        Some((deadline_of(key), task_of(key)))
    }

    /// Fills a gap from below until it is a leaf, and says which.
    #[inline]
    fn sink_gap(&mut self, mut gap: usize) -> usize {
        loop {
            let mut child = 2 * gap + 1;
            let Some(&left) = self.heap.get(child) else {
                return gap;
            };
            child += usize::from(self.heap.get(child + 1).is_some_and(|&right| right < left));
            self.store(gap, self.heap[child]);
            gap = child;
        }
    }

    #[inline]
    fn sift_up(&mut self, mut gap: usize, key: u128) {
        while gap > 0 && key < self.heap[(gap - 1) / 2] {
            let parent = (gap - 1) / 2;
            self.store(gap, self.heap[parent]);
            gap = parent;
        }
        self.store(gap, key);
    }

    #[inline]
    fn store(&mut self, place: usize, key: u128) {
        self.heap[place] = key;
        self.places[task_of(key)] = place;
    }
}

fn deadline_of(key: u128) -> Time {
    Time((key >> 64) as u64)
}

fn task_of(key: u128) -> usize {
    key as usize % (1 << TASK_BITS)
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

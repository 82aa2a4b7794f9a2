//! Which queues are keeping up, and which have yet to catch up after a change in the conditions.

use super::{start::Start, step::Step};

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    KeepingUp,
    Behind,
    /// Since a change. One that was behind already has only to be usable again.
    Upset {
        was_behind: bool,
    },
}

/// By queue.
pub(super) struct Progress(Vec<Standing>);

impl Progress {
    pub fn new(queues: usize) -> Self {
        Self(vec![Standing::KeepingUp; queues])
    }

    pub fn is_keeping_up(&self, queue: usize) -> bool {
        self.0[queue] == Standing::KeepingUp
    }

    pub fn upset_all(&mut self) {
        for standing in self
            .0
            .iter_mut()
            .filter(|standing| !matches!(standing, Standing::Upset { .. }))
        {
            *standing = Standing::Upset {
                was_behind: *standing == Standing::Behind,
            };
        }
    }

    /// Tells `found_empty` of each queue whose servers have caught up in a step, and when. Gives the time until which
    /// some queue was still upset, if one was.
    pub fn follow(
        &mut self,
        start: Start,
        step: &Step,
        mut found_empty: impl FnMut(usize, f64),
    ) -> Option<f64> {
        let mut upset_for = None;
        // By queue: how long the steps before it took to catch up.
        let mut fed_for = vec![0.0_f64; self.0.len()];
        for &index in start.classes.upstream_first() {
            let queue = &start.classes.queues()[index];
            let own = step.queue(index);
            let mut behind_for = if own.is_behind {
                f64::INFINITY
            } else {
                own.emptied_after
            };
            for &flow in queue
                .classes
                .iter()
                .filter(|&&class| class < start.plan.flows.len())
            {
                let producers = start.workload.producers(flow);
                if producers.behind() > 0.0 {
                    behind_for =
                        behind_for.max(producers.time_to_catch_up(step.class(flow).admitted));
                } else if producers.load() > 1.0 {
                    behind_for = f64::INFINITY;
                }
            }
            let has_caught_up = behind_for <= step.seconds() * (1.0 + 1e-9);
            if has_caught_up && own.servers > 0.0 {
                let after = behind_for.max(fed_for[index]);
                found_empty(index, start.now + after);
                for target in queue
                    .classes
                    .iter()
                    .flat_map(|&class| start.classes.all()[class].next)
                {
                    let fed = start.classes.all()[target].queue;
                    fed_for[fed] = fed_for[fed].max(after);
                }
            }
            if let Standing::Upset { was_behind } = self.0[index] {
                let is_open = start.conditions.is_open(queue.structure);
                let lasted = if is_open && was_behind {
                    0.0
                } else if is_open {
                    behind_for
                } else {
                    f64::INFINITY
                };
                upset_for = Some(lasted.min(step.seconds()).max(upset_for.unwrap_or(0.0)));
                if !is_open || !(was_behind || has_caught_up) {
                    continue;
                }
            }
            self.0[index] = if has_caught_up {
                Standing::KeepingUp
            } else {
                Standing::Behind
            };
        }
        upset_for.map(|seconds| start.now + seconds)
    }
}

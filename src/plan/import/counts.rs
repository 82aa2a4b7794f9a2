//! One member's traffic, with each message counted once. QQST and WQ count the same ones, but either may be off for
//! a member, a queue or a time.

use std::collections::BTreeSet;

use super::window::Coverage;
use crate::formats::smf::{Interval, Member, QueueSeen, Traffic};

pub(super) struct Counts<'a> {
    pub member: &'a Member,
    pub timed: Vec<(Interval, &'a QueueSeen, Traffic)>,
    /// From WQ, where the member has no WTAS.
    pub untimed: Vec<(&'a QueueSeen, Traffic)>,
    pub coverage: Coverage,
    pub uses_statistics: bool,
    /// The queues with puts that only WQ counted.
    pub from_tasks: BTreeSet<&'a str>,
    /// Whether some puts in WQ were in QQST too.
    pub has_both: bool,
}

impl<'a> Counts<'a> {
    pub fn of(member: &'a Member, queues: &'a [QueueSeen]) -> Self {
        let identity = |queue: &'a QueueSeen| (&queue.name, queue.structure.is_some());
        let mut timed = Vec::new();
        for (&interval, rows) in &member.by_queues {
            timed.extend(rows.iter().map(|(&queue, &traffic)| (interval, &queues[queue], traffic)));
        }
        let with_puts = timed.iter().filter(|(.., traffic)| traffic.all_puts() > 0.0);
        let in_statistics: BTreeSet<_> = with_puts.map(|&(_, queue, _)| identity(queue)).collect();
        let statistics = Coverage::of(member.by_queues.keys().copied());

        let (mut untimed, mut from_tasks, mut has_both) = (Vec::new(), BTreeSet::new(), false);
        for (&interval, tallies) in &member.by_tasks {
            for (&queue, tally) in tallies {
                let (queue, traffic, before) = (&queues[queue], tally.traffic, timed.len() + untimed.len());
                let is_counted = in_statistics.contains(&identity(queue));
                match (is_counted, member.task_span) {
                    (false, None) => untimed.push((queue, traffic)),
                    (false, Some(_)) => timed.push((interval, queue, traffic)),
                    (true, None) => {}
                    (true, Some(_)) => timed.extend(statistics.gaps_in(interval).into_iter().map(|gap| {
                        let mut part = Traffic::default();
                        part.add(&traffic, gap.seconds() / interval.seconds());
                        (gap, queue, part)
                    })),
                }
                if traffic.all_puts() > 0.0 {
                    has_both |= is_counted;
                    from_tasks.extend((timed.len() + untimed.len() > before).then_some(&*queue.name));
                }
            }
        }
        // A task that is not running leaves no record, so the gaps between tasks are silence.
        let tasks = member.task_span.filter(|_| !from_tasks.is_empty() || member.by_queues.is_empty());
        let tasks = tasks.map(|span| member.by_tasks.keys().copied().fold(span, Interval::hull));
        let coverage = Coverage::of(statistics.intervals().chain(tasks));
        Self { member, timed, untimed, coverage, uses_statistics: !in_statistics.is_empty(), from_tasks, has_both }
    }

    pub fn lacks_times(&self) -> bool {
        self.member.task_span.is_none() && !self.from_tasks.is_empty()
    }
}

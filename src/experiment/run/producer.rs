//! A producer: it puts each message when it is due, whatever became of the last, so a slow group cannot hide its
//! delays by slowing the load.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{
    application::{Application, Put},
    arrivals::Schedule,
    context::RunContext,
    queue_progress::Counted,
    tag::Tag,
};
use crate::{
    client::CommitError,
    model::time::Time,
    scenario::plan::{RETRY_EVERY, WhenRejected},
};

/// A producer that is later than this was held up, and did not just meet a burst of arrivals.
const HELD_UP: Duration = Duration::from_millis(10);

struct Producer<'a> {
    context: &'a RunContext,
    flow: usize,
    application: Application<'a>,
    /// Messages with their lengths: those to put next, and those put and not yet committed.
    waiting: VecDeque<(Tag, u32)>,
    uncommitted: Vec<(Tag, u32)>,
    behind: Option<Counted<'a>>,
    /// When its window closes, if that is before the run ends, and the messages that it leaves to the forecast.
    closes: Time,
    unput: u64,
}

/// Puts the messages that are due before `until`.
pub(super) async fn produce(
    context: Arc<RunContext>,
    flow: usize,
    number: u32,
    mut schedule: Schedule,
    until: Duration,
) {
    let _running = Counted::among(&context.progress(flow).running);
    let settings = &context.plan.flows[flow];
    let mut producer = Producer {
        context: &context,
        flow,
        application: Application::numbered(&context, number as usize + flow),
        waiting: VecDeque::new(),
        uncommitted: Vec::new(),
        behind: None,
        closes: if until < context.plan.run.duration {
            context.start + until
        } else {
            Time::NEVER
        },
        unput: 0,
    };
    let last_chance = context.end + context.plan.grace();
    while let Some(arrival) = schedule.next().filter(|arrival| arrival.due < until) {
        let due = context.start + arrival.due;
        let now = context.now();
        if now >= producer.closes {
            producer.unput += 1 + schedule.count_before(until);
            break;
        }
        if context.is_past(last_chance) {
            let never_tried = 1 + schedule.count_before(until);
            context.stats.of(flow).never_tried += never_tried;
            context.stats.of(flow).behind_at_end += never_tried;
            break;
        }
        if due > now {
            producer.behind = None;
            context.platform().pass_until(due).await;
        } else if due + HELD_UP < now {
            producer.note_lag(due, now);
        }
        producer.waiting.push_back((
            context.stats.issue(flow, due, None),
            settings.size.pick(arrival.size_draw),
        ));
        producer.put_waiting(settings.batch as usize).await;
    }
    producer.put_waiting(1).await;
    if producer.unput > 0 {
        context
            .stats
            .of(flow)
            .unput
            .push((context.plan.home_of(number as usize + flow), producer.unput));
    }
}

impl Producer<'_> {
    fn note_lag(&mut self, due: Time, now: Time) {
        let context = self.context;
        if self.behind.is_none() {
            self.behind = context.queues.held_up(context.progress(self.flow), due);
        }
        let mut flow_stats = context.stats.of(self.flow);
        flow_stats.longest_lag = flow_stats.longest_lag.max(now.min(context.end) - due);
        flow_stats.behind_at_end += u64::from(now >= context.end);
    }

    /// Returns once nothing is waiting and fewer than `batch` messages are uncommitted.
    async fn put_waiting(&mut self, batch: usize) {
        let in_syncpoint = self.context.plan.flows[self.flow].puts_under_syncpoint();
        loop {
            if self.uncommitted.len() >= batch {
                self.commit().await;
                continue;
            }
            let Some((tag, length)) = self.waiting.pop_front() else {
                return;
            };
            match self.application.put(tag, length, in_syncpoint).await {
                Put::Made if in_syncpoint => self.uncommitted.push((tag, length)),
                Put::Made | Put::Unknown => {}
                Put::Refused => {
                    self.after_refusal(vec![(tag, length)]).await;
                    // The unit went with the connection, or holds room that the refused put needs.
                    if !self.uncommitted.is_empty() {
                        self.commit().await;
                    }
                }
            }
        }
    }

    async fn commit(&mut self) {
        let outcome = self.application.commit().await;
        {
            let now = self.context.now();
            let mut flow_stats = self.context.stats.of(self.flow);
            match outcome {
                Ok(took) => {
                    flow_stats.commits.record(took);
                    for (tag, _) in self.uncommitted.drain(..) {
                        flow_stats.ledger.put(tag.serial);
                    }
                }
                Err(CommitError::OutcomeUnknown) => self.uncommitted.clear(),
                Err(error) => self
                    .uncommitted
                    .iter()
                    .for_each(|&(tag, _)| flow_stats.reject(tag, error.reason(), now)),
            }
        }
        if !self.uncommitted.is_empty() {
            let refused = std::mem::take(&mut self.uncommitted);
            self.after_refusal(refused).await;
        }
    }

    /// Drops the messages, or waits a little and has them put again first.
    async fn after_refusal(&mut self, refused: Vec<(Tag, u32)>) {
        let context = self.context;
        if context.plan.flows[self.flow].when_rejected == WhenRejected::Drop {
            context.stats.of(self.flow).dropped += refused.len() as u64;
        } else if !context.is_past(context.end) {
            self.behind
                .get_or_insert_with(|| Counted::among(&context.progress(self.flow).arrears));
            context
                .platform()
                .pass_until(context.now() + RETRY_EVERY)
                .await;
            if context.now() >= self.closes {
                self.unput += refused.len() as u64;
                return;
            }
            for (tag, length) in refused.into_iter().rev() {
                context.stats.of(self.flow).ledger.putting_again(tag.serial);
                self.waiting.push_front((tag, length));
            }
        }
    }
}

//! A producer: it puts each message when it is due, whatever became of the last, so a slow group cannot hide its
//! delays by slowing the load.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{
    application::{Application, Put},
    arrivals::Schedule,
    stage::Stage,
    station::Counted,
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
    stage: &'a Stage,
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
pub(super) async fn produce(stage: Arc<Stage>, flow: usize, number: u32, mut schedule: Schedule, until: Duration) {
    let _running = Counted::among(&stage.station(flow).running);
    let settings = &stage.plan.flows[flow];
    let mut producer = Producer {
        stage: &stage,
        flow,
        application: Application::numbered(&stage, number as usize + flow),
        waiting: VecDeque::new(),
        uncommitted: Vec::new(),
        behind: None,
        closes: if until < stage.plan.run.duration { stage.start + until } else { Time::NEVER },
        unput: 0,
    };
    let last_chance = stage.end + stage.plan.grace();
    while let Some(arrival) = schedule.next().filter(|arrival| arrival.due < until) {
        let due = stage.start + arrival.due;
        let now = stage.now();
        if now >= producer.closes {
            producer.unput += 1 + schedule.count_before(until);
            break;
        }
        if stage.is_past(last_chance) {
            let never_tried = 1 + schedule.count_before(until);
            stage.books.of(flow).never_tried += never_tried;
            stage.books.of(flow).behind_at_end += never_tried;
            break;
        }
        if due > now {
            producer.behind = None;
            stage.platform().pass_until(due).await;
        } else if due + HELD_UP < now {
            producer.note_lag(due, now);
        }
        producer.waiting.push_back((stage.books.issue(flow, due, None), settings.size.pick(arrival.size_draw)));
        producer.put_waiting(settings.batch as usize).await;
    }
    producer.put_waiting(1).await;
    if producer.unput > 0 {
        stage.books.of(flow).unput.push((stage.plan.home_of(number as usize + flow), producer.unput));
    }
}

impl Producer<'_> {
    fn note_lag(&mut self, due: Time, now: Time) {
        let stage = self.stage;
        if self.behind.is_none() {
            self.behind = stage.stations.held_up(stage.station(self.flow), due);
        }
        let mut book = stage.books.of(self.flow);
        book.longest_lag = book.longest_lag.max(now.min(stage.end) - due);
        book.behind_at_end += u64::from(now >= stage.end);
    }

    /// Returns once nothing is waiting and fewer than `batch` messages are uncommitted.
    async fn put_waiting(&mut self, batch: usize) {
        let in_syncpoint = self.stage.plan.flows[self.flow].puts_under_syncpoint();
        loop {
            if self.uncommitted.len() >= batch {
                self.commit().await;
                continue;
            }
            let Some((tag, length)) = self.waiting.pop_front() else { return };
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
            let (now, mut book) = (self.stage.now(), self.stage.books.of(self.flow));
            match outcome {
                Ok(took) => {
                    book.commits.record(took);
                    self.uncommitted.drain(..).for_each(|(tag, _)| book.ledger.put(tag.serial));
                }
                Err(CommitError::OutcomeUnknown) => self.uncommitted.clear(),
                Err(error) => self.uncommitted.iter().for_each(|&(tag, _)| book.reject(tag, error.reason(), now)),
            }
        }
        if !self.uncommitted.is_empty() {
            let refused = std::mem::take(&mut self.uncommitted);
            self.after_refusal(refused).await;
        }
    }

    /// Drops the messages, or waits a little and has them put again first.
    async fn after_refusal(&mut self, refused: Vec<(Tag, u32)>) {
        let stage = self.stage;
        if stage.plan.flows[self.flow].when_rejected == WhenRejected::Retry && !stage.is_past(stage.end) {
            self.behind.get_or_insert_with(|| Counted::among(&stage.station(self.flow).arrears));
            stage.platform().pass_until(stage.now() + RETRY_EVERY).await;
            if stage.now() >= self.closes {
                self.unput += refused.len() as u64;
                return;
            }
            for (tag, length) in refused.into_iter().rev() {
                stage.books.of(self.flow).ledger.putting_again(tag.serial);
                self.waiting.push_front((tag, length));
            }
        }
    }
}

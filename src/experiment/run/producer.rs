//! A producer: it puts each message when it is due, whatever became of the last, so a slow group cannot hide its
//! delays by slowing the load.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use super::{
    application::{Application, Put, RETRY_EVERY},
    arrivals::Schedule,
    stage::Stage,
    station::Counted,
    tag::Tag,
};
use crate::{
    group::CommitError,
    scenario::{plan::WhenRejected, timetable::Timetable},
};

/// A producer that is behind at the end may go on for the run's duration again, and at least this long.
const LEAST_GRACE: Duration = Duration::from_secs(5);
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
}

pub(super) async fn produce(stage: Arc<Stage>, flow: usize, number: u32, rates: Timetable<f64>) {
    let settings = &stage.plan.flows[flow];
    let mut schedule = Schedule::new(settings, flow, number, rates, stage.seed, 0.0);
    let application = Application::numbered(&stage, number as usize + flow);
    let (waiting, uncommitted) = (VecDeque::new(), Vec::new());
    let mut producer = Producer { stage: &stage, flow, application, waiting, uncommitted, behind: None };
    let last_chance = stage.end + stage.plan.run.duration.max(LEAST_GRACE);

    while let Some(arrival) = schedule.next() {
        let due = stage.start + arrival.due;
        if stage.is_past(last_chance) {
            stage.books.of(flow).never_tried += 1 + schedule.count() as u64;
            break;
        }
        let now = stage.now();
        if due > now {
            producer.behind = None;
            stage.platform().pass_until(due).await;
        } else if producer.behind.is_none() && due + HELD_UP < now {
            producer.behind = stage.stations.held_up(stage.station(flow), due);
        }
        producer.waiting.push_back((stage.books.issue(flow, due, None), settings.size.pick(arrival.size_draw)));
        producer.put_waiting(settings.batch as usize).await;
    }
    producer.put_waiting(1).await;
}

impl Producer<'_> {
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
            for (tag, length) in refused.into_iter().rev() {
                stage.books.of(self.flow).ledger.putting_again(tag.serial);
                self.waiting.push_front((tag, length));
            }
        }
    }
}

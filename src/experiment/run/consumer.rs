//! A server: it takes any message from its queue, works on it for the service time of the message's flow, passes it
//! on if that flow has a `next`, and commits.

use std::{sync::Arc, time::Duration};

use rand::RngExt;
use rand_distr::Exp1;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    application::{Application, Put},
    context::{RunContext, random_stream},
    failures::Failures,
    queue_progress::Counted,
    tag::Tag,
};
use crate::{
    client::{Access, CommitError, Get, Syncpoint},
    delivery::Taken,
    model::{
        message::Received,
        reason::Reason,
        time::{Time, nanos},
    },
    scenario::plan::{RETRY_EVERY, Service, WhenRejected},
};

struct Consumer<'a> {
    context: &'a RunContext,
    flow: usize,
    syncpoint: Syncpoint,
    application: Application<'a>,
    random: Xoshiro256PlusPlus,
    /// If its queue's messages may fail. The last one got is then kept, to be handed to the broker.
    failures: Option<&'a Failures>,
    in_hand: Option<Received>,
    /// The messages whose work awaits the next commit.
    batch: Vec<Work>,
    committing: bool,
}

#[derive(Clone, Copy)]
struct Work {
    tag: Tag,
    got_in_syncpoint: bool,
    passing_on: PassingOn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PassingOn {
    /// Done, dropped or not called for.
    Settled,
    NotYet,
    Uncommitted(Tag),
}

/// A call failed, and the batch is to be backed out.
struct Setback;

pub(super) async fn serve(
    context: Arc<RunContext>,
    flow: usize,
    number: u32,
    shifts: Vec<(Duration, Duration)>,
) {
    let _running = Counted::among(&context.progress(flow).running);
    let failures = context
        .failures
        .as_ref()
        .filter(|failures| failures.concern(&context.progress(flow).queue));
    let syncpoint = match context.plan.flows[flow].syncpoint {
        None if failures.is_some() => Syncpoint::Yes,
        None => Syncpoint::IfPersistent,
        Some(true) => Syncpoint::Yes,
        Some(false) => Syncpoint::No,
    };
    for (from, until) in shifts {
        let from = context.start + from;
        let until = context.start + until;
        context.platform().pass_until(from).await;
        // The time tells a restarted server's draws from its predecessor's.
        let began = nanos(context.now() - context.start);
        let random = random_stream(context.seed ^ began, [3, flow as u64, number.into()]);
        let application = Application::numbered(&context, number as usize + flow);
        let mut server = Consumer {
            context: &context,
            flow,
            syncpoint,
            application,
            random,
            failures,
            in_hand: None,
            batch: Vec::new(),
            committing: false,
        };
        let mut failing = false;
        while !context.is_past(until) {
            let failed = server.serve_batch(until).await.is_err();
            if failed {
                server.application.back_out().await;
                server.enter_batch(Err(CommitError::BackedOut(Reason::BackedOut)));
            }
            // After one failure it tries again at once, since opening the queue again may be all that is needed.
            if std::mem::replace(&mut failing, failed) && failed {
                context
                    .platform()
                    .pass_until(until.min(context.now() + RETRY_EVERY))
                    .await;
            }
        }
    }
}

impl Consumer<'_> {
    /// Waits for a first message, then takes more until the batch is full or the queue is empty.
    async fn serve_batch(&mut self, until: Time) -> Result<(), Setback> {
        let context = self.context;
        let progress = context.progress(self.flow);
        let size = context.plan.flows[self.flow].batch as usize;
        let mut may_wait = !progress.is_disturbed();
        while self.batch.len() < size && context.now() < until {
            match self
                .get(if may_wait && self.batch.is_empty() {
                    until
                } else {
                    Time::default()
                })
                .await?
            {
                Some(tag) => {
                    self.work_on(tag).await?;
                    if self.batch.is_empty() {
                        return Ok(());
                    }
                }
                // Once its window has closed, the queue's messages are the forecast's again.
                None if self.batch.is_empty() && !may_wait && context.now() < until => {
                    context.queues.found_empty(progress, context.now());
                    may_wait = true;
                }
                None => break,
            }
        }
        if self.batch.is_empty() {
            return Ok(());
        }
        let _waiting = Counted::among(&progress.waiting_on_commit);
        self.committing = true;
        let outcome = self.application.commit().await;
        self.enter_batch(outcome);
        outcome.map(drop).map_err(|_| Setback)
    }

    async fn get(&mut self, deadline: Time) -> Result<Option<Tag>, Setback> {
        let context = self.context;
        let began = context.now();
        let options = Get::new(self.syncpoint).wait(deadline - began);
        let handles = match self.application.handles(self.flow, Access::INPUT_SHARED) {
            Some(handles) => Ok(handles),
            None => self.application.open(self.flow, Access::INPUT_SHARED).await,
        };
        let outcome = match handles {
            Ok((connection, queue)) => connection
                .get(queue, options)
                .await
                .map(|message| (message, connection.waited_until())),
            Err(error) => Err(error),
        };
        let (message, waited_until) = match outcome {
            Ok(got) => got,
            Err(error) if error.reason() == Reason::NoMessageAvailable => return Ok(None),
            Err(error) => {
                self.application.take_note(error.reason());
                return Err(Setback);
            }
        };
        let Some(tag) = context.stats.identify(&message) else {
            return Ok(None);
        };
        let got_in_syncpoint = self.syncpoint.covers(message.is_persistent());
        let passing_on = if context.plan.flows[tag.flow].next.is_some() {
            PassingOn::NotYet
        } else {
            PassingOn::Settled
        };
        self.batch.push(Work {
            tag,
            got_in_syncpoint,
            passing_on,
        });

        let now = context.now();
        let mut flow_stats = context.stats.of(tag.flow);
        flow_stats.gets.record(now - began.max(waited_until));
        flow_stats.ledger.delivered(tag.serial, message.restored);
        if !got_in_syncpoint {
            flow_stats.ledger.consumed(tag.serial);
        }
        if self.failures.is_some() && got_in_syncpoint {
            self.in_hand = Some(message);
        }
        Ok(Some(tag))
    }

    /// Serves the batch's last message. If it needs no commit, it is finished and leaves the batch.
    async fn work_on(&mut self, tag: Tag) -> Result<(), Setback> {
        let context = self.context;
        let last = self.batch.len() - 1;
        let flow = &context.plan.flows[tag.flow];
        let watched = self.failures.zip(self.in_hand.take());
        let is_spent = watched.as_ref().is_some_and(|(failures, message)| {
            failures
                .broker
                .is_spent(&context.progress(self.flow).queue, message)
        });
        let service = match flow.service {
            Service::Fixed(time) => time,
            Service::Exponential(mean) => mean.mul_f64(self.random.sample(Exp1)),
        };
        if !service.is_zero() && !is_spent {
            context.platform().pass_until(context.now() + service).await;
        }
        if let Some((failures, message)) = watched {
            let verdict = failures.verdict(
                &context.plan,
                context.seed,
                tag,
                context.now() - context.start,
                &mut self.random,
            );
            if let Some(reason) = is_spent
                .then_some("its deliveries were backed out")
                .or(verdict)
            {
                return Box::pin(self.give_up(failures, message, reason)).await;
            }
        }
        if let Some(next) = flow.next {
            self.batch[last].passing_on = self.pass_on(self.batch[last], next).await?;
        }
        if let Some(work) = self
            .batch
            .pop_if(|work| !work.got_in_syncpoint && work.passing_on == PassingOn::Settled)
        {
            self.finish(work, None);
        }
        Ok(())
    }

    /// Hands the batch's last message to the retry policy. The rest of the batch goes on.
    async fn give_up(
        &mut self,
        failures: &Failures,
        message: Received,
        reason: &str,
    ) -> Result<(), Setback> {
        let context = self.context;
        let unit = self.application.split_off_get().ok_or(Setback)?;
        if let Some(failed) = self.batch.pop() {
            context.stats.of(failed.tag.flow).failed_attempts += 1;
        }
        let queue = &context.progress(self.flow).queue;
        failures
            .broker
            .fail(
                Taken {
                    unit,
                    queue: queue.clone(),
                    message,
                },
                reason,
            )
            .await
            .map_err(|_| Setback)?;
        // With no policy it is back at the head of the queue, and would fail again in no time at all.
        if context.plan.layout.queues[queue].retry_policy().is_none() {
            context
                .platform()
                .pass_until(context.now() + RETRY_EVERY)
                .await;
        }
        Ok(())
    }

    async fn pass_on(&mut self, work: Work, next: usize) -> Result<PassingOn, Setback> {
        let context = self.context;
        let flow = &self.context.plan.flows[next];
        let tag = context.stats.issue(next, context.now(), Some(work.tag));
        let length = flow.size.pick(self.random.random());
        let in_syncpoint = work.got_in_syncpoint || flow.puts_under_syncpoint();
        loop {
            match self.application.put(tag, length, in_syncpoint).await {
                Put::Made if in_syncpoint => return Ok(PassingOn::Uncommitted(tag)),
                Put::Made | Put::Unknown => return Ok(PassingOn::Settled),
                // A message that is still the queue's goes back there. One that is gone for good can only be held.
                Put::Refused if self.batch.len() > 1 || work.got_in_syncpoint => {
                    return Err(Setback);
                }
                Put::Refused
                    if flow.when_rejected == WhenRejected::Drop || context.is_past(context.end) =>
                {
                    return Err(Setback);
                }
                Put::Refused => {
                    context
                        .platform()
                        .pass_until(context.now() + RETRY_EVERY)
                        .await;
                    context.stats.of(next).ledger.putting_again(tag.serial);
                }
            }
        }
    }

    /// Enters what a commit or back-out did to the batch.
    fn enter_batch(&mut self, outcome: Result<Duration, CommitError>) {
        let stats = &self.context.stats;
        for (place, &work) in self.batch.iter().enumerate() {
            let passed_on = if let PassingOn::Uncommitted(tag) = work.passing_on {
                Some(tag)
            } else {
                None
            };
            match outcome {
                Ok(took) => {
                    if let Some(tag) = passed_on {
                        stats.of(tag.flow).ledger.put(tag.serial);
                    }
                    self.finish(work, (place == 0).then_some(took));
                }
                Err(CommitError::OutcomeUnknown) if work.got_in_syncpoint => {
                    stats
                        .of(work.tag.flow)
                        .ledger
                        .maybe_consumed(work.tag.serial);
                }
                Err(CommitError::OutcomeUnknown) => {}
                Err(_) => {
                    if let Some(tag) = passed_on {
                        stats.of(tag.flow).ledger.not_put(tag.serial);
                    }
                    if !work.got_in_syncpoint && work.passing_on != PassingOn::Settled {
                        stats.of(work.tag.serial.head.into()).chains_dropped += 1;
                    }
                }
            }
        }
        self.batch.clear();
        self.committing = false;
    }

    fn finish(
        &self,
        Work {
            tag,
            got_in_syncpoint,
            ..
        }: Work,
        commit: Option<Duration>,
    ) {
        let stats = &self.context.stats;
        let now = self.context.now();
        let mut flow_stats = stats.of(tag.flow);
        flow_stats.completions += 1;
        if got_in_syncpoint {
            flow_stats.ledger.consumed(tag.serial);
        }
        if let Some(took) = commit {
            flow_stats.commits.record(took);
        }
        if tag.due != Time::NEVER {
            flow_stats.latency.record(now - tag.due);
        }
        drop(flow_stats);
        let head = usize::from(tag.serial.head);
        if head != tag.flow
            && self.context.plan.flows[tag.flow].next.is_none()
            && tag.chain_due != Time::NEVER
        {
            stats.of(head).end_to_end.record(now - tag.chain_due);
        }
    }
}

/// A crash backs out the batch, unless the commit had begun.
impl Drop for Consumer<'_> {
    fn drop(&mut self) {
        self.enter_batch(Err(if self.committing {
            CommitError::OutcomeUnknown
        } else {
            CommitError::BackedOut(Reason::BackedOut)
        }));
    }
}

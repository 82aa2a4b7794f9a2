//! Having a task woken at a time.

use std::{
    pin::Pin,
    task::{Context, Poll, Waker},
};

use super::{Platform, timers::TimerKey};
use crate::model::time::Time;

/// Ready once the platform's clock reaches a deadline.
pub(crate) struct Sleep<'a> {
    platform: &'a Platform,
    deadline: Time,
    timer: Option<TimerKey>,
}

/// A sleep that the simulator may replace by moving its clock. Every call pays through one, so it is not `async`,
/// whose nested state machines cost a tenth of a simulation.
#[must_use]
pub(crate) struct Passing<'a>(pub(super) Sleep<'a>);

/// A timer that outlives one wait, so that a task which waits again and again for one deadline sets it only once.
///
/// It may wake a task that is no longer waiting. Its owner must [`clear`](Self::clear) it.
#[derive(Default)]
pub(crate) struct Alarm(Option<(Time, Waker, TimerKey)>);

impl Platform {
    fn set_timer(&self, existing: Option<TimerKey>, deadline: Time, waker: &Waker) -> TimerKey {
        match self {
            Self::Live(live) => live.set_timer(existing, deadline, waker),
            Self::Simulated(simulation) => simulation.set_timer(existing, deadline.max(simulation.clock()), waker),
        }
    }

    fn cancel_timer(&self, timer: TimerKey) {
        match self {
            Self::Live(live) => live.cancel_timer(timer),
            Self::Simulated(simulation) => simulation.cancel_timer(timer),
        }
    }
}

impl Alarm {
    pub fn set(&mut self, platform: &Platform, deadline: Time, waker: &Waker) {
        if !self.0.as_ref().is_some_and(|(set_for, sleeper, _)| *set_for == deadline && sleeper.will_wake(waker)) {
            self.clear(platform);
            self.0 =
                (deadline != Time::NEVER).then(|| (deadline, waker.clone(), platform.set_timer(None, deadline, waker)));
        }
    }

    pub fn clear(&mut self, platform: &Platform) {
        if let Some((_, _, timer)) = self.0.take() {
            platform.cancel_timer(timer);
        }
    }
}

impl<'a> Sleep<'a> {
    pub(super) fn until(platform: &'a Platform, deadline: Time) -> Self {
        Self { platform, deadline, timer: None }
    }
}

impl Future for Sleep<'_> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // A simulated sleep always gives up its turn once, or a loop of empty sleeps would never let the clock move.
        let may_end = self.timer.is_some() || matches!(self.platform, Platform::Live(_));
        if may_end && self.platform.now() >= self.deadline {
            self.timer = None;
            return Poll::Ready(());
        }
        if self.deadline != Time::NEVER {
            self.timer = Some(self.platform.set_timer(self.timer, self.deadline, context.waker()));
        }
        Poll::Pending
    }
}

impl Future for Passing<'_> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Sleep { platform, deadline, timer } = self.0;
        match platform {
            _ if timer.is_some() => {}
            Platform::Live(live) if deadline == Time::default() || deadline <= live.now() => {
                return live.take_turns(context);
            }
            Platform::Simulated(simulation) if simulation.skip_to(deadline) => return Poll::Ready(()),
            _ => {}
        }
        Pin::new(&mut self.0).poll(context)
    }
}

impl Drop for Sleep<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(timer) = self.timer {
            self.platform.cancel_timer(timer);
        }
    }
}

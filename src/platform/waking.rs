//! Having a task woken at a time.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use super::{Platform, timers::TimerKey};
use crate::model::time::Time;

/// Ready once the platform's clock reaches a deadline.
pub(crate) struct Sleep<'a> {
    platform: &'a Platform,
    deadline: Time,
    has_waited: bool,
    timer: Option<TimerKey>,
}

/// A sleep that the simulator may replace by moving its clock. Every call goes through one, so it is not `async`,
/// whose nested state machines cost a tenth of a simulation.
#[must_use]
pub(crate) struct Passing<'a>(Sleep<'a>);

impl<'a> Sleep<'a> {
    #[inline]
    pub(super) fn until(platform: &'a Platform, deadline: Time) -> Self {
        Self {
            platform,
            deadline,
            has_waited: false,
            timer: None,
        }
    }
}

impl<'a> Passing<'a> {
    #[inline]
    pub(super) fn until(platform: &'a Platform, deadline: Time) -> Self {
        Self(Sleep::until(platform, deadline))
    }
}

impl Future for Sleep<'_> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        // A simulated sleep always gives up its turn once, or a loop of empty sleeps would never let the clock move.
        let may_end = self.has_waited || self.platform.is_live();
        if may_end && self.platform.clock() >= self.deadline {
            return Poll::Ready(());
        }
        self.has_waited = true;
        if self.deadline != Time::NEVER {
            self.timer = match self.platform {
                Platform::Live(live) => {
                    Some(live.set_timer(self.timer, self.deadline, context.waker()))
                }
                Platform::Simulated(simulation) => {
                    simulation.set_timer(self.timer, self.deadline, context.waker())
                }
            };
        }
        Poll::Pending
    }
}

impl Future for Passing<'_> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Sleep {
            platform,
            deadline,
            has_waited,
            ..
        } = self.0;
        match platform {
            _ if has_waited => {}
            Platform::Live(live) if deadline == Time::default() || deadline <= live.now() => {
                return live.take_turns(context);
            }
            Platform::Simulated(simulation) if simulation.skip_to(deadline) => {
                return Poll::Ready(());
            }
            _ => {}
        }
        Pin::new(&mut self.0).poll(context)
    }
}

impl Drop for Sleep<'_> {
    #[inline]
    fn drop(&mut self) {
        match (self.timer, self.platform) {
            (None, _) => {}
            (Some(timer), Platform::Live(live)) => live.cancel_timer(timer),
            (Some(timer), Platform::Simulated(simulation)) => simulation.cancel_timer(timer),
        }
    }
}

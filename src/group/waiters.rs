//! Gets and browses that wait, and which of them an arrival wakes.

use std::{collections::VecDeque, task::Waker};

use super::{
    probe::Mark,
    request::{Action, Request},
    state::State,
};
use crate::{
    facility::{
        admin::ListKey,
        entry::{Hold, Slot},
    },
    model::{id::Lrsn, message::Ids},
};

/// Each in the order that they began to wait.
#[derive(Default)]
pub(super) struct Waiters {
    selective: VecDeque<Waiter>,
    plain: VecDeque<Waiter>,
    browsers: VecDeque<Waiter>,
}

struct Waiter {
    session: usize,
    wanted: Ids,
    waker: Waker,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Waiting {
    No,
    On {
        queue: usize,
    },
    /// It alone was woken for this entry, so it must wake another if it does not take it.
    WokenFor {
        list: ListKey,
        slot: Slot,
        key: Lrsn,
    },
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.selective.len() + self.plain.len() + self.browsers.len()
    }

    /// Each one's session and waker.
    pub fn take_all(&mut self) -> impl Iterator<Item = (usize, Waker)> + use<> {
        let Self { selective, plain, browsers } = std::mem::take(self);
        selective.into_iter().chain(plain).chain(browsers).map(|waiter| (waiter.session, waiter.waker))
    }
}

impl State {
    pub fn start_waiting(&mut self, session: usize, queue: usize, request: &Request, waker: &Waker) {
        let waiters = &mut self.queues[queue].waiters;
        let line = match request.action {
            Action::Browse { .. } => &mut waiters.browsers,
            Action::Get(_) if request.wanted == Ids::default() => &mut waiters.plain,
            Action::Get(_) => &mut waiters.selective,
        };
        line.push_back(Waiter { session, wanted: request.wanted, waker: waker.clone() });
        self.sessions[session].waiting = Waiting::On { queue };
    }

    /// Takes a session out of line. Give what it returns to [`pass_on`](Self::pass_on) after the session's attempt.
    #[inline]
    pub fn stop_waiting(&mut self, session: usize) -> Waiting {
        let waiting = std::mem::replace(&mut self.sessions[session].waiting, Waiting::No);
        if let Waiting::On { queue } = waiting {
            let Waiters { selective, plain, browsers } = &mut self.queues[queue].waiters;
            for line in [plain, selective, browsers] {
                if let Some(place) = line.iter().position(|waiter| waiter.session == session) {
                    line.remove(place);
                }
            }
        }
        waiting
    }

    #[inline]
    pub fn pass_on(&mut self, waiting: Waiting) {
        if let Waiting::WokenFor { list, slot, key } = waiting
            && let Some(queue) = self.current_queue(list)
            && queue.waiters.len() > 0
            && queue.list.get(slot, key).is_some_and(|entry| entry.hold == Hold::Available)
        {
            self.mark(Mark::WakeUpPassedOn);
            self.announce(list.queue, slot);
        }
    }

    pub fn abandon_wait(&mut self, session: usize) {
        let waiting = self.stop_waiting(session);
        self.pass_on(waiting);
    }

    /// Wakes one getter for an entry that has become available, a selective one first; failing that, the browsers.
    #[inline]
    pub fn announce(&mut self, index: usize, slot: Slot) {
        let Self { queues, sessions, effects, stem, .. } = self;
        let queue = &mut queues[index];
        if queue.waiters.len() == 0 {
            return;
        }
        let (entry, Waiters { selective, plain, browsers }) = (&queue.list[slot], &mut queue.waiters);
        let chosen = match selective.iter().position(|waiter| entry.matches(&waiter.wanted, *stem)) {
            Some(place) => selective.remove(place),
            None => plain.pop_front(),
        };
        if let Some(waiter) = chosen {
            let list = ListKey { queue: index, epoch: queue.epoch };
            sessions[waiter.session].waiting = Waiting::WokenFor { list, slot, key: entry.key };
            effects.wakers.push(waiter.waker);
            return;
        }
        browsers.retain(|waiter| {
            let interested = entry.matches(&waiter.wanted, *stem);
            if interested {
                sessions[waiter.session].waiting = Waiting::No;
                effects.wakers.push(waiter.waker.clone());
            }
            !interested
        });
    }

    /// Has everyone waiting on a queue try again, and so find out what has changed.
    pub fn rouse_all(&mut self, queue: usize) {
        for (session, waker) in self.queues[queue].waiters.take_all() {
            self.sessions[session].waiting = Waiting::No;
            self.effects.wakers.push(waker);
        }
    }
}

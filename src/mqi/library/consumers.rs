//! What MQCB has registered on a connection, and whether MQCTL has started it.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Instant,
};

use super::{
    constants::*,
    layouts::{Cbc, Form, Gmo, Md},
    memory::Callback,
    outcome::Codes,
    starter::Starter,
};

#[derive(Default)]
pub struct Consumers {
    /// By the handle of its queue.
    pub registered: BTreeMap<i32, Consumer>,
    pub event_handler: Option<Function>,
    pub is_handler_suspended: bool,
    /// Those that have been deregistered, and have yet to be told.
    pub leaving: VecDeque<Leaving>,
    pub control: Control,
    /// A callback has stopped the connection, and nobody else has.
    pub may_cancel_stop: bool,
    pub connection_area: usize,
    pub fails_if_quiescing: bool,
    /// The thread that runs the callbacks, from the start until it has made its last call. There is none while a
    /// connection that MQOP_START_WAIT started is suspended.
    pub dispatcher: Option<u64>,
    /// It is a thread of the program's, which returns when the connection is suspended or no consumer is left to run.
    pub is_borrowed: bool,
    /// It is in a get, a watch or a callback.
    pub is_busy: bool,
    /// Other threads' calls that have been let in and have not ended. The dispatcher waits for them.
    pub other_calls: usize,
    /// Until the next callback, which waits for it.
    pub starter: Option<Starter>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Control {
    #[default]
    Stopped,
    Started,
    /// Since then.
    Suspended(Instant),
}

#[derive(Clone, Copy)]
pub struct Function {
    pub callback: Callback,
    pub area: usize,
    /// Of its MQCBD.
    pub options: i32,
    /// `MQHO_NONE` for the event handler.
    pub handle: i32,
}

#[derive(Clone)]
pub struct Consumer {
    pub function: Function,
    pub descriptor: Md,
    pub options: Gmo,
    pub longest: i32,
    /// It has had its start call, if it wants one, and no stop call since.
    pub is_started: bool,
    pub is_suspended: bool,
    /// What its gets are failing with for now. It has been told, and they are tried again now and then.
    pub refused_with: Option<i32>,
    /// Since when it has had nothing, unless it has been told so and is not to be told again.
    pub idle_since: Option<Instant>,
}

#[derive(Clone, Copy)]
pub struct Leaving {
    pub function: Function,
    pub is_started: bool,
    pub is_queue_closed: bool,
}

impl Consumers {
    /// Then only the dispatcher may begin a call on the connection.
    pub fn is_consuming(&self) -> bool {
        self.control == Control::Started && self.active().next().is_some()
    }

    /// Those that are not suspended, in the order of their handles.
    pub fn active(&self) -> impl Iterator<Item = &Consumer> {
        self.registered
            .values()
            .filter(|consumer| !consumer.is_suspended)
    }

    pub fn has_one_to_start(&self) -> bool {
        self.registered
            .values()
            .any(|consumer| !consumer.is_started)
    }

    /// Starts one more consumer, or stops one, and gives its function.
    pub fn set_next_started(&mut self, is_started: bool) -> Option<Function> {
        let consumer = self
            .registered
            .values_mut()
            .find(|consumer| consumer.is_started != is_started)?;
        consumer.is_started = is_started;
        consumer.idle_since = Some(Instant::now());
        Some(consumer.function)
    }

    /// The time for which they were suspended does not count toward their wait intervals.
    pub fn resume(&mut self) {
        if let Control::Suspended(suspended) = self.control {
            let now = Instant::now();
            for consumer in self.registered.values_mut() {
                let idle_since = consumer.idle_since;
                consumer.idle_since = idle_since.map(|since| now.min(since + (now - suspended)));
            }
        }
        self.control = Control::Started;
    }

    /// Says whether there was one.
    pub fn deregister(&mut self, handle: i32, is_queue_closed: bool) -> bool {
        let leaving = if handle == MQHO_NONE {
            self.event_handler.take().map(|function| (function, false))
        } else {
            let consumer = self.registered.remove(&handle);
            consumer.map(|consumer| (consumer.function, consumer.is_started))
        };
        let Some((function, is_started)) = leaving else {
            return false;
        };
        self.leaving.push_back(Leaving {
            function,
            is_started,
            is_queue_closed,
        });
        true
    }

    /// For one that is registered again before it has been told, which counts as a replacement.
    pub fn cancel_leaving(&mut self, handle: i32) -> Option<Leaving> {
        let place = self
            .leaving
            .iter()
            .position(|own| own.function.handle == handle)?;
        self.leaving.remove(place)
    }

    /// Keeps the areas that a callback has changed, for the calls that follow.
    pub fn keep_areas(&mut self, handle: i32, given: &Cbc, returned: &Cbc) {
        if returned.connection_area != given.connection_area {
            self.connection_area = returned.connection_area;
        }
        if returned.callback_area == given.callback_area {
            return;
        }
        let registered = self.registered.values_mut().map(|own| &mut own.function);
        let leaving = self.leaving.iter_mut().map(|own| &mut own.function);
        let mut functions = leaving.chain(registered).chain(&mut self.event_handler);
        if let Some(function) = functions
            .find(|function| function.handle == handle && function.area == given.callback_area)
        {
            function.area = returned.callback_area;
        }
    }
}

impl Function {
    pub fn context(self, call_type: i32, connection_area: usize, codes: Option<Codes>) -> Cbc {
        Cbc {
            version: MQCBC_VERSION_2,
            call_type,
            hobj: self.handle,
            callback_area: self.area,
            connection_area,
            comp_code: codes.map_or(MQCC_OK, |codes| codes.completion),
            reason: codes.map_or(MQRC_NONE, |codes| codes.reason),
            ..Cbc::default()
        }
    }

    /// Gives the context as the callback has left it.
    pub fn call(
        self,
        connection: i32,
        context: &Cbc,
        message: Option<(&Md, &Gmo, &mut [u8])>,
    ) -> Cbc {
        let mut descriptor = Vec::new();
        let mut options = Vec::new();
        let mut data: &mut [u8] = &mut [];
        if let Some((md, gmo, bytes)) = message {
            md.append_to(&mut descriptor, false);
            gmo.append_to(&mut options, false);
            data = bytes;
        }
        let mut own = Vec::new();
        context.append_to(&mut own, false);
        self.callback
            .call(connection, [&mut descriptor, &mut options, data, &mut own]);
        Cbc::read(&own, false)
    }
}

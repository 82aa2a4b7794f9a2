//! What MQCB has registered on a connection, and whether MQCTL has started it.

use std::{collections::BTreeMap, time::Instant};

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
    pub control: Control,
    pub connection_area: usize,
    pub fails_if_quiescing: bool,
    /// The thread that runs the callbacks, from the start until it has made its last call.
    pub dispatcher: Option<u64>,
    /// It is in a get, a watch or a callback.
    pub is_busy: bool,
    /// Until the next callback, which waits for it.
    pub starter: Option<Starter>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Control {
    #[default]
    Stopped,
    Started,
    Suspended,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub callback: Callback,
    pub area: usize,
    /// Of its MQCBD.
    pub options: i32,
    pub handle: i32,
}

#[derive(Clone)]
pub struct Consumer {
    pub function: Function,
    pub descriptor: Md,
    pub options: Gmo,
    pub longest: i32,
    pub is_suspended: bool,
    /// What its gets are failing with for now. It has been told, and they are tried again now and then.
    pub refused_with: Option<i32>,
    /// Since when it has had nothing, unless it has been told so and is not to be told again.
    pub idle_since: Option<Instant>,
}

impl Consumers {
    /// Then only the dispatcher may use the connection.
    pub fn is_consuming(&self) -> bool {
        self.control == Control::Started && self.active().next().is_some()
    }

    /// Those that are not suspended, in the order of their handles.
    pub fn active(&self) -> impl Iterator<Item = &Consumer> {
        self.registered
            .values()
            .filter(|consumer| !consumer.is_suspended)
    }

    /// Those that asked for a call of this kind.
    pub fn asking_for(&self, option: i32) -> Vec<Function> {
        let functions = self.registered.values().map(|consumer| consumer.function);
        functions
            .chain(self.event_handler)
            .filter(|function| function.options & option != 0)
            .collect()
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

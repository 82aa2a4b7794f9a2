//! The calls that tell a callback that it has been registered, started, stopped or deregistered.

use super::{
    connection::Connection,
    constants::*,
    consumers::{Control, Function},
    outcome::Codes,
};

/// Makes the call of that kind, if the function asked for it. Gives the function as the call has left it.
pub fn tell(
    connection: &Connection,
    function: Function,
    option: i32,
    codes: Option<Codes>,
) -> Function {
    let call_type = match option {
        _ if function.options & option == 0 => return function,
        MQCBDO_START_CALL => MQCBCT_START_CALL,
        MQCBDO_STOP_CALL => MQCBCT_STOP_CALL,
        MQCBDO_REGISTER_CALL => MQCBCT_REGISTER_CALL,
        _ => MQCBCT_DEREGISTER_CALL,
    };
    let context = function.context(call_type, connection.consumers().connection_area, codes);
    let area = connection.call_back(function, &context, None).callback_area;
    Function { area, ..function }
}

/// It ends early if one of them stops the connection.
pub fn tell_of_start(connection: &Connection) {
    loop {
        let mut consumers = connection.consumers();
        if consumers.control == Control::Stopped {
            return;
        }
        let Some(function) = consumers.set_next_started(true) else {
            return;
        };
        drop(consumers);
        tell(connection, function, MQCBDO_START_CALL, None);
    }
}

/// With the failure that stopped them, if any did.
pub fn tell_of_stop(connection: &Connection, failure: Option<Codes>) {
    loop {
        let Some(function) = connection.consumers().set_next_started(false) else {
            return;
        };
        tell(connection, function, MQCBDO_STOP_CALL, failure);
    }
}

/// A program may free a callback's area in its last call. So while a callback may be running, the dispatcher makes
/// that call afterwards.
pub fn tell_leaving_unless_busy(connection: &Connection) {
    let consumers = connection.consumers();
    if !consumers.is_busy {
        let _admission = connection.admit(consumers);
        tell_leaving(connection);
    }
}

pub fn tell_leaving(connection: &Connection) {
    loop {
        let Some(leaving) = connection.consumers().leaving.pop_front() else {
            return;
        };
        let mut function = leaving.function;
        if leaving.is_queue_closed {
            function.handle = MQHO_UNUSABLE_HOBJ;
        }
        if leaving.is_started {
            function = tell(connection, function, MQCBDO_STOP_CALL, None);
        }
        tell(connection, function, MQCBDO_DEREGISTER_CALL, None);
    }
}

//! MQCB.

use std::time::Instant;

use super::{
    connection::Connection,
    constants::*,
    consumers::{Consumer, Function},
    layouts::{Cbd, Gmo, Md},
    memory::{Callback, Pointer},
    message_handles, notices,
    outcome::{Outcome, require},
    structures::Copied,
};

const INPUT_OPTIONS: i32 = MQOO_INPUT_AS_Q_DEF | MQOO_INPUT_SHARED | MQOO_INPUT_EXCLUSIVE;
const KNOWN_OPTIONS: i32 = MQCBDO_START_CALL
    | MQCBDO_STOP_CALL
    | MQCBDO_REGISTER_CALL
    | MQCBDO_DEREGISTER_CALL
    | MQCBDO_FAIL_IF_QUIESCING
    | MQCBDO_EVENT_CALL
    | MQCBDO_MC_EVENT_CALL;

pub fn manage(
    connection: i32,
    operation: i32,
    callback: Pointer,
    handle: i32,
    descriptor: Pointer,
    options: Pointer,
) -> Outcome {
    let connection = Connection::find(connection)?;
    // It may not be called while consumers run, as other calls may not.
    let opened_for = connection.turn()?.options_of(handle);
    let is_for_events =
        !callback.is_null() && Copied::<Cbd>::from(callback)?.callback_type == MQCBT_EVENT_HANDLER;
    let suspends = operation & MQOP_SUSPEND != 0;
    let registers = operation & MQOP_REGISTER != 0
        && matches!(operation & !MQOP_REGISTER, 0 | MQOP_SUSPEND | MQOP_RESUME);
    match operation {
        _ if registers && is_for_events => {
            let function = function_of(&*Copied::<Cbd>::from(callback)?, MQHO_NONE)?;
            register_event_handler(&connection, function, suspends);
        }
        _ if registers => {
            let mut consumer = consumer_of(&connection, callback, handle, descriptor, options)?;
            check_may_consume(opened_for?, consumer.options.options)?;
            consumer.is_suspended = suspends;
            register(&connection, consumer);
        }
        MQOP_DEREGISTER => {
            let handle = if is_for_events {
                MQHO_NONE
            } else {
                opened_for?;
                handle
            };
            let was_registered = connection.consumers().deregister(handle, false);
            require(was_registered, MQRC_CALLBACK_NOT_REGISTERED)?;
            notices::tell_leaving_unless_busy(&connection);
        }
        MQOP_SUSPEND | MQOP_RESUME if is_for_events => {
            let mut consumers = connection.consumers();
            require(
                consumers.event_handler.is_some(),
                MQRC_CALLBACK_NOT_REGISTERED,
            )?;
            consumers.is_handler_suspended = suspends;
        }
        MQOP_SUSPEND | MQOP_RESUME => {
            opened_for?;
            let mut consumers = connection.consumers();
            let consumer = consumers
                .registered
                .get_mut(&handle)
                .ok_or(MQRC_CALLBACK_NOT_REGISTERED)?;
            consumer.is_suspended = suspends;
            consumer.idle_since = Some(Instant::now());
        }
        _ => return Err(MQRC_OPERATION_ERROR.into()),
    }
    connection.note_change();
    Ok(())
}

/// One that replaces another gets no call for its registration or its start.
fn register(connection: &Connection, mut consumer: Consumer) {
    let function = consumer.function;
    let mut consumers = connection.consumers();
    let replaced = consumers.registered.remove(&function.handle);
    let leaving = consumers.cancel_leaving(function.handle);
    let was_started = replaced
        .map(|replaced| replaced.is_started)
        .or(leaving.map(|leaving| leaving.is_started));
    consumer.is_started = was_started == Some(true);
    consumers.registered.insert(function.handle, consumer);
    // Or the dispatcher could call it before it has been told of its registration.
    let _admission = connection.admit(consumers);
    if was_started.is_none() {
        notices::tell(connection, function, MQCBDO_REGISTER_CALL, None);
    }
}

fn register_event_handler(connection: &Connection, function: Function, is_suspended: bool) {
    let mut consumers = connection.consumers();
    let leaving = consumers.cancel_leaving(MQHO_NONE);
    consumers.event_handler = Some(function);
    consumers.is_handler_suspended = is_suspended;
    let _admission = connection.admit(consumers);
    if leaving.is_none() {
        notices::tell(connection, function, MQCBDO_REGISTER_CALL, None);
    }
}

fn function_of(descriptor: &Cbd, handle: i32) -> Outcome<Function> {
    let is_named = !matches!(descriptor.callback_name[0], 0 | b' ');
    require(!is_named, MQRC_FUNCTION_NOT_SUPPORTED)?;
    require(descriptor.options & !KNOWN_OPTIONS == 0, MQRC_OPTIONS_ERROR)?;
    Ok(Function {
        callback: Callback::at(descriptor.callback_function).ok_or(MQRC_CALLBACK_ROUTINE_ERROR)?,
        area: descriptor.callback_area,
        options: descriptor.options,
        handle,
    })
}

fn consumer_of(
    connection: &Connection,
    callback: Pointer,
    handle: i32,
    descriptor: Pointer,
    options: Pointer,
) -> Outcome<Consumer> {
    let callback = Copied::<Cbd>::from(callback)?;
    require(
        callback.callback_type == MQCBT_MESSAGE_CONSUMER,
        MQRC_CALLBACK_TYPE_ERROR,
    )?;
    require(
        callback.max_msg_length >= MQCBD_FULL_MSG_LENGTH,
        MQRC_MAX_MSG_LENGTH_ERROR,
    )?;
    let mut options = Copied::<Gmo>::from(options)?.clone();
    let descriptor = if descriptor.is_null() {
        Md::default()
    } else {
        Copied::<Md>::from(descriptor)?.clone()
    };
    if options.options & MQGMO_PROPERTIES_IN_HANDLE != 0 && options.msg_handle == MQHM_NONE.into() {
        options.msg_handle = message_handles::add(connection.number());
    }
    Ok(Consumer {
        function: function_of(&callback, handle)?,
        descriptor,
        options,
        longest: if callback.max_msg_length == MQCBD_FULL_MSG_LENGTH {
            i32::MAX
        } else {
            callback.max_msg_length
        },
        is_started: false,
        is_suspended: false,
        refused_with: None,
        idle_since: Some(Instant::now()),
    })
}

fn check_may_consume(open_options: i32, get_options: i32) -> Outcome {
    if get_options & (MQGMO_BROWSE_FIRST | MQGMO_BROWSE_NEXT) != 0 {
        require(open_options & MQOO_BROWSE != 0, MQRC_NOT_OPEN_FOR_BROWSE)
    } else {
        require(open_options & INPUT_OPTIONS != 0, MQRC_NOT_OPEN_FOR_INPUT)
    }
}

/// For MQDISC, once the connection has stopped.
pub fn deregister_all(connection: &Connection) {
    let mut consumers = connection.consumers();
    let handles: Vec<i32> = consumers.registered.keys().copied().collect();
    for handle in handles {
        consumers.deregister(handle, false);
    }
    consumers.deregister(MQHO_NONE, false);
    drop(consumers);
    notices::tell_leaving(connection);
}

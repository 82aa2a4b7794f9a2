//! MQCB and MQCTL.

use std::{
    sync::{Arc, MutexGuard},
    thread,
    time::Instant,
};

use super::{
    connection::Connection,
    constants::*,
    consumers::{Consumer, Consumers, Control, Function},
    dispatch::{self, tell},
    layouts::{Cbd, Ctlo, Gmo, Md},
    memory::{Callback, Pointer},
    message_handles,
    outcome::{Outcome, require},
    starter::Starter,
    structures::Copied,
};

const INPUT_OPTIONS: i32 = MQOO_INPUT_AS_Q_DEF | MQOO_INPUT_SHARED | MQOO_INPUT_EXCLUSIVE;

/// Stands for a dispatcher whose thread has yet to say which it is.
const STARTING: u64 = u64::MAX;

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
    match operation {
        MQOP_REGISTER if is_for_events => {
            let function = function_of(&*Copied::<Cbd>::from(callback)?, MQHO_NONE)?;
            connection.consumers().event_handler = Some(function);
            tell(&connection, function, MQCBDO_REGISTER_CALL);
        }
        MQOP_DEREGISTER if is_for_events => {
            let function = connection.consumers().event_handler.take();
            tell(
                &connection,
                function.ok_or(MQRC_CALLBACK_NOT_REGISTERED)?,
                MQCBDO_DEREGISTER_CALL,
            );
        }
        _ if operation & !MQOP_SUSPEND == MQOP_REGISTER => {
            let mut consumer = consumer_of(&connection, callback, handle, descriptor, options)?;
            check_may_consume(opened_for?, consumer.options.options)?;
            consumer.is_suspended = operation & MQOP_SUSPEND != 0;
            let function = consumer.function;
            let is_new = connection
                .consumers()
                .registered
                .insert(handle, consumer)
                .is_none();
            if is_new {
                tell(&connection, function, MQCBDO_REGISTER_CALL);
            }
        }
        MQOP_DEREGISTER => {
            opened_for?;
            require(
                deregister(&connection, handle),
                MQRC_CALLBACK_NOT_REGISTERED,
            )?;
        }
        MQOP_SUSPEND | MQOP_RESUME => {
            opened_for?;
            let mut consumers = connection.consumers();
            let consumer = consumers
                .registered
                .get_mut(&handle)
                .ok_or(MQRC_CALLBACK_NOT_REGISTERED)?;
            consumer.is_suspended = operation == MQOP_SUSPEND;
            consumer.idle_since = Some(Instant::now());
        }
        _ => return Err(MQRC_OPERATION_ERROR.into()),
    }
    connection.note_change();
    Ok(())
}

fn function_of(descriptor: &Cbd, handle: i32) -> Outcome<Function> {
    let is_named = !matches!(descriptor.callback_name[0], 0 | b' ');
    require(!is_named, MQRC_FUNCTION_NOT_SUPPORTED)?;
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

/// Says whether there was one.
pub fn deregister(connection: &Connection, handle: i32) -> bool {
    let Some(consumer) = connection.consumers().registered.remove(&handle) else {
        return false;
    };
    tell(connection, consumer.function, MQCBDO_DEREGISTER_CALL);
    true
}

pub fn control(connection: i32, operation: i32, options: Pointer) -> Outcome {
    let connection = Connection::find(connection)?;
    let options = Copied::<Ctlo>::from(options)?;
    match operation {
        MQOP_START | MQOP_START_WAIT => start(connection, &options, operation == MQOP_START_WAIT),
        MQOP_STOP => {
            stop(&connection);
            Ok(())
        }
        MQOP_SUSPEND => suspend(&connection),
        MQOP_RESUME => resume(&connection),
        _ => Err(MQRC_OPERATION_ERROR.into()),
    }
}

fn start(connection: Arc<Connection>, options: &Ctlo, waits: bool) -> Outcome {
    require(!connection.is_dispatcher(), MQRC_HCONN_ASYNC_ACTIVE)?;
    // One that has stopped itself may still be making its last calls.
    let mut consumers = connection.wait_until(|consumers| {
        consumers.control != Control::Stopped || consumers.dispatcher.is_none()
    });
    require(
        consumers.control == Control::Stopped,
        MQRC_HCONN_ASYNC_ACTIVE,
    )?;
    require(
        !waits || !consumers.registered.is_empty(),
        MQRC_NO_CALLBACKS_ACTIVE,
    )?;
    consumers.control = Control::Started;
    consumers.dispatcher = Some(STARTING);
    consumers.starter = if waits { None } else { Starter::this_thread() };
    consumers.connection_area = options.connection_area;
    consumers.fails_if_quiescing = options.options & MQCTLO_FAIL_IF_QUIESCING != 0;
    for consumer in consumers.registered.values_mut() {
        consumer.idle_since = Some(Instant::now());
    }
    drop(consumers);
    if waits {
        return dispatch::run(&connection, true);
    }
    let own = Arc::clone(&connection);
    let started = thread::Builder::new().spawn(move || dispatch::run(&own, false));
    if started.is_err() {
        let mut consumers = connection.consumers();
        consumers.control = Control::Stopped;
        consumers.dispatcher = None;
    }
    require(started.is_ok(), MQRC_RESOURCE_PROBLEM)
}

fn suspend(connection: &Connection) -> Outcome {
    once_started(connection)?.control = Control::Suspended;
    connection.note_change();
    if !connection.is_dispatcher() {
        drop(
            connection.wait_until(|consumers| {
                !consumers.is_busy || consumers.control == Control::Started
            }),
        );
    }
    Ok(())
}

fn resume(connection: &Connection) -> Outcome {
    let is_dispatcher = connection.is_dispatcher();
    let mut consumers = once_started(connection)?;
    consumers.control = Control::Started;
    if !is_dispatcher {
        consumers.starter = Starter::this_thread();
    }
    drop(consumers);
    connection.note_change();
    Ok(())
}

fn once_started(connection: &Connection) -> Outcome<MutexGuard<'_, Consumers>> {
    let consumers = connection.consumers();
    require(
        consumers.control != Control::Stopped,
        MQRC_OPERATION_NOT_ALLOWED,
    )?;
    Ok(consumers)
}

fn stop(connection: &Connection) {
    connection.consumers().control = Control::Stopped;
    connection.note_change();
    if !connection.is_dispatcher() {
        drop(connection.wait_until(|consumers| {
            consumers.dispatcher.is_none() || consumers.control != Control::Stopped
        }));
    }
}

/// For MQDISC.
pub fn end_all(connection: &Connection) {
    stop(connection);
    let functions = connection.consumers().asking_for(MQCBDO_DEREGISTER_CALL);
    connection.consumers().registered.clear();
    connection.consumers().event_handler = None;
    for function in functions {
        tell(connection, function, MQCBDO_DEREGISTER_CALL);
    }
}

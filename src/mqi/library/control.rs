//! MQCTL.

use std::{
    sync::{Arc, MutexGuard, mpsc},
    thread,
    time::Instant,
};

use super::{
    connection::Connection,
    constants::*,
    consumers::{Consumers, Control},
    dispatch,
    layouts::Ctlo,
    memory::Pointer,
    outcome::{Outcome, require},
    starter::Starter,
    structures::Copied,
    system::thread_number,
};

/// Stands for a dispatcher whose thread has yet to say which it is.
const STARTING: u64 = u64::MAX;
/// What a C program's own threads get on Linux. Rust's would get a quarter of it.
const STACK_BYTES: usize = 8 << 20;

pub fn control(connection: i32, operation: i32, options: Pointer) -> Outcome {
    let connection = Connection::find(connection)?;
    let options = Copied::<Ctlo>::from(options)?;
    match operation {
        MQOP_START if connection.is_dispatcher() => cancel_stop(&connection),
        MQOP_START => start(&connection, &options),
        MQOP_START_WAIT => start_and_wait(&connection, &options),
        MQOP_STOP => {
            stop(&connection);
            Ok(())
        }
        MQOP_SUSPEND => suspend(&connection),
        MQOP_RESUME => resume(&connection),
        _ => Err(MQRC_OPERATION_ERROR.into()),
    }
}

fn start(connection: &Arc<Connection>, options: &Ctlo) -> Outcome {
    let mut consumers = once_stopped(connection)?;
    mark_started(&mut consumers, options, false);
    let has_start_calls = consumers
        .registered
        .values()
        .any(|consumer| consumer.function.options & MQCBDO_START_CALL != 0);
    drop(consumers);
    let own = Arc::clone(connection);
    let (sender, start_calls) = mpsc::sync_channel(1);
    let dispatch = move || {
        // Nobody listens unless there are start calls.
        let _ = sender.send(dispatch::start(&own));
        dispatch::run(&own)
    };
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    if builder.spawn(dispatch).is_err() {
        let mut consumers = connection.consumers();
        consumers.control = Control::Stopped;
        consumers.dispatcher = None;
        consumers.is_busy = false;
        return Err(MQRC_RESOURCE_PROBLEM.into());
    }
    if !has_start_calls {
        return Ok(());
    }
    start_calls.recv().map_err(|_| MQRC_UNEXPECTED_ERROR)?
}

fn start_and_wait(connection: &Connection, options: &Ctlo) -> Outcome {
    require(!connection.is_dispatcher(), MQRC_HCONN_ASYNC_ACTIVE)?;
    let mut consumers = once_stopped(connection)?;
    require(!consumers.registered.is_empty(), MQRC_NO_CALLBACKS_ACTIVE)?;
    mark_started(&mut consumers, options, true);
    drop(consumers);
    let started = dispatch::start(connection);
    let ended = dispatch::run(connection);
    started.and(ended)
}

fn mark_started(consumers: &mut Consumers, options: &Ctlo, is_borrowed: bool) {
    consumers.control = Control::Started;
    consumers.dispatcher = Some(STARTING);
    consumers.is_borrowed = is_borrowed;
    consumers.is_busy = true;
    consumers.starter = if is_borrowed {
        None
    } else {
        Starter::this_thread()
    };
    consumers.connection_area = options.connection_area;
    consumers.fails_if_quiescing = options.options & MQCTLO_FAIL_IF_QUIESCING != 0;
}

/// A callback's stop takes effect only when it returns.
fn cancel_stop(connection: &Connection) -> Outcome {
    let mut consumers = connection.consumers();
    if consumers.control == Control::Stopped {
        require(consumers.may_cancel_stop, MQRC_CONNECTION_STOPPED)?;
        consumers.control = Control::Started;
    }
    Ok(())
}

pub fn stop(connection: &Connection) {
    let mut consumers = connection.consumers();
    let is_unattended = consumers.control != Control::Stopped && consumers.dispatcher.is_none();
    let is_first = consumers.control != Control::Stopped || consumers.may_cancel_stop;
    consumers.may_cancel_stop = is_first && consumers.dispatcher == Some(thread_number());
    consumers.control = Control::Stopped;
    if is_unattended {
        consumers.dispatcher = Some(thread_number());
        drop(consumers);
        dispatch::finish(connection, None);
        return;
    }
    drop(consumers);
    connection.note_change();
    if !connection.is_in_a_callback() {
        drop(connection.wait_until(|consumers| {
            consumers.dispatcher.is_none() || consumers.control != Control::Stopped
        }));
    }
}

fn suspend(connection: &Connection) -> Outcome {
    let mut consumers = once_started(connection)?;
    if consumers.control == Control::Started {
        consumers.control = Control::Suspended(Instant::now());
    }
    drop(consumers);
    connection.note_change();
    if !connection.is_in_a_callback() {
        drop(connection.wait_until(|consumers| {
            let has_paused = if consumers.is_borrowed {
                consumers.dispatcher.is_none()
            } else {
                !consumers.is_busy
            };
            has_paused || consumers.control == Control::Started
        }));
    }
    Ok(())
}

/// After MQOP_START_WAIT it waits, as that did.
fn resume(connection: &Connection) -> Outcome {
    let mut consumers = once_started(connection)?;
    consumers.resume();
    let Some(dispatcher) = consumers.dispatcher else {
        consumers.dispatcher = Some(thread_number());
        consumers.starter = None;
        drop(consumers);
        return dispatch::run(connection);
    };
    if dispatcher != thread_number() {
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

fn once_stopped(connection: &Connection) -> Outcome<MutexGuard<'_, Consumers>> {
    // One that has stopped itself may still be making its last calls.
    let consumers = connection.wait_until(|consumers| {
        consumers.control != Control::Stopped || consumers.dispatcher.is_none()
    });
    match consumers.control {
        Control::Stopped => Ok(consumers),
        Control::Started => Err(MQRC_HCONN_ASYNC_ACTIVE.into()),
        Control::Suspended(_) => Err(MQRC_OPERATION_NOT_ALLOWED.into()),
    }
}

//! The thread that gets messages for a connection's consumers, and calls them.
//!
//! It never waits in a get. It waits in a watch, which takes nothing and so can be cancelled at any time.

use std::time::{Duration, Instant};

use super::{
    connection::Connection,
    constants::*,
    consumers::{Consumer, Consumers, Control},
    frame::{Get, Got, Request, Watch},
    get::{describe, request_for},
    layouts::Cbc,
    notices,
    outcome::{Codes, Outcome, require, warning},
    system::thread_number,
};

const RETRY_EVERY: Duration = Duration::from_millis(100);

fn update(connection: &Connection, handle: i32, change: impl FnOnce(&mut Consumer)) {
    if let Some(consumer) = connection.consumers().registered.get_mut(&handle) {
        change(consumer);
    }
}

/// Makes this thread the dispatcher, and makes the start calls. [`run`] must follow.
pub fn start(connection: &Connection) -> Outcome {
    connection.consumers().dispatcher = Some(thread_number());
    notices::tell_of_start(connection);
    let is_stopped = connection.consumers().control == Control::Stopped;
    rest(connection);
    require(!is_stopped, MQRC_CONNECTION_STOPPED)
}

/// Until the connection is stopped, or a borrowed thread has to return.
pub fn run(connection: &Connection) -> Outcome {
    let outcome = serve(connection);
    if outcome != warning(MQRC_CONNECTION_SUSPENDED) {
        let failure = outcome
            .err()
            .filter(|codes| codes.reason != MQRC_NO_CALLBACKS_ACTIVE);
        finish(connection, failure);
    }
    outcome
}

/// Makes the stop calls, after which there is no dispatcher.
pub fn finish(connection: &Connection, failure: Option<Codes>) {
    let mut consumers = connection.consumers();
    consumers.control = Control::Stopped;
    consumers.may_cancel_stop = false;
    consumers.is_busy = true;
    drop(consumers);
    notices::tell_of_stop(connection, failure);
    rest(connection);
    connection.consumers().dispatcher = None;
    connection.note_change();
}

/// Makes the calls that were put off while the dispatcher was busy.
fn rest(connection: &Connection) {
    let mut consumers = connection.consumers();
    while !consumers.leaving.is_empty() {
        drop(consumers);
        notices::tell_leaving(connection);
        consumers = connection.consumers();
    }
    consumers.is_busy = false;
    drop(consumers);
    connection.note_change();
}

fn serve(connection: &Connection) -> Outcome {
    let has_work = |consumers: &Consumers| match consumers.control {
        Control::Stopped => true,
        Control::Suspended(_) => consumers.is_borrowed,
        Control::Started if consumers.other_calls > 0 => false,
        Control::Started => consumers.is_borrowed || consumers.is_consuming(),
    };
    // The consumers take turns, so that a deep queue cannot starve the others.
    let mut last = MQHO_NONE;
    let mut found_nothing = 0;
    loop {
        let mut consumers = connection.wait_until(has_work);
        match consumers.control {
            Control::Stopped => return Ok(()),
            Control::Suspended(_) => {
                consumers.dispatcher = None;
                drop(consumers);
                connection.note_change();
                return warning(MQRC_CONNECTION_SUSPENDED);
            }
            Control::Started => {}
        }
        let next = consumers
            .active()
            .find(|consumer| consumer.function.handle > last)
            .or(consumers.active().next());
        let consumer = next.cloned().ok_or(MQRC_NO_CALLBACKS_ACTIVE)?;
        let has_one_to_start = consumers.has_one_to_start();
        let has_tried_all = found_nothing >= consumers.active().count();
        consumers.is_busy = true;
        drop(consumers);
        if has_one_to_start {
            notices::tell_of_start(connection);
        } else if has_tried_all {
            watch(connection)?;
            found_nothing = 0;
        } else {
            last = consumer.function.handle;
            found_nothing = if attend(connection, consumer)? {
                0
            } else {
                found_nothing + 1
            };
        }
        rest(connection);
    }
}

/// Calls a consumer with a message, or with the reason for none.
fn deliver(connection: &Connection, consumer: &Consumer, context: &Cbc, data: &mut [u8]) {
    let starter = connection.consumers().starter.take();
    if let Some(starter) = starter {
        starter.let_go_first();
    }
    let message = (&consumer.descriptor, &consumer.options, data);
    connection.call_back(consumer.function, context, Some(message));
    // Its wait interval runs from when it is ready for another message.
    update(connection, consumer.function.handle, |own| {
        own.idle_since = own.idle_since.map(|_| Instant::now());
    });
}

fn get_for(connection: &Connection, consumer: &Consumer, fails_if_quiescing: bool) -> Outcome<Get> {
    let Consumer {
        function,
        descriptor,
        options,
        longest,
        ..
    } = consumer;
    let mut get = request_for(connection, function.handle, descriptor, options, *longest)?;
    get.options &= !MQGMO_WAIT;
    if get.options & MQGMO_BROWSE_NEXT != 0 {
        get.options &= !MQGMO_BROWSE_FIRST;
    }
    if fails_if_quiescing || function.options & MQCBDO_FAIL_IF_QUIESCING != 0 {
        get.options |= MQGMO_FAIL_IF_QUIESCING;
    }
    Ok(get)
}

/// Tries a get, and calls the consumer with whatever it should hear of. Says whether there was a message.
fn attend(connection: &Connection, mut consumer: Consumer) -> Outcome<bool> {
    let function = consumer.function;
    let (mut data, length, codes) = match receive(connection, &mut consumer) {
        Ok(received) => received,
        Err(codes) => return report(connection, &consumer, codes).map(|()| false),
    };
    let is_left = codes.is_some_and(|codes| codes.reason == MQRC_TRUNCATED_MSG_FAILED);
    let is_browsed = consumer.options.options & (MQGMO_BROWSE_FIRST | MQGMO_BROWSE_NEXT) != 0;
    update(connection, function.handle, |own| {
        own.idle_since = Some(Instant::now());
        own.refused_with = None;
        // It would only meet the same message again.
        own.is_suspended |= is_left;
    });
    let call_type = if is_left || is_browsed {
        MQCBCT_MSG_NOT_REMOVED
    } else {
        MQCBCT_MSG_REMOVED
    };
    let mut context = function.context(call_type, connection.consumers().connection_area, codes);
    context.state = if is_left {
        MQCS_SUSPENDED_USER_ACTION
    } else {
        MQCS_NONE
    };
    context.data_length = length;
    context.buffer_length = data.len() as i32;
    deliver(connection, &consumer, &context, &mut data);
    Ok(true)
}

/// The data, the message's whole length and any warning.
fn receive(
    connection: &Connection,
    consumer: &mut Consumer,
) -> Outcome<(Vec<u8>, i32, Option<Codes>)> {
    let fails_if_quiescing = connection.consumers().fails_if_quiescing;
    let get = get_for(connection, consumer, fails_if_quiescing)?;
    let mut turn = connection.turn()?;
    let answer = turn.call_while_consuming(&Request::Get(get))?;
    let got: Got = answer.fields()?;
    let received = (got.data.to_vec(), got.length, answer.outcome().err());
    describe(
        connection,
        got,
        &mut consumer.descriptor,
        &mut consumer.options,
    );
    Ok(received)
}

/// An error if the connection can serve no consumer any more.
fn report(connection: &Connection, consumer: &Consumer, codes: Codes) -> Outcome {
    let function = consumer.function;
    let passes = matches!(
        codes.reason,
        MQRC_BACKED_OUT
            | MQRC_GET_INHIBITED
            | MQRC_CF_NOT_AVAILABLE
            | MQRC_CF_STRUC_LIST_HDR_IN_USE
    );
    update(connection, function.handle, |own| {
        own.refused_with = passes.then_some(codes.reason)
    });
    let state = match codes.reason {
        MQRC_NO_MSG_AVAILABLE if patience(consumer) != Some(Duration::ZERO) => return Ok(()),
        // The program has stopped or suspended its consumers during a reconnection.
        MQRC_CALL_INTERRUPTED => return Ok(()),
        reason if consumer.refused_with == Some(reason) => return Ok(()),
        MQRC_NO_MSG_AVAILABLE | MQRC_BACKED_OUT => MQCS_NONE,
        _ if passes => MQCS_SUSPENDED_TEMPORARY,
        MQRC_CONNECTION_BROKEN
        | MQRC_RECONNECT_FAILED
        | MQRC_Q_MGR_QUIESCING
        | MQRC_CONNECTION_QUIESCING => MQCS_STOPPED,
        // Its queue must be opened again.
        MQRC_CF_STRUC_FAILED => MQCS_SUSPENDED_USER_ACTION,
        _ => MQCS_SUSPENDED,
    };
    update(connection, function.handle, |own| {
        own.is_suspended |= matches!(state, MQCS_SUSPENDED | MQCS_SUSPENDED_USER_ACTION);
        // With no interval, it is told once for each time that the queue runs dry.
        own.idle_since = (own.options.wait_interval > 0).then(Instant::now);
    });
    let mut context = function.context(
        MQCBCT_EVENT_CALL,
        connection.consumers().connection_area,
        Some(codes),
    );
    context.state = state;
    deliver(connection, consumer, &context, &mut []);
    if state != MQCS_STOPPED {
        return Ok(());
    }
    // The link has reported its own failure.
    if !matches!(codes.reason, MQRC_RECONNECT_FAILED | MQRC_CONNECTION_BROKEN) {
        connection.report(codes, 0);
    }
    Err(codes)
}

/// How long until it is to be told that there is no message, if it ever is.
fn patience(consumer: &Consumer) -> Option<Duration> {
    let interval = u64::try_from(consumer.options.wait_interval)
        .ok()
        .filter(|_| consumer.options.options & MQGMO_WAIT != 0)?;
    Some(Duration::from_millis(interval).saturating_sub(consumer.idle_since?.elapsed()))
}

fn watch(connection: &Connection) -> Outcome {
    let mut turn = connection.turn()?;
    // Under this lock, nobody can change the consumers and find no watch to cancel.
    let consumers = connection.consumers();
    if !consumers.is_consuming() || consumers.other_calls > 0 {
        return Ok(());
    }
    let gets = consumers
        .active()
        .filter(|consumer| consumer.refused_with.is_none())
        .filter_map(|consumer| get_for(connection, consumer, consumers.fails_if_quiescing).ok());
    let next_look = |consumer: &Consumer| {
        consumer
            .refused_with
            .map_or(patience(consumer), |_| Some(RETRY_EVERY))
    };
    let soonest = consumers.active().filter_map(next_look).min();
    let request = Request::Watch(Watch {
        gets: gets.collect(),
        wait_interval: soonest.map_or(MQWI_UNLIMITED, |span| {
            span.as_micros().div_ceil(1000) as i32
        }),
    });
    let is_sent = turn.send(&request);
    connection.set_watching(is_sent);
    drop(consumers);
    // Whatever ended it, the gets that follow will meet too.
    if is_sent {
        turn.receive();
    }
    connection.set_watching(false);
    Ok(())
}

//! MQGET, and the watch that a callback's thread waits in.

use std::{borrow::Cow, future::poll_fn, pin::Pin, task::Poll, time::Duration};

use super::{
    Failed, Warning,
    handles::Handle,
    properties::{self, Delivery, Shaped},
    reports, require,
    session::Session,
};
use crate::{
    client::{Browse, Get, Handled, Limit, Request, Syncpoint},
    model::{descriptor::UTF_8, id::Id, message::Received},
    mqi::{
        constants::*,
        convert::convert,
        descriptor::{name_field, of_received},
        frame::{self, Got, Watch, Wire},
    },
    server::http,
};

const POSITIONS: i32 =
    MQGMO_BROWSE_FIRST | MQGMO_BROWSE_NEXT | MQGMO_BROWSE_MSG_UNDER_CURSOR | MQGMO_MSG_UNDER_CURSOR;
const KNOWN_OPTIONS: i32 = POSITIONS
    | GROUP_OPTIONS
    | properties::OPTIONS
    | MQGMO_WAIT
    | MQGMO_SYNCPOINT
    | MQGMO_NO_SYNCPOINT
    | MQGMO_SYNCPOINT_IF_PERSISTENT
    | MQGMO_LOCK
    | MQGMO_ACCEPT_TRUNCATED_MSG
    | MQGMO_FAIL_IF_QUIESCING
    | MQGMO_CONVERT;
/// They change nothing for a message that is in no group and is no segment, and are refused at one that is.
const GROUP_OPTIONS: i32 = MQGMO_LOGICAL_ORDER
    | MQGMO_COMPLETE_MSG
    | MQGMO_ALL_MSGS_AVAILABLE
    | MQGMO_ALL_SEGMENTS_AVAILABLE;
/// Signals and marks.
const UNSUPPORTED_OPTIONS: i32 = MQGMO_SET_SIGNAL
    | MQGMO_MARK_SKIP_BACKOUT
    | MQGMO_MARK_BROWSE_HANDLE
    | MQGMO_MARK_BROWSE_CO_OP
    | MQGMO_UNMARK_BROWSE_CO_OP
    | MQGMO_UNMARK_BROWSE_HANDLE
    | MQGMO_UNMARKED_BROWSE_MSG;
const UNSUPPORTED_MATCHES: i32 =
    MQMO_MATCH_GROUP_ID | MQMO_MATCH_MSG_SEQ_NUMBER | MQMO_MATCH_OFFSET | MQMO_MATCH_MSG_TOKEN;

/// A get whose options have passed their checks.
struct Prepared {
    request: Request,
    /// `None` for a browse.
    syncpoint: Option<Syncpoint>,
    delivery: Delivery,
    room: usize,
}

pub(super) async fn get(
    session: &mut Session<'_>,
    call: &frame::Get,
    fields: &mut Vec<u8>,
) -> Result<Warning, Failed> {
    let handle = session.handles.get(&call.handle).ok_or(MQRC_HOBJ_ERROR)?;
    let queue = handle.queue.as_ref().ok_or(MQRC_NOT_OPEN_FOR_INPUT)?;
    if call.options & MQGMO_UNLOCK != 0 {
        session.connection.unlock(queue)?;
        return Ok(MQRC_NONE);
    }
    let prepared = prepare(session, handle, call)?;
    let getting = session.connection.receive(queue, prepared.request);
    let outcome = if prepared.request.wait.is_zero() {
        getting.await
    } else {
        session
            .channel
            .unless_interrupted(getting)
            .await
            .ok_or(MQRC_CONNECTION_BROKEN)?
    };
    let message = match outcome {
        Ok(message) => message,
        Err(error) => {
            let message = error.message().ok_or(error.reason())?;
            let is_refused = prepared.request.refuses_grouped && message.envelope.is_grouped();
            require(!is_refused, MQRC_FUNCTION_NOT_SUPPORTED)?;
            write_message(
                message,
                prepared.delivery.shape(&message.envelope),
                handle,
                prepared.room,
                fields,
            );
            return Ok(MQRC_TRUNCATED_MSG_FAILED);
        }
    };
    let mut shaped = prepared.delivery.shape(&message.envelope);
    let mut warning = MQRC_NONE;
    if call.options & MQGMO_CONVERT != 0 {
        warning = convert_as_asked(&mut shaped, call, prepared.room)
            .err()
            .unwrap_or(MQRC_NONE);
    }
    if shaped.data.len() > prepared.room {
        warning = MQRC_TRUNCATED_MSG_ACCEPTED;
    }
    write_message(&message, shaped, handle, prepared.room, fields);
    let in_syncpoint = prepared
        .syncpoint
        .is_some_and(|syncpoint| syncpoint.covers(message.is_persistent()));
    session.handled = Some(Handled::received(
        &message,
        in_syncpoint,
        handle.local.clone(),
    ));
    note_got(session, call.handle, &message, prepared.syncpoint).await;
    Ok(warning)
}

async fn note_got(
    session: &mut Session<'_>,
    handle: i32,
    message: &Received,
    syncpoint: Option<Syncpoint>,
) {
    if let Some(handle) = session
        .handles
        .get_mut(&handle)
        .filter(|handle| handle.options & MQOO_SAVE_ALL_CONTEXT != 0)
    {
        handle.context = syncpoint.map(|_| message.descriptor().into_owned());
    }
    let Some(syncpoint) = syncpoint else {
        return;
    };
    session.is_in_unit |= syncpoint.covers(message.is_persistent());
    if message
        .envelope
        .stated_descriptor()
        .is_some_and(|descriptor| descriptor.report & MQRO_COD != 0)
    {
        Box::pin(reports::send(
            session,
            message.to_message(),
            MQFB_COD,
            syncpoint,
        ))
        .await;
    }
}

fn prepare(session: &Session, handle: &Handle, call: &frame::Get) -> Result<Prepared, Failed> {
    let has = |option: i32| call.options & option != 0;
    require(
        !has(UNSUPPORTED_OPTIONS) && call.match_options & UNSUPPORTED_MATCHES == 0,
        MQRC_FUNCTION_NOT_SUPPORTED,
    )?;
    require(!has(!KNOWN_OPTIONS), MQRC_OPTIONS_ERROR)?;
    require(
        call.match_options & !(MQMO_MATCH_MSG_ID | MQMO_MATCH_CORREL_ID) == 0,
        MQRC_MATCH_OPTIONS_ERROR,
    )?;
    let (mut request, syncpoint) = action_of(session, call.options)?;
    if call.match_options & MQMO_MATCH_MSG_ID != 0 {
        request.wanted.message = Id(call.message_id);
    }
    if call.match_options & MQMO_MATCH_CORREL_ID != 0 {
        request.wanted.correl = Id(call.correl_id);
    }
    if has(MQGMO_WAIT) {
        request.wait = wait_of(call.wait_interval)?;
    }
    request.fails_if_quiescing = has(MQGMO_FAIL_IF_QUIESCING);
    let delivery = Delivery::of(call, handle.propctl)?;
    let room = usize::try_from(call.buffer_length).map_err(|_| MQRC_BUFFER_LENGTH_ERROR)?;
    if !has(MQGMO_ACCEPT_TRUNCATED_MSG) {
        request.limit = Some(Limit {
            bytes: room,
            length_of: delivery.length_of(),
        });
    }
    if has(GROUP_OPTIONS) {
        request.refuses_grouped = true;
        request.limit.get_or_insert(Limit::ANYTHING);
    }
    Ok(Prepared {
        request,
        syncpoint,
        delivery,
        room,
    })
}

fn action_of(session: &Session, options: i32) -> Result<(Request, Option<Syncpoint>), Failed> {
    let has = |option: i32| options & option != 0;
    let browse = match options & POSITIONS {
        MQGMO_BROWSE_FIRST => Browse::first(),
        MQGMO_BROWSE_NEXT => Browse::next(),
        MQGMO_BROWSE_MSG_UNDER_CURSOR => Browse::under_cursor(),
        position @ (0 | MQGMO_MSG_UNDER_CURSOR) if !has(MQGMO_LOCK) => {
            let syncpoint = session.syncpoint(
                has(MQGMO_SYNCPOINT),
                has(MQGMO_NO_SYNCPOINT),
                has(MQGMO_SYNCPOINT_IF_PERSISTENT),
            )?;
            let get = if position == 0 {
                Get::new(syncpoint)
            } else {
                Get::under_cursor(syncpoint)
            };
            return Ok((get.into(), Some(syncpoint)));
        }
        _ => return Err(Failed(MQRC_OPTIONS_ERROR)),
    };
    require(
        !has(MQGMO_SYNCPOINT | MQGMO_SYNCPOINT_IF_PERSISTENT),
        MQRC_OPTIONS_ERROR,
    )?;
    Ok((
        if has(MQGMO_LOCK) {
            browse.lock()
        } else {
            browse
        }
        .into(),
        None,
    ))
}

fn wait_of(interval: i32) -> Result<Duration, Failed> {
    match interval {
        MQWI_UNLIMITED => Ok(Duration::MAX),
        0.. => Ok(Duration::from_millis(interval as u64)),
        _ => Err(Failed(MQRC_WAIT_INTERVAL_ERROR)),
    }
}

/// The error is a warning, and the message stays as it was.
fn convert_as_asked(shaped: &mut Shaped, call: &frame::Get, room: usize) -> Result<(), Warning> {
    let ccsid = if call.ccsid == MQCCSI_Q_MGR {
        UTF_8
    } else {
        call.ccsid
    };
    let content = &mut shaped.content;
    let is_as_asked = content.ccsid == ccsid && content.encoding == call.encoding;
    // What follows a header may be in another set than the header is.
    let has_header = matches!(content.format, MQFMT_RF_HEADER_2 | MQFMT_DEAD_LETTER_HEADER);
    if is_as_asked && !has_header {
        return Ok(());
    }
    if !shaped.data.is_empty() {
        let converted = convert(&shaped.data, *content, ccsid, call.encoding)?;
        if converted.len() > room && call.options & MQGMO_ACCEPT_TRUNCATED_MSG == 0 {
            return Err(MQRC_CONVERTED_MSG_TOO_BIG);
        }
        shaped.data = Cow::Owned(converted);
    }
    content.ccsid = ccsid;
    content.encoding = call.encoding;
    Ok(())
}

fn write_message(
    message: &Received,
    shaped: Shaped,
    handle: &Handle,
    room: usize,
    fields: &mut Vec<u8>,
) {
    let mut descriptor = of_received(message);
    if let Some(manager) = http::reply_manager_of(message) {
        descriptor.reply_to_q_mgr = name_field(manager);
    }
    shaped.content.describe_in(&mut descriptor);
    let got = Got {
        descriptor,
        length: shaped.data.len() as i32,
        resolved_name: handle.opened.resolved_name,
        properties: shaped.properties,
        data: &shaped.data[..shaped.data.len().min(room)],
    };
    got.put(fields);
}

/// A get that would fail ends it too, so that the library makes that get and reports the failure.
pub(super) async fn watch(session: &Session<'_>, call: &Watch) -> Result<Warning, Failed> {
    let wait = wait_of(call.wait_interval)?;
    let mut waits = Vec::new();
    for get in &call.gets {
        let handle = session.handles.get(&get.handle).ok_or(MQRC_HOBJ_ERROR)?;
        let queue = handle.queue.as_ref().ok_or(MQRC_NOT_OPEN_FOR_INPUT)?;
        let mut request = prepare(session, handle, get)?.request;
        request.wait = wait;
        waits.push(Box::pin(
            session.connection.wait_for_message(queue, request),
        ));
    }
    let watching = session.site.group.timeout(wait, any_of(waits));
    session.channel.unless_interrupted(watching).await;
    Ok(MQRC_NONE)
}

/// Until the first of them ends.
async fn any_of(mut waits: Vec<Pin<Box<impl Future<Output = ()>>>>) {
    let first = poll_fn(|context| {
        let has_ended = waits
            .iter_mut()
            .any(|wait| wait.as_mut().poll(context).is_ready());
        if has_ended {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    });
    first.await;
}

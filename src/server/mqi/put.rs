//! MQPUT and MQPUT1: checking a descriptor, and filling in what the queue manager owes it.

use bytes::Bytes;

use super::{
    Failed, Warning,
    handles::{self, Handle},
    reports, require,
    session::Session,
};
use crate::{
    client::{Handled, Syncpoint},
    model::{
        descriptor::{Descriptor, Padded, UTF_8},
        id::Id,
        message::{MAX_PRIORITY, Message},
        name::QueueName,
        time::Time,
    },
    mqi::{
        constants::*,
        descriptor::{TENTH, carried_by, text_of, untyped},
        frame::{Outgoing, Put, PutOne, Sent, Wire},
        layouts::Md,
        rfh2::{self, Content},
    },
};

const CONTEXT_OPTIONS: i32 = MQPMO_NO_CONTEXT
    | MQPMO_DEFAULT_CONTEXT
    | MQPMO_PASS_IDENTITY_CONTEXT
    | MQPMO_PASS_ALL_CONTEXT
    | MQPMO_SET_IDENTITY_CONTEXT
    | MQPMO_SET_ALL_CONTEXT;
const KNOWN_OPTIONS: i32 = CONTEXT_OPTIONS
    | MQPMO_SYNCPOINT
    | MQPMO_NO_SYNCPOINT
    | MQPMO_NEW_MSG_ID
    | MQPMO_NEW_CORREL_ID
    | MQPMO_LOGICAL_ORDER
    | MQPMO_ALTERNATE_USER_AUTHORITY
    | MQPMO_FAIL_IF_QUIESCING
    | MQPMO_ASYNC_RESPONSE
    | MQPMO_SYNC_RESPONSE
    | MQPMO_RESOLVE_LOCAL_Q;
const REPORTS: i32 = MQRO_EXCEPTION | MQRO_EXPIRATION | MQRO_COA | MQRO_COD | MQRO_PAN | MQRO_NAN;

/// A message that has passed its checks.
struct Prepared {
    message: Message,
    /// As the program gets it back, but for its MsgId.
    returned: Md,
    syncpoint: Syncpoint,
    warning: Warning,
}

pub(super) async fn put(
    session: &mut Session<'_>,
    call: &Put<'_>,
    fields: &mut Vec<u8>,
) -> Result<Warning, Failed> {
    let open_options = session
        .handles
        .get(&call.handle)
        .ok_or(MQRC_HOBJ_ERROR)?
        .options;
    require(open_options & MQOO_OUTPUT != 0, MQRC_NOT_OPEN_FOR_OUTPUT)?;
    let prepared = prepare(session, &call.message, open_options)?;
    send(session, Destination::Handle(call.handle), prepared, fields).await
}

pub(super) async fn put_one(
    session: &mut Session<'_>,
    call: &PutOne<'_>,
    fields: &mut Vec<u8>,
) -> Result<Warning, Failed> {
    let prepared = prepare(session, &call.message, MQOO_SET_ALL_CONTEXT)?;
    require(call.object.kind != MQOT_Q_MGR, MQRC_OBJECT_TYPE_ERROR)?;
    let resolving = if call.message.options & MQPMO_RESOLVE_LOCAL_Q != 0 {
        MQOO_RESOLVE_LOCAL_Q
    } else {
        0
    };
    let handle =
        handles::open_object(session, &call.object, MQOO_OUTPUT | resolving, false).await?;
    send(session, Destination::Own(&handle), prepared, fields).await
}

enum Destination<'a> {
    Handle(i32),
    Own(&'a Handle),
}

async fn send(
    session: &mut Session<'_>,
    to: Destination<'_>,
    prepared: Prepared,
    fields: &mut Vec<u8>,
) -> Result<Warning, Failed> {
    let Prepared {
        message,
        mut returned,
        syncpoint,
        warning,
    } = prepared;
    let handle = match to {
        Destination::Handle(number) => session.handles.get(&number).ok_or(MQRC_HOBJ_ERROR)?,
        Destination::Own(handle) => handle,
    };
    let queue = handle.queue.as_ref().ok_or(MQRC_NOT_OPEN_FOR_OUTPUT)?;
    // It has not arrived while it is on a transmission queue.
    let is_confirmed = returned.report & MQRO_COA != 0
        && queue.with_details(|local| local.destination.is_none())?;
    let original = is_confirmed.then(|| message.clone());
    let handled = Handled::to_put(&message, syncpoint == Syncpoint::Yes, handle.local.clone());
    let id = session.connection.put(queue, message, syncpoint).await?;
    session.handled = Some(Handled { id, ..handled });
    session.is_in_unit |= syncpoint == Syncpoint::Yes;
    returned.msg_id = id.0;
    let sent = Sent {
        descriptor: returned,
        resolved_name: handle.opened.resolved_name,
        resolved_manager: handle.opened.resolved_manager,
    };
    sent.put(fields);
    if let Some(original) = original {
        Box::pin(reports::send(session, original.id(id), MQFB_COA, syncpoint)).await;
    }
    Ok(warning)
}

fn prepare(session: &Session, outgoing: &Outgoing, open_options: i32) -> Result<Prepared, Failed> {
    let Outgoing {
        descriptor,
        options,
        ..
    } = outgoing;
    let has = |option: i32| options & option != 0;
    require(options & !KNOWN_OPTIONS == 0, MQRC_OPTIONS_ERROR)?;
    // As for a message that is too long for a client's channel.
    let longest = session.site.limits.mqi_message_bytes;
    require(
        longest.is_none_or(|longest| outgoing.data.len() <= longest),
        MQRC_DATA_LENGTH_ERROR,
    )?;
    let is_in_a_group = descriptor.msg_flags & !MQMF_SEGMENTATION_ALLOWED != 0;
    require(
        !(has(MQPMO_LOGICAL_ORDER) && is_in_a_group),
        MQRC_FUNCTION_NOT_SUPPORTED,
    )?;
    let syncpoint = session.syncpoint(has(MQPMO_SYNCPOINT), has(MQPMO_NO_SYNCPOINT), false)?;
    session.check_not_quiescing(has(MQPMO_FAIL_IF_QUIESCING))?;

    let mut message = message_of(outgoing)?;
    let mut returned = descriptor.clone();
    if has(MQPMO_NEW_MSG_ID) {
        message.ids.message = Id::NONE;
    }
    if has(MQPMO_NEW_CORREL_ID) {
        message.ids.correl = session.connection.new_id()?;
        returned.correl_id = message.ids.correl.0;
    }
    let mut carried = carried_by(descriptor);
    if is_in_a_group && carried.group_id == Id::NONE {
        carried.group_id = session.connection.new_id()?;
        returned.group_id = carried.group_id.0;
    }
    if matches!(carried.ccsid, MQCCSI_Q_MGR | MQCCSI_INHERIT) {
        carried.ccsid = UTF_8;
    }
    if carried.format.bytes() == MQFMT_RF_HEADER_2 {
        let content = Content {
            format: MQFMT_RF_HEADER_2,
            ccsid: carried.ccsid,
            encoding: carried.encoding,
        };
        rfh2::Header::read(outgoing.data, content).map_err(|_| MQRC_RFH_ERROR)?;
    }
    set_context(session, outgoing, open_options, &mut carried)?;
    return_context(&carried, &mut returned);
    message = address_replies(session, descriptor, message, &mut carried)?;
    Ok(Prepared {
        message: message.descriptor(carried),
        returned,
        syncpoint,
        warning: if descriptor.priority > MAX_PRIORITY.into() {
            MQRC_PRIORITY_EXCEEDS_MAXIMUM
        } else {
            MQRC_NONE
        },
    })
}

fn message_of(outgoing: &Outgoing) -> Result<Message, Failed> {
    let descriptor = &outgoing.descriptor;
    require(
        (MQMT_SYSTEM_FIRST..=MQMT_APPL_LAST).contains(&descriptor.msg_type),
        MQRC_MSG_TYPE_ERROR,
    )?;
    require(
        (MQFB_NONE..=MQFB_APPL_LAST).contains(&descriptor.feedback),
        MQRC_FEEDBACK_ERROR,
    )?;
    require(
        descriptor.report & MQRO_REJECT_UNSUP_MASK == 0,
        MQRC_REPORT_OPTIONS_ERROR,
    )?;
    let in_group = MQMF_MSG_IN_GROUP | MQMF_LAST_MSG_IN_GROUP;
    let known_flags = in_group | MQMF_SEGMENTATION_ALLOWED | MQMF_SEGMENT | MQMF_LAST_SEGMENT;
    require(
        descriptor.msg_flags & MQMF_REJECT_UNSUP_MASK & !known_flags == 0,
        MQRC_MSG_FLAGS_ERROR,
    )?;
    require(
        descriptor.msg_flags & in_group == 0
            || (1..=999_999_999).contains(&descriptor.msg_seq_number),
        MQRC_MSG_SEQ_NUMBER_ERROR,
    )?;
    let mut message = Message::new(Bytes::copy_from_slice(outgoing.data));
    message.ids.message = Id(descriptor.msg_id);
    message.ids.correl = Id(descriptor.correl_id);
    message.persistent = match descriptor.persistence {
        MQPER_NOT_PERSISTENT => Some(false),
        MQPER_PERSISTENT => Some(true),
        MQPER_PERSISTENCE_AS_Q_DEF => None,
        _ => return Err(Failed(MQRC_PERSISTENCE_ERROR)),
    };
    message.priority = match descriptor.priority {
        MQPRI_PRIORITY_AS_Q_DEF => None,
        stated @ 0.. => Some(stated.min(MAX_PRIORITY.into()) as u8),
        _ => return Err(Failed(MQRC_PRIORITY_ERROR)),
    };
    message.expiry = match descriptor.expiry {
        MQEI_UNLIMITED => None,
        tenths @ 1..=999_999_999 => Some(TENTH * tenths as u32),
        _ => return Err(Failed(MQRC_EXPIRY_ERROR)),
    };
    require(
        message.expiry.is_none() || descriptor.report & MQRO_EXPIRATION == 0,
        MQRC_FUNCTION_NOT_SUPPORTED,
    )?;
    for property in &outgoing.properties {
        message = message.property(
            &property.name,
            untyped(property).ok_or(MQRC_PROPERTY_TYPE_ERROR)?,
        );
    }
    Ok(message)
}

/// A blank ReplyToQMgr becomes whoever has the queue: the group, this member, or the one that a remote queue names.
fn address_replies(
    session: &Session,
    descriptor: &Md,
    message: Message,
    carried: &mut Descriptor,
) -> Result<Message, Failed> {
    if matches!(descriptor.reply_to_q[0], 0 | b' ') {
        require(
            descriptor.msg_type != MQMT_REQUEST && descriptor.report & REPORTS == 0,
            MQRC_MISSING_REPLY_TO_Q,
        )?;
        return Ok(message);
    }
    let mut queue: QueueName = text_of(descriptor.reply_to_q)
        .parse()
        .map_err(|_| MQRC_OBJECT_NAME_ERROR)?;
    if carried.reply_to_manager == Padded::BLANK {
        session.site.group.with_layout(|layout| {
            let own = if layout.structure_of(&queue).is_some() {
                &*session.group_name
            } else {
                session.connection.member()
            };
            carried.reply_to_manager = Padded::new(own);
            if let Some(remote) = layout.remotes.get(&queue)
                && let Some(name) = &remote.rname
            {
                carried.reply_to_manager = Padded::new(&remote.rqmname);
                queue = name.clone();
            }
        });
    }
    Ok(message.reply_to(queue))
}

fn set_context(
    session: &Session,
    outgoing: &Outgoing,
    open_options: i32,
    carried: &mut Descriptor,
) -> Result<(), Failed> {
    let needs = |allowing: i32, otherwise| {
        require(
            open_options & (allowing | MQOO_SET_ALL_CONTEXT) != 0,
            otherwise,
        )
    };
    let passed = || {
        let source = session.handles.get(&outgoing.context);
        let source = source
            .filter(|source| source.options & MQOO_SAVE_ALL_CONTEXT != 0)
            .ok_or(MQRC_CONTEXT_HANDLE_ERROR)?;
        source.context.clone().ok_or(MQRC_CONTEXT_NOT_AVAILABLE)
    };
    let own = default_context(session);
    let (identity, origin) = match outgoing.options & CONTEXT_OPTIONS {
        0 | MQPMO_DEFAULT_CONTEXT => (own.clone(), own),
        MQPMO_NO_CONTEXT => Default::default(),
        MQPMO_SET_ALL_CONTEXT => return needs(0, MQRC_NOT_OPEN_FOR_SET_ALL),
        MQPMO_SET_IDENTITY_CONTEXT => {
            needs(MQOO_SET_IDENTITY_CONTEXT, MQRC_NOT_OPEN_FOR_SET_IDENT)?;
            (carried.clone(), own)
        }
        MQPMO_PASS_ALL_CONTEXT => {
            needs(MQOO_PASS_ALL_CONTEXT, MQRC_NOT_OPEN_FOR_PASS_ALL)?;
            (passed()?, passed()?)
        }
        MQPMO_PASS_IDENTITY_CONTEXT => {
            let allowing =
                MQOO_PASS_IDENTITY_CONTEXT | MQOO_PASS_ALL_CONTEXT | MQOO_SET_IDENTITY_CONTEXT;
            needs(allowing, MQRC_NOT_OPEN_FOR_PASS_IDENT)?;
            (passed()?, own)
        }
        _ => return Err(Failed(MQRC_OPTIONS_ERROR)),
    };
    carried.user = identity.user;
    carried.accounting_token = identity.accounting_token;
    carried.identity_data = identity.identity_data;
    carried.application_type = origin.application_type;
    carried.application = origin.application;
    carried.put_date = origin.put_date;
    carried.put_time = origin.put_time;
    carried.origin_data = origin.origin_data;
    Ok(())
}

fn default_context(session: &Session) -> Descriptor {
    let mut context = Descriptor {
        user: session.user,
        application_type: MQAT_UNIX,
        application: session.application,
        ..Descriptor::default()
    };
    context.set_put_time(Time::default() + session.site.group.now());
    context
}

fn return_context(carried: &Descriptor, returned: &mut Md) {
    returned.user_identifier = carried.user.bytes();
    returned.accounting_token = carried.accounting_token;
    returned.appl_identity_data = carried.identity_data.bytes();
    returned.put_appl_type = carried.application_type;
    returned.put_appl_name = carried.application.bytes();
    returned.put_date = carried.put_date.bytes();
    returned.put_time = carried.put_time.bytes();
    returned.appl_origin_data = carried.origin_data.bytes();
}

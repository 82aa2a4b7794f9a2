//! Object handles: MQOPEN, MQCLOSE, MQINQ and MQSET.

use std::sync::Arc;

use super::{Failed, Warning, require, session::Session};
use crate::{
    admin::pcf::attributes,
    client::{Access, Queue},
    model::name::QueueName,
    model::{
        definition::{DefinitionType, PropertyControl},
        descriptor::Descriptor,
        reason::Reason,
    },
    mqi::{
        constants::*,
        descriptor::{name_field, text_of},
        frame::{Attributes, Close, Object, Open, Opened, Wire},
    },
};

const INPUT_OPTIONS: i32 = MQOO_INPUT_AS_Q_DEF | MQOO_INPUT_SHARED | MQOO_INPUT_EXCLUSIVE;
const MESSAGE_OPTIONS: i32 = INPUT_OPTIONS | MQOO_BROWSE | MQOO_OUTPUT;
const CONTEXT_OPTIONS: i32 = MQOO_PASS_IDENTITY_CONTEXT
    | MQOO_PASS_ALL_CONTEXT
    | MQOO_SET_IDENTITY_CONTEXT
    | MQOO_SET_ALL_CONTEXT;
/// They are about clusters, security and a client's buffering, so there is nothing here for them to change.
const INERT_OPTIONS: i32 = MQOO_ALTERNATE_USER_AUTHORITY
    | MQOO_BIND_ON_OPEN
    | MQOO_BIND_NOT_FIXED
    | MQOO_BIND_ON_GROUP
    | MQOO_READ_AHEAD
    | MQOO_NO_READ_AHEAD
    | MQOO_NO_MULTICAST
    | MQOO_RESOLVE_NAMES;
const KNOWN_OPTIONS: i32 = MESSAGE_OPTIONS
    | CONTEXT_OPTIONS
    | INERT_OPTIONS
    | MQOO_INQUIRE
    | MQOO_SET
    | MQOO_SAVE_ALL_CONTEXT
    | MQOO_FAIL_IF_QUIESCING
    | MQOO_RESOLVE_LOCAL_Q;
/// Those with no queue behind them count too.
const MAX_HANDLES: usize = 1024;

pub(super) struct Handle {
    /// `None` for the queue manager, and for an alias or a remote queue that is only to be looked at or changed.
    pub queue: Option<Queue>,
    /// What MQINQ and MQSET are about. `None` for the queue manager.
    name: Option<String>,
    /// The name that the program gave, and the local queue that it led to.
    pub opened_as: Option<Arc<str>>,
    pub local: Option<QueueName>,
    pub options: i32,
    pub opened: Opened,
    pub propctl: PropertyControl,
    /// That of the message that it got last, if it saves that.
    pub context: Option<Descriptor>,
}

pub(super) async fn open(
    session: &mut Session<'_>,
    call: &Open,
    fields: &mut Vec<u8>,
) -> Result<Warning, Failed> {
    require(
        session.handles.len() < MAX_HANDLES,
        MQRC_HANDLE_NOT_AVAILABLE,
    )?;
    let handle = open_object(session, &call.object, call.options, true).await?;
    handle.opened.put(fields);
    session.handles.insert(call.handle, handle);
    Ok(MQRC_NONE)
}

pub(super) async fn open_object(
    session: &mut Session<'_>,
    object: &Object,
    options: i32,
    takes_models: bool,
) -> Result<Handle, Failed> {
    let access = access_for(options)?;
    session.check_not_quiescing(options & MQOO_FAIL_IF_QUIESCING != 0)?;
    let name = text_of(object.name);
    let mut manager = text_of(object.manager);
    if manager == session.manager {
        manager.clear();
    }
    let mut handle = Handle {
        queue: None,
        name: Some(name.clone()),
        opened_as: (!name.is_empty()).then(|| name.as_str().into()),
        local: None,
        options,
        opened: Opened {
            name: object.name,
            resolved_name: name_field(&name),
            resolved_manager: name_field(session.connection.member()),
            is_dynamic: false,
            is_temporary: false,
        },
        propctl: PropertyControl::Compatible,
        context: None,
    };
    match object.kind {
        MQOT_Q => {}
        MQOT_Q_MGR => {
            require(
                options & (MESSAGE_OPTIONS | MQOO_SET) == 0,
                MQRC_OPTION_NOT_VALID_FOR_TYPE,
            )?;
            let own = [
                "",
                &session.manager,
                &session.group_name,
                session.connection.member(),
            ];
            require(own.contains(&&*name), MQRC_UNKNOWN_OBJECT_NAME)?;
            handle.name = None;
            return Ok(handle);
        }
        MQOT_NAMELIST | MQOT_PROCESS | MQOT_STORAGE_CLASS | MQOT_TOPIC => {
            return Err(Failed(MQRC_FUNCTION_NOT_SUPPORTED));
        }
        _ => return Err(Failed(MQRC_OBJECT_TYPE_ERROR)),
    }
    let is_own = ["", &session.group_name, session.connection.member()].contains(&&*manager);
    require(
        is_own || options & (MQOO_INQUIRE | MQOO_SET) == 0,
        MQRC_OPTION_NOT_VALID_FOR_TYPE,
    )?;
    let group = &session.site.group;
    if options & MESSAGE_OPTIONS == 0
        && matches!(
            group.with_layout(|layout| layout.kind_of(&name)),
            Some("alias" | "remote")
        )
    {
        return Ok(handle);
    }
    session
        .site
        .command_servers
        .start_for(group, session.connection.member(), &name)
        .await;
    let queue = match session.connection.open_at(&manager, &name, access).await {
        Err(error) if error.reason() == Reason::QueueTypeError && takes_models => {
            handle.opened.is_dynamic = true;
            session
                .connection
                .open_dynamic(&name, &text_of(object.dynamic_name), access)
                .await?
        }
        opened => opened?,
    };
    describe(&mut handle, &queue, session)?;
    handle.queue = Some(queue);
    Ok(handle)
}

fn access_for(options: i32) -> Result<Access, Failed> {
    require(options & MQOO_CO_OP == 0, MQRC_FUNCTION_NOT_SUPPORTED)?;
    let is_sound = options & !KNOWN_OPTIONS == 0
        && options & (MESSAGE_OPTIONS | MQOO_INQUIRE | MQOO_SET) != 0
        && (options & CONTEXT_OPTIONS == 0 || options & MQOO_OUTPUT != 0)
        && (options & MQOO_SAVE_ALL_CONTEXT == 0 || options & INPUT_OPTIONS != 0);
    require(is_sound, MQRC_OPTIONS_ERROR)?;
    let mut access = match options & INPUT_OPTIONS {
        0 => Access::INQUIRE,
        MQOO_INPUT_AS_Q_DEF => Access::INPUT,
        MQOO_INPUT_SHARED => Access::INPUT_SHARED,
        MQOO_INPUT_EXCLUSIVE => Access::INPUT_EXCLUSIVE,
        _ => return Err(Failed(MQRC_OPTIONS_ERROR)),
    };
    if options & MQOO_BROWSE != 0 {
        access = access | Access::BROWSE;
    }
    if options & MQOO_OUTPUT != 0 {
        access = access | Access::OUTPUT;
    }
    Ok(access)
}

/// A queue that has failed since it was opened is still open, and its next call will say so.
fn describe(handle: &mut Handle, queue: &Queue, session: &Session) -> Result<(), Failed> {
    let described = queue.with_details(|local| {
        let opened = &mut handle.opened;
        handle.propctl = local.propctl;
        handle.local = Some(local.name.clone());
        opened.resolved_name = name_field(local.name);
        opened.is_temporary =
            opened.is_dynamic && local.definition.deftype == DefinitionType::Temporary;
        if local.definition.structure().is_some() {
            opened.resolved_manager = name_field(&session.group_name);
        }
        if let Some(destination) = local
            .destination
            .filter(|_| handle.options & MQOO_RESOLVE_LOCAL_Q == 0)
        {
            opened.resolved_name = name_field(&destination.queue);
            opened.resolved_manager = name_field(&destination.manager);
        }
        if opened.is_dynamic {
            opened.name = name_field(local.name);
            handle.name = Some(local.name.to_string());
        }
    });
    match described {
        Err(reason) if handle.opened.is_dynamic => Err(reason.into()),
        _ => Ok(()),
    }
}

pub(super) async fn close(session: &mut Session<'_>, call: &Close) -> Result<Warning, Failed> {
    let handle = session
        .handles
        .get_mut(&call.handle)
        .ok_or(MQRC_HOBJ_ERROR)?;
    match call.options & !MQCO_QUIESCE {
        MQCO_NONE => {}
        MQCO_DELETE | MQCO_DELETE_PURGE if handle.queue.is_none() => {
            return Err(Failed(MQRC_OPTION_NOT_VALID_FOR_TYPE));
        }
        MQCO_DELETE => {
            session
                .connection
                .close_and_delete(&mut handle.queue, false)
                .await?
        }
        MQCO_DELETE_PURGE => {
            session
                .connection
                .close_and_delete(&mut handle.queue, true)
                .await?
        }
        _ => return Err(Failed(MQRC_OPTIONS_ERROR)),
    }
    session.handles.remove(&call.handle);
    Ok(MQRC_NONE)
}

/// One that was opened with `option`, and whose queue still works.
fn usable<'a>(
    session: &'a Session,
    number: i32,
    option: i32,
    otherwise: i32,
) -> Result<&'a Handle, Failed> {
    let handle = session.handles.get(&number).ok_or(MQRC_HOBJ_ERROR)?;
    require(handle.options & option != 0, otherwise)?;
    if let Some(queue) = &handle.queue {
        queue.with_details(|_| ())?;
    }
    Ok(handle)
}

pub(super) async fn inquire(
    session: &Session<'_>,
    call: &Attributes<'_>,
    fields: &mut Vec<u8>,
) -> Result<Warning, Failed> {
    let handle = usable(
        session,
        call.handle,
        MQOO_INQUIRE,
        MQRC_NOT_OPEN_FOR_INQUIRE,
    )?;
    let member = session.connection.member();
    let found = attributes::inquire(
        &session.site.group,
        member,
        handle.name.as_deref(),
        &call.selectors,
    )
    .await?;
    let answer = Attributes {
        handle: call.handle,
        selectors: Vec::new(),
        numbers: found.numbers,
        characters: &found.characters,
    };
    answer.put(fields);
    Ok(if found.has_gap {
        MQRC_SELECTOR_NOT_FOR_TYPE
    } else {
        MQRC_NONE
    })
}

pub(super) async fn set(session: &Session<'_>, call: &Attributes<'_>) -> Result<Warning, Failed> {
    let handle = usable(session, call.handle, MQOO_SET, MQRC_NOT_OPEN_FOR_SET)?;
    require(
        call.selectors.iter().all(|&selector| selector <= MQIA_LAST),
        MQRC_SELECTOR_ERROR,
    )?;
    require(
        call.numbers.len() == call.selectors.len(),
        MQRC_INT_ATTR_COUNT_ERROR,
    )?;
    let settings: Vec<_> = call
        .selectors
        .iter()
        .copied()
        .zip(call.numbers.iter().copied())
        .collect();
    let group = &session.site.group;
    let name = handle.name.as_deref().unwrap_or_default();
    let temporary = handle
        .queue
        .as_ref()
        .filter(|_| group.with_layout(|layout| layout.kind_of(name).is_none()));
    attributes::set(
        group,
        session.connection.member(),
        name,
        temporary,
        &settings,
    )
    .await?;
    Ok(MQRC_NONE)
}

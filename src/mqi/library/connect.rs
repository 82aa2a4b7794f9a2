//! MQCONN, MQCONNX, MQDISC, MQCMIT, MQBACK and MQSTAT.

use std::{env, process, sync::atomic::Ordering::Relaxed};

use super::{
    callbacks,
    connection::{Connection, Sharing},
    constants::*,
    control,
    frame::{self, Connect, Request},
    layouts::{Cd, Cno, Csp, Form, Sts},
    link::{Link, Reconnection},
    memory::Pointer,
    message_handles,
    outcome::{Outcome, require, warning},
    structures::Copied,
    system::thread_number,
};

const SHARING_OPTIONS: i32 =
    MQCNO_HANDLE_SHARE_NONE | MQCNO_HANDLE_SHARE_BLOCK | MQCNO_HANDLE_SHARE_NO_BLOCK;
const RECONNECT_OPTIONS: i32 = MQCNO_RECONNECT | MQCNO_RECONNECT_DISABLED | MQCNO_RECONNECT_Q_MGR;
/// The bits that no option has.
const UNKNOWN_OPTIONS: i32 = 1 << 17 | 3 << 22 | 7 << 29;
/// Those that keep two connections from having the same tag.
const TAG_OPTIONS: i32 = MQCNO_SERIALIZE_CONN_TAG_Q_MGR
    | MQCNO_SERIALIZE_CONN_TAG_QSG
    | MQCNO_RESTRICT_CONN_TAG_Q_MGR
    | MQCNO_RESTRICT_CONN_TAG_QSG;

pub fn connect(manager: Pointer, handle: Pointer) -> Outcome {
    handle.write(MQHC_UNUSABLE_HCONN, MQRC_HCONN_ERROR)?;
    establish(manager, &mut Cno::default(), None, handle)
}

pub fn connect_with(manager: Pointer, place: Pointer, handle: Pointer) -> Outcome {
    handle.write(MQHC_UNUSABLE_HCONN, MQRC_HCONN_ERROR)?;
    let mut options = Copied::<Cno>::from(place)?;
    let security = place.within(options.security_parms_ptr, options.security_parms_offset);
    if !security.is_null() {
        Copied::<Csp>::from(security)?;
    }
    let channel = place.within(options.client_conn_ptr, options.client_conn_offset);
    let channel = (!channel.is_null())
        .then(|| read_channel(channel))
        .transpose()?;
    establish(manager, &mut options, channel, handle)?;
    options.write_back()
}

/// It is only shown in DISPLAY CONN, and says whether to reconnect.
fn read_channel(place: Pointer) -> Outcome<Cd> {
    let version = Cd::read(
        place.bytes(MQ_CHANNEL_NAME_LENGTH as usize + 4, MQRC_CD_ERROR)?,
        false,
    )
    .version;
    let length = match version {
        1 => MQCD_LENGTH_1,
        2..=9 => MQCD_LENGTH_2,
        10..=MQCD_CURRENT_VERSION => MQCD_LENGTH_10,
        _ => return Err(MQRC_CD_ERROR.into()),
    };
    Ok(Cd::read(
        place.bytes(length as usize, MQRC_CD_ERROR)?,
        false,
    ))
}

fn establish(manager: Pointer, options: &mut Cno, channel: Option<Cd>, handle: Pointer) -> Outcome {
    require(!manager.is_null(), MQRC_Q_MGR_NAME_ERROR)?;
    let manager = manager.name();
    require(options.options & UNKNOWN_OPTIONS == 0, MQRC_OPTIONS_ERROR)?;
    require(
        options.options & TAG_OPTIONS == 0,
        MQRC_FUNCTION_NOT_SUPPORTED,
    )?;
    let sharing = match options.options & SHARING_OPTIONS {
        0 | MQCNO_HANDLE_SHARE_NONE => Sharing::None(thread_number()),
        MQCNO_HANDLE_SHARE_BLOCK => Sharing::Blocking,
        MQCNO_HANDLE_SHARE_NO_BLOCK => Sharing::NotBlocking,
        _ => return Err(MQRC_OPTIONS_ERROR.into()),
    };
    let is_client = channel.is_some()
        || options.options & MQCNO_CLIENT_BINDING != 0
        || env::var_os("MQSERVER").is_some();
    let channel = channel.unwrap_or_default();
    let reconnection = match (options.options & RECONNECT_OPTIONS, channel.def_reconnect) {
        (MQCNO_RECONNECT, _) | (0, MQRCN_YES) => Reconnection::ToAnyMember,
        (MQCNO_RECONNECT_Q_MGR, _) | (0, MQRCN_Q_MGR) => Reconnection::ToTheSameMember,
        (0 | MQCNO_RECONNECT_DISABLED, _) => Reconnection::Never,
        _ => return Err(MQRC_OPTIONS_ERROR.into()),
    };
    if let Sharing::None(_) = sharing
        && let Some(existing) = Connection::of_this_thread(manager)
    {
        handle.write(existing, MQRC_HCONN_ERROR)?;
        return warning(MQRC_ALREADY_CONNECTED);
    }
    let connect = Connect {
        version: frame::VERSION,
        manager,
        application: application_name(options.appl_name),
        process: process::id() as i32,
        is_client,
        channel: channel.channel_name,
        connection_name: channel.connection_name,
        lost_a_unit: false,
    };
    let link = Link::open(connect, reconnection)?;
    options.connection_id = link.connected().id;
    handle.write(Connection::add(manager, sharing, link), MQRC_HCONN_ERROR)
}

fn application_name(stated: [u8; 28]) -> [u8; 28] {
    if !matches!(stated[0], 0 | b' ') {
        return stated;
    }
    let program = || Some(env::current_exe().ok()?.file_name()?.to_owned());
    let own = env::var_os("MQAPPLNAME")
        .or_else(program)
        .unwrap_or_default();
    let mut name = [b' '; 28];
    for (character, &byte) in name.iter_mut().zip(own.as_encoded_bytes()) {
        *character = byte;
    }
    name
}

/// It commits, as on z/OS. The handle is gone afterwards even if the connection was broken.
pub fn disconnect(handle: Pointer) -> Outcome {
    let connection = Connection::find(handle.read(MQRC_HCONN_ERROR)?)?;
    require(!connection.is_in_a_callback(), MQRC_ENVIRONMENT_ERROR)?;
    control::stop(&connection);
    callbacks::deregister_all(&connection);
    let mut turn = connection.turn()?;
    let outcome = turn
        .call(&Request::Disconnect)
        .and_then(|answer| answer.outcome());
    connection.remove();
    message_handles::delete_all_of(connection.number());
    handle.write(MQHC_UNUSABLE_HCONN, MQRC_HCONN_ERROR)?;
    outcome
}

pub fn commit(connection: i32) -> Outcome {
    Connection::find(connection)?
        .turn()?
        .call(&Request::Commit)?
        .outcome()
}

pub fn back_out(connection: i32) -> Outcome {
    Connection::find(connection)?
        .turn()?
        .call(&Request::BackOut)?
        .outcome()
}

/// Every put is answered at once here, so none can have failed unseen.
pub fn status(connection: i32, kind: i32, place: Pointer) -> Outcome {
    let connection = Connection::find(connection)?;
    let mut status = Copied::<Sts>::from(place)?;
    status.comp_code = MQCC_OK;
    status.reason = MQRC_NONE;
    status.put_warning_count = 0;
    status.put_failure_count = 0;
    match kind {
        MQSTAT_TYPE_ASYNC_ERROR => {
            status.put_success_count = connection.asynchronous_puts().swap(0, Relaxed)
        }
        MQSTAT_TYPE_RECONNECTION => status.object_q_mgr_name = connection.member(),
        MQSTAT_TYPE_RECONNECTION_ERROR => return Err(MQRC_FUNCTION_NOT_SUPPORTED.into()),
        _ => return Err(MQRC_STAT_TYPE_ERROR.into()),
    }
    status.write_back()
}

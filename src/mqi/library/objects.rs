//! MQOPEN and MQCLOSE.

use super::{
    connection::Connection,
    constants::*,
    frame::{Close, Object, Open, Opened, Request},
    layouts::Od,
    memory::Pointer,
    notices,
    outcome::{Outcome, require},
    structures::Copied,
};

pub fn object_of(descriptor: &Od) -> Outcome<Object> {
    let is_plain = descriptor.recs_present == 0 && descriptor.selection_string.vs_length == 0;
    require(is_plain, MQRC_FUNCTION_NOT_SUPPORTED)?;
    Ok(Object {
        kind: descriptor.object_type,
        name: descriptor.object_name,
        manager: descriptor.object_q_mgr_name,
        dynamic_name: descriptor.dynamic_q_name,
    })
}

pub fn open(connection: i32, descriptor: Pointer, options: i32, handle: Pointer) -> Outcome {
    let connection = Connection::find(connection)?;
    handle.write(MQHO_UNUSABLE_HOBJ, MQRC_HOBJ_ERROR)?;
    let mut descriptor = Copied::<Od>::from(descriptor)?;
    let mut turn = connection.turn()?;
    let mut open = Open {
        handle: turn.new_handle()?,
        object: object_of(&descriptor)?,
        options,
    };
    let opened: Opened = turn.call(&Request::Open(open.clone()))?.fields()?;
    // A reconnection makes a temporary queue again under the same name, and only opens a permanent one.
    if opened.is_temporary {
        open.object.dynamic_name = opened.name;
    } else if opened.is_dynamic {
        open.object.name = opened.name;
    }
    handle.write(open.handle, MQRC_HOBJ_ERROR)?;
    turn.remember(open);
    if opened.is_dynamic {
        descriptor.object_name = opened.name;
        descriptor.object_q_mgr_name = opened.resolved_manager;
    }
    descriptor.resolved_q_name = opened.resolved_name;
    descriptor.resolved_q_mgr_name = opened.resolved_manager;
    descriptor.resolved_type = descriptor.object_type;
    descriptor.write_back()
}

pub fn close(connection: i32, place: Pointer, options: i32) -> Outcome {
    let connection = Connection::find(connection)?;
    let handle = place.read(MQRC_HOBJ_ERROR)?;
    let mut turn = connection.turn()?;
    turn.call(&Request::Close(Close { handle, options }))?;
    turn.forget(handle);
    drop(turn);
    connection.consumers().deregister(handle, true);
    notices::tell_leaving_unless_busy(&connection);
    place.write(MQHO_UNUSABLE_HOBJ, MQRC_HOBJ_ERROR)
}

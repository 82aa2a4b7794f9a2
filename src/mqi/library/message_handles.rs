//! Message handles, which hold properties in the caller's process: MQCRTMH and MQDLTMH.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use super::{
    connection::Connection,
    constants::*,
    forks::PerProcess,
    layouts::{Cmho, Dmho},
    memory::Pointer,
    outcome::{Outcome, require},
    property::TypedProperty,
    structures::Copied,
};

static HANDLES: PerProcess<BTreeMap<i64, MessageHandle>> = PerProcess::new();
static LAST_NUMBER: AtomicI64 = AtomicI64::new(0);

pub struct MessageHandle {
    connection: i32,
    pub properties: Vec<TypedProperty>,
    /// The place of the property that was inquired last.
    pub cursor: Option<usize>,
}

pub fn create(connection: i32, options: Pointer, handle: Pointer) -> Outcome {
    check_connection(connection)?;
    let validation = Copied::<Cmho>::from(options)?.options;
    require(
        (MQCMHO_NONE..=MQCMHO_VALIDATE).contains(&validation),
        MQRC_OPTIONS_ERROR,
    )?;
    handle.write(i64::from(MQHM_UNUSABLE_HMSG), MQRC_HMSG_ERROR)?;
    handle.write(add(connection), MQRC_HMSG_ERROR)
}

pub fn add(connection: i32) -> i64 {
    let number = LAST_NUMBER.fetch_add(1, Relaxed) + 1;
    let handle = MessageHandle {
        connection,
        properties: Vec::new(),
        cursor: None,
    };
    HANDLES.lock().insert(number, handle);
    number
}

pub fn delete(connection: i32, handle: Pointer, options: Pointer) -> Outcome {
    check_connection(connection)?;
    Copied::<Dmho>::from(options)?;
    let number = handle.read(MQRC_HMSG_ERROR)?;
    with(connection, number, |_| Ok(()))?;
    HANDLES.lock().remove(&number);
    handle.write(i64::from(MQHM_UNUSABLE_HMSG), MQRC_HMSG_ERROR)
}

pub fn delete_all_of(connection: i32) {
    HANDLES
        .lock()
        .retain(|_, handle| handle.connection != connection);
}

/// A handle may belong to no connection, and then serves any.
pub fn check_connection(connection: i32) -> Outcome {
    if connection != MQHC_UNASSOCIATED_HCONN {
        Connection::find(connection)?;
    }
    Ok(())
}

pub fn with<T>(
    connection: i32,
    number: i64,
    work: impl FnOnce(&mut MessageHandle) -> Outcome<T>,
) -> Outcome<T> {
    let mut handles = HANDLES.lock();
    let handle = handles
        .get_mut(&number)
        .filter(|handle| [connection, MQHC_UNASSOCIATED_HCONN].contains(&handle.connection));
    work(handle.ok_or(MQRC_HMSG_ERROR)?)
}

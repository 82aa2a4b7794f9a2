//! Message handles, which hold properties in the caller's process: MQCRTMH and MQDLTMH.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
};

use super::{
    connection::Connection,
    constants::*,
    forks,
    layouts::{Cmho, Dmho},
    memory::Pointer,
    outcome::{Outcome, lock, require},
    property::TypedProperty,
    structures::Copied,
};

static HANDLES: Mutex<BTreeMap<i64, MessageHandle>> = Mutex::new(BTreeMap::new());
static LAST_NUMBER: AtomicI64 = AtomicI64::new(0);

pub struct MessageHandle {
    connection: i32,
    pub properties: Vec<TypedProperty>,
    /// The place of the property that was inquired last.
    pub cursor: Option<usize>,
}

fn all() -> MutexGuard<'static, BTreeMap<i64, MessageHandle>> {
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    extern "C" fn prepare() {
        forks::hold(lock(&HANDLES));
    }
    forks::at_each(&IS_REGISTERED, prepare, forks::release);
    lock(&HANDLES)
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
    all().insert(number, handle);
    number
}

pub fn delete(connection: i32, handle: Pointer, options: Pointer) -> Outcome {
    check_connection(connection)?;
    Copied::<Dmho>::from(options)?;
    let number = handle.read(MQRC_HMSG_ERROR)?;
    with(connection, number, |_| Ok(()))?;
    all().remove(&number);
    handle.write(i64::from(MQHM_UNUSABLE_HMSG), MQRC_HMSG_ERROR)
}

pub fn delete_all_of(connection: i32) {
    all().retain(|_, handle| handle.connection != connection);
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
    let mut handles = all();
    let handle = handles
        .get_mut(&number)
        .filter(|handle| [connection, MQHC_UNASSOCIATED_HCONN].contains(&handle.connection));
    work(handle.ok_or(MQRC_HMSG_ERROR)?)
}

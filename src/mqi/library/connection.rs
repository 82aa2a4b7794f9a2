//! Connection handles, and which thread may use each.

use std::{
    collections::BTreeMap,
    ops::{Deref, DerefMut},
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError,
        atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{
    constants::*,
    consumers::{Consumers, Control, Function},
    forks::{PerProcess, Socket},
    frame::{self, Request, Wire},
    layouts::{Cbc, Gmo, Md},
    link::{Answer, Link, Order, Progress},
    outcome::{Codes, Outcome, lock, require},
    system::{self, thread_number},
};

static CONNECTIONS: PerProcess<BTreeMap<i32, Arc<Connection>>> = PerProcess::new();
/// A number is never used twice, so a stale handle cannot reach another connection.
static LAST_NUMBER: AtomicI32 = AtomicI32::new(0);

pub struct Connection {
    number: i32,
    manager: [u8; 48],
    sharing: Sharing,
    link: Mutex<Link>,
    /// The thread that has the link, or zero.
    caller: AtomicU64,
    /// The link's, for those who cannot wait for the link.
    socket: Mutex<Arc<Socket>>,
    /// It changes only under the lock of `socket`, so that a cancellation never follows the next request.
    is_watching: AtomicBool,
    /// The link's, likewise.
    member: Mutex<[u8; 48]>,
    consumers: Mutex<Consumers>,
    consumers_changed: Condvar,
    /// Since the last MQSTAT.
    asynchronous_puts: AtomicI32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Only this thread may use it.
    None(u64),
    Blocking,
    NotBlocking,
}

/// One thread's turn at a connection's link.
pub struct Turn<'a> {
    connection: &'a Connection,
    link: MutexGuard<'a, Link>,
    /// Dropped after the link is free.
    _admission: Option<Admission<'a>>,
}

/// A call from any thread but the dispatcher, which counts until this is dropped.
pub struct Admission<'a>(&'a Connection);

impl Connection {
    pub fn add(manager: [u8; 48], sharing: Sharing, link: Link) -> i32 {
        let number = LAST_NUMBER.fetch_add(1, Relaxed) + 1;
        let connection = Self {
            number,
            manager,
            sharing,
            socket: Mutex::new(Arc::clone(link.socket())),
            member: Mutex::new(link.connected().member),
            link: Mutex::new(link),
            caller: AtomicU64::new(0),
            is_watching: AtomicBool::new(false),
            consumers: Mutex::default(),
            consumers_changed: Condvar::new(),
            asynchronous_puts: AtomicI32::new(0),
        };
        CONNECTIONS.lock().insert(number, Arc::new(connection));
        number
    }

    /// The calling thread's unshared connection to that queue manager, if it has one that works.
    pub fn of_this_thread(manager: [u8; 48]) -> Option<i32> {
        let connections = CONNECTIONS.lock();
        let mut own = connections.iter().filter(|(_, connection)| {
            connection.sharing == Sharing::None(thread_number()) && connection.manager == manager
        });
        let is_broken = |connection: &Connection| {
            connection
                .link
                .try_lock()
                .is_ok_and(|link| link.is_broken())
        };
        own.find(|(_, connection)| !is_broken(connection))
            .map(|(number, _)| *number)
    }

    /// If the calling thread may use it.
    pub fn find(number: i32) -> Outcome<Arc<Self>> {
        let connection = CONNECTIONS
            .lock()
            .get(&number)
            .cloned()
            .ok_or(MQRC_HCONN_ERROR)?;
        if let Sharing::None(owner) = connection.sharing {
            require(
                owner == thread_number() || connection.is_dispatcher(),
                MQRC_HCONN_ERROR,
            )?;
        }
        Ok(connection)
    }

    pub fn remove(&self) {
        CONNECTIONS.lock().remove(&self.number);
    }

    pub fn number(&self) -> i32 {
        self.number
    }

    pub fn asynchronous_puts(&self) -> &AtomicI32 {
        &self.asynchronous_puts
    }

    pub fn consumers(&self) -> MutexGuard<'_, Consumers> {
        lock(&self.consumers)
    }

    pub fn is_dispatcher(&self) -> bool {
        self.consumers().dispatcher == Some(thread_number())
    }

    /// As an event handler is, when the thread's own call has found the socket broken.
    pub fn is_in_a_call(&self) -> bool {
        self.caller.load(Relaxed) == thread_number()
    }

    /// The dispatcher may itself be waiting for this thread.
    pub fn is_in_a_callback(&self) -> bool {
        self.is_dispatcher() || self.is_in_a_call()
    }

    pub fn wait_until(&self, holds: impl Fn(&Consumers) -> bool) -> MutexGuard<'_, Consumers> {
        let waited = self
            .consumers_changed
            .wait_while(self.consumers(), |consumers| !holds(consumers));
        waited.unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes whoever waits on the consumers, a dispatcher that is in a watch included.
    pub fn note_change(&self) {
        self.consumers_changed.notify_all();
        let socket = lock(&self.socket);
        if self.is_watching.swap(false, Relaxed) {
            let mut cancel = Vec::new();
            frame::begin(&mut cancel);
            Request::Cancel.put(&mut cancel);
            frame::finish(&mut cancel);
            // If it cannot be sent, the watch has ended with its socket.
            let _ = system::send_all(&socket, &cancel);
        }
    }

    pub fn set_watching(&self, is_watching: bool) {
        let _socket = lock(&self.socket);
        self.is_watching.store(is_watching, Relaxed);
    }

    pub fn member(&self) -> [u8; 48] {
        *lock(&self.member)
    }

    /// Keeps the dispatcher from beginning anything, unless this thread is the dispatcher.
    pub fn admit(&self, mut consumers: MutexGuard<'_, Consumers>) -> Option<Admission<'_>> {
        if consumers.dispatcher == Some(thread_number()) {
            return None;
        }
        consumers.other_calls += 1;
        Some(Admission(self))
    }

    /// For an application's call.
    pub fn turn(&self) -> Outcome<Turn<'_>> {
        let consumers = self.consumers();
        let is_dispatcher = consumers.dispatcher == Some(thread_number());
        require(
            is_dispatcher || !consumers.is_consuming(),
            MQRC_HCONN_ASYNC_ACTIVE,
        )?;
        let is_contended = consumers.control != Control::Stopped;
        let admission = self.admit(consumers);
        require(!self.is_in_a_call(), MQRC_CALL_IN_PROGRESS)?;
        let link = match self.link.try_lock() {
            Ok(link) => link,
            Err(TryLockError::WouldBlock)
                if self.sharing == Sharing::NotBlocking && !is_contended =>
            {
                return Err(MQRC_CALL_IN_PROGRESS.into());
            }
            Err(_) => lock(&self.link),
        };
        self.caller.store(thread_number(), Relaxed);
        Ok(Turn {
            connection: self,
            link,
            _admission: admission,
        })
    }

    /// Gives the context as the callback has left it.
    pub fn call_back(
        &self,
        function: Function,
        context: &Cbc,
        message: Option<(&Md, &Gmo, &mut [u8])>,
    ) -> Cbc {
        let returned = function.call(self.number, context, message);
        self.consumers()
            .keep_areas(function.handle, context, &returned);
        returned
    }

    /// Calls the event handler, if there is one, and gives the delay before a reconnection as that has left it.
    pub fn report(&self, codes: Codes, delay_ms: i32) -> i32 {
        let consumers = self.consumers();
        let handler = consumers
            .event_handler
            .filter(|_| !consumers.is_handler_suspended);
        let Some(handler) = handler else {
            return delay_ms;
        };
        let mut context =
            handler.context(MQCBCT_EVENT_CALL, consumers.connection_area, Some(codes));
        drop(consumers);
        context.reconnect_delay = delay_ms;
        if codes.completion == MQCC_FAILED {
            context.state = MQCS_STOPPED;
        }
        self.call_back(handler, &context, None).reconnect_delay
    }

    fn follow(&self, progress: Progress) -> Order {
        let mut delay_ms = 0;
        match progress {
            Progress::NewSocket(socket) => *lock(&self.socket) = Arc::clone(socket),
            Progress::NewMember(member) => *lock(&self.member) = member,
            Progress::Event(reason, delay) => {
                let completion = match reason {
                    MQRC_RECONNECT_FAILED | MQRC_CONNECTION_BROKEN => MQCC_FAILED,
                    MQRC_RECONNECTING => MQCC_WARNING,
                    _ => MQCC_OK,
                };
                delay_ms = self.report(Codes { completion, reason }, delay.as_millis() as i32);
            }
        }
        u64::try_from(delay_ms).map_or(Order::GiveUp, |delay_ms| {
            Order::TryAfter(Duration::from_millis(delay_ms))
        })
    }
}

impl Turn<'_> {
    pub fn call(&mut self, request: &Request) -> Outcome<Answer<'_>> {
        let connection = self.connection;
        self.link
            .call(request, &|progress| connection.follow(progress))
    }

    /// The dispatcher's own get does not wait for a reconnection once consumers have been stopped or suspended, since
    /// MQCTL and MQDISC wait for the dispatcher.
    pub fn call_while_consuming(&mut self, request: &Request) -> Outcome<Answer<'_>> {
        let connection = self.connection;
        self.link.call(request, &|progress| match progress {
            Progress::Event(MQRC_RECONNECTING, delay)
                if !delay.is_zero() && !connection.consumers().is_consuming() =>
            {
                Order::Interrupt
            }
            _ => connection.follow(progress),
        })
    }
}

impl Deref for Turn<'_> {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}

impl DerefMut for Turn<'_> {
    fn deref_mut(&mut self) -> &mut Link {
        &mut self.link
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.connection.caller.store(0, Relaxed);
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        let mut consumers = self.0.consumers();
        consumers.other_calls -= 1;
        if consumers.control == Control::Started {
            self.0.consumers_changed.notify_all();
        }
    }
}

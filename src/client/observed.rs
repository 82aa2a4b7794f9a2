//! Showing a connection's calls to an observer, and cutting the connection when that says so.

use std::{
    mem,
    panic::Location,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use parking_lot::Mutex;

use super::observer::{Abandoned, Call, CallKind, Cut, Handled, Observer, Outcome, Unfinished};
use crate::{
    model::{
        index::{ContextIndex, SessionIndex},
        name::MemberName,
        reason::Reason,
    },
    qmgr::{
        CallError, CommitError,
        calls::{connect, syncpoint},
    },
    runtime::Runtime,
};

/// The connections that come over one socket, or from one test.
pub(crate) struct Clients {
    observer: Arc<dyn Observer>,
    protocol: &'static str,
    has_lost_an_answer: AtomicBool,
}

/// One unit of work after another, of an observed connection.
pub(crate) struct Observed {
    client: Arc<Client>,
    context: ContextIndex,
    /// Set if it is the connection's own, and so lives no longer than the session.
    session: Option<SessionIndex>,
    units: Mutex<Vec<u64>>,
}

/// What a connection's units of work share.
struct Client {
    clients: Arc<Clients>,
    runtime: Arc<Runtime>,
    number: u64,
    member: MemberName,
    last_queue: Mutex<Option<Arc<str>>>,
    is_cut: AtomicBool,
}

/// A connection that has just been made.
pub(super) struct Made {
    pub runtime: Arc<Runtime>,
    pub member: MemberName,
    pub session: SessionIndex,
    pub context: ContextIndex,
}

pub(super) trait CallFailure {
    fn code(&self) -> u16;
    fn of_no_answer() -> Self;
}

impl Clients {
    pub fn new(observer: Arc<dyn Observer>, protocol: &'static str) -> Arc<Self> {
        Arc::new(Self {
            observer,
            protocol,
            has_lost_an_answer: AtomicBool::new(false),
        })
    }

    /// Whether their socket must close with nothing more said.
    pub fn has_lost_an_answer(&self) -> bool {
        self.has_lost_an_answer.load(Relaxed)
    }

    pub(super) fn task_from(&self, place: &'static Location<'static>) -> Unfinished {
        Unfinished::new(&self.observer, Abandoned::Task(place))
    }

    pub(super) fn connect<C>(
        self: &Arc<Self>,
        connect: impl FnOnce() -> Result<(C, Made), CallError>,
    ) -> Result<(C, Observed), CallError> {
        let mut call = Call {
            client: self.observer.new_client(),
            protocol: self.protocol,
            member: None,
            kind: CallKind::Connect,
            queue: None,
            last_queue: None,
        };
        let is_cut = self.observer.before(&call).is_some();
        let connected = if is_cut {
            Err(Reason::QueueManagerNotAvailable.into())
        } else {
            connect()
        };
        let (connection, made) = match connected {
            Ok(connected) => connected,
            Err(error) => {
                self.has_lost_an_answer.fetch_or(is_cut, Relaxed);
                self.observer
                    .after(call, Outcome::failed(error.code()), is_cut);
                return Err(error);
            }
        };
        call.member = Some(made.member.clone());
        let client = Client {
            clients: Arc::clone(self),
            runtime: made.runtime,
            number: call.client,
            member: made.member,
            last_queue: Mutex::default(),
            is_cut: AtomicBool::new(false),
        };
        let observed = Observed {
            client: Arc::new(client),
            context: made.context,
            session: Some(made.session),
            units: Mutex::default(),
        };
        if observed.end(call, Outcome::done(None)) {
            Ok((connection, observed))
        } else {
            Err(Reason::QueueManagerNotAvailable.into())
        }
    }
}

impl Observed {
    /// Another unit of the same connection.
    pub(super) fn beside(&self, context: ContextIndex) -> Self {
        Self {
            client: Arc::clone(&self.client),
            context,
            session: None,
            units: Mutex::default(),
        }
    }

    pub(super) fn absorb(&self, other: &Self) {
        let absorbed = other.forget_unit();
        self.units.lock().extend(absorbed);
    }

    /// Gives the numbers of the unit in flight, which has ended without a call.
    pub(super) fn forget_unit(&self) -> Vec<u64> {
        mem::take(&mut self.units.lock())
    }

    pub fn is_cut(&self) -> bool {
        self.client.is_cut.load(Relaxed)
    }

    /// `None` if the connection is cut, so that the call must not be made and has no answer.
    pub fn begin(&self, kind: CallKind, queue: Option<Arc<str>>) -> Option<Call> {
        let client = &self.client;
        let mut last_queue = client.last_queue.lock();
        if matches!(kind, CallKind::Put | CallKind::Get) {
            last_queue.clone_from(&queue);
        }
        let call = Call {
            client: client.number,
            protocol: client.clients.protocol,
            member: Some(client.member.clone()),
            kind,
            queue,
            last_queue: last_queue.clone(),
        };
        drop(last_queue);
        let observer = &client.clients.observer;
        if !self.is_cut() && observer.before(&call).is_none() {
            return Some(call);
        }
        self.cut(Cut::WithNoAnswer);
        let mut outcome = Outcome::failed(Reason::ConnectionBroken.code());
        if kind == CallKind::Commit {
            outcome.units = self.forget_unit();
        }
        observer.after(call, outcome, true);
        None
    }

    /// Says whether the application gets its answer.
    pub fn end(&self, call: Call, mut outcome: Outcome) -> bool {
        let observer = &self.client.clients.observer;
        let joins = outcome
            .message
            .as_ref()
            .is_some_and(|message| message.in_syncpoint);
        if joins {
            let mut units = self.units.lock();
            if units.is_empty() {
                units.push(observer.new_unit());
            }
            outcome.units = vec![units[0]];
        } else if matches!(
            call.kind,
            CallKind::Commit | CallKind::BackOut | CallKind::Disconnect
        ) {
            outcome.units = self.forget_unit();
        }
        let Some(cut) = observer.after(call, outcome, false) else {
            return true;
        };
        self.cut(cut);
        cut == Cut::AfterTheAnswer
    }

    /// Makes a call between [`begin`](Self::begin) and [`end`](Self::end).
    pub(super) async fn call<T, E: CallFailure>(
        &self,
        kind: CallKind,
        queue: Option<Arc<str>>,
        making: impl Future<Output = Result<T, E>>,
        message_of: impl FnOnce(&T) -> Option<Handled>,
    ) -> Result<T, E> {
        // In a simulation, a fault must not strike before its caller's time.
        let platform = self.client.runtime.platform();
        platform.pay_debt().await;
        let call = self.begin(kind, queue).ok_or_else(E::of_no_answer)?;
        let unfinished =
            Unfinished::new(&self.client.clients.observer, Abandoned::Call(call.clone()));
        let result = making.await;
        unfinished.finish();
        let outcome = match &result {
            Ok(output) => Outcome::done(message_of(output)),
            Err(error) => Outcome::failed(error.code()),
        };
        if self.end(call, outcome) {
            result
        } else {
            Err(E::of_no_answer())
        }
    }

    fn cut(&self, cut: Cut) {
        let client = &self.client;
        client.is_cut.store(true, Relaxed);
        client
            .clients
            .has_lost_an_answer
            .fetch_or(cut == Cut::WithNoAnswer, Relaxed);
        let mut state = client.runtime.lock();
        match self.session {
            Some(session) => connect::break_connection(&mut state, session),
            None => syncpoint::withdraw(&mut state, self.context),
        }
    }
}

impl Drop for Observed {
    fn drop(&mut self) {
        if self.session.is_some() {
            let observer = &self.client.clients.observer;
            observer.departed(self.client.number, self.forget_unit());
        }
    }
}

impl CallFailure for CallError {
    fn code(&self) -> u16 {
        self.reason().code()
    }

    fn of_no_answer() -> Self {
        Reason::ConnectionBroken.into()
    }
}

impl CallFailure for CommitError {
    fn code(&self) -> u16 {
        self.reason().code()
    }

    fn of_no_answer() -> Self {
        Self::OutcomeUnknown
    }
}

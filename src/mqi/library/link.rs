//! A connection's socket: one exchange at a time, and automatic reconnection.

use std::{
    collections::{BTreeMap, BTreeSet},
    env, fs,
    io::{self, Write},
    net::Shutdown,
    os::unix::{fs::MetadataExt, net::UnixStream},
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use super::{
    constants::*,
    forks::Socket,
    frame::{self, Connect, Connected, FrameReader, Open, Outgoing, Request, Status, Wire},
    outcome::{Codes, Outcome},
    system,
};

const DEFAULT_ADDRESS: &str = "127.0.0.1:9080";
/// MQ's own default.
const RECONNECT_LIMIT: Duration = Duration::from_secs(1800);
const FIRST_DELAY: Duration = Duration::from_millis(25);
const LONGEST_DELAY: Duration = Duration::from_secs(1);

pub struct Link {
    socket: Arc<Socket>,
    reader: FrameReader,
    out: Vec<u8>,
    /// What a reconnection says again.
    connect: Connect,
    connected: Connected,
    opens: BTreeMap<i32, Open>,
    /// Those that a reconnection could not open again, since their structures were out. Their next calls try again.
    unopened: BTreeSet<i32>,
    last_handle: i32,
    reconnection: Reconnection,
    is_in_unit: bool,
    /// The reason that every call now gives.
    broken: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reconnection {
    Never,
    ToAnyMember,
    ToTheSameMember,
}

/// What the connection is told when its socket breaks.
pub enum Progress<'a> {
    /// A reason for the event handler, and the delay before the next try.
    Event(i32, Duration),
    NewSocket(&'a Arc<Socket>),
    NewMember([u8; 48]),
}

/// What the connection says to that.
pub enum Order {
    TryAfter(Duration),
    GiveUp,
    /// The call ends, and the next one tries again.
    Interrupt,
}

type Observer<'a> = &'a dyn Fn(Progress) -> Order;

/// An answer to a call that did not fail.
pub struct Answer<'a> {
    status: Status,
    fields: &'a [u8],
}

impl<'a> Answer<'a> {
    pub fn fields<T: Wire<'a>>(&self) -> Outcome<T> {
        Ok(T::take(&mut &*self.fields).ok_or(MQRC_UNEXPECTED_ERROR)?)
    }

    /// An error if it has a warning.
    pub fn outcome(&self) -> Outcome {
        let Status {
            completion, reason, ..
        } = self.status;
        if completion == MQCC_OK {
            Ok(())
        } else {
            Err(Codes { completion, reason })
        }
    }
}

impl Link {
    pub fn open(connect: Connect, reconnection: Reconnection) -> Outcome<Self> {
        let socket = dial().map_err(|error| {
            let remedy = "start this program with `plexq run -- COMMAND`";
            let _ = writeln!(
                io::stderr(),
                "plexq: no server can be reached ({error}); {remedy}"
            );
            MQRC_Q_MGR_NOT_AVAILABLE
        })?;
        let mut link = Self {
            socket: Arc::new(Socket::new(socket)),
            reader: FrameReader::default(),
            out: Vec::new(),
            connect,
            connected: Connected {
                member: [0; 48],
                id: MQCONNID_NONE,
                syncpoint_by_default: true,
            },
            opens: BTreeMap::new(),
            unopened: BTreeSet::new(),
            last_handle: 0,
            reconnection,
            is_in_unit: false,
            broken: None,
        };
        link.introduce()?;
        if reconnection == Reconnection::ToTheSameMember {
            link.connect.manager = link.connected.member;
        }
        Ok(link)
    }

    pub fn socket(&self) -> &Arc<Socket> {
        &self.socket
    }

    pub fn connected(&self) -> &Connected {
        &self.connected
    }

    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// A number is never used twice, so a stale handle cannot reach another queue.
    pub fn new_handle(&mut self) -> Outcome<i32> {
        self.last_handle = self
            .last_handle
            .checked_add(1)
            .ok_or(MQRC_HANDLE_NOT_AVAILABLE)?;
        Ok(self.last_handle)
    }

    pub fn remember(&mut self, open: Open) {
        self.opens.insert(open.handle, open);
    }

    pub fn forget(&mut self, handle: i32) {
        self.opens.remove(&handle);
        self.unopened.remove(&handle);
    }

    pub fn options_of(&self, handle: i32) -> Outcome<i32> {
        Ok(self.opens.get(&handle).ok_or(MQRC_HOBJ_ERROR)?.options)
    }

    /// Makes a call, again on a new connection if need be and if that is safe.
    pub fn call(&mut self, request: &Request, observer: Observer) -> Outcome<Answer<'_>> {
        loop {
            if let Some(reason) = self.broken {
                return Err(reason.into());
            }
            let status = self.exchange_once_open(request);
            if *request == Request::Disconnect {
                // Another thread may be waiting for its turn, and must not bring the connection back.
                self.broken = Some(MQRC_HCONN_ERROR);
                return self.answer(status);
            }
            if status.reason != MQRC_CONNECTION_BROKEN {
                self.is_in_unit = status.is_in_unit;
                return self.answer(status);
            }
            if self.reconnection == Reconnection::Never {
                self.broken = Some(MQRC_CONNECTION_BROKEN);
                observer(Progress::Event(MQRC_CONNECTION_BROKEN, Duration::ZERO));
                continue;
            }
            // The handle went with the connection. A program that is only tidying up need not wait for a new one.
            if matches!(request, Request::Close(close) if close.options == MQCO_NONE) {
                let status = Status {
                    completion: MQCC_OK,
                    reason: MQRC_NONE,
                    ..status
                };
                return Ok(Answer {
                    status,
                    fields: &[],
                });
            }
            // A put under syncpoint may be repeated, since the first went with its unit.
            let is_interrupted = status.is_in_doubt && self.commits(request);
            let was_decided = is_interrupted && *request == Request::Commit;
            self.connect.lost_a_unit = self.is_in_unit && !was_decided;
            self.is_in_unit = self.connect.lost_a_unit;
            self.reconnect(observer)?;
            if is_interrupted && self.broken.is_none() {
                return Err(MQRC_CALL_INTERRUPTED.into());
            }
        }
    }

    /// Sends without waiting, for a watch. False if that failed, which the next call will find too.
    pub fn send(&mut self, request: &Request) -> bool {
        frame::begin(&mut self.out);
        request.put(&mut self.out);
        frame::finish(&mut self.out);
        system::send_all(&self.socket, &self.out).is_ok()
    }

    pub fn receive(&mut self) -> Option<Status> {
        self.reader.read(&**self.socket).ok()?;
        Status::take(&mut self.reader.last())
    }

    fn exchange_once_open(&mut self, request: &Request) -> Status {
        let handle = match request {
            Request::Put(put) => put.handle,
            Request::Get(get) => get.handle,
            Request::Inquire(call) | Request::Set(call) => call.handle,
            Request::Close(close) => close.handle,
            _ => MQHO_NONE,
        };
        let Some(open) = self
            .unopened
            .get(&handle)
            .and_then(|handle| self.opens.get(handle))
        else {
            return self.exchange(request);
        };
        let status = self.exchange(&Request::Open(open.clone()));
        if status.completion != MQCC_FAILED {
            self.unopened.remove(&handle);
            return self.exchange(request);
        }
        let needs_no_queue = matches!(request, Request::Close(close) if close.options == MQCO_NONE);
        Status {
            completion: if needs_no_queue { MQCC_OK } else { MQCC_FAILED },
            reason: if needs_no_queue {
                MQRC_NONE
            } else {
                status.reason
            },
            is_in_unit: self.is_in_unit,
            is_in_doubt: false,
        }
    }

    fn exchange(&mut self, request: &Request) -> Status {
        let is_sent = self.send(request);
        // Linux wakes a thread that is in a read when the server takes its request. That hastens a quick answer, but
        // before a slow one it only takes a processor from the server.
        if is_sent && self.awaits_the_log(request) {
            system::wait_until_readable(&self.socket);
        }
        let answered = is_sent.then(|| self.receive()).flatten();
        answered.unwrap_or(Status {
            completion: MQCC_FAILED,
            reason: MQRC_CONNECTION_BROKEN,
            is_in_unit: false,
            is_in_doubt: is_sent,
        })
    }

    fn answer(&self, status: Status) -> Outcome<Answer<'_>> {
        if status.completion == MQCC_FAILED {
            return Err(status.reason.into());
        }
        let mut fields = self.reader.last();
        Status::take(&mut fields);
        Ok(Answer { status, fields })
    }

    /// A guess, since only the server knows a queue's default persistence and what a unit holds.
    fn awaits_the_log(&self, request: &Request) -> bool {
        let is_persistent = |message: &Outgoing| message.descriptor.persistence == MQPER_PERSISTENT;
        self.commits(request)
            && match request {
                Request::Put(put) => is_persistent(&put.message),
                Request::PutOne(put) => is_persistent(&put.message),
                _ => true,
            }
    }

    /// Whether it is a commit of some work, or a put outside syncpoint.
    fn commits(&self, request: &Request) -> bool {
        let options = match request {
            Request::Commit => return self.is_in_unit,
            Request::Put(put) => put.message.options,
            Request::PutOne(put) => put.message.options,
            _ => return false,
        };
        let by_default = self.connected.syncpoint_by_default && options & MQPMO_NO_SYNCPOINT == 0;
        options & MQPMO_SYNCPOINT == 0 && !by_default
    }

    fn introduce(&mut self) -> Outcome {
        let status = self.exchange(&Request::Connect(self.connect.clone()));
        if status.reason == MQRC_CONNECTION_BROKEN {
            return Err(MQRC_Q_MGR_NOT_AVAILABLE.into());
        }
        self.is_in_unit = status.is_in_unit;
        self.connected = self.answer(status)?.fields()?;
        Ok(())
    }

    /// An error only if it was interrupted.
    fn reconnect(&mut self, observer: Observer) -> Outcome {
        let started = Instant::now();
        let mut delay = Duration::ZERO;
        while started.elapsed() < RECONNECT_LIMIT {
            match observer(Progress::Event(MQRC_RECONNECTING, delay)) {
                Order::TryAfter(pause) => thread::sleep(pause),
                Order::GiveUp => break,
                Order::Interrupt => {
                    let _ = self.socket.shutdown(Shutdown::Both);
                    return Err(MQRC_CALL_INTERRUPTED.into());
                }
            }
            match self.connect_again(observer) {
                Ok(()) => {
                    observer(Progress::Event(MQRC_RECONNECTED, Duration::ZERO));
                    return Ok(());
                }
                Err(codes) if may_pass(codes.reason) => {
                    delay = (2 * delay).clamp(FIRST_DELAY, LONGEST_DELAY)
                }
                Err(_) => break,
            }
        }
        let _ = self.socket.shutdown(Shutdown::Both);
        self.broken = Some(MQRC_RECONNECT_FAILED);
        observer(Progress::Event(MQRC_RECONNECT_FAILED, Duration::ZERO));
        Ok(())
    }

    fn connect_again(&mut self, observer: Observer) -> Outcome {
        let socket = dial().map_err(|_| MQRC_Q_MGR_NOT_AVAILABLE)?;
        self.socket = Arc::new(Socket::new(socket));
        self.reader = FrameReader::default();
        observer(Progress::NewSocket(&self.socket));
        self.introduce()?;
        observer(Progress::NewMember(self.connected.member));
        self.unopened.clear();
        for (handle, open) in self.opens.clone() {
            let status = self.exchange(&Request::Open(open));
            // One structure's outage must not hold up work on the others.
            if matches!(status.reason, MQRC_CF_NOT_AVAILABLE | MQRC_CF_STRUC_FAILED) {
                self.unopened.insert(handle);
            } else {
                self.answer(status)?;
            }
        }
        Ok(())
    }
}

/// The old connection's handles may still be open for a moment, which gives the last two.
fn may_pass(reason: i32) -> bool {
    matches!(
        reason,
        MQRC_Q_MGR_NOT_AVAILABLE
            | MQRC_CONNECTION_BROKEN
            | MQRC_Q_MGR_QUIESCING
            | MQRC_CONNECTION_QUIESCING
            | MQRC_MAX_CONNS_LIMIT_REACHED
            | MQRC_CF_STRUC_LIST_HDR_IN_USE
            | MQRC_OBJECT_IN_USE
            | MQRC_OBJECT_ALREADY_EXISTS
    )
}

/// The only place that the library connects to. No host or channel that a program names has any part in it.
fn dial() -> io::Result<UnixStream> {
    if let Some(path) = env::var_os("PLEXQ_SOCKET") {
        return UnixStream::connect(path);
    }
    let user = system::geteuid();
    let directory = PathBuf::from(frame::socket_directory(user));
    if fs::symlink_metadata(&directory)?.uid() != user {
        return Err(io::Error::other(format!(
            "{} is another user's",
            directory.display()
        )));
    }
    let address = env::var("PLEXQ_URL").unwrap_or(DEFAULT_ADDRESS.to_owned());
    UnixStream::connect(directory.join(frame::socket_name(&address)))
}

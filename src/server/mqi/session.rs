//! One program's connection: its frames as calls on the group.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{
    Failed, SyncpointDefault, Warning,
    channel::Channel,
    get,
    handles::{self, Handle},
    put, require, verbs,
};
use crate::{
    admin::pcf::SAMPLE_MANAGER,
    client::{
        CallError, Clients, CommitError, Connection, Group, Handled, Observed, Outcome, Program,
        Syncpoint,
    },
    model::{descriptor::Padded, name::GroupName, reason::Reason},
    mqi::{
        constants::*,
        descriptor::{name_field, text_of},
        frame::{self, Connect, Connected, FrameReader, Request, Status, Wire},
    },
    server::Site,
};

/// The calls' own files work on its fields.
pub(super) struct Session<'a> {
    pub site: &'a Site,
    pub channel: &'a Channel,
    pub connection: Connection,
    /// The session shows its calls itself, so that each is one MQI verb with the reason code that the program gets.
    observed: Observed,
    /// The message of the call that is being made.
    pub handled: Option<Handled>,
    pub handles: FxHashMap<i32, Handle>,
    /// The name that it connected to, which stands for its own queue manager.
    pub manager: String,
    pub group_name: GroupName,
    pub application: Padded<28>,
    pub user: Padded<12>,
    pub is_in_unit: bool,
    /// A reconnection has cost it a unit of work, and it has yet to commit or back out.
    lost_a_unit: bool,
    is_client: bool,
    is_quiescing: bool,
}

/// Dropping the connection backs out whatever a program that has died left uncommitted.
pub(super) async fn converse(site: &Site, channel: &Channel, is_crowded: bool) {
    let clients = site.injector.clients("mqi");
    let mut reader = FrameReader::default();
    let mut session = None;
    let mut fields = Vec::new();
    let mut out = Vec::new();
    while channel.read(&mut reader).await.is_ok() {
        let Some(request) = Request::take(&mut reader.last()) else {
            return;
        };
        fields.clear();
        let status = match (&mut session, &request) {
            (_, Request::Cancel) => continue,
            (None, Request::Connect(_)) if is_crowded => {
                status_of(Err(Failed(MQRC_MAX_CONNS_LIMIT_REACHED)))
            }
            (None, Request::Connect(connect)) => {
                let connected =
                    Session::connect(site, &clients, channel, connect, &mut fields).await;
                let mut status = status_of(
                    connected
                        .as_ref()
                        .map(|_| MQRC_NONE)
                        .map_err(|failed| *failed),
                );
                status.is_in_unit = connect.lost_a_unit;
                if status.reason == MQRC_Q_MGR_QUIESCING && connect.is_client {
                    status.reason = MQRC_CONNECTION_QUIESCING;
                }
                session = connected.ok();
                status
            }
            (None, _) => return,
            // Its cancellation has come with it.
            (Some(_), Request::Watch(_)) if reader.has_more() => status_of(Ok(MQRC_NONE)),
            (Some(own), Request::Put(_) | Request::PutOne(_) | Request::Commit) => {
                let writer = site.mqi_writers.join();
                if writer.is_one_of_many() {
                    channel.stop_blocking();
                }
                own.answer_observed(&request, &mut fields).await
            }
            (Some(own), _) => own.answer_observed(&request, &mut fields).await,
        };
        if clients.has_lost_an_answer() {
            return;
        }
        // Before the answer, so that the program finds its queues closed once it has that.
        if request == Request::Disconnect {
            session = None;
        }
        frame::begin(&mut out);
        status.put(&mut out);
        out.extend_from_slice(&fields);
        frame::finish(&mut out);
        let is_cut = session.as_ref().is_some_and(|own| own.observed.is_cut());
        if channel.write(&out).await.is_err() || is_cut {
            return;
        }
    }
}

fn status_of(outcome: Result<Warning, Failed>) -> Status {
    let (completion, reason) = match outcome {
        Ok(MQRC_NONE) => (MQCC_OK, MQRC_NONE),
        Ok(warning) => (MQCC_WARNING, warning),
        Err(Failed(reason)) => (MQCC_FAILED, reason),
    };
    Status {
        completion,
        reason,
        is_in_unit: false,
        is_in_doubt: false,
    }
}

/// A leading `*` lets any member do. The group's name leads to one member for as long as that works, so that programs
/// meet on their private queues.
fn connect_to(group: &Group, name: &str) -> Result<Connection, CallError> {
    let own = group.name();
    let is_sample = name == SAMPLE_MANAGER && own == GroupName::default();
    match name.strip_prefix('*') {
        Some(preferred) if *preferred != *own => group
            .connect_to(preferred)
            .or_else(|_| group.connect_together()),
        None if !name.is_empty() && *name != *own => match group.connect_to(name) {
            Err(error) if error.reason() == Reason::QueueManagerNameError && is_sample => {
                group.connect_together()
            }
            named => named,
        },
        _ => group.connect_together(),
    }
}

impl<'a> Session<'a> {
    async fn connect(
        site: &'a Site,
        clients: &Arc<Clients>,
        channel: &'a Channel,
        connect: &Connect,
        fields: &mut Vec<u8>,
    ) -> Result<Self, Failed> {
        require(connect.version == frame::VERSION, MQRC_ENVIRONMENT_ERROR)?;
        let manager = text_of(connect.manager);
        let (mut connection, observed) =
            Connection::observe(clients, || connect_to(&site.group, &manager))?;
        connection.name_program(Program {
            name: text_of(connect.application),
            process: connect.process as u32,
            channel: text_of(connect.channel),
            connection_name: text_of(connect.connection_name),
        });
        let connected = Connected {
            member: name_field(connection.member()),
            id: connection.new_id()?.0,
            syncpoint_by_default: site.syncpoint_default == SyncpointDefault::Zos,
        };
        connected.put(fields);
        Ok(Self {
            site,
            channel,
            connection,
            observed,
            handled: None,
            handles: FxHashMap::default(),
            manager,
            group_name: site.group.name(),
            application: Padded::new(connect.application),
            user: Padded::new(std::env::var("USER").unwrap_or("plexq".to_owned())),
            is_in_unit: false,
            lost_a_unit: connect.lost_a_unit,
            is_client: connect.is_client,
            is_quiescing: false,
        })
    }

    async fn answer_observed(&mut self, request: &Request<'_>, fields: &mut Vec<u8>) -> Status {
        let Some((kind, queue)) = verbs::call_of(request, &self.handles) else {
            return self.answer(request, fields).await;
        };
        let Some(call) = self.observed.begin(kind, queue) else {
            return status_of(Err(Failed(MQRC_CONNECTION_BROKEN)));
        };
        let status = self.answer(request, fields).await;
        let has_failed = status.completion == MQCC_FAILED
            || matches!(status.reason, MQRC_BACKED_OUT | MQRC_TRUNCATED_MSG_FAILED);
        let outcome = Outcome {
            reason: status.reason as u16,
            took_effect: !has_failed,
            message: self.handled.take(),
            units: Vec::new(),
        };
        self.observed.end(call, outcome);
        status
    }

    async fn answer(&mut self, request: &Request<'_>, fields: &mut Vec<u8>) -> Status {
        let mut status = match self.connection.is_quiescing() {
            Ok(is_quiescing) => {
                self.is_quiescing = is_quiescing;
                let mut status = status_of(self.obey(request, fields).await);
                status.is_in_doubt = status.reason == MQRC_CONNECTION_BROKEN;
                status
            }
            Err(broken) => status_of(Err(broken.into())),
        };
        if status.reason == MQRC_Q_MGR_QUIESCING && self.is_client {
            status.reason = MQRC_CONNECTION_QUIESCING;
        }
        status.is_in_unit = self.is_in_unit || self.lost_a_unit;
        status
    }

    async fn obey(
        &mut self,
        request: &Request<'_>,
        fields: &mut Vec<u8>,
    ) -> Result<Warning, Failed> {
        match request {
            Request::Put(call) => put::put(self, call, fields).await,
            Request::Get(call) => get::get(self, call, fields).await,
            Request::PutOne(call) => Box::pin(put::put_one(self, call, fields)).await,
            Request::Open(call) => Box::pin(handles::open(self, call, fields)).await,
            Request::Close(call) => Box::pin(handles::close(self, call)).await,
            Request::Inquire(call) => Box::pin(handles::inquire(self, call, fields)).await,
            Request::Set(call) => Box::pin(handles::set(self, call)).await,
            Request::Watch(call) => Box::pin(get::watch(self, call)).await,
            Request::Disconnect if !self.is_in_unit && !self.lost_a_unit => Ok(MQRC_NONE),
            Request::Commit | Request::Disconnect => self.commit().await,
            Request::BackOut => self.back_out().await,
            Request::Connect(_) | Request::Cancel => Err(Failed(MQRC_UNEXPECTED_ERROR)),
        }
    }

    /// A unit that was backed out is a warning, and not a failure.
    async fn commit(&mut self) -> Result<Warning, Failed> {
        if self.lost_a_unit {
            return self.back_out().await.map(|_| MQRC_BACKED_OUT);
        }
        self.is_in_unit = false;
        match self.connection.commit().await {
            Ok(()) => Ok(MQRC_NONE),
            Err(CommitError::BackedOut(Reason::BackedOut)) => Ok(MQRC_BACKED_OUT),
            Err(error) => Err(error.reason().into()),
        }
    }

    async fn back_out(&mut self) -> Result<Warning, Failed> {
        self.is_in_unit = false;
        self.lost_a_unit = false;
        self.connection.back_out().await?;
        Ok(MQRC_NONE)
    }

    /// For a call that has said whether it fails while its member is quiescing.
    pub fn check_not_quiescing(&self, fails: bool) -> Result<(), Failed> {
        require(!(fails && self.is_quiescing), MQRC_Q_MGR_QUIESCING)
    }

    /// From a call's options for it, of which it may give one.
    pub fn syncpoint(&self, yes: bool, no: bool, if_persistent: bool) -> Result<Syncpoint, Failed> {
        let syncpoint = match (yes, no, if_persistent) {
            (true, false, false) => Syncpoint::Yes,
            (false, true, false) => Syncpoint::No,
            (false, false, true) => Syncpoint::IfPersistent,
            (false, false, false) if self.site.syncpoint_default == SyncpointDefault::Zos => {
                Syncpoint::Yes
            }
            (false, false, false) => Syncpoint::No,
            _ => return Err(Failed(MQRC_OPTIONS_ERROR)),
        };
        require(
            syncpoint == Syncpoint::No || !self.lost_a_unit,
            MQRC_BACKED_OUT,
        )?;
        Ok(syncpoint)
    }
}

//! STOMP 1.1 and 1.2: the way for a client to get syncpoint.

mod arrivals;
mod codec;
mod headers;
mod host;
mod session;
mod subscription;
mod terms;
mod transaction;
mod unacknowledged;
mod wire;

use std::{sync::Arc, time::Duration};

use self::{
    codec::{Command, Frame, FrameError, Version},
    session::Session,
    wire::Wire,
};
use super::{
    Site,
    access::{NOT_AUTHORIZED, Right},
    limits::OverBudget,
    listen::{Crowded, Socket},
};
use crate::{
    client::{CallError, CommitError, Connection, Group},
    model::reason::Reason,
};

/// The shortest period of heart-beats that the server agrees to.
const FASTEST_BEAT_MS: u64 = 100;

/// Why a conversation ends.
enum End {
    /// The client has sent DISCONNECT.
    Disconnected,
    /// The client has closed or lost its socket.
    Gone,
    /// An ERROR frame says so.
    Refused {
        message: String,
        reason: Option<u16>,
    },
}

impl End {
    fn refused(message: impl ToString) -> Self {
        Self::Refused {
            message: message.to_string(),
            reason: None,
        }
    }

    fn failed(message: impl ToString, reason: Reason) -> Self {
        Self::Refused {
            message: message.to_string(),
            reason: Some(reason.code()),
        }
    }
}

impl From<Reason> for End {
    fn from(reason: Reason) -> Self {
        Self::failed(reason, reason)
    }
}

impl From<CallError> for End {
    fn from(error: CallError) -> Self {
        Self::failed(&error, error.reason())
    }
}

impl From<CommitError> for End {
    fn from(error: CommitError) -> Self {
        Self::failed(error, error.reason())
    }
}

impl From<FrameError> for End {
    fn from(error: FrameError) -> Self {
        Self::refused(error)
    }
}

impl From<OverBudget> for End {
    fn from(error: OverBudget) -> Self {
        Self::refused(error)
    }
}

impl From<std::io::Error> for End {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::TimedOut => Self::refused("the client has stopped reading"),
            _ => Self::Gone,
        }
    }
}

pub(super) async fn converse(site: Arc<Site>, socket: Socket, admission: Result<(), Crowded>) {
    site.visits.count_one();
    let mut wire = Wire::new(&site, socket);
    let clients = site.injector.clients("stomp");
    let greeted = match admission {
        Ok(()) => greet(&site, &site.group.for_clients(&clients), &mut wire).await,
        Err(crowded) => Err(End::failed(crowded, Reason::MaxConnectionsReached)),
    };
    let end = match greeted {
        Ok(connection) => Session::run(&site, connection, &mut wire).await,
        Err(end) => end,
    };
    if clients.has_lost_an_answer() {
        return wire.close(End::Gone).await;
    }
    wire.close(end).await;
}

async fn greet(site: &Site, group: &Group, wire: &mut Wire) -> Result<Connection, End> {
    let frame = wire.first_frame().await?;
    if frame.command != Command::Connect {
        return Err(End::refused("the first frame must be CONNECT or STOMP"));
    }
    let offers = |version| {
        frame
            .header("accept-version")
            .unwrap_or("")
            .split(',')
            .any(|offer| offer.trim() == version)
    };
    let common = [("1.2", Version::V1_2), ("1.1", Version::V1_1)]
        .into_iter()
        .find(|&(name, _)| offers(name));
    let (version_name, version) =
        common.ok_or_else(|| End::refused("accept-version must offer 1.1 or 1.2"))?;
    wire.version = Some(version);
    let [client_sends, client_wants] = heart_beats(&frame)?;

    let [login, passcode] = ["login", "passcode"].map(|name| frame.header(name).unwrap_or(""));
    let user = site.gate.by_password(login, passcode).await;
    if !user.as_ref().is_some_and(|user| user.may(Right::Messages)) {
        let cause = user.map_or(
            "the login or passcode is wrong",
            |_| "this user's role has no messaging",
        );
        let message = format!("{NOT_AUTHORIZED} MQRC_NOT_AUTHORIZED: {cause}");
        return Err(End::Refused {
            message,
            reason: Some(NOT_AUTHORIZED),
        });
    }
    let connection = host::connect(group, frame.header("host").unwrap_or(""))?;

    let period = |ms| (ms > 0).then(|| Duration::from_millis(ms));
    wire.agree_heart_beats(period(client_wants), period(client_sends));
    wire.frame("CONNECTED")
        .header("version", version_name)
        .header("heart-beat", &format!("{client_wants},{client_sends}"))
        .header("server", concat!("plexq/", env!("CARGO_PKG_VERSION")))
        .header("member", connection.member())
        .end();
    Ok(connection)
}

/// The periods of what the client sends and of what it wants, in milliseconds. 0 is never.
fn heart_beats(frame: &Frame) -> Result<[u64; 2], End> {
    let period = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
    let pair = frame.header("heart-beat").unwrap_or("0,0").split_once(',');
    let pair = pair.and_then(|(sends, wants)| Some([period(sends)?, period(wants)?]));
    let pair = pair.ok_or_else(|| {
        End::refused("heart-beat is two counts of milliseconds, such as 1000,1000")
    })?;
    Ok(pair.map(|ms| if ms == 0 { 0 } else { ms.max(FASTEST_BEAT_MS) }))
}

//! Each member's command server, which answers the PCF and MQSC that programs put on its command queue.

use std::{collections::BTreeMap, time::Duration};

use tokio::{sync::Mutex, task::JoinHandle};

use super::reports;
use crate::{
    admin::{COMMAND_QUEUE, Outcome, pcf},
    client::{Access, Browse, CallError, Connection, Get, Group, Queue, Syncpoint},
    model::{
        descriptor::{Descriptor, Padded},
        layout::DEFAULT_MODEL,
        message::Received,
        name::MemberName,
        reason::Reason,
        time::Time,
    },
    mqi::{constants::*, descriptor::of_received, rfh2::Content},
};

const QUEUES: [&str; 2] = [COMMAND_QUEUE, "SYSTEM.ADMIN.COMMAND.QUEUE"];

/// By member and queue. One starts when a program first opens its queue, and ends with its member.
#[derive(Default)]
pub(in crate::server) struct CommandServers(Mutex<BTreeMap<(MemberName, String), JoinHandle<()>>>);

impl CommandServers {
    /// If `name` is a command queue. Should it not start, the program's own open meets the same cause.
    pub async fn start_for(&self, group: &Group, member: &MemberName, name: &str) {
        let target = group.with_layout(|layout| layout.aliases.get(name)?.target.clone());
        let Some(name) = [Some(name), target.as_deref()]
            .into_iter()
            .flatten()
            .find(|name| QUEUES.contains(name))
        else {
            return;
        };
        let mut servers = self.0.lock().await;
        let key = (member.clone(), name.to_owned());
        if servers.get(&key).is_some_and(|task| !task.is_finished()) {
            return;
        }
        if let Ok((connection, queue)) = open(group, member, name).await {
            servers.insert(key, tokio::spawn(serve(group.clone(), connection, queue)));
        }
    }
}

/// A group that does not define the queue gets a temporary one.
async fn open(group: &Group, member: &str, name: &str) -> Result<(Connection, Queue), CallError> {
    let mut connection = group.connect_to(member)?;
    let access = Access::BROWSE | Access::INPUT_SHARED;
    let queue = match connection.open(name, access).await {
        Err(error) if error.reason() == Reason::UnknownObjectName => {
            connection.open_dynamic(DEFAULT_MODEL, name, access).await?
        }
        opened => opened?,
    };
    Ok((connection, queue))
}

/// A command shows in its queue's depth while it is carried out, unless it could outlive its member and so be carried
/// out twice.
async fn serve(group: Group, mut connection: Connection, queue: Queue) {
    let is_shared = queue.with_details(|local| local.definition.structure().is_some()) != Ok(false);
    let removal = Get::under_cursor(Syncpoint::No);
    while let Ok(command) = connection
        .browse(&queue, Browse::first().lock().wait(Duration::MAX))
        .await
    {
        let is_lasting = is_shared || command.is_persistent();
        if is_lasting && connection.get(&queue, removal).await.is_err() {
            continue;
        }
        let (format, replies) = carry_out(&group, connection.member(), &command).await;
        if !is_lasting && connection.get(&queue, removal).await.is_err() {
            continue;
        }
        // Replies go to temporary queues too.
        let original = command.to_message().persistent(false);
        for reply in replies {
            let descriptor = Descriptor {
                message_type: MQMT_REPLY,
                format: Padded::new(format),
                ..Descriptor::default()
            };
            let terms = (Time::default() + group.now(), Syncpoint::No);
            if let Err(error) =
                reports::answer(&mut connection, &original, reply.into(), descriptor, terms).await
            {
                tracing::warn!(%error, "a command's reply cannot be sent");
                break;
            }
        }
    }
}

async fn carry_out(group: &Group, member: &str, command: &Received) -> ([u8; 8], Vec<Vec<u8>>) {
    let content = Content::of(&of_received(command));
    if content.format == MQFMT_ADMIN {
        let own = Descriptor::default();
        let native = Content {
            format: MQFMT_ADMIN,
            ccsid: own.ccsid,
            encoding: own.encoding,
        };
        let replies = pcf::answer(group, member, command.body(), content).await;
        return (
            MQFMT_ADMIN,
            replies.iter().map(|reply| reply.write(native)).collect(),
        );
    }
    let text = content.charset().decode(command.body()).unwrap_or_default();
    let Ok(reply) = pcf::run_mqsc(group, member, &text).await else {
        return (MQFMT_STRING, Vec::new());
    };
    let code = if reply.outcome() == Outcome::Done {
        0
    } else {
        8
    };
    let mut lines = vec![format!(
        "CSQN205I   COUNT={:8}, RETURN={code:08X}, REASON={code:08X}",
        reply.messages.len() + 1
    )];
    lines.extend(
        reply
            .messages
            .iter()
            .map(|message| message.parts().join(" ")),
    );
    (
        MQFMT_STRING,
        lines.into_iter().map(String::into_bytes).collect(),
    )
}

//! One line of a trace.

use std::{
    fmt,
    time::{Duration, UNIX_EPOCH},
};

use serde_json::{Value, json};

use super::{fault::Fault, grammar};
use crate::{
    client::{Call, Event, Handled, Outcome},
    model::id::Id,
    mqi::constants::REASON_NAMES,
};

/// A client's call, a fault that struck, or an event of the group. It displays as one line.
#[derive(Clone, Debug)]
pub struct Entry {
    at: Duration,
    happening: Happening,
}

#[derive(Clone, Debug)]
pub(crate) enum Happening {
    Call {
        call: Call,
        outcome: Outcome,
        is_answered: bool,
    },
    /// A connection has ended, and these units are backed out.
    Departure {
        client: u64,
        units: Vec<u64>,
    },
    Fault(Fault),
    Event(Box<Event>),
    /// Of something outside the group, such as a program's start.
    Note(String),
}

impl Entry {
    pub(super) fn new(at: Duration, happening: Happening) -> Self {
        Self { at, happening }
    }

    /// When, on the clock of [`Group::now`](crate::Group::now). A call's is that of its end.
    pub fn at(&self) -> Duration {
        self.at
    }

    pub(crate) fn happening(&self) -> &Happening {
        &self.happening
    }

    /// So that keeping it does not keep a message in memory.
    pub(crate) fn drop_body(&mut self) {
        if let Happening::Call { outcome, .. } = &mut self.happening
            && let Some(message) = &mut outcome.message
        {
            message.body = Default::default();
        }
    }

    /// As it displays, with a message called what `name_of` says.
    pub(crate) fn in_words(&self, name_of: impl Fn(&Handled) -> String) -> String {
        match &self.happening {
            Happening::Call {
                call,
                outcome,
                is_answered,
            } => call_in_words(call, outcome, *is_answered, name_of),
            Happening::Departure { client, units } if units.is_empty() => {
                format!("client {client} has gone")
            }
            Happening::Departure { client, units } => {
                format!(
                    "client {client} has gone, and {} is backed out",
                    units_in_words(units)
                )
            }
            Happening::Fault(fault) => format!("FAULT: {}", fault.in_words()),
            Happening::Event(event) => event.to_string(),
            Happening::Note(text) => text.clone(),
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut fields = match &self.happening {
            Happening::Call {
                call,
                outcome,
                is_answered,
            } => {
                let message = outcome.message.as_ref();
                let correl_id = message
                    .map(|message| message.correl_id)
                    .filter(|id| *id != Id::NONE);
                json!({
                    "type": "call",
                    "client": call.client,
                    "protocol": call.protocol,
                    "member": call.member,
                    "call": grammar::call_word(call.kind),
                    "queue": call.queue,
                    "message_id": message.map(|message| message.id.to_string()),
                    "correl_id": correl_id.map(|id| id.to_string()),
                    "units": outcome.units,
                    "reason": outcome.reason,
                    "answered": is_answered,
                })
            }
            Happening::Departure { client, units } => {
                json!({"type": "departure", "client": client, "units": units})
            }
            Happening::Fault(fault) => json!({"type": "fault", "fault": fault.to_string()}),
            Happening::Event(event) => {
                json!({"type": "event", "kind": format!("{:?}", event.kind), "subject": event.subject})
            }
            Happening::Note(_) => json!({"type": "note"}),
        };
        fields["time"] = humantime::format_rfc3339_micros(UNIX_EPOCH + self.at)
            .to_string()
            .into();
        fields["text"] = self.to_string().into();
        fields
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.in_words(|message| format!("message {}", message.id)))
    }
}

/// Such as "2373 MQRC_CF_STRUC_FAILED".
pub(crate) fn reason_in_words(reason: u16) -> String {
    match REASON_NAMES
        .iter()
        .find(|(code, _)| *code == i32::from(reason))
    {
        Some((_, name)) => format!("{reason} {name}"),
        None => reason.to_string(),
    }
}

/// Such as "client 1 on MQ01: get PAY.IN".
pub(super) fn call_named(call: &Call) -> String {
    let mut text = format!("client {}", call.client);
    if let Some(member) = &call.member {
        text += &format!(" on {member}");
    }
    text += &format!(": {}", grammar::call_word(call.kind));
    if let Some(queue) = &call.queue {
        text += &format!(" {queue}");
    }
    text
}

fn call_in_words(
    call: &Call,
    outcome: &Outcome,
    is_answered: bool,
    name_of: impl Fn(&Handled) -> String,
) -> String {
    let mut text = call_named(call);
    if let Some(message) = &outcome.message {
        text += &format!(", {},", name_of(message));
        text += if message.in_syncpoint {
            " in"
        } else {
            " outside syncpoint"
        };
    }
    if !outcome.units.is_empty() {
        text += &format!(" {}", units_in_words(&outcome.units));
    }
    let result = match (is_answered, outcome.took_effect, outcome.reason) {
        (false, true, _) => "done, but never answered".to_owned(),
        (false, false, _) => "not done, and never answered".to_owned(),
        (true, _, 0) => "ok".to_owned(),
        (true, _, reason) => reason_in_words(reason),
    };
    format!("{text}: {result}")
}

fn units_in_words(units: &[u64]) -> String {
    let numbers: Vec<_> = units.iter().map(u64::to_string).collect();
    format!("unit {}", crate::model::text::abridged(numbers, 5, "+"))
}

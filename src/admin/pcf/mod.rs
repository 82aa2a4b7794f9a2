//! PCF commands, and the MQI's MQINQ and MQSET. Each becomes an MQSC command, so the two cannot disagree.

pub(crate) mod attributes;
mod request;
mod selectors;

use self::{request::Translation, selectors::Selector};
use super::{Mqsc, Outcome, Reply, Said};
use crate::{
    client::{AdminError, Group},
    formats::mqsc::{
        ObjectionKind,
        write::{Attributed, Shown},
    },
    mqi::{
        constants::*,
        layouts::Cfh,
        pcf::{Parameter, Pcf, Value},
        rfh2::Content,
    },
};

/// The queue manager that IBM's samples assume. A group of this name stands in for it, and so gives it as its own.
pub(crate) const SAMPLE_MANAGER: &str = "QM1";
const IDENTIFYING: usize = 3;

/// Carries out a command on a member, and gives the messages of its reply.
pub(crate) async fn answer(
    group: &Group,
    member: &str,
    bytes: &[u8],
    content: Content,
) -> Vec<Pcf> {
    let request = Pcf::read(bytes, content);
    let command = request.as_ref().map_or(0, |request| request.header.command);
    let outcome = match request {
        Ok(request) => run(group, member, &request).await,
        Err(reason) => Err((reason, Vec::new())),
    };
    let (completion, reason, mut messages) = match outcome {
        Ok(messages) => (MQCC_OK, MQRC_NONE, messages),
        Err((reason, parameters)) => (MQCC_FAILED, reason, vec![parameters]),
    };
    if messages.is_empty() {
        messages.push(Vec::new());
    }
    let count = messages.len() as i32;
    let reply = |(number, parameters): (i32, Vec<Parameter>)| Pcf {
        header: Cfh {
            kind: MQCFT_RESPONSE,
            command,
            msg_seq_number: number,
            control: if number == count {
                MQCFC_LAST
            } else {
                MQCFC_NOT_LAST
            },
            comp_code: completion,
            reason,
            parameter_count: parameters.len() as i32,
            ..Cfh::default()
        },
        parameters,
    };
    (1..).zip(messages).map(reply).collect()
}

/// The parameters of each message, or a reason code with those of the only one.
async fn run(
    group: &Group,
    member: &str,
    request: &Pcf,
) -> Result<Vec<Vec<Parameter>>, (i32, Vec<Parameter>)> {
    let bare = |reason| (reason, Vec::new());
    let command = request.header.command;
    if !matches!(request.header.kind, MQCFT_COMMAND | MQCFT_COMMAND_XR) {
        return Err(bare(MQRCCF_CFH_TYPE_ERROR));
    }
    if command == MQCMD_ESCAPE {
        return escape(group, member, request).await;
    }
    let translation = request::translate(group, request).map_err(bare)?;
    let reply = run_mqsc(group, member, &translation.text)
        .await
        .map_err(bare)?;
    check(&reply).map_err(bare)?;
    let rows: Vec<_> = rows_of(group, reply)
        .iter()
        .map(|row| parameters_of(row, &translation))
        .collect();
    match command {
        MQCMD_PING_Q_MGR => Ok(Vec::new()),
        MQCMD_INQUIRE_Q_NAMES => Ok(vec![names_of(&rows)]),
        MQCMD_INQUIRE_Q | MQCMD_INQUIRE_Q_STATUS if rows.is_empty() && !translation.is_filtered => {
            Err(bare(MQRC_UNKNOWN_OBJECT_NAME))
        }
        _ => Ok(rows),
    }
}

async fn escape(
    group: &Group,
    member: &str,
    request: &Pcf,
) -> Result<Vec<Vec<Parameter>>, (i32, Vec<Parameter>)> {
    let value_of = |id| {
        request
            .parameters
            .iter()
            .find(|parameter| parameter.id == id)
            .map(|parameter| &parameter.value)
    };
    let (Some(Value::Integer(MQET_MQSC)), Some(Value::Text(text))) =
        (value_of(MQIACF_ESCAPE_TYPE), value_of(MQCACF_ESCAPE_TEXT))
    else {
        return Err((MQRCCF_ESCAPE_TYPE_ERROR, Vec::new()));
    };
    let reply = run_mqsc(group, member, text)
        .await
        .map_err(|reason| (reason, Vec::new()))?;
    let parameters = vec![
        Parameter::new(MQIACF_ESCAPE_TYPE, Value::Integer(MQET_MQSC)),
        Parameter::new(MQCACF_ESCAPE_TEXT, Value::Text(reply.to_string())),
    ];
    match reply.outcome() {
        Outcome::Done => Ok(vec![parameters]),
        _ => Err((MQRCCF_COMMAND_FAILED, parameters)),
    }
}

pub(crate) async fn run_mqsc(group: &Group, member: &str, text: &str) -> Result<Reply, i32> {
    let mut mqsc = Mqsc::new(group)
        .on(member)
        .map_err(|_| MQRC_Q_MGR_NAME_ERROR)?;
    Ok(mqsc.run_one(text.trim_end_matches([' ', '\0'])).await)
}

fn check(reply: &Reply) -> Result<(), i32> {
    Err(match (reply.outcome(), reply.cause, &reply.refusal) {
        // A change of nothing is passed over.
        (Outcome::Done | Outcome::PassedOver, ..) => return Ok(()),
        (_, Some(ObjectionKind::NotFound), _) => MQRC_UNKNOWN_OBJECT_NAME,
        (_, Some(ObjectionKind::Exists), _) => MQRCCF_OBJECT_ALREADY_EXISTS,
        (_, _, Some(AdminError::InUse(_))) => MQRCCF_OBJECT_OPEN,
        (_, _, Some(AdminError::NotEmpty(_))) => MQRC_Q_NOT_EMPTY,
        (_, _, Some(AdminError::Failed(_))) => MQRC_CF_STRUC_FAILED,
        (Outcome::SyntaxError, ..) | (_, _, Some(AdminError::Definition(_))) => {
            MQRCCF_ATTR_VALUE_ERROR
        }
        _ => MQRCCF_COMMAND_FAILED,
    })
}

fn rows_of(group: &Group, reply: Reply) -> Vec<Attributed> {
    let is_stand_in = *group.name() == *SAMPLE_MANAGER;
    let mut rows = Vec::new();
    for message in reply.messages {
        let Said::Object(_, _, mut row) = message else {
            continue;
        };
        if let Some((_, name)) = row
            .first_mut()
            .filter(|(keyword, _)| is_stand_in && keyword == "QMNAME")
        {
            *name = Shown::Word(SAMPLE_MANAGER.to_owned());
        }
        rows.push(row);
    }
    rows
}

fn value_in(row: &Attributed, (keyword, _, form): &Selector) -> Option<Value> {
    let (_, shown) = row.iter().find(|(own, _)| own == keyword)?;
    form.value_of(shown)
}

fn parameters_of(row: &Attributed, translation: &Translation) -> Vec<Parameter> {
    let mut parameters = Vec::new();
    for (place, selector @ (_, id, _)) in translation.selectors.iter().enumerate() {
        if place < IDENTIFYING
            || translation
                .wanted
                .as_ref()
                .is_none_or(|wanted| wanted.contains(id))
        {
            parameters.extend(value_in(row, selector).map(|value| Parameter::new(*id, value)));
        }
    }
    parameters
}

fn names_of(rows: &[Vec<Parameter>]) -> Vec<Parameter> {
    let mut names = Vec::new();
    let mut types = Vec::new();
    for parameter in rows.iter().flatten() {
        match (parameter.id, &parameter.value) {
            (MQCA_Q_NAME, Value::Text(name)) => names.push(name.clone()),
            (MQIA_Q_TYPE, Value::Integer(kind)) => types.push(*kind),
            _ => {}
        }
    }
    vec![
        Parameter::new(MQCACF_Q_NAMES, Value::Texts(names)),
        Parameter::new(MQIACF_Q_TYPES, Value::Integers(types)),
    ]
}

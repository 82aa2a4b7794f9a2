//! A PCF command as the MQSC command that does the same.

use super::selectors::{self, OPERATORS, OPTIONS, QUEUE_TYPE, Selector, quoted, stated};
use crate::{
    client::Group,
    mqi::{
        constants::*,
        pcf::{Parameter, Pcf, Value},
    },
};

/// The parameters that choose which attributes an inquiry returns.
const ATTRIBUTE_LISTS: [i32; 4] = [
    MQIACF_Q_ATTRS,
    MQIACF_Q_STATUS_ATTRS,
    MQIACF_Q_MGR_ATTRS,
    MQIACF_CONNECTION_ATTRS,
];

pub(super) struct Translation {
    pub text: String,
    pub selectors: &'static [Selector],
    /// `None` for all.
    pub wanted: Option<Vec<i32>>,
    pub is_filtered: bool,
}

struct Parameters(Vec<Parameter>);

/// The error is the reason code of the reply.
pub(super) fn translate(group: &Group, request: &Pcf) -> Result<Translation, i32> {
    let mut parameters = Parameters(request.parameters.clone());
    let (mut text, selectors) = head(group, request.header.command, &mut parameters)?;
    let is_inquiry = text.starts_with("DISPLAY");
    let mut wanted = None;
    let mut filtered = None;
    for Parameter {
        id,
        operator,
        value,
    } in &parameters.0
    {
        if is_inquiry && ATTRIBUTE_LISTS.contains(id) {
            wanted = Some(match value {
                Value::Integer(one) => vec![*one],
                Value::Integers(list) => list.clone(),
                _ => return Err(MQRCCF_CFIL_PARM_ID_ERROR),
            });
            continue;
        }
        let selector = selectors
            .iter()
            .chain(OPTIONS)
            .find(|(_, own, _)| own == id);
        let selector @ (keyword, _, form) = selector.ok_or(unknown(value))?;
        let part = match operator {
            None => stated(selector, value).ok_or(MQRCCF_ATTR_VALUE_ERROR)?,
            Some(_) if filtered.replace(*id).is_some() => return Err(MQRCCF_TOO_MANY_FILTERS),
            Some(operator) => {
                let operator = OPERATORS
                    .written(&Value::Integer(*operator))
                    .ok_or(MQRCCF_CFIF_OPERATOR_ERROR)?;
                let value = form.written(value).ok_or(MQRCCF_ATTR_VALUE_ERROR)?;
                format!("WHERE({keyword} {operator} {value})")
            }
        };
        text = format!("{text} {part}");
    }
    if is_inquiry {
        text += " ALL";
    }
    let mut wanted = wanted.filter(|list| !list.is_empty() && !list.contains(&MQIACF_ALL));
    if let Some(list) = &mut wanted {
        list.extend(filtered);
    }
    Ok(Translation {
        text,
        selectors,
        wanted,
        is_filtered: filtered.is_some(),
    })
}

/// The verb and the object, whose parameters it takes out.
fn head(
    group: &Group,
    command: i32,
    parameters: &mut Parameters,
) -> Result<(String, &'static [Selector]), i32> {
    let named = |parameters: &mut Parameters, head: &str| {
        Ok::<_, i32>(format!(
            "{head}({})",
            quoted(&parameters.name(MQCA_Q_NAME)?)
        ))
    };
    Ok(match command {
        MQCMD_INQUIRE_Q | MQCMD_INQUIRE_Q_NAMES => {
            (named(parameters, "DISPLAY QUEUE")?, selectors::QUEUE)
        }
        MQCMD_INQUIRE_Q_STATUS => (named(parameters, "DISPLAY QSTATUS")?, selectors::STATUS),
        MQCMD_RESET_Q_STATS => (named(parameters, "RESET QSTATS")?, selectors::STATISTICS),
        MQCMD_INQUIRE_Q_MGR => ("DISPLAY QMGR".to_owned(), selectors::MANAGER),
        MQCMD_PING_Q_MGR => ("DISPLAY QMGR".to_owned(), &[]),
        MQCMD_CHANGE_Q_MGR => ("ALTER QMGR".to_owned(), selectors::MANAGER),
        MQCMD_INQUIRE_CONNECTION => (connection_head(parameters)?, selectors::CONNECTION),
        MQCMD_CREATE_Q | MQCMD_COPY_Q | MQCMD_CHANGE_Q | MQCMD_DELETE_Q | MQCMD_CLEAR_Q => {
            (queue_head(group, command, parameters)?, selectors::QUEUE)
        }
        _ => return Err(MQRCCF_CFH_COMMAND_ERROR),
    })
}

/// A queue that exists needs no type or disposition stated, since a name has one definition here.
fn queue_head(group: &Group, command: i32, parameters: &mut Parameters) -> Result<String, i32> {
    let name = parameters.name(if command == MQCMD_COPY_Q {
        MQCACF_TO_Q_NAME
    } else {
        MQCA_Q_NAME
    })?;
    let (kind, is_shared) = group.with_layout(|layout| {
        let is_shared = layout
            .queues
            .get(&*name)
            .is_some_and(|queue| queue.structure().is_some());
        (layout.kind_of(&name), is_shared)
    });
    let verb = match command {
        MQCMD_CREATE_Q | MQCMD_COPY_Q => "DEFINE",
        MQCMD_CHANGE_Q => "ALTER",
        MQCMD_DELETE_Q => "DELETE",
        _ => "CLEAR",
    };
    let object = match (parameters.take(MQIA_Q_TYPE), kind) {
        (Some(stated), _) => QUEUE_TYPE.written(&stated).ok_or(MQRCCF_Q_TYPE_ERROR)?,
        (None, _) if verb == "DEFINE" => return Err(MQRCCF_PARM_COUNT_TOO_SMALL),
        (None, Some("alias")) => "QALIAS".to_owned(),
        (None, Some("model")) => "QMODEL".to_owned(),
        (None, Some("remote")) => "QREMOTE".to_owned(),
        (None, _) => "QLOCAL".to_owned(),
    };
    let is_stated = parameters
        .0
        .iter()
        .any(|parameter| parameter.id == MQIA_QSG_DISP);
    let disposition = if is_shared && verb != "DEFINE" && !is_stated {
        " QSGDISP(SHARED)"
    } else {
        ""
    };
    Ok(format!("{verb} {object}({}){disposition}", quoted(&name)))
}

fn connection_head(parameters: &mut Parameters) -> Result<String, i32> {
    match (
        parameters.take(MQBACF_CONNECTION_ID),
        parameters.take(MQBACF_GENERIC_CONNECTION_ID),
    ) {
        (Some(Value::Bytes(id)), None) if id.len() == 24 => {
            Ok(format!("DISPLAY CONN({})", hex::encode_upper(&id[16..])))
        }
        (None, Some(Value::Bytes(stem))) if stem.iter().all(|&byte| byte == 0) => {
            Ok("DISPLAY CONN(*)".to_owned())
        }
        _ => Err(MQRCCF_CONNECTION_ID_ERROR),
    }
}

fn unknown(value: &Value) -> i32 {
    match value {
        Value::Integer(_) => MQRCCF_CFIN_PARM_ID_ERROR,
        Value::Integers(_) => MQRCCF_CFIL_PARM_ID_ERROR,
        Value::Text(_) => MQRCCF_CFST_PARM_ID_ERROR,
        Value::Texts(_) => MQRCCF_CFSL_PARM_ID_ERROR,
        Value::Bytes(_) => MQRCCF_CFBS_PARM_ID_ERROR,
        _ => MQRCCF_STRUCTURE_TYPE_ERROR,
    }
}

impl Parameters {
    fn take(&mut self, id: i32) -> Option<Value> {
        let place = self
            .0
            .iter()
            .position(|parameter| parameter.id == id && parameter.operator.is_none())?;
        Some(self.0.remove(place).value)
    }

    fn name(&mut self, id: i32) -> Result<String, i32> {
        match self.take(id) {
            Some(Value::Text(name)) => Ok(name.trim_end_matches([' ', '\0']).to_owned()),
            _ => Err(MQRCCF_PARM_COUNT_TOO_SMALL),
        }
    }
}

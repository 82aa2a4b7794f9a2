//! MQINQ and MQSET. Errors are reason codes.

use super::{
    check, rows_of, run_mqsc,
    selectors::{self, Form, quoted, stated},
    value_in,
};
use crate::{
    client::{Group, Queue},
    mqi::{constants::*, pcf::Value},
};

#[derive(Default)]
pub(crate) struct Inquired {
    pub numbers: Vec<i32>,
    pub characters: Vec<u8>,
    /// Some selector is for another type of queue.
    pub has_gap: bool,
}

/// Of the queue of that name, or else of the member itself.
pub(crate) async fn inquire(
    group: &Group,
    member: &str,
    queue: Option<&str>,
    wanted: &[i32],
) -> Result<Inquired, i32> {
    let (text, table) = match queue {
        Some(name) => (
            format!("DISPLAY QUEUE({}) ALL", quoted(name)),
            selectors::QUEUE,
        ),
        None => ("DISPLAY QMGR ALL".to_owned(), selectors::MANAGER),
    };
    let rows = rows_of(group, run_mqsc(group, member, &text).await?);
    let row = rows.first().ok_or(MQRC_Q_DELETED)?;
    let mut inquired = Inquired::default();
    for id in wanted {
        let selector = table
            .iter()
            .find(|(_, own, _)| own == id)
            .ok_or(MQRC_SELECTOR_ERROR)?;
        let value = value_in(row, selector);
        inquired.has_gap |= value.is_none();
        match (value, selector.2) {
            (Some(Value::Integer(number)), _) => inquired.numbers.push(number),
            (Some(Value::Text(text)), _) => inquired.characters.extend(text.bytes()),
            (_, Form::Text(length)) => inquired.characters.extend(b"*".repeat(length)),
            _ => inquired.numbers.push(MQIAV_NOT_APPLICABLE),
        }
    }
    Ok(inquired)
}

/// `temporary` is the queue, if it is one that no command can reach.
pub(crate) async fn set(
    group: &Group,
    member: &str,
    name: &str,
    temporary: Option<&Queue>,
    settings: &[(i32, i32)],
) -> Result<(), i32> {
    let mut attributes = String::new();
    for &(id, number) in settings {
        let if_invalid = match id {
            MQIA_INHIBIT_GET | MQIA_INHIBIT_PUT => MQRC_INHIBIT_VALUE_ERROR,
            MQIA_TRIGGER_CONTROL => MQRC_TRIGGER_CONTROL_ERROR,
            _ => return Err(MQRC_SELECTOR_ERROR),
        };
        let selector = selectors::QUEUE
            .iter()
            .find(|(_, own, _)| *own == id)
            .ok_or(MQRC_SELECTOR_ERROR)?;
        attributes = format!(
            "{attributes} {}",
            stated(selector, &Value::Integer(number)).ok_or(if_invalid)?
        );
    }
    if let Some(queue) = temporary {
        let changed = queue.redefine(|definition| {
            for &(id, number) in settings {
                match id {
                    MQIA_INHIBIT_GET => definition.get = number == MQQA_GET_ALLOWED,
                    MQIA_INHIBIT_PUT => definition.put = number == MQQA_PUT_ALLOWED,
                    _ => definition.trigger = number == MQTC_ON,
                }
            }
        });
        return changed.map_err(|reason| reason.code().into());
    }
    let object = match group.with_layout(|layout| layout.kind_of(name)) {
        Some("alias") => "QALIAS",
        Some("remote") => "QREMOTE",
        _ => "QLOCAL",
    };
    let reply = run_mqsc(
        group,
        member,
        &format!("ALTER {object}({}){attributes}", quoted(name)),
    )
    .await?;
    check(&reply).map_err(|reason| match reason {
        MQRCCF_ATTR_VALUE_ERROR => MQRC_SELECTOR_ERROR,
        MQRC_UNKNOWN_OBJECT_NAME => MQRC_Q_DELETED,
        _ => MQRC_RESOURCE_PROBLEM,
    })
}

//! MQSC in the REST API's JSON form.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{admin::COMMAND_FAILED, mqsc_text, refusal::Refusal};
use crate::{
    admin::{Outcome, Reply, Said},
    formats::mqsc::{ObjectionKind, write::Shown},
    model::reason::Reason,
    server::access::NOT_AUTHORIZED,
};

/// Keywords that MQSC writes bare, each with a `NO` form. JSON gives them a yes or a no.
const FLAGS: [&str; 5] = ["REPLACE", "PURGE", "SHARE", "TRIGGER", "HARDENBO"];
/// MQRCCF_OBJECT_ALREADY_EXISTS.
const ALREADY_EXISTS: u16 = 4001;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Request {
    command: String,
    qualifier: String,
    name: Option<String>,
    parameters: Option<Map<String, Value>>,
    response_parameters: Option<Vec<String>>,
}

impl Request {
    fn is_display(&self) -> bool {
        ["DISPLAY", "DIS"]
            .iter()
            .any(|verb| verb.eq_ignore_ascii_case(&self.command))
    }

    /// Keywords are checked and values quoted, so no text can add to the command.
    pub fn to_command(&self) -> Result<String, Refusal> {
        let mut object = keyword(&self.qualifier)?;
        if let Some(name) = self.name.as_deref().or(self.is_display().then_some("*"))
            && !matches!(&*object, "QMGR" | "GROUP")
        {
            object += &format!("({})", quoted(name));
        }
        let parameters = self
            .parameters
            .iter()
            .flatten()
            .map(|(name, value)| parameter(&keyword(name)?, value));
        let shown = self
            .response_parameters
            .iter()
            .flatten()
            .filter(|_| self.is_display())
            .map(|name| keyword(name));
        let words = [keyword(&self.command), Ok(object)]
            .into_iter()
            .chain(parameters)
            .chain(shown);
        Ok(words.collect::<Result<Vec<_>, _>>()?.join(" "))
    }

    /// The items of the response, and whether the command succeeded.
    pub fn items(&self, reply: &Reply) -> (Vec<Value>, bool) {
        let object = |said: &Said| {
            let Said::Object(_, member, row) = said else {
                return None;
            };
            let parameters: Value = row
                .iter()
                .map(|(name, shown)| (key_of(name), value_of(shown)))
                .collect();
            Some(
                json!({"completionCode": 0, "reasonCode": 0, "sourceQmgr": member, "parameters": parameters}),
            )
        };
        let objects: Vec<_> = reply.messages.iter().filter_map(object).collect();
        let reason = match (reply.outcome(), reply.cause) {
            (Outcome::Done, _) if !objects.is_empty() => return (objects, true),
            (Outcome::Done | Outcome::PassedOver, _) if !self.is_display() => 0,
            // Clients take any successful item for an object that exists.
            (Outcome::Done | Outcome::PassedOver, _) | (_, Some(ObjectionKind::NotFound)) => {
                Reason::UnknownObjectName.code()
            }
            (Outcome::Forbidden, _) => NOT_AUTHORIZED,
            (_, Some(ObjectionKind::Exists)) => ALREADY_EXISTS,
            _ => COMMAND_FAILED,
        };
        let lines: Vec<_> = reply
            .messages
            .iter()
            .map(|said| mqsc_text::line(said, &reply.member))
            .collect();
        let completion = match reply.outcome() {
            _ if reason != 0 => 2,
            Outcome::PassedOver => 1,
            _ => 0,
        };
        (
            vec![json!({"completionCode": completion, "reasonCode": reason, "message": lines})],
            reason == 0,
        )
    }
}

fn keyword(word: &str) -> Result<String, Refusal> {
    match !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        true => Ok(word.to_ascii_uppercase()),
        false => Err(Refusal::bad(format_args!(
            "\"{word:.100}\" is not an MQSC keyword"
        ))),
    }
}

fn quoted(text: &str) -> String {
    format!(
        "'{}'",
        if text.is_empty() {
            " ".to_owned()
        } else {
            text.replace('\'', "''")
        }
    )
}

fn parameter(name: &str, value: &Value) -> Result<String, Refusal> {
    let bad = |remedy| {
        Refusal::bad(format_args!(
            "{name} cannot be {:.100}: {remedy}",
            value.to_string()
        ))
    };
    let item = |value: &Value| match value {
        Value::String(text) => Ok(quoted(text)),
        Value::Number(number) => Ok(number.to_string()),
        Value::Bool(yes) => Ok(if *yes { "YES" } else { "NO" }.to_owned()),
        _ => Err(bad("use text, a number or a list of them")),
    };
    let plain = name.strip_prefix("NO").unwrap_or(name);
    if FLAGS.contains(&plain) || name == "FORCE" {
        let is_yes = match item(value)?
            .trim_matches('\'')
            .to_ascii_uppercase()
            .as_str()
        {
            "YES" => true,
            "NO" => false,
            _ => return Err(bad("use yes or no")),
        };
        return Ok(match is_yes == (plain == name) {
            true => plain.to_owned(),
            false if name == "FORCE" => String::new(),
            false => format!("NO{plain}"),
        });
    }
    let written = match value {
        Value::String(clause) if name == "WHERE" => {
            filter(clause).ok_or_else(|| bad("write it as CURDEPTH GT 0"))?
        }
        Value::Array(items) => items
            .iter()
            .map(item)
            .collect::<Result<Vec<_>, _>>()?
            .join(","),
        single => item(single)?,
    };
    Ok(format!("{name}({written})"))
}

fn filter(clause: &str) -> Option<String> {
    let (attribute, rest) = clause.trim().split_once(' ')?;
    let (operator, value) = rest.trim_start().split_once(' ')?;
    let unquoted = value
        .trim_start()
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''));
    let value = unquoted.map_or(value.trim_start().to_ascii_uppercase(), |text| {
        text.replace("''", "'")
    });
    Some(format!(
        "{} {} {}",
        keyword(attribute).ok()?,
        keyword(operator).ok()?,
        quoted(&value)
    ))
}

/// Clients know a queue's status by the queue's name, as on other platforms.
fn key_of(keyword: &str) -> String {
    if keyword == "QSTATUS" {
        "queue".to_owned()
    } else {
        keyword.to_lowercase()
    }
}

fn value_of(shown: &Shown) -> Value {
    match shown {
        Shown::Number(number) => json!(number),
        Shown::Word(text) | Shown::Text(text) => json!(text),
        Shown::Flag(word) => json!(if word.starts_with("NO") { "NO" } else { "YES" }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(request: Value) -> Result<String, String> {
        serde_json::from_value::<Request>(request)
            .unwrap()
            .to_command()
            .map_err(|refusal| refusal.text)
    }

    #[test]
    fn flags_lists_and_filters_become_mqsc() {
        let parameters = json!({"descr": "it's') PUT(DISABLED", "maxdepth": 5, "noshare": "no", "REPLACE": "NO"});
        assert_eq!(
            command(json!({"command": "define", "qualifier": "qlocal", "name": "a.b", "parameters": parameters}))
                .unwrap(),
            "DEFINE QLOCAL('a.b') NOREPLACE DESCR('it''s'') PUT(DISABLED') MAXDEPTH(5) SHARE"
        );
        let filtered = json!({"command": "DISPLAY", "qualifier": "QL", "parameters": {"WHERE": "curdepth gt 0"}, "responseParameters": ["all"]});
        assert_eq!(
            command(filtered).unwrap(),
            "DISPLAY QL('*') WHERE(CURDEPTH GT '0') ALL"
        );
        assert!(
            command(json!({"command": "DISPLAY", "qualifier": "QL(A) X"}))
                .unwrap_err()
                .contains("not an MQSC keyword")
        );
    }
}

//! A command's parameters as the attributes of a definition.

use super::{
    Objection,
    ObjectionKind::{Syntax, UnknownKeyword},
    command::Parameter,
};
use crate::{
    formats::diagnostic::suggest,
    model::attribute::{Attribute, Attributes, Home, Kind, Value},
};

/// Whether the keyword is an attribute's, or one slip of the finger from it.
pub(super) fn is_like_one_of<D: Attributes>(keyword: &str) -> bool {
    let keyword = keyword.to_ascii_lowercase();
    D::ATTRIBUTES
        .iter()
        .any(|attribute| strsim::damerau_levenshtein(attribute.name, &keyword) <= 1)
}

pub(super) fn attribute_for<D: Attributes>(
    parameter: &Parameter,
) -> Result<(usize, &'static Attribute<D>), Objection> {
    let Parameter {
        keyword, offset, ..
    } = *parameter;
    let is_named = |attribute: &Attribute<D>| {
        attribute.name.eq_ignore_ascii_case(keyword)
            || attribute.flags().is_some_and(|[_, off]| off == keyword)
    };
    let in_mqsc = |attribute: &&Attribute<D>| matches!(attribute.home, Home::Mqsc | Home::Level5);
    match D::ATTRIBUTES
        .iter()
        .enumerate()
        .find(|(_, attribute)| is_named(attribute))
    {
        Some((place, attribute)) if in_mqsc(&attribute) => Ok((place, attribute)),
        Some(_) => Err(Syntax.at(
            offset,
            format!("{keyword} is not an MQSC attribute"),
            "state it in the CFRM policy or the scenario",
        )),
        None => {
            let known: Vec<_> = D::ATTRIBUTES
                .iter()
                .filter(in_mqsc)
                .map(|attribute| attribute.name.to_uppercase())
                .collect();
            let kind = if is_like_one_of::<D>(keyword)
                || matches!(keyword, "LIKE" | "REPLACE" | "NOREPLACE" | "QSGDISP")
            {
                Syntax
            } else {
                UnknownKeyword
            };
            Err(kind.at(
                offset,
                format!("{keyword} does not belong in this command"),
                suggest(keyword, known.iter().map(String::as_str)),
            ))
        }
    }
}

pub(super) fn value_of<D>(
    parameter: &Parameter,
    attribute: &Attribute<D>,
) -> Result<Value, Objection> {
    if let Some([on, _]) = attribute.flags() {
        return parameter
            .value
            .map_or(Ok(Value::Switch(parameter.keyword == on)), |_| {
                Err(parameter.bad("write it without a value"))
            });
    }
    let text = parameter.text()?;
    Ok(match attribute.kind {
        Kind::Switch { on, off } => Value::Switch(parameter.word(&[on, off])? == on),
        Kind::NumberOr { unset, .. } if text == unset => Value::Unset,
        // Any other text is out of every range, and so gets the range for its remedy.
        Kind::Number { .. } | Kind::NumberOr { .. } => {
            Value::Number(text.parse().unwrap_or(u64::MAX))
        }
        Kind::Size { .. } if text == "0" => Value::Text("0K".to_owned()),
        Kind::Size { .. } | Kind::Text { .. } | Kind::Word => Value::Text(text.into_owned()),
    })
}

pub(super) fn in_mqsc_terms<D>(attribute: &Attribute<D>, remedy: String) -> String {
    match attribute.kind {
        Kind::Size { most, .. } => format!("use a size from 0K to {}K", most >> 10),
        _ => remedy,
    }
}

/// MQSC reaches neither the CFRM policy nor plexq's own attributes, so neither LIKE nor REPLACE changes them.
pub(super) fn keep_what_mqsc_cannot_set<D: Attributes>(new: &mut D, old: Option<&D>) {
    let default = D::ibm_default();
    for attribute in D::ATTRIBUTES
        .iter()
        .filter(|attribute| matches!(attribute.home, Home::Policy | Home::Own))
    {
        let _same_type = (attribute.store)(new, (attribute.get)(old.unwrap_or(&default)));
    }
}

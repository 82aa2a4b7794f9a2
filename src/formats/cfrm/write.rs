//! Clauses and STRUCTURE statements, written from definitions.

use crate::model::{
    definition::{AdminDefinition, Duplex, MAX_PREFLIST, StructureDefinition},
    layout::Layout,
    space::admin_bytes,
    units::{KIB, MIB},
};

pub(super) const INDENT: &str = "            ";
/// The characters of a list that fit on a line beside the longest keyword.
const LIST_CHARS: usize = 40;
const USUAL_THRESHOLD: u8 = 80;

/// Only the attributes that a policy holds mean anything.
pub(super) fn admin_as_structure(admin: &AdminDefinition, members: usize) -> StructureDefinition {
    StructureDefinition {
        size: admin.size.unwrap_or(admin_bytes(members)),
        preflist: admin.preflist.clone(),
        duplex: admin.duplex,
        ..StructureDefinition::non_recoverable()
    }
}

/// Each keyword with its values. A default is left out.
pub(super) fn clauses(
    definition: &StructureDefinition,
    layout: &Layout,
) -> Vec<(&'static str, Vec<String>)> {
    let mut clauses = vec![("SIZE", vec![size(definition.size)])];
    if let Some(bytes) = definition.initsize {
        clauses.push(("INITSIZE", vec![size(bytes)]));
    }
    clauses.push(("PREFLIST", preflist(definition, layout)));
    if definition.allowautoalt {
        clauses.push(("ALLOWAUTOALT", vec!["YES".to_owned()]));
    }
    if definition.fullthreshold != USUAL_THRESHOLD {
        clauses.push(("FULLTHRESHOLD", vec![definition.fullthreshold.to_string()]));
    }
    if definition.duplex != Duplex::Disabled {
        clauses.push(("DUPLEX", vec![duplex(definition.duplex).to_owned()]));
    }
    clauses
}

pub(super) fn statement(name: &str, clauses: &[(&str, Vec<String>)]) -> String {
    let mut text = format!("  STRUCTURE NAME({name})\n");
    for (keyword, values) in clauses {
        text += &format!("{INDENT}{}\n", clause(keyword, values));
    }
    text
}

/// A structure that lists none may use any.
pub(super) fn preflist(definition: &StructureDefinition, layout: &Layout) -> Vec<String> {
    if definition.preflist.is_empty() {
        layout
            .facilities
            .keys()
            .take(MAX_PREFLIST)
            .map(ToString::to_string)
            .collect()
    } else {
        definition
            .preflist
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}

pub(super) fn duplex(duplex: Duplex) -> &'static str {
    match duplex {
        Duplex::Enabled => "ENABLED",
        Duplex::Allowed => "ALLOWED",
        _ => "DISABLED",
    }
}

pub(super) fn size(bytes: u64) -> String {
    if bytes.is_multiple_of(MIB) {
        format!("{}M", bytes / MIB)
    } else {
        format!("{}K", bytes.div_ceil(KIB))
    }
}

/// A long list takes several lines.
pub(super) fn clause(keyword: &str, values: &[String]) -> String {
    let widest = values.iter().map(String::len).max().unwrap_or(0);
    let lines: Vec<_> = values
        .chunks((LIST_CHARS / (widest + 1)).max(1))
        .map(|line| line.join(","))
        .collect();
    format!("{keyword}({})", lines.join(&format!(",\n{INDENT}")))
}

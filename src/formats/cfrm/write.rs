//! STRUCTURE statements, to go into a site's policy beside its CF statements.

use super::{ADMIN, GROUP_CHARS};
use crate::model::{
    definition::{Duplex, MAX_PREFLIST, StructureDefinition},
    layout::Layout,
    name::{FacilityName, GroupName},
    space::admin_bytes,
    units::{KIB, MIB},
};

const INDENT: &str = "\n            ";

/// For the admin structure and every other.
pub(crate) fn policy(group: &GroupName, members: usize, layout: &Layout) -> String {
    let (size, preflist) = (layout.admin.size.unwrap_or(admin_bytes(members)), layout.admin.preflist.clone());
    let admin = structure(
        group,
        ADMIN,
        &StructureDefinition { size, preflist, ..StructureDefinition::non_recoverable() },
        layout,
    );
    admin
        + &layout
            .structures
            .iter()
            .map(|(name, definition)| structure(group, name, definition, layout))
            .collect::<String>()
}

pub(crate) fn structure(group: &GroupName, name: &str, definition: &StructureDefinition, layout: &Layout) -> String {
    let size = |bytes: u64| {
        if bytes.is_multiple_of(MIB) { format!("{}M", bytes / MIB) } else { format!("{}K", bytes.div_ceil(KIB)) }
    };
    let unlisted = layout.facilities.keys().filter(|_| definition.preflist.is_empty()).take(MAX_PREFLIST);
    let facilities: Vec<_> = definition.preflist.iter().chain(unlisted).map(FacilityName::to_string).collect();
    let clauses = [
        Some(format!("SIZE({})", size(definition.size))),
        definition.initsize.map(|bytes| format!("INITSIZE({})", size(bytes))),
        Some(format!(
            "PREFLIST({})",
            facilities.chunks(4).map(|line| line.join(",")).collect::<Vec<_>>().join(&format!(",{INDENT}"))
        )),
        definition.allowautoalt.then(|| "ALLOWAUTOALT(YES)".to_owned()),
        (definition.fullthreshold != 80).then(|| format!("FULLTHRESHOLD({})", definition.fullthreshold)),
        (definition.duplex != Duplex::Disabled)
            .then(|| format!("DUPLEX({})", if definition.duplex == Duplex::Enabled { "ENABLED" } else { "ALLOWED" })),
    ];
    format!(
        "  STRUCTURE NAME({group:@<GROUP_CHARS$}{name}){INDENT}{}\n",
        clauses.into_iter().flatten().collect::<Vec<_>>().join(INDENT)
    )
}

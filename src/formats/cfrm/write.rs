//! STRUCTURE statements, to go into a site's policy beside its CF statements.

use super::{ADMIN, GROUP_CHARS, Statements};
use crate::model::{
    definition::{Duplex, MAX_PREFLIST, StructureDefinition},
    layout::Layout,
    name::GroupName,
    space::admin_bytes,
    units::{KIB, MIB},
};

const INDENT: &str = "\n            ";
/// Indented, since in column 1 a comment would end a job's input.
const UNREAD: &str = "  /* Keep any other keywords that your policy has for these. */\n";
/// The characters of a list that fit on a line beside the longest keyword.
const LIST_CHARS: usize = 40;

/// A layout's policy.
#[derive(Clone, Copy)]
pub(crate) struct Policy<'a> {
    pub group: &'a GroupName,
    pub members: usize,
    pub layout: &'a Layout,
    /// The site's own, whose other keywords are kept.
    pub stated: &'a Statements,
}

impl Policy<'_> {
    /// Each structure's name with its statement, the admin structure first.
    pub fn statements(self) -> Vec<(String, String)> {
        let stated = self.stated.get(ADMIN).map(|stated| stated.policy.clone());
        let size = self.layout.admin.size.unwrap_or(admin_bytes(self.members));
        let mut admin = stated.unwrap_or(StructureDefinition {
            size,
            ..StructureDefinition::non_recoverable()
        });
        admin.preflist.clone_from(&self.layout.admin.preflist);
        admin.duplex = self.layout.admin.duplex;
        // A layout knows only the size that it starts with.
        if admin.starting_size() != size {
            (admin.size, admin.initsize) =
                (admin.size.max(size), (admin.size > size).then_some(size));
        }
        let all = [(ADMIN, &admin)].into_iter().chain(
            self.layout
                .structures
                .iter()
                .map(|(name, one)| (&**name, one)),
        );
        all.map(|(name, definition)| (name.to_owned(), self.statement(name, definition)))
            .collect()
    }

    /// What to put before the statements, if the site's own were not there to read.
    pub fn caution(self) -> &'static str {
        if self.stated.is_empty() { UNREAD } else { "" }
    }

    pub fn statement(self, name: &str, definition: &StructureDefinition) -> String {
        let unlisted = self
            .layout
            .facilities
            .keys()
            .filter(|_| definition.preflist.is_empty())
            .take(MAX_PREFLIST);
        let facilities: Vec<_> = definition
            .preflist
            .iter()
            .chain(unlisted)
            .map(ToString::to_string)
            .collect();
        let stated = self.stated.get(name);
        let minsize = stated.and_then(|stated| stated.minsize);
        let start = definition.starting_size();
        let had_initsize = stated.is_some_and(|stated| stated.policy.initsize.is_some());
        let clauses = [
            Some(size("SIZE", definition.size)),
            definition.initsize.map(|bytes| size("INITSIZE", bytes)),
            (had_initsize && definition.initsize.is_none())
                .then(|| "/* No INITSIZE: it must start at SIZE. */".to_owned()),
            minsize.map(|bytes| size("MINSIZE", bytes.min(start))),
            (minsize > Some(start))
                .then(|| "/* MINSIZE is lowered to the starting size. */".to_owned()),
            Some(list("PREFLIST", &facilities)),
            definition
                .allowautoalt
                .then(|| "ALLOWAUTOALT(YES)".to_owned()),
            (definition.fullthreshold != 80)
                .then(|| format!("FULLTHRESHOLD({})", definition.fullthreshold)),
            (definition.duplex != Duplex::Disabled).then(|| {
                format!(
                    "DUPLEX({})",
                    if definition.duplex == Duplex::Enabled {
                        "ENABLED"
                    } else {
                        "ALLOWED"
                    }
                )
            }),
        ];
        let others = stated
            .iter()
            .flat_map(|stated| &stated.others)
            .map(|(keyword, values)| list(keyword, values));
        let clauses: Vec<_> = clauses.into_iter().flatten().chain(others).collect();
        format!(
            "  STRUCTURE NAME({:@<GROUP_CHARS$}{name}){INDENT}{}\n",
            self.group,
            clauses.join(INDENT)
        )
    }
}

fn size(keyword: &str, bytes: u64) -> String {
    match bytes.is_multiple_of(MIB) {
        true => format!("{keyword}({}M)", bytes / MIB),
        false => format!("{keyword}({}K)", bytes.div_ceil(KIB)),
    }
}

fn list(keyword: &str, values: &[String]) -> String {
    let widest = values.iter().map(String::len).max().unwrap_or(0);
    let lines: Vec<_> = values
        .chunks((LIST_CHARS / (widest + 1)).max(1))
        .map(|line| line.join(","))
        .collect();
    format!("{keyword}({})", lines.join(&format!(",{INDENT}")))
}

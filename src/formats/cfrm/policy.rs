//! A site's policy as it was written, and the same with only some keywords changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{
    GROUP_CHARS, kibibytes_by_default,
    splice::{self, Splice},
    syntax::{self, Statement},
    write,
};
use crate::{
    formats::{diagnostic::Origin, jcl::without_sequence_number},
    model::{
        definition::{LEAST_STRUCTURE_BYTES, StructureDefinition},
        layout::Layout,
        name::{ADMIN_STRUCTURE, GroupName, StructureName},
    },
};

/// Indented, since in column 1 a comment would end a job's input.
const UNREAD: &str = "  /* Keep any other keywords that your policy has for these. */\n";

#[derive(Debug)]
pub(crate) struct Policy {
    text: String,
    group: GroupName,
    /// What each of the group's statements says, by the name without the group.
    stated: BTreeMap<String, StructureDefinition>,
}

/// One keyword of a CFRM policy that is new or has a new value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PolicyChange {
    /// The structure's name in the policy, which starts with the group's.
    pub structure: String,
    /// Such as `SIZE`.
    pub keyword: String,
    /// Its value as it was written, or `None` if the statement did not have it.
    pub from: Option<String>,
    /// Its new value.
    pub to: String,
    /// Whether it is a size that becomes smaller.
    pub is_cut: bool,
    /// Whether the whole statement is new.
    pub is_new_structure: bool,
}

pub(crate) struct Edited {
    pub text: String,
    /// From the old text to the new, in the unified form. It is empty if nothing changed.
    pub diff: String,
    pub changes: Vec<PolicyChange>,
}

/// The edits of one statement.
struct StatementEdit<'a> {
    statement: &'a Statement,
    values: Vec<(&'static str, Vec<String>)>,
}

impl Policy {
    pub(super) fn new(
        text: String,
        group: GroupName,
        stated: BTreeMap<String, StructureDefinition>,
    ) -> Self {
        Self {
            text,
            group,
            stated,
        }
    }

    /// Statements for a layout whose site has given no policy.
    pub fn assumed(group: &GroupName, members: usize, layout: &Layout) -> Self {
        let mut policy = Self::new(UNREAD.to_owned(), group.clone(), BTreeMap::new());
        for (name, definition) in structures_of(layout, members) {
            policy.text += &write::statement(
                &policy.full_name(&name),
                &write::clauses(&definition, layout),
            );
            policy.stated.insert(name, definition);
        }
        policy
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn group(&self) -> &GroupName {
        &self.group
    }

    /// Its own name, unless the text is only a fragment.
    pub fn name(&self) -> Option<String> {
        let (statements, _) = syntax::parse(&Origin::file("policy"), &self.text);
        let last = statements
            .iter()
            .rfind(|statement| statement.kind == "POLICY")?;
        Some(last.name().to_owned()).filter(|name| !name.is_empty())
    }

    pub fn full_name(&self, structure: &str) -> String {
        format!("{:@<GROUP_CHARS$}{structure}", self.group)
    }

    /// Gives a structure the size and the places of its statement. Says whether it has one.
    pub fn apply_to(&self, name: &str, structure: &mut StructureDefinition) -> bool {
        let Some(stated) = self.stated.get(name) else {
            return false;
        };
        structure.size = stated.size.max(LEAST_STRUCTURE_BYTES);
        structure.initsize = stated.initsize.map(|size| size.max(LEAST_STRUCTURE_BYTES));
        structure.preflist.clone_from(&stated.preflist);
        structure.allowautoalt = stated.allowautoalt;
        structure.fullthreshold = stated.fullthreshold;
        structure.duplex = stated.duplex;
        true
    }

    /// Changes the keywords in which the layouts differ, and whichever others must change with them to stay valid.
    /// Each layout comes with its number of members. `origins` says where each new structure's queues come from.
    pub fn edited(
        &self,
        before: (&Layout, usize),
        after: (&Layout, usize),
        origins: &BTreeMap<StructureName, BTreeSet<StructureName>>,
    ) -> Edited {
        let statements = self.own_statements(&self.text);
        let end = statements.iter().map(|statement| statement.span.end).max();
        let old = structures_of(before.0, before.1);
        let mut splices = Vec::new();
        let mut changes = Vec::new();
        let mut added = String::new();
        for (name, new) in structures_of(after.0, after.1) {
            let full_name = self.full_name(&name);
            let old = old.get(&name);
            let mut clauses = write::clauses(&new, after.0);
            if old.is_some_and(|old| write::clauses(old, before.0) == clauses) {
                continue;
            }
            let Some(statement) = statements
                .iter()
                .find(|statement| statement.name() == full_name)
            else {
                let origins = origins.get(name.as_str()).into_iter().flatten();
                let origins: Vec<_> = origins.map(|origin| self.full_name(origin)).collect();
                clauses.extend(inherited(&statements, &origins));
                added += &write::statement(&full_name, &clauses);
                changes.extend(clauses.into_iter().map(|(keyword, values)| PolicyChange {
                    structure: full_name.clone(),
                    keyword: keyword.to_owned(),
                    to: values.join(","),
                    is_new_structure: true,
                    ..PolicyChange::default()
                }));
                continue;
            };
            let mut edit = StatementEdit {
                statement,
                values: Vec::new(),
            };
            let old = old.or(self.stated.get(&name)).unwrap_or(&new);
            edit.resize(old, &new, name == ADMIN_STRUCTURE);
            edit.place(old, &new, [before.0, after.0]);
            edit.finish(&self.text, &mut splices, &mut changes);
        }
        if !added.is_empty() {
            splices.push(Splice::Add(
                end.unwrap_or(self.text.trim_end().len()),
                added,
            ));
        }
        let text = splice::apply(&self.text, splices, write::INDENT);
        let diff = similar::TextDiff::from_lines(&self.text, &text);
        let diff = diff
            .unified_diff()
            .context_radius(4)
            .header("today.cfrm", "proposed.cfrm")
            .to_string();
        Edited {
            text,
            diff,
            changes,
        }
    }

    /// The statements of those structures, by their full names, as they stand in an edited text.
    pub fn statements_in(&self, text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
        let mut shown = String::new();
        for statement in self
            .own_statements(text)
            .iter()
            .filter(|one| is_wanted(one.name()))
        {
            let lines = text[statement.span.clone()]
                .split(['\n', '\r'])
                .filter(|line| !line.is_empty());
            shown += "  ";
            for line in lines {
                shown += without_sequence_number(line.trim_end());
                shown.push('\n');
            }
        }
        if self.text.starts_with(UNREAD) && !shown.is_empty() {
            shown.insert_str(0, UNREAD);
        }
        shown
    }

    /// The group's, in the last policy that the text defines.
    fn own_statements(&self, text: &str) -> Vec<Statement> {
        let (mut statements, _) = syntax::parse(&Origin::file("policy"), text);
        let last_policy = statements
            .iter()
            .rposition(|statement| statement.kind == "POLICY");
        statements.drain(..last_policy.unwrap_or(0));
        let prefix = self.full_name("");
        statements.retain(|statement| {
            statement.kind == "STRUCTURE" && statement.name().starts_with(&prefix)
        });
        statements
    }
}

/// The keywords that plexq does not model and that a queue should keep when it moves. Encryption wins over none.
fn inherited(statements: &[Statement], origins: &[String]) -> Vec<(&'static str, Vec<String>)> {
    let mut clauses = Vec::new();
    for keyword in [
        "ENCRYPT",
        "ENFORCEORDER",
        "REBUILDPERCENT",
        "RECPRTY",
        "ALLOWREALLOCATE",
    ] {
        let stated = statements
            .iter()
            .filter(|statement| origins.iter().any(|name| name == statement.name()))
            .filter_map(|statement| statement.clause(keyword));
        let values = stated.map(|clause| clause.values.clone()).max();
        clauses.extend(values.map(|values| (keyword, values)));
    }
    clauses
}

/// With the admin structure.
fn structures_of(layout: &Layout, members: usize) -> BTreeMap<String, StructureDefinition> {
    let own = layout
        .structures
        .iter()
        .map(|(name, one)| (name.to_string(), one.clone()));
    own.chain([(
        ADMIN_STRUCTURE.to_owned(),
        write::admin_as_structure(&layout.admin, members),
    )])
    .collect()
}

impl StatementEdit<'_> {
    fn stated_size(&self, keyword: &str) -> Option<u64> {
        kibibytes_by_default(&self.statement.clause(keyword)?.values)
    }

    /// MINSIZE may not be above INITSIZE, nor that above SIZE.
    fn resize(&mut self, old: &StructureDefinition, new: &StructureDefinition, is_admin: bool) {
        if (old.size, old.starting_size()) == (new.size, new.starting_size()) {
            return;
        }
        let mut size = new.size;
        if is_admin || old.size == new.size {
            // A layout knows only how much of the admin structure it can count on.
            size = size.max(self.stated_size("SIZE").unwrap_or(0));
        }
        let start = new.starting_size();
        self.set_size("SIZE", size);
        if self.stated_size("INITSIZE").is_some() || start < size && !is_admin {
            self.set_size("INITSIZE", start);
        }
        if self.stated_size("MINSIZE") > Some(start) {
            self.set_size("MINSIZE", start);
        }
    }

    fn set_size(&mut self, keyword: &'static str, bytes: u64) {
        if self.stated_size(keyword) != Some(bytes) {
            self.values.push((keyword, vec![write::size(bytes)]));
        }
    }

    fn place(
        &mut self,
        old: &StructureDefinition,
        new: &StructureDefinition,
        layouts: [&Layout; 2],
    ) {
        let preflist = write::preflist(new, layouts[1]);
        if preflist != write::preflist(old, layouts[0]) {
            self.values.push(("PREFLIST", preflist));
        }
        if old.duplex != new.duplex {
            // Options such as CROSSSITE follow the first value.
            let stated = self.statement.clause("DUPLEX");
            let options = stated
                .into_iter()
                .flat_map(|clause| clause.values.iter().skip(1).cloned());
            let values = [write::duplex(new.duplex).to_owned()]
                .into_iter()
                .chain(options);
            self.values.push(("DUPLEX", values.collect()));
        }
    }

    fn finish(self, text: &str, splices: &mut Vec<Splice>, changes: &mut Vec<PolicyChange>) {
        let indent = indent_of_last_line(text, self.statement);
        for (keyword, values) in &self.values {
            let stated = self.statement.clause(keyword);
            if stated.is_some_and(|stated| stated.values == *values) {
                continue;
            }
            let clause = write::clause(keyword, values);
            splices.push(match stated {
                Some(stated) => Splice::Replace(stated.span.clone(), clause),
                None => Splice::Add(self.statement.span.end, format!("{indent}{clause}")),
            });
            let was = self
                .stated_size(keyword)
                .or(self.stated_size("SIZE").filter(|_| *keyword == "INITSIZE"));
            changes.push(PolicyChange {
                structure: self.statement.name().to_owned(),
                keyword: (*keyword).to_owned(),
                from: stated.map(|stated| stated.values.join(",")),
                to: values.join(","),
                is_cut: kibibytes_by_default(values).is_some_and(|size| Some(size) < was),
                is_new_structure: false,
            });
        }
    }
}

/// For a clause that is added: as the statement's own continuation lines, if it has any.
fn indent_of_last_line<'a>(text: &'a str, statement: &Statement) -> &'a str {
    let Some((_, line)) = text[statement.span.clone()].rsplit_once(['\n', '\r']) else {
        return write::INDENT;
    };
    let blanks = line.len() - line.trim_start_matches(' ').len();
    &line[..blanks.min(write::INDENT.len())]
}

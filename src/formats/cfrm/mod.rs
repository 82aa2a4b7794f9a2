//! CFRM policies, as IXCMIAPU takes them: what they say of one group's structures.

mod policy;
mod report;
mod splice;
mod syntax;
#[cfg(test)]
mod tests;
mod write;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use bytesize::ByteSize;

pub use self::policy::PolicyChange;
use self::syntax::{Clause, Statement};
pub(crate) use self::{policy::Policy, syntax::is_policy};
use super::{
    definitions::Definitions,
    diagnostic::{Diagnostic, Origin, suggest},
    finding::{Code, Finding},
    listing,
};
use crate::model::{
    attribute::{Attributes, Value},
    definition::{
        AdminDefinition, FacilityDefinition, LEAST_STRUCTURE_BYTES, MAX_PREFLIST,
        StructureDefinition,
    },
    layout::MAX_FACILITIES,
    name::{ADMIN_STRUCTURE, FacilityName, GroupName, StructureName},
    units::parse_size,
};

pub(crate) const GROUP_CHARS: usize = 4;
const KEYWORDS: [&str; 8] = [
    "NAME",
    "SIZE",
    "INITSIZE",
    "MINSIZE",
    "PREFLIST",
    "ALLOWAUTOALT",
    "FULLTHRESHOLD",
    "DUPLEX",
];
const INERT_KEYWORDS: [&str; 9] = [
    "REBUILDPERCENT",
    "RECPRTY",
    "ENFORCEORDER",
    "ALLOWREALLOCATE",
    "ENCRYPT",
    "SUBNOTIFYDELAY",
    "LISTNOTIFYDELAY",
    "KEYRNOTIFYDELAY",
    "SCMALGORITHM",
];

impl Definitions {
    /// Sizes and places the structures that are defined so far. Without a `group`, the policy must make plain which
    /// is meant. Returns the group.
    pub fn read_policy(
        &mut self,
        name: &str,
        text: &str,
        group: Option<&GroupName>,
    ) -> Option<GroupName> {
        let file = Origin::file(name);
        let from_report = report::as_input(text);
        let text = from_report.as_deref().unwrap_or(text);
        if let Some(fault) = listing::mistaken(&file, text) {
            self.report((&fault).into());
            return None;
        }
        let (mut statements, faults) = syntax::parse(&file, text);
        for fault in faults.iter() {
            self.report(syntax_finding(fault));
        }
        let policies: Vec<_> = (0..statements.len())
            .filter(|&place| statements[place].kind == "POLICY")
            .collect();
        if let [.., _, last] = policies[..] {
            let message = format!("this file defines {} policies", policies.len());
            let remedy = "keep only the active one";
            self.report(Code::Ignored.at(
                &statements[last].at,
                message,
                "plexq reads only this, the last",
                remedy,
            ));
            statements.drain(..last);
        }
        let group = self
            .choose_group(&file, &statements, group)
            .map_err(|fault| self.report((&fault).into()))
            .ok()?;
        let prefix = format!("{group:@<GROUP_CHARS$}");
        let mut listed = BTreeSet::new();
        let mut used = BTreeSet::new();
        let mut stated = BTreeMap::new();
        for statement in statements
            .iter()
            .filter(|statement| statement.kind == "STRUCTURE")
        {
            match statement
                .name()
                .strip_prefix(&prefix)
                .filter(|own| *own == ADMIN_STRUCTURE || own.parse::<StructureName>().is_ok())
            {
                Some(own) if !listed.insert(own) => {
                    self.report(syntax_finding(&statement.at.fault(
                        format!("structure {prefix}{own} is in the policy twice"),
                        "remove one",
                    )));
                }
                Some(own) => used.extend(self.take_structure(own, statement, &mut stated)),
                None => {
                    *self
                        .passed_over
                        .entry("other structures in the policy".to_owned())
                        .or_default() += 1
                }
            }
        }
        self.take_facilities(&statements, used);
        if !listed.contains(ADMIN_STRUCTURE) {
            let message = format!("the policy has no {prefix}{ADMIN_STRUCTURE}");
            self.report(Code::NotInPolicy.at(
                &file,
                message,
                "no member can join the group",
                "add a STRUCTURE statement for it",
            ));
        }
        self.policy = Some(file);
        let kept = match &from_report {
            Some(input) => input
                .split_inclusive('\n')
                .filter(|line| *line != "\n")
                .collect(),
            None => text.to_owned(),
        };
        self.written_policy = Some(Arc::new(Policy::new(kept, group.clone(), stated)));
        Some(group)
    }

    /// MQ's structures are named for their group, and every group has an admin structure.
    fn choose_group(
        &self,
        file: &Origin,
        statements: &[Statement],
        stated: Option<&GroupName>,
    ) -> Result<GroupName, Diagnostic> {
        let names = statements
            .iter()
            .filter(|statement| statement.kind == "STRUCTURE")
            .filter_map(|statement| statement.name().split_at_checked(GROUP_CHARS));
        let mut groups = BTreeMap::<GroupName, usize>::new();
        for (prefix, own) in names
            .filter(|(_, own)| *own == ADMIN_STRUCTURE || self.layout.structures.contains_key(*own))
        {
            if let Ok(group) = prefix.trim_end_matches('@').parse() {
                *groups.entry(group).or_default() += usize::from(own != ADMIN_STRUCTURE);
            }
        }
        let choice = groups
            .keys()
            .map(|group| &**group)
            .collect::<Vec<_>>()
            .join(", ");
        let mut likely = groups
            .iter()
            .filter(|&(_, &shared)| shared > 0 || groups.values().all(|&shared| shared == 0));
        match (stated, likely.next(), likely.next()) {
            (Some(stated), ..) if groups.contains_key(stated) || groups.is_empty() => {
                Ok(stated.clone())
            }
            (Some(stated), ..) => Err(file.fault(
                format!("this policy has no structures for group {stated}"),
                format!("name one that it has: {choice}"),
            )),
            (None, Some((only, _)), None) => Ok(only.clone()),
            (None, Some(_), Some(_)) => Err(file.fault(
                format!("this policy serves several groups: {choice}"),
                "name one, with --group or a scenario's group.name",
            )),
            (None, None, _) => Err(file.fault(
                "this policy has no MQ structures",
                "give the policy that has the group's xxxxCSQ_ADMIN",
            )),
        }
    }

    /// Returns the facilities that it may use.
    fn take_structure(
        &mut self,
        name: &str,
        statement: &Statement,
        stated: &mut BTreeMap<String, StructureDefinition>,
    ) -> Vec<FacilityName> {
        let (mut policy, mut places) = (
            StructureDefinition::ibm_default(),
            vec![("policy", statement.at.clone())],
        );
        for (place, clause) in statement.clauses.iter().enumerate() {
            let is_repeat = statement.clauses[..place]
                .iter()
                .any(|earlier| earlier.keyword == clause.keyword);
            let taken = if is_repeat {
                Err(clause.at.fault(
                    format!("{} is given twice", clause.keyword),
                    "give it once; a STRUCTURE line may be missing",
                ))
            } else {
                self.take_clause(name, clause, &mut policy)
            };
            match taken {
                Ok(attribute) => {
                    places.extend(attribute.map(|attribute| (attribute, clause.at.clone())))
                }
                Err(fault) => self.report(syntax_finding(&fault)),
            }
        }
        for required in ["SIZE", "PREFLIST"]
            .into_iter()
            .filter(|&keyword| statement.clause(keyword).is_none())
        {
            self.report(syntax_finding(&statement.at.fault(
                format!("structure {} has no {required}", statement.name()),
                "add it",
            )));
        }
        self.check_order_of_sizes(statement);
        policy.initsize = policy.initsize.filter(|&initsize| initsize <= policy.size);
        stated.insert(name.to_owned(), policy.clone());
        let preflist = policy.preflist.clone();
        if name == ADMIN_STRUCTURE {
            self.layout.admin = AdminDefinition {
                // With ALLOWAUTOALT it grows as members join, so IBM goes by SIZE.
                size: Some(if policy.allowautoalt {
                    policy.size
                } else {
                    policy.starting_size()
                }),
                duplex: policy.duplex,
                preflist: policy.preflist,
            };
            self.places.note(
                "admin",
                "structure",
                [("", statement.at.clone())].into_iter().chain(places),
            );
        } else {
            self.size_structure(name, policy, places);
        }
        preflist
    }

    fn check_order_of_sizes(&mut self, statement: &Statement) {
        let clauses = ["MINSIZE", "INITSIZE", "SIZE"]
            .into_iter()
            .filter_map(|keyword| statement.clause(keyword));
        let sizes: Vec<_> = clauses
            .filter_map(|clause| Some((clause, kibibytes_by_default(&clause.values)?)))
            .collect();
        for ((lower, size), (upper, limit)) in sizes.iter().zip(sizes.iter().skip(1)) {
            if size > limit {
                let problem = format!("{} is above {}", lower.keyword, upper.keyword);
                self.report(syntax_finding(
                    &lower.at.fault(problem, "make it no larger"),
                ));
            }
        }
    }

    fn size_structure(
        &mut self,
        name: &str,
        policy: StructureDefinition,
        places: Vec<(&'static str, Origin)>,
    ) {
        let Some(old) = self.layout.structures.get(name).cloned() else {
            let message = format!("structure {name} is in the policy, and no MQSC defines it");
            return self.report(Code::UnusedStructure.at(
                &places[0].1,
                message,
                "plexq leaves it out",
                "give its DEFINE CFSTRUCT, if it is in use",
            ));
        };
        if policy.starting_size() < LEAST_STRUCTURE_BYTES {
            let [size, least] = [policy.starting_size(), LEAST_STRUCTURE_BYTES].map(ByteSize);
            let consequence = format!(
                "at CFCC 25 control storage alone takes nearly {least}, which plexq gives it"
            );
            self.report(Code::StructureTooSmall.at(
                &places[0].1,
                format!("structure {name} starts at {size}"),
                consequence,
                "make it 50M or more",
            ));
        }
        let StructureDefinition {
            size,
            initsize,
            preflist,
            allowautoalt,
            fullthreshold,
            duplex,
            ..
        } = policy;
        let (size, initsize) = (
            size.max(LEAST_STRUCTURE_BYTES),
            initsize.map(|size| size.max(LEAST_STRUCTURE_BYTES)),
        );
        if let Some(structure) = self.layout.structures.get_mut(name) {
            *structure = StructureDefinition {
                size,
                initsize,
                preflist,
                allowautoalt,
                fullthreshold,
                duplex,
                ..old
            };
        }
        self.places.note("structure", name, places);
    }

    /// Names the attribute that it set.
    fn take_clause(
        &mut self,
        name: &str,
        clause: &Clause,
        policy: &mut StructureDefinition,
    ) -> Result<Option<&'static str>, Diagnostic> {
        let keyword = clause.keyword.as_str();
        let first = clause.values.first().cloned().unwrap_or_default();
        let bad = |remedy: String| {
            clause.at.fault(
                format!("{keyword}({}) is not valid", clause.values.join(",")),
                remedy,
            )
        };
        let value = match keyword {
            "SIZE" | "INITSIZE" | "MINSIZE" => {
                let size = kibibytes_by_default(&clause.values).ok_or_else(|| {
                    bad(
                        "use a whole number up to 1T, with K, M, G or T and no separators"
                            .to_owned(),
                    )
                })?;
                return Ok(match keyword {
                    "SIZE" => {
                        policy.size = size;
                        Some("size")
                    }
                    "INITSIZE" => {
                        policy.initsize = Some(size);
                        Some("initsize")
                    }
                    // A structure here never shrinks.
                    _ => None,
                });
            }
            "PREFLIST" if !(1..=MAX_PREFLIST).contains(&clause.values.len()) => {
                return Err(bad("name 1 to 8 facilities".to_owned()));
            }
            "PREFLIST" => Value::List(clause.values.clone()),
            "FULLTHRESHOLD" => Value::Number(first.parse().unwrap_or(u64::MAX)),
            "ALLOWAUTOALT" | "DUPLEX" => Value::Text(first),
            "SCMMAXSIZE" | "EXCLLIST" => {
                if first != "0" {
                    let message =
                        format!("structure {name} has {keyword}, which plexq does not model");
                    self.report(Code::NotModelled.at(
                        &clause.at,
                        message,
                        "its capacity and placement leave that out",
                        "allow for it by hand",
                    ));
                }
                return Ok(None);
            }
            _ if keyword == "NAME" || INERT_KEYWORDS.contains(&keyword) => return Ok(None),
            _ => {
                return Err(clause.at.fault(
                    format!("{keyword} is not a keyword of STRUCTURE"),
                    suggest(keyword, KEYWORDS.into_iter().chain(INERT_KEYWORDS)),
                ));
            }
        };
        let Some(attribute) = StructureDefinition::attribute(keyword) else {
            return Ok(None);
        };
        attribute
            .set(policy, value)
            .map(|()| Some(attribute.name))
            .map_err(bad)
    }

    /// A fragment of a policy may have no CF statements.
    fn take_facilities(&mut self, statements: &[Statement], used: BTreeSet<FacilityName>) {
        let declared: Vec<_> = statements
            .iter()
            .filter(|statement| statement.kind == "CF")
            .collect();
        for unknown in used.iter().filter(|&name| {
            !declared.is_empty() && !declared.iter().any(|facility| facility.name() == &**name)
        }) {
            let mut lists = statements
                .iter()
                .filter_map(|statement| statement.clause("PREFLIST"));
            if let Some(list) =
                lists.find(|list| list.values.iter().any(|value| **value == **unknown))
            {
                let remedy = suggest(unknown, declared.iter().map(|facility| facility.name()));
                self.report(syntax_finding(
                    &list
                        .at
                        .fault(format!("no CF statement defines {unknown}"), remedy),
                ));
            }
        }
        let spare = declared
            .iter()
            .filter_map(|facility| facility.name().parse().ok())
            .filter(|name| !used.contains(name));
        let names: Vec<FacilityName> = used
            .iter()
            .cloned()
            .chain(spare.take(MAX_FACILITIES.saturating_sub(used.len())))
            .collect();
        if !names.is_empty() {
            self.layout.facilities = names
                .into_iter()
                .map(|name| (name, FacilityDefinition::default()))
                .collect();
        }
    }
}

fn syntax_finding(fault: &Diagnostic) -> Finding {
    Finding {
        code: Code::Syntax.name().to_owned(),
        consequence: "IXCMIAPU refuses the policy".to_owned(),
        ..fault.into()
    }
}

fn kibibytes_by_default(values: &[String]) -> Option<u64> {
    let [written] = values else { return None };
    let digits = written
        .strip_suffix(['K', 'M', 'G', 'T'])
        .unwrap_or(written);
    digits.parse::<u32>().ok()?;
    parse_size(&format!(
        "{written}{}",
        if digits == written { "K" } else { "" }
    ))
    .ok()
    .filter(|&size| size <= 1 << 40)
}

//! Holding what a user states at an opening against the group that a directory already has.

use std::{collections::BTreeMap, fmt::Display, path::Path, sync::Arc};

use crate::{
    log::catalogue::Catalogue,
    model::{
        attribute::Attributes,
        layout::Layout,
        name::{GroupName, MemberName},
    },
    qmgr::OpenError,
};

/// Which differences refuse a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Insistence {
    /// Only a structure that should be encrypted and is not.
    Encryption,
    Everything,
}

pub(crate) struct Stated {
    group: GroupName,
    members: Vec<MemberName>,
    layout: Layout,
    /// Stands for the last statement where a directory of format 1 has no record of it.
    presumed: Option<Layout>,
    insistence: Insistence,
}

/// One object's definition in the statement, in the last statement that was accepted, and in the group.
struct Versions<'a, D> {
    stated: &'a D,
    /// `None` if it is new in this statement.
    earlier: Option<&'a D>,
    actual: Option<&'a D>,
}

impl Stated {
    pub fn new(seed: &Catalogue, presumed: Option<Layout>, insistence: Insistence) -> Self {
        Self {
            group: seed.group.clone(),
            members: seed.members.clone(),
            layout: seed.layout.clone(),
            presumed,
            insistence,
        }
    }

    /// Gives the layout that the catalogue should remember as stated.
    pub fn check(
        self,
        catalogue: &Catalogue,
        directory: &Path,
    ) -> Result<Option<Arc<Layout>>, OpenError> {
        let mut differences = self.unencrypted(catalogue);
        if differences.is_empty() && self.insistence == Insistence::Everything {
            differences = self.differences(catalogue);
        }
        if !differences.is_empty() {
            return Err(OpenError::NotAsStated {
                path: directory.to_owned(),
                differences,
            });
        }
        Ok(match self.insistence {
            Insistence::Encryption => catalogue.stated.clone(),
            Insistence::Everything => Some(Arc::new(self.layout)),
        })
    }

    fn unencrypted(&self, catalogue: &Catalogue) -> Vec<String> {
        let mut found = Vec::new();
        for (name, _) in self
            .layout
            .structures
            .iter()
            .filter(|(_, structure)| structure.encrypt)
        {
            let earlier = catalogue
                .stated
                .as_ref()
                .and_then(|layout| layout.structures.get(name));
            let is_clear = catalogue
                .layout
                .structures
                .get(name)
                .is_some_and(|actual| !actual.encrypt);
            if is_clear && !earlier.is_some_and(|earlier| earlier.encrypt) {
                found.push(format!("structure {name} is not encrypted"));
            }
        }
        found
    }

    fn differences(&self, catalogue: &Catalogue) -> Vec<String> {
        let mut found = Vec::new();
        if self.group != catalogue.group {
            found.push(format!(
                "its name is {}, not {}",
                catalogue.group, self.group
            ));
        }
        if self.members != catalogue.members {
            let names: Vec<_> = catalogue.members.iter().map(|name| &**name).collect();
            found.push(format!("its members are {}", names.join(", ")));
        }
        let earlier = catalogue
            .stated
            .as_deref()
            .or(self.presumed.as_ref())
            .unwrap_or(&self.layout);
        let layouts = [&self.layout, earlier, &catalogue.layout];
        found.extend(in_table(
            "structure",
            layouts.map(|layout| &layout.structures),
        ));
        found.extend(in_table("queue", layouts.map(|layout| &layout.queues)));
        found.extend(in_table("alias", layouts.map(|layout| &layout.aliases)));
        found.extend(in_table(
            "model queue",
            layouts.map(|layout| &layout.models),
        ));
        found.extend(in_table(
            "remote queue",
            layouts.map(|layout| &layout.remotes),
        ));
        found.extend(in_table(
            "facility",
            layouts.map(|layout| &layout.facilities),
        ));
        found.extend(
            Versions::of(layouts.map(|layout| &layout.qmgr)).difference("the queue manager"),
        );
        found.extend(
            Versions::of(layouts.map(|layout| &layout.admin)).difference("the admin structure"),
        );
        found
    }
}

impl<'a, D: Attributes + PartialEq> Versions<'a, D> {
    fn of([stated, earlier, actual]: [&'a D; 3]) -> Self {
        Self {
            stated,
            earlier: Some(earlier),
            actual: Some(actual),
        }
    }

    /// Only what is newly stated counts.
    fn difference(&self, object: &str) -> Option<String> {
        if self.earlier == Some(self.stated) {
            return None;
        }
        let Some(actual) = self.actual else {
            return Some(format!("it has no {object}"));
        };
        let mut names = Vec::new();
        for attribute in D::ATTRIBUTES {
            let stated = (attribute.get)(self.stated);
            let is_new = self
                .earlier
                .is_none_or(|earlier| (attribute.get)(earlier) != stated);
            if is_new && (attribute.get)(actual) != stated {
                names.push(attribute.name);
            }
        }
        (!names.is_empty()).then(|| format!("{object} has another {}", names.join(" and ")))
    }
}

fn in_table<N: Ord + Display, D: Attributes + PartialEq>(
    kind: &str,
    tables: [&BTreeMap<N, D>; 3],
) -> Vec<String> {
    let [stated, earlier, actual] = tables;
    let mut found = Vec::new();
    for (name, stated) in stated {
        let versions = Versions {
            stated,
            earlier: earlier.get(name),
            actual: actual.get(name),
        };
        found.extend(versions.difference(&format!("{kind} {name}")));
    }
    found
}

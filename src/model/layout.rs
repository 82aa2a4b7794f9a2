//! A whole set of definitions, and the rules that hold between them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    definition::{
        AdminDefinition, AliasDefinition, AttributeError, Duplex, FacilityDefinition,
        ManagerDefinition, QueueDefinition, StructureDefinition,
    },
    name::{FacilityName, NameError, QueueName, StructureName},
};

pub(crate) const MAX_STRUCTURES: usize = 63;
pub(crate) const MAX_QUEUES_PER_STRUCTURE: usize = 512;
pub(crate) const MAX_FACILITIES: usize = 16;
pub(crate) const MAX_QUEUES: usize = 200_000;
pub(crate) const MAX_ALIASES: usize = 100_000;

/// Structures, the queues on them, and the facilities that hold them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Layout {
    /// The application structures.
    pub structures: BTreeMap<StructureName, StructureDefinition>,
    /// The local queues. Only the shared ones can be opened.
    pub queues: BTreeMap<QueueName, QueueDefinition>,
    /// The aliases. They share one namespace with the queues.
    pub aliases: BTreeMap<QueueName, AliasDefinition>,
    /// The coupling facilities: by default `CF1` and `CF2`, without limit.
    pub facilities: BTreeMap<FacilityName, FacilityDefinition>,
    /// The attributes of every member.
    pub qmgr: ManagerDefinition,
    /// The admin structure.
    pub admin: AdminDefinition,
}

/// A definition that cannot stand.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// A name breaks MQ's rules.
    #[error(transparent)]
    Name(#[from] NameError),
    /// An attribute is out of range, or names something that is not defined.
    #[error("{kind} {name}: {error}")]
    #[non_exhaustive]
    Attribute {
        /// `structure`, `queue`, `alias`, `facility`, `admin` or `qmgr`.
        kind: &'static str,
        /// The object's name.
        name: String,
        /// What is wrong with it.
        error: AttributeError,
    },
    /// There are too many or too few of something.
    #[error("{0}")]
    Limit(String),
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            structures: BTreeMap::new(),
            queues: BTreeMap::new(),
            aliases: BTreeMap::new(),
            facilities: FacilityName::default_pair()
                .map(|name| (name, FacilityDefinition::default()))
                .into(),
            qmgr: ManagerDefinition::default(),
            admin: AdminDefinition::default(),
        }
    }
}

impl Layout {
    /// Adds a structure, and queues on it with default attributes.
    ///
    /// # Errors
    /// If a name breaks MQ's rules.
    pub fn with_structure(
        mut self,
        name: &str,
        definition: StructureDefinition,
        queues: &[&str],
    ) -> Result<Self, LayoutError> {
        let name: StructureName = name.parse()?;
        for queue in queues {
            self.queues
                .insert(queue.parse()?, QueueDefinition::on(name.clone()));
        }
        self.structures.insert(name, definition);
        Ok(self)
    }

    /// The queue that `name` opens, through an alias if it is one.
    pub(crate) fn resolve(&self, name: &str) -> Option<(&QueueName, &QueueDefinition)> {
        match self.aliases.get(name) {
            Some(alias) => self.queues.get_key_value(alias.target.as_ref()?),
            None => self.queues.get_key_value(name),
        }
    }

    /// The structure that holds the queue that `name` opens.
    pub(crate) fn structure_of(
        &self,
        name: &str,
    ) -> Option<(&StructureName, &StructureDefinition)> {
        self.structures
            .get_key_value(self.resolve(name)?.1.structure()?)
    }

    /// Checks everything, and stops at the first fault.
    pub(crate) fn check(&self) -> Result<(), LayoutError> {
        self.check_limits()?;
        self.qmgr.check().map_err(blame("qmgr", "attributes"))?;
        self.check_preflist(&self.admin.preflist)
            .map_err(blame("admin", "structure"))?;
        self.facilities
            .iter()
            .try_for_each(|(name, facility)| facility.check().map_err(blame("facility", name)))?;
        self.structures
            .iter()
            .try_for_each(|(name, structure)| self.check_structure(name, structure))?;
        self.queues
            .iter()
            .try_for_each(|(name, queue)| self.check_queue(name, queue))?;
        self.queues.iter().try_for_each(|(name, queue)| {
            self.check_retry(name, queue).map_err(blame("queue", name))
        })?;
        self.aliases
            .iter()
            .try_for_each(|(name, alias)| self.check_alias(name, alias))
    }

    pub(crate) fn check_structure(
        &self,
        name: &str,
        structure: &StructureDefinition,
    ) -> Result<(), LayoutError> {
        structure.check().map_err(blame("structure", name))?;
        self.check_preflist(&structure.preflist)
            .map_err(blame("structure", name))
    }

    fn check_preflist(&self, preflist: &[FacilityName]) -> Result<(), AttributeError> {
        match preflist
            .iter()
            .find(|facility| !self.facilities.contains_key(*facility))
        {
            Some(unknown) => Err(AttributeError::new(
                "preflist",
                format!("define the facility {unknown}, or leave it out"),
            )),
            None => Ok(()),
        }
    }

    pub(crate) fn check_queue(
        &self,
        name: &str,
        queue: &QueueDefinition,
    ) -> Result<(), LayoutError> {
        queue.check().map_err(blame("queue", name))?;
        let remedy = match queue.structure() {
            _ if self.aliases.contains_key(name) => {
                "an alias has this name already: choose another".to_owned()
            }
            Some(unknown) if !self.structures.contains_key(unknown) => {
                format!("define the structure {unknown} first")
            }
            _ => return Ok(()),
        };
        Err(blame("queue", name)(AttributeError::new(
            "cfstruct", remedy,
        )))
    }

    pub(crate) fn check_alias(
        &self,
        name: &str,
        alias: &AliasDefinition,
    ) -> Result<(), LayoutError> {
        alias.check().map_err(blame("alias", name))?;
        if self.queues.contains_key(name) {
            return Err(blame("alias", name)(AttributeError::new(
                "target",
                "a queue has this name already: choose another",
            )));
        }
        Ok(())
    }

    pub(crate) fn check_limits(&self) -> Result<(), LayoutError> {
        let counts = Counts {
            structures: self.structures.len(),
            queues: self.queues.len(),
            aliases: self.aliases.len(),
            facilities: self.facilities.len(),
            queues_on: self.queues_by_structure(),
        };
        counts.check()
    }

    /// How many queues name each structure.
    pub(crate) fn queues_by_structure(&self) -> BTreeMap<StructureName, usize> {
        let mut queues_on = BTreeMap::new();
        for structure in self.queues.values().filter_map(QueueDefinition::structure) {
            *queues_on.entry(structure.clone()).or_default() += 1;
        }
        queues_on
    }

    /// A copy that has, of the queues and aliases, only those of these names.
    pub(crate) fn excerpt(&self, names: &[QueueName]) -> Self {
        fn named<D: Clone>(
            table: &BTreeMap<QueueName, D>,
            names: &[QueueName],
        ) -> BTreeMap<QueueName, D> {
            names
                .iter()
                .filter_map(|name| Some((name.clone(), table.get(name)?.clone())))
                .collect()
        }
        Self {
            structures: self.structures.clone(),
            queues: named(&self.queues, names),
            aliases: named(&self.aliases, names),
            facilities: self.facilities.clone(),
            qmgr: self.qmgr.clone(),
            admin: self.admin.clone(),
        }
    }

    pub(crate) fn needs_key(&self) -> bool {
        self.structures.values().any(|structure| structure.encrypt)
    }

    /// What the application structures take at their greatest, second copies included.
    pub(crate) fn facility_bytes(&self) -> u64 {
        self.structures
            .values()
            .map(|one| one.size << u8::from(one.duplex == Duplex::Enabled))
            .sum()
    }
}

/// How many of each thing a layout has.
pub(crate) struct Counts {
    pub structures: usize,
    pub queues: usize,
    pub aliases: usize,
    pub facilities: usize,
    pub queues_on: BTreeMap<StructureName, usize>,
}

impl Counts {
    pub fn check(&self) -> Result<(), LayoutError> {
        let crowded = self
            .queues_on
            .iter()
            .find(|&(_, &queues)| queues > MAX_QUEUES_PER_STRUCTURE);
        let limit = if self.structures > MAX_STRUCTURES {
            format!("a group has at most {MAX_STRUCTURES} application structures")
        } else if let Some((structure, _)) = crowded {
            format!(
                "a structure holds at most {MAX_QUEUES_PER_STRUCTURE} queues: move some off {structure}"
            )
        } else if !(1..=MAX_FACILITIES).contains(&self.facilities) {
            format!("a group has 1 to {MAX_FACILITIES} facilities")
        } else if self.aliases > MAX_ALIASES {
            format!("a group has at most {MAX_ALIASES} aliases")
        } else if self.queues > MAX_QUEUES {
            format!("a group has at most {MAX_QUEUES} local queues")
        } else {
            return Ok(());
        };
        Err(LayoutError::Limit(limit))
    }
}

pub(crate) fn blame(kind: &'static str, name: &str) -> impl FnOnce(AttributeError) -> LayoutError {
    move |error| LayoutError::Attribute {
        kind,
        name: name.to_owned(),
        error,
    }
}

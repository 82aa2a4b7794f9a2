//! A whole set of definitions, and the rules that hold between them.

use std::{borrow::Cow, collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    attribute::Attributes,
    definition::{
        AdminDefinition, AliasDefinition, AttributeError, Duplex, FacilityDefinition,
        ManagerDefinition, QueueDefinition, RemoteDefinition, StructureDefinition, check_ranges,
    },
    name::{FacilityName, NameError, QueueName, StructureName},
};

pub(crate) const MAX_STRUCTURES: usize = 63;
pub(crate) const MAX_QUEUES_PER_STRUCTURE: usize = 512;
pub(crate) const MAX_FACILITIES: usize = 16;
pub(crate) const MAX_QUEUES: usize = 200_000;
/// Aliases, model queues and remote queues together.
pub(crate) const MAX_ALIASES: usize = 100_000;
pub(crate) const DEFAULT_MODEL: &str = "SYSTEM.DEFAULT.MODEL.QUEUE";
/// Every queue manager comes with these, and programs count on them.
const SUPPLIED_MODELS: [&str; 3] = [
    DEFAULT_MODEL,
    "SYSTEM.COMMAND.REPLY.MODEL",
    "SYSTEM.MQEXPLORER.REPLY.MODEL",
];

/// Structures, the queues on them, and the facilities that hold them.
///
/// `{:?}` shows it as JSON with only what differs from the defaults, and `parse` reads that back.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Layout {
    /// The application structures.
    pub structures: BTreeMap<StructureName, StructureDefinition>,
    /// The local queues, shared and private.
    pub queues: BTreeMap<QueueName, QueueDefinition>,
    /// The aliases. All four kinds of queue share one namespace.
    pub aliases: BTreeMap<QueueName, AliasDefinition>,
    /// The model queues, beside those that MQ supplies.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<QueueName, QueueDefinition>,
    /// The remote queues.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub remotes: BTreeMap<QueueName, RemoteDefinition>,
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
        /// `structure`, `queue`, `alias`, `model`, `remote`, `facility`, `admin` or `qmgr`.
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

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut whole = json!({
            "structures": each_briefly(&self.structures),
            "queues": each_briefly(&self.queues),
            "aliases": each_briefly(&self.aliases),
            "models": each_briefly(&self.models),
            "remotes": each_briefly(&self.remotes),
            "qmgr": briefly(&self.qmgr),
            "admin": briefly(&self.admin),
        });
        if let Value::Object(parts) = &mut whole {
            parts.retain(|_, part| *part != json!({}));
        }
        if self.facilities != Self::default().facilities {
            whole["facilities"] = each_briefly(&self.facilities);
        }
        write!(f, "{whole}")
    }
}

impl FromStr for Layout {
    type Err = serde_json::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut unknown = None;
        let mut reader = serde_json::Deserializer::from_str(text);
        let layout =
            serde_ignored::deserialize(&mut reader, |path| unknown = Some(path.to_string()))?;
        reader.end()?;
        match unknown {
            Some(path) => Err(serde::de::Error::custom(format_args!(
                "a layout has no {path}"
            ))),
            None => Ok(layout),
        }
    }
}

fn briefly<D: Attributes + Serialize>(definition: &D) -> Value {
    let defaults = json!(D::ibm_default());
    let mut fields = json!(definition);
    if let Value::Object(fields) = &mut fields {
        fields.retain(|name, value| defaults[name] != *value);
    }
    fields
}

fn each_briefly<N: fmt::Display, D: Attributes + Serialize>(definitions: &BTreeMap<N, D>) -> Value {
    let brief = definitions
        .iter()
        .map(|(name, definition)| (name.to_string(), briefly(definition)));
    Value::Object(brief.collect())
}

impl Default for Layout {
    fn default() -> Self {
        Self {
            structures: BTreeMap::new(),
            queues: BTreeMap::new(),
            aliases: BTreeMap::new(),
            models: BTreeMap::new(),
            remotes: BTreeMap::new(),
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

    /// Which kind of queue has the name, as errors call it.
    pub(crate) fn kind_of(&self, name: &str) -> Option<&'static str> {
        if self.queues.contains_key(name) {
            Some("queue")
        } else if self.aliases.contains_key(name) {
            Some("alias")
        } else if self.models.contains_key(name) {
            Some("model")
        } else {
            self.remotes.contains_key(name).then_some("remote")
        }
    }

    pub(crate) fn model(&self, name: &str) -> Option<Cow<'_, QueueDefinition>> {
        match self.models.get(name) {
            Some(model) => Some(Cow::Borrowed(model)),
            None if SUPPLIED_MODELS.contains(&name) && self.kind_of(name).is_none() => {
                Some(Cow::Owned(QueueDefinition::model()))
            }
            None => None,
        }
    }

    /// Whatever kind of queue has the name.
    pub(crate) fn remove_queue(&mut self, name: &str) {
        self.queues.remove(name);
        self.aliases.remove(name);
        self.models.remove(name);
        self.remotes.remove(name);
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
            .try_for_each(|(name, alias)| self.check_alias(name, alias))?;
        self.models
            .iter()
            .try_for_each(|(name, model)| self.check_model(name, model))?;
        self.remotes
            .iter()
            .try_for_each(|(name, remote)| self.check_remote(name, remote))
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
        self.check_name_is_free("queue", name, "cfstruct")?;
        let remedy = match queue.structure() {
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
        self.check_name_is_free("alias", name, "target")
    }

    pub(crate) fn check_model(
        &self,
        name: &str,
        model: &QueueDefinition,
    ) -> Result<(), LayoutError> {
        model.check_as_model().map_err(blame("model", name))?;
        self.check_name_is_free("model", name, "deftype")
    }

    pub(crate) fn check_remote(
        &self,
        name: &str,
        remote: &RemoteDefinition,
    ) -> Result<(), LayoutError> {
        check_ranges(remote).map_err(blame("remote", name))?;
        self.check_name_is_free("remote", name, "rname")
    }

    /// `attribute` is the one that makes a queue of this kind, and takes the blame.
    fn check_name_is_free(
        &self,
        kind: &'static str,
        name: &str,
        attribute: &'static str,
    ) -> Result<(), LayoutError> {
        let holders = [
            ("queue", "a queue", self.queues.contains_key(name)),
            ("alias", "an alias", self.aliases.contains_key(name)),
            ("model", "a model queue", self.models.contains_key(name)),
            ("remote", "a remote queue", self.remotes.contains_key(name)),
        ];
        let Some((_, holder, _)) = holders
            .iter()
            .find(|&&(other, _, has_it)| has_it && other != kind)
        else {
            return Ok(());
        };
        let remedy = format!("{holder} has this name already: choose another");
        Err(blame(kind, name)(AttributeError::new(attribute, remedy)))
    }

    pub(crate) fn check_limits(&self) -> Result<(), LayoutError> {
        let counts = Counts {
            structures: self.structures.len(),
            queues: self.queues.len(),
            aliases: self.aliases.len() + self.models.len() + self.remotes.len(),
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
            models: named(&self.models, names),
            remotes: named(&self.remotes, names),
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
            format!("a group has at most {MAX_ALIASES} aliases, model queues and remote queues")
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

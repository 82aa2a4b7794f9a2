//! The change that a DEFINE, ALTER or DELETE stands for, given the definitions so far.

use std::{collections::BTreeMap, str::FromStr};

use smallvec::SmallVec;

use super::{
    Objection,
    ObjectionKind::{Exists, Lenient, LevelTooLow, NotFound, NotModelled, Syntax},
    attributes::{
        attribute_for, in_mqsc_terms, is_like_one_of, keep_what_mqsc_cannot_set, value_of,
    },
    command::{Command, Parameter},
    vocabulary::{Object, Verb, is_inert},
};
use crate::model::{
    attribute::{Attributes, Home},
    change::Change,
    definition::{
        AliasDefinition, ConnectivityLoss, DefinitionType, Disposition, IndexType,
        ManagerDefinition, Offload, QueueDefinition, RemoteDefinition, StructureDefinition,
    },
    layout::{DEFAULT_MODEL, Layout},
    name::{ADMIN_STRUCTURE, NameError, QueueName},
};

const LEAST_DSBLOCK: u32 = 8 << 10;
pub(crate) const DEFAULT_QUEUE: &str = "SYSTEM.DEFAULT.LOCAL.QUEUE";
const DEFAULT_REMOTE: &str = "SYSTEM.DEFAULT.REMOTE.QUEUE";
pub(crate) const DEFAULT_ALIAS: &str = "SYSTEM.DEFAULT.ALIAS.QUEUE";

/// What a command asks for, and all that is wrong with it.
#[derive(Debug, Default)]
pub(crate) struct Reading {
    /// Whatever could be made of it, despite the objections.
    pub change: Option<Change>,
    pub objections: Vec<Objection>,
    /// The attributes that it changed, each with its place in the statement.
    pub changed: SmallVec<[(&'static str, usize); 8]>,
    pub attributes_passed_over: u64,
}

struct Reader<'a> {
    layout: &'a Layout,
    verb: Verb,
    name: Parameter<'a>,
    parameters: Vec<Parameter<'a>>,
    reading: Reading,
}

/// Whether [`read`] takes the command.
pub(crate) fn is_definition(command: &Command) -> bool {
    match command.object {
        Object::Structure
        | Object::LocalQueue
        | Object::Alias
        | Object::ModelQueue
        | Object::RemoteQueue => {
            matches!(command.verb, Verb::Define | Verb::Alter | Verb::Delete)
        }
        _ => (command.verb, command.object) == (Verb::Alter, Object::Manager),
    }
}

/// The only queues and aliases that [`read`] may look up for the command.
pub(crate) fn queues_consulted(command: &Command) -> Vec<QueueName> {
    if !is_definition(command) || matches!(command.object, Object::Structure | Object::Manager) {
        return Vec::new();
    }
    let mut named = command.parameters().unwrap_or_default();
    named.retain(|parameter| parameter.keyword == "LIKE");
    named.push(command.name());
    let named = named.iter().filter_map(|parameter| parameter.parsed().ok());
    let defaults = [DEFAULT_QUEUE, DEFAULT_ALIAS, DEFAULT_MODEL, DEFAULT_REMOTE]
        .into_iter()
        .filter_map(|name| name.parse().ok());
    named.chain(defaults).collect()
}

pub(crate) fn read(command: &Command, layout: &Layout) -> Reading {
    let parameters = match command.parameters() {
        Ok(parameters) => parameters,
        Err(objection) => {
            return Reading {
                objections: vec![objection],
                ..Reading::default()
            };
        }
    };
    let mut reader = Reader {
        layout,
        verb: command.verb,
        name: command.name(),
        parameters,
        reading: Reading::default(),
    };
    let change = match (command.verb, command.object) {
        (Verb::Delete, object) => reader.deletion(object),
        (_, Object::Structure) => reader.structure(),
        (_, Object::LocalQueue) => reader.queue(),
        (_, Object::Alias) => reader.alias(),
        (_, Object::ModelQueue) => reader.model(),
        (_, Object::RemoteQueue) => reader.remote(),
        _ => Ok(reader.manager()),
    };
    reader.reading.change = change
        .map_err(|objection| reader.reading.objections.push(objection))
        .ok();
    reader.reading
}

impl<'a> Reader<'a> {
    fn structure(&mut self) -> Result<Change, Objection> {
        if self.name.text()? == ADMIN_STRUCTURE {
            return Err(self
                .name
                .bad("CSQ_ADMIN is sized in the CFRM policy, and has no MQSC definition"));
        }
        let name = self.name.parsed()?;
        let defined = &self.layout.structures;
        let mut structure = self.starting_point(defined, &name, None)?;
        keep_what_mqsc_cannot_set(&mut structure, defined.get(&name));
        let raised_to_5 = self
            .find("CFLEVEL")
            .is_some_and(|level| level.text().is_ok_and(|level| level == "5"));
        if self.verb == Verb::Alter && structure.cflevel < 5 && raised_to_5 {
            (structure.offload, structure.cfconlos, structure.recauto) =
                (Offload::Db2, ConnectivityLoss::Terminate, false);
        }
        self.drop_implied_offload(structure.cflevel);
        self.set_attributes(&mut structure);
        let is_block = |bytes: u32| bytes == 0 || bytes.is_power_of_two() && bytes >= LEAST_DSBLOCK;
        if let Some(block) = self
            .find("DSBLOCK")
            .filter(|_| !is_block(structure.dsblock))
        {
            self.reading
                .objections
                .push(block.bad("use 8K, 16K, 32K, 64K, 128K, 256K, 512K or 1M"));
        }
        let needs_5 = |parameter: &&Parameter| {
            StructureDefinition::attribute(parameter.keyword)
                .is_some_and(|attribute| attribute.home == Home::Level5)
        };
        let too_new: Vec<_> = self
            .parameters
            .iter()
            .filter(needs_5)
            .filter(|_| structure.cflevel < 5)
            .collect();
        if let Some(first) = too_new.first() {
            let keywords: Vec<_> = too_new.iter().map(|parameter| parameter.keyword).collect();
            let problem = format!(
                "structure {name} is at CFLEVEL({}), and {} needs 5",
                structure.cflevel,
                keywords.join(", ")
            );
            self.reading.objections.push(LevelTooLow.at(
                first.offset,
                problem,
                "use CFLEVEL(5), or leave that out",
            ));
        }
        Ok(Change::Structure(name, structure))
    }

    /// Commands made from DISPLAY output may state the OFFLOAD that a level below 5 implies.
    fn drop_implied_offload(&mut self, level_so_far: u8) {
        let level = self
            .find("CFLEVEL")
            .and_then(|level| level.parsed().ok())
            .unwrap_or(level_so_far);
        let implied = if level == 4 { "DB2" } else { "NONE" };
        if let Some(offload) = self
            .find("OFFLOAD")
            .filter(|offload| level < 5 && offload.word(&[implied]).is_ok())
        {
            self.take("OFFLOAD");
            let problem = format!(
                "CFLEVEL({level}) implies OFFLOAD({implied}), and z/OS may refuse to be told so"
            );
            self.reading
                .objections
                .push(Lenient.at(offload.offset, problem, "leave OFFLOAD out"));
        }
    }

    fn queue(&mut self) -> Result<Change, Objection> {
        let name: QueueName = self.name.parsed()?;
        let mut queue = self.starting_point(&self.layout.queues, &name, Some(DEFAULT_QUEUE))?;
        let old = self.layout.queues.get(&name);
        match self.verb {
            Verb::Alter => self.check_disposition(&queue)?,
            _ => {
                queue.qsgdisp = Disposition::Private;
                keep_what_mqsc_cannot_set(&mut queue, old);
            }
        }
        let disposition = queue.qsgdisp;
        self.set_attributes(&mut queue);
        if self.verb == Verb::Alter {
            queue.qsgdisp = disposition;
        }
        self.set_cap_from_custom(&mut queue.capexpry);
        if queue.qsgdisp == Disposition::Shared {
            let stated = |keyword| self.find(keyword).map_or(0, |parameter| parameter.offset);
            let streams = self
                .find("STREAMQ")
                .is_some_and(|target| target.text().is_ok_and(|target| !target.is_empty()));
            let gaps = [
                (
                    queue.trigger && self.find("TRIGGER").is_some(),
                    "TRIGGER",
                    "triggering",
                    "give its flows servers that are always running",
                ),
                (
                    streams,
                    "STREAMQ",
                    "a streaming queue",
                    "add a flow for the copies",
                ),
                (
                    queue.indxtype == IndexType::GroupId && self.find("INDXTYPE").is_some(),
                    "INDXTYPE",
                    "message groups",
                    "treat its messages as unrelated",
                ),
            ];
            let gaps = gaps
                .into_iter()
                .filter(|gap| gap.0)
                .map(|(_, keyword, feature, remedy)| {
                    NotModelled.at(
                        stated(keyword),
                        format!("shared queue {name} uses {feature}, which plexq does not model"),
                        remedy,
                    )
                });
            let gaps: Vec<_> = gaps.collect();
            self.reading.objections.extend(gaps);
        }
        Ok(Change::Queue(name, queue))
    }

    fn alias(&mut self) -> Result<Change, Objection> {
        let name: QueueName = self.name.parsed()?;
        let mut alias: AliasDefinition =
            self.starting_point(&self.layout.aliases, &name, Some(DEFAULT_ALIAS))?;
        self.set_unshared_disposition(&mut alias.qsgdisp)?;
        self.parameters
            .iter_mut()
            .filter(|parameter| parameter.keyword == "TARGQ")
            .for_each(|old| old.keyword = "TARGET");
        self.set_attributes(&mut alias);
        self.set_cap_from_custom(&mut alias.capexpry);
        // Topics have names of their own, which a queue may have too.
        if let Some(kind) = self.find("TARGTYPE")
            && kind.word(&["QUEUE", "TOPIC"])? == "TOPIC"
        {
            alias.target = None;
            let problem = format!(
                "alias {name} stands for a topic, which plexq does not model, so it keeps no TARGET"
            );
            self.reading.objections.push(NotModelled.at(
                kind.offset,
                problem,
                "put to the subscribers' queues",
            ));
        }
        Ok(Change::Alias(name, alias))
    }

    fn model(&mut self) -> Result<Change, Objection> {
        let name: QueueName = self.name.parsed()?;
        let mut model = self.starting_point(&self.layout.models, &name, Some(DEFAULT_MODEL))?;
        self.set_unshared_disposition(&mut model.qsgdisp)?;
        model.deftype = match self.take("DEFTYPE") {
            Some(stated) => match stated.word(&["TEMPDYN", "PERMDYN", "SHAREDYN"])? {
                "TEMPDYN" => DefinitionType::Temporary,
                "PERMDYN" => DefinitionType::Permanent,
                _ => DefinitionType::Shared,
            },
            None if model.deftype == DefinitionType::Predefined => DefinitionType::Temporary,
            None => model.deftype,
        };
        self.set_attributes(&mut model);
        self.set_cap_from_custom(&mut model.capexpry);
        Ok(Change::Model(name, model))
    }

    fn remote(&mut self) -> Result<Change, Objection> {
        let name: QueueName = self.name.parsed()?;
        let mut remote: RemoteDefinition =
            self.starting_point(&self.layout.remotes, &name, Some(DEFAULT_REMOTE))?;
        self.set_unshared_disposition(&mut remote.qsgdisp)?;
        self.set_attributes(&mut remote);
        self.set_cap_from_custom(&mut remote.capexpry);
        Ok(Change::Remote(name, remote))
    }

    /// For the kinds of queue that hold no messages.
    fn set_unshared_disposition(&mut self, disposition: &mut Disposition) -> Result<(), Objection> {
        let stated = self
            .take("QSGDISP")
            .map(|stated| stated.word(&["QMGR", "GROUP", "COPY", "PRIVATE"]));
        let stated = stated.transpose()?;
        if self.verb == Verb::Define {
            // A member's copy is of the group's definition, which is the one to alter.
            *disposition = match stated {
                Some("GROUP" | "COPY") => Disposition::Group,
                _ => Disposition::Private,
            };
        }
        Ok(())
    }

    /// A queue manager has over a hundred attributes, and few matter here.
    fn manager(&mut self) -> Change {
        let mut manager = self.layout.qmgr.clone();
        let before = self.parameters.len();
        self.parameters
            .retain(|parameter| is_like_one_of::<ManagerDefinition>(parameter.keyword));
        self.reading.attributes_passed_over += (before - self.parameters.len()) as u64;
        self.set_attributes(&mut manager);
        Change::Manager(manager)
    }

    fn deletion(&mut self, object: Object) -> Result<Change, Objection> {
        let takes = |keyword| {
            is_inert(keyword)
                || object != Object::Structure && matches!(keyword, "QSGDISP" | "PURGE" | "NOPURGE")
        };
        if let Some(extra) = self
            .parameters
            .iter()
            .find(|parameter| !takes(parameter.keyword))
        {
            return Err(Syntax.at(
                extra.offset,
                format!("DELETE takes no {}", extra.keyword),
                "remove it",
            ));
        }
        if object == Object::Structure {
            let name = self.name.parsed()?;
            return self
                .existing(&self.layout.structures, &name)
                .map(|_| Change::DeleteStructure(name));
        }
        let name = self.name.parsed()?;
        match object {
            Object::Alias => self.existing(&self.layout.aliases, &name).map(drop)?,
            Object::ModelQueue => self.existing(&self.layout.models, &name).map(drop)?,
            Object::RemoteQueue => self.existing(&self.layout.remotes, &name).map(drop)?,
            _ => self.check_disposition(self.existing(&self.layout.queues, &name)?)?,
        }
        Ok(Change::DeleteQueue {
            name,
            purge: self.find("PURGE").is_some(),
        })
    }

    /// The object itself for an ALTER. For a DEFINE, the one that it is LIKE or else the default one.
    fn starting_point<N, D>(
        &mut self,
        defined: &'a BTreeMap<N, D>,
        name: &N,
        default: Option<&str>,
    ) -> Result<D, Objection>
    where
        N: Ord + std::borrow::Borrow<str> + FromStr<Err = NameError>,
        D: Attributes + Clone,
    {
        let like = self.take("LIKE");
        let replace = self.take("REPLACE");
        let _ = self.take("NOREPLACE");
        let source = match like {
            Some(like) => Some((like.parsed::<N>()?, like)),
            None if self.verb == Verb::Alter => Some((self.name.parsed()?, self.name)),
            None => None,
        };
        if self.verb == Verb::Define && replace.is_none() && defined.contains_key::<N>(name) {
            let problem = format!("{}({}) exists already", self.name.keyword, name.borrow());
            self.reading.objections.push(Exists.at(
                self.name.offset,
                problem,
                "add REPLACE, or use ALTER",
            ));
        }
        match source {
            Some((source, at)) if default != Some(source.borrow()) => defined
                .get::<N>(&source)
                .cloned()
                .ok_or_else(|| not_found(at, source.borrow())),
            _ => Ok(default
                .and_then(|default| defined.get::<str>(default))
                .cloned()
                .unwrap_or_else(D::ibm_default)),
        }
    }

    fn existing<N: Ord + std::borrow::Borrow<str>, D>(
        &self,
        defined: &'a BTreeMap<N, D>,
        name: &N,
    ) -> Result<&'a D, Objection> {
        defined
            .get::<N>(name)
            .ok_or_else(|| not_found(self.name, name.borrow()))
    }

    /// On z/OS a name may be both private and shared, so a command says which it means.
    fn check_disposition(&mut self, queue: &QueueDefinition) -> Result<(), Objection> {
        let is_shared = queue.qsgdisp == Disposition::Shared;
        match self.take("QSGDISP") {
            Some(stated)
                if (stated.word(&["QMGR", "SHARED", "GROUP", "COPY", "PRIVATE"])? == "SHARED")
                    != is_shared =>
            {
                let remedy = if is_shared {
                    "it is shared: use QSGDISP(SHARED)"
                } else {
                    "it is private; to share it, delete it and define it again"
                };
                return Err(NotFound.at(
                    stated.offset,
                    format!("no queue {} has that QSGDISP", self.name.text()?),
                    remedy,
                ));
            }
            None if is_shared => {
                let problem = "z/OS would look for a private queue of this name, and fail";
                self.reading.objections.push(Lenient.at(
                    self.name.offset,
                    problem,
                    "add QSGDISP(SHARED)",
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn find(&self, keyword: &str) -> Option<Parameter<'a>> {
        self.parameters
            .iter()
            .find(|parameter| parameter.keyword == keyword)
            .copied()
    }

    fn take(&mut self, keyword: &str) -> Option<Parameter<'a>> {
        let place = self
            .parameters
            .iter()
            .position(|parameter| parameter.keyword == keyword)?;
        Some(self.parameters.remove(place))
    }

    fn set_attributes<D: Attributes>(&mut self, definition: &mut D) {
        let mut seen = 0_u64;
        for parameter in &self.parameters {
            if is_inert(parameter.keyword) {
                self.reading.attributes_passed_over += 1;
                continue;
            }
            let set = attribute_for::<D>(parameter).and_then(|(place, attribute)| {
                if seen & 1 << place != 0 {
                    let problem = format!("{} is given twice", attribute.name.to_uppercase());
                    return Err(Syntax.at(parameter.offset, problem, "give it once"));
                }
                seen |= 1 << place;
                let before = (attribute.get)(definition);
                attribute
                    .set(definition, value_of(parameter, attribute)?)
                    .map_err(|remedy| parameter.bad(in_mqsc_terms(attribute, remedy)))?;
                // A dump states every attribute, and remembering where each default stood would double the work.
                let is_news = self.verb == Verb::Alter || (attribute.get)(definition) != before;
                self.reading
                    .changed
                    .extend(is_news.then_some((attribute.name, parameter.offset)));
                Ok(())
            });
            self.reading.objections.extend(set.err());
        }
    }

    /// Before MQ 9.3.1, CAPEXPRY was written inside CUSTOM.
    fn set_cap_from_custom(&self, cap: &mut Option<u32>) {
        let custom = self
            .find("CUSTOM")
            .and_then(|custom| custom.value)
            .filter(|custom| custom.len() > "CAPEXPRY".len());
        let tenths = custom.and_then(|custom| {
            custom
                .to_ascii_uppercase()
                .split_once("CAPEXPRY(")?
                .1
                .split(')')
                .next()?
                .trim()
                .parse()
                .ok()
        });
        *cap = tenths
            .filter(|tenths| (1..=999_999_999).contains(tenths))
            .or(*cap);
    }
}

fn not_found(at: Parameter, name: &str) -> Objection {
    NotFound.at(
        at.offset,
        format!("{}({name}) was not found", at.keyword),
        "define it first; a name in quotes keeps its case",
    )
}

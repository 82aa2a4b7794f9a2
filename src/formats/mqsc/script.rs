//! Reading a file of MQSC for what it defines. Unlike a queue manager, this takes objects in any order, and the
//! dumps of several members one after another.

use super::{
    Objection, ObjectionKind,
    command::{Command, placeholder},
    define::{self, Reading},
    numbered_lines,
    statement::{Joiner, Statement},
    vocabulary::{Object, Verb},
};
use crate::{
    formats::{definitions::Definitions, fault::Origin, finding::Code},
    model::{change::Change, definition::Disposition},
};

struct Script<'a> {
    definitions: &'a mut Definitions,
    file: Origin,
    attributes_passed_over: u64,
}

impl Definitions {
    pub fn read_mqsc(&mut self, name: &str, text: &str) {
        let (mut script, mut joiner) =
            (Script { definitions: self, file: Origin::file(name), attributes_passed_over: 0 }, Joiner::default());
        for (number, line) in numbered_lines(text) {
            if joiner.push(number, line).is_some_and(|statement| !script.take(statement)) {
                break;
            }
        }
        joiner.finish().map(|statement| script.take(statement));
        if let count @ 1.. = script.attributes_passed_over {
            *self.passed_over.entry("attributes".to_owned()).or_default() += count;
        }
    }
}

impl Script<'_> {
    /// Says whether to read on.
    fn take(&mut self, statement: &Statement) -> bool {
        if statement.drops_a_command {
            let at = self.file.on_line(statement.line_at(usize::MAX));
            let finding = Code::Ignored.at(
                &at,
                "a second command follows the semicolon",
                "MQ drops the rest of the line, and so does plexq",
                "start it on a line of its own",
            );
            self.definitions.report(finding);
        }
        match Command::parse(statement) {
            Ok(command) if command.verb == Verb::End => return false,
            Ok(command) if define::is_definition(&command) => self.define(statement, &command),
            Ok(command) => self.pass_over(statement, &command),
            Err(objection) => self.report(statement, &objection),
        }
        !self.definitions.has_given_up()
    }

    fn pass_over(&mut self, statement: &Statement, command: &Command) {
        *self.definitions.passed_over.entry(command.title()).or_default() += 1;
        if let Err(objection) = command.check_is_one().and_then(|()| command.check_verb_suits_object()) {
            self.report(statement, &objection);
        }
        if command.verb != Verb::Define || !matches!(command.object, Object::RemoteQueue | Object::ModelQueue) {
            return;
        }
        let name = command.name().text().unwrap_or_default();
        if let Some(offset) = statement.text.find("SHAREDYN") {
            let problem = format!("model queue {name} makes shared dynamic queues, which plexq does not model");
            self.report(
                statement,
                &ObjectionKind::NotModelled.at(offset, problem, "define a shared queue that stands for them"),
            );
        }
        self.definitions.other_queues.insert(name.into_owned());
    }

    fn define(&mut self, statement: &Statement, command: &Command) {
        let Reading { change, mut objections, changed, attributes_passed_over } =
            define::read(command, &self.definitions.layout);
        self.attributes_passed_over += attributes_passed_over;
        if command.verb == Verb::Delete {
            // Scripts begin by deleting what may not be there.
            objections.retain(|objection| objection.kind != ObjectionKind::NotFound);
        }
        let exists = objections
            .iter()
            .position(|objection| objection.kind == ObjectionKind::Exists)
            .map(|place| objections.remove(place));
        for objection in &mut objections {
            // Without its model, a queue's attributes are unknown.
            if objection.kind == ObjectionKind::NotFound && command.verb == Verb::Define {
                objection.kind = ObjectionKind::Syntax;
            }
            self.report(statement, objection);
        }
        let Some(change) = change else { return };
        if objections.is_empty()
            && let Some(offset) = memchr::memmem::find(statement.text.as_bytes(), b"++")
            && let Some(left) =
                placeholder(statement.text[offset..].split([')', ' ', '\'']).next().unwrap_or_default(), offset)
        {
            self.report(statement, &Objection { kind: ObjectionKind::Lenient, ..left });
        }
        let at = |offset| self.file.on_line(statement.line_at(offset));
        let (first_line, places) =
            (at(0), changed.into_iter().map(|(attribute, offset)| (attribute, at(offset))).collect::<Vec<_>>());
        if self.may_replace(&change, exists.is_some(), &first_line) {
            self.apply(change, (command.verb == Verb::Define).then_some(first_line), places);
        }
    }

    /// Each member's dump repeats the shared objects, and has its own private ones.
    fn may_replace(&mut self, change: &Change, lacks_replace: bool, at: &Origin) -> bool {
        let layout = &self.definitions.layout;
        let (name, differs) = match change {
            Change::Structure(name, new) => (&**name, layout.structures.get(name).is_some_and(|old| old != new)),
            Change::Alias(name, _) if layout.queues.contains_key(name) => return self.name_is_taken(name, at),
            Change::Queue(name, _) if layout.aliases.contains_key(name) => return self.name_is_taken(name, at),
            Change::Queue(name, new) => {
                match layout.queues.get(name).map(|old| (old, old.qsgdisp == Disposition::Shared)) {
                    Some((_, was_shared)) if was_shared != (new.qsgdisp == Disposition::Shared) => {
                        let (consequence, remedy) = (
                            "opening it gives 2343 on the member that has both; plexq keeps the shared one",
                            "delete the private one",
                        );
                        self.definitions.report(Code::NameNotUnique.at(
                            at,
                            format!("queue {name} is both private and shared"),
                            consequence,
                            remedy,
                        ));
                        return !was_shared;
                    }
                    old => (&**name, old.is_some_and(|(old, is_shared)| is_shared && old != new)),
                }
            }
            _ => return true,
        };
        if lacks_replace && differs {
            let finding = Code::Ignored.at(
                at,
                format!("{name} is defined again, differently"),
                "the command fails, and the first definition stays",
                "add REPLACE, or remove one",
            );
            self.definitions.report(finding);
        }
        !lacks_replace
    }

    fn name_is_taken(&mut self, name: &str, at: &Origin) -> bool {
        let finding = Code::BadDefinition.at(
            at,
            format!("{name} is both a local queue and an alias"),
            "the second definition fails",
            "rename one",
        );
        self.definitions.report(finding);
        false
    }

    fn apply(&mut self, change: Change, defined_at: Option<Origin>, places: Vec<(&'static str, Origin)>) {
        let (kind, name) = match &change {
            Change::Structure(name, _) | Change::DeleteStructure(name) => ("structure", &**name),
            Change::Queue(name, _) | Change::DeleteQueue { name, .. } => ("queue", &**name),
            Change::Alias(name, _) => ("alias", &**name),
            Change::Manager(_) => ("qmgr", "attributes"),
        };
        if defined_at.is_some() {
            self.definitions.places.forget(kind, name);
        }
        self.definitions.places.note(kind, name, defined_at.map(|at| ("", at)).into_iter().chain(places));
        self.definitions.layout.apply(change);
    }

    fn report(&mut self, statement: &Statement, Objection { kind, offset, problem, remedy }: &Objection) {
        let (code, consequence) = match kind {
            ObjectionKind::Syntax => (Code::Syntax, "the command fails"),
            ObjectionKind::Placeholder => (Code::Placeholder, "the command fails"),
            ObjectionKind::LevelTooLow => (Code::LevelTooLow, "MQ refuses the command"),
            ObjectionKind::NotModelled => (Code::NotModelled, "results leave it out"),
            ObjectionKind::UnknownKeyword => (Code::Ignored, "plexq passes over it, and MQ may refuse the command"),
            ObjectionKind::NotFound | ObjectionKind::Exists => (Code::Ignored, "plexq passes over the command"),
            ObjectionKind::Lenient => (Code::Ignored, "plexq carries out the command all the same"),
        };
        self.definitions.report(code.at(&self.file.on_line(statement.line_at(*offset)), problem, consequence, remedy));
    }
}

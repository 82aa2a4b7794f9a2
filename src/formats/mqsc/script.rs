//! Reading a file of MQSC for what it defines. Unlike a queue manager, this takes objects in any order, and the
//! dumps of several members one after another.

use super::{
    Objection, ObjectionKind,
    command::{Command, between, placeholder},
    define::{self, Reading},
    numbered_lines,
    statement::{Joiner, Statement},
    vocabulary::{Object, Verb},
};
use crate::{
    formats::{definitions::Definitions, diagnostic::Origin, finding::Code, listing},
    model::{
        change::Change,
        definition::{Disposition, ManagerDefinition},
    },
};

struct Script<'a> {
    definitions: &'a mut Definitions,
    file: Origin,
    attributes_passed_over: u64,
    has_commands: bool,
    has_ended: bool,
}

impl Definitions {
    pub fn read_mqsc(&mut self, name: &str, text: &str) {
        if let Some(fault) = listing::mistaken(&Origin::file(name), text) {
            return self.report((&fault).into());
        }
        let file = Origin::file(name);
        let mut joiner = Joiner::default();
        let mut script = Script {
            definitions: self,
            file,
            attributes_passed_over: 0,
            has_commands: false,
            has_ended: false,
        };
        for (number, line) in numbered_lines(text) {
            if joiner
                .push(number, line)
                .is_some_and(|statement| !script.take(statement))
            {
                break;
            }
        }
        joiner.finish().map(|statement| script.take(statement));
        if !script.has_commands {
            script.report_no_commands(text);
        }
        if let count @ 1.. = script.attributes_passed_over {
            *self.passed_over.entry("attributes".to_owned()).or_default() += count;
        }
    }
}

impl Script<'_> {
    /// Says whether to read on.
    fn take(&mut self, statement: &Statement) -> bool {
        if self.has_ended {
            self.definitions.report(Code::Ignored.at(
                &self.file.on_line(statement.line_at(0)),
                "this command and the rest of the file come after END",
                "runmqsc never reads them, and neither does plexq",
                "remove the END, or what follows it",
            ));
            return false;
        }
        self.has_commands = true;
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
            Ok(command) if command.verb == Verb::End => self.has_ended = true,
            Ok(command) if define::is_definition(&command) => self.define(statement, &command),
            Ok(command) => self.pass_over(statement, &command),
            Err(objection) => self.report(statement, &objection),
        }
        !self.definitions.has_given_up()
    }

    /// An empty file is more likely a dump or a transfer that failed than a group with nothing in it.
    fn report_no_commands(&mut self, text: &str) {
        let (code, message, remedy) =
            match text.trim_matches(|c: char| c.is_whitespace() || c == '\u{1a}') {
                "" => (
                    Code::BadInput,
                    "this file is empty",
                    "make or transfer it again, or leave it out",
                ),
                _ => (
                    Code::Ignored,
                    "this file has no MQSC commands",
                    "give the file or data set that holds them",
                ),
            };
        self.definitions
            .report(code.at(&self.file, message, "nothing comes from it", remedy));
    }

    fn pass_over(&mut self, statement: &Statement, command: &Command) {
        *self
            .definitions
            .passed_over
            .entry(command.title())
            .or_default() += 1;
        if let Err(objection) = command
            .check_is_one()
            .and_then(|()| command.check_verb_suits_object())
        {
            self.report(statement, &objection);
        }
    }

    fn define(&mut self, statement: &Statement, command: &Command) {
        let Reading {
            change,
            mut objections,
            changed,
            attributes_passed_over,
        } = define::read(command, &self.definitions.layout);
        self.attributes_passed_over += attributes_passed_over;
        if command.verb == Verb::Delete {
            // Scripts begin by deleting what may not be there.
            objections.retain(|objection| objection.kind != ObjectionKind::NotFound);
        }
        if command.object == Object::Alias {
            // An alias of a topic changes no result.
            objections.retain(|objection| objection.kind != ObjectionKind::NotModelled);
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
            && let Some((offset, name)) = between(&statement.text, "++")
            && let Some(left) = placeholder(name, offset)
        {
            self.report(
                statement,
                &Objection {
                    kind: ObjectionKind::Lenient,
                    ..left
                },
            );
        }
        let at = |offset| self.file.on_line(statement.line_at(offset));
        let first_line = at(0);
        let places = changed
            .into_iter()
            .map(|(attribute, offset)| (attribute, at(offset)))
            .collect::<Vec<_>>();
        if let Change::Manager(manager) = &change {
            self.note_member_values(command, manager, &places);
        }
        if exists.is_none()
            && let Err(refusal) = change.check_structure_stays(&self.definitions.layout)
        {
            let problem = "the CFSTRUCT of a shared queue cannot be changed";
            self.report(
                statement,
                &ObjectionKind::Syntax.at(0, problem, refusal.remedy),
            );
            return;
        }
        if self.may_replace(&change, exists.is_some(), &first_line) {
            self.apply(
                change,
                (command.verb == Verb::Define).then_some(first_line),
                places,
            );
        }
    }

    fn note_member_values(
        &mut self,
        command: &Command,
        manager: &ManagerDefinition,
        places: &[(&str, Origin)],
    ) {
        let scope = command.named_scope().unwrap_or_default();
        let definitions = &mut *self.definitions;
        for (attribute, at) in places {
            match *attribute {
                "deadq" => definitions.dead_letter_queues.note(
                    scope.as_deref(),
                    manager.deadq.clone(),
                    at.clone(),
                ),
                "cfconlos" => definitions.connectivity_losses.note(
                    scope.as_deref(),
                    manager.cfconlos,
                    at.clone(),
                ),
                _ => {}
            }
        }
    }

    /// Each member's dump repeats the shared objects, and has its own private ones.
    fn may_replace(&mut self, change: &Change, lacks_replace: bool, at: &Origin) -> bool {
        let layout = &self.definitions.layout;
        let (name, differs) = match change {
            Change::Structure(name, new) => (
                &**name,
                layout.structures.get(name).is_some_and(|old| old != new),
            ),
            // One member's remote queue often has the name of another's local one, and the local one is what counts.
            Change::Model(name, _) => {
                return layout
                    .kind_of(name)
                    .is_none_or(|kind| kind == "model" && !lacks_replace);
            }
            Change::Remote(name, _) => {
                return layout
                    .kind_of(name)
                    .is_none_or(|kind| kind == "remote" && !lacks_replace);
            }
            Change::Alias(name, _) if layout.queues.contains_key(name) => {
                return self.name_is_taken(name, at);
            }
            Change::Queue(name, _) if layout.aliases.contains_key(name) => {
                return self.name_is_taken(name, at);
            }
            Change::Queue(name, new) => {
                match layout
                    .queues
                    .get(name)
                    .map(|old| (old, old.qsgdisp == Disposition::Shared))
                {
                    Some((_, was_shared)) if was_shared != (new.qsgdisp == Disposition::Shared) => {
                        let consequence = "opening it gives 2343 on the member that has both; plexq keeps the shared one";
                        let remedy = "delete the private one";
                        self.definitions.report(Code::NameNotUnique.at(
                            at,
                            format!("queue {name} is both private and shared"),
                            consequence,
                            remedy,
                        ));
                        return !was_shared;
                    }
                    old => (
                        &**name,
                        old.is_some_and(|(old, is_shared)| is_shared && old != new),
                    ),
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

    fn apply(
        &mut self,
        change: Change,
        defined_at: Option<Origin>,
        places: Vec<(&'static str, Origin)>,
    ) {
        let (kind, name) = match &change {
            Change::Structure(name, _) | Change::DeleteStructure(name) => ("structure", &**name),
            Change::Queue(name, _) | Change::DeleteQueue { name, .. } => ("queue", &**name),
            Change::Alias(name, _) => ("alias", &**name),
            Change::Model(name, _) => ("model", &**name),
            Change::Remote(name, _) => ("remote", &**name),
            Change::Manager(_) => ("qmgr", "attributes"),
        };
        if defined_at.is_some() {
            self.definitions.places.forget(kind, name);
        }
        self.definitions.places.note(
            kind,
            name,
            defined_at.map(|at| ("", at)).into_iter().chain(places),
        );
        if let Change::Queue(name, _) | Change::Alias(name, _) = &change {
            self.definitions.layout.models.remove(name);
            self.definitions.layout.remotes.remove(name);
        }
        change.apply_to(&mut self.definitions.layout);
    }

    fn report(
        &mut self,
        statement: &Statement,
        Objection {
            kind,
            offset,
            problem,
            remedy,
        }: &Objection,
    ) {
        let (code, consequence) = match kind {
            ObjectionKind::Syntax => (Code::Syntax, "the command fails"),
            ObjectionKind::Placeholder => (Code::Placeholder, "the command fails"),
            ObjectionKind::LevelTooLow => (Code::LevelTooLow, "MQ refuses the command"),
            ObjectionKind::NotModelled => (Code::NotModelled, "results leave it out"),
            ObjectionKind::UnknownKeyword => (
                Code::Ignored,
                "plexq passes over it, and MQ may refuse the command",
            ),
            ObjectionKind::NotFound | ObjectionKind::Exists => {
                (Code::Ignored, "plexq passes over the command")
            }
            ObjectionKind::Lenient => (Code::Ignored, "plexq carries out the command all the same"),
        };
        self.definitions.report(code.at(
            &self.file.on_line(statement.line_at(*offset)),
            problem,
            consequence,
            remedy,
        ));
    }
}

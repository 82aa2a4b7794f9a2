//! A layout's `mqsc` and `policy` files.

use std::path::Path;

use super::layouts::Draft;
use crate::{
    formats::{
        definitions::Definitions,
        diagnostic::{Diagnostic, Diagnostics, InputError},
        file::Encoding,
        finding::Finding,
        tree::{Fields, Node, Value},
    },
    model::{
        attribute::Attributes,
        definition::{ManagerDefinition, StructureDefinition},
        name::GroupName,
    },
};

#[derive(Clone, Copy)]
pub(super) struct Files<'a> {
    /// Paths are relative to this.
    pub directory: &'a Path,
    /// If the scenario names it.
    pub group: Option<&'a GroupName>,
}

impl Draft {
    /// `structures` are the layout's own tables. The policy sizes those too, before their keys have the last word.
    pub(super) fn read_files(
        &mut self,
        table: &Node,
        fields: &Fields,
        structures: &[&Node],
        files: Files,
        faults: &Diagnostics,
    ) {
        let encoding: Encoding = fields.get("encoding", Node::parsed).unwrap_or_default();
        let known_findings = self.definitions.findings.len();
        let scripts = table.get("mqsc").map_or(&[][..], |node| match &node.value {
            Value::List(paths) => paths,
            _ => std::slice::from_ref(node),
        });
        if !scripts.is_empty() && table.get("extends").is_none() {
            self.definitions.layout.qmgr = ManagerDefinition::ibm_default();
        }
        for script in scripts {
            if let Some((name, text)) = faults.attempt(|| self.read_file(script, files, encoding)) {
                self.definitions.read_mqsc(&name, &text);
            }
        }
        if let Some((name, text)) =
            fields.get("policy", |node| self.read_file(node, files, encoding))
        {
            for (name, table) in structures
                .iter()
                .filter_map(|table| Some((table.key.parse().ok()?, table)))
            {
                self.definitions
                    .layout
                    .structures
                    .entry(name)
                    .or_insert_with(|| {
                        self.definitions.places.note(
                            "structure",
                            &table.key,
                            [("", table.key_at.clone())],
                        );
                        StructureDefinition::non_recoverable()
                    });
            }
            self.group = self.definitions.read_policy(&name, &text, files.group);
        }
        if let Some(node) = table.get("policy_text") {
            faults.attempt(|| self.keep_policy_text(node, table, files));
        }
        for unreadable in self.definitions.findings[known_findings..]
            .iter()
            .filter(|finding| finding.is_unreadable())
        {
            faults.attempt::<()>(|| Err(Finding::to_fault(unreadable)));
        }
    }

    /// It is only what `advise` and `size` edit. The layout's own keys say what is modelled.
    fn keep_policy_text(
        &mut self,
        node: &Node,
        table: &Node,
        files: Files,
    ) -> Result<(), Diagnostic> {
        if table.get("policy").is_some() {
            return Err(node.key_at.fault(
                "this layout has both `policy` and `policy_text`",
                "keep one",
            ));
        }
        let mut apart = Definitions::default();
        apart.read_policy("policy_text", node.text()?, files.group);
        if let Some(finding) = apart
            .findings
            .iter()
            .find(|finding| finding.is_unreadable())
        {
            let problem = format!(
                "in line {} of `policy_text`, {}",
                finding.line, finding.message
            );
            return Err(node.key_at.fault(problem, &finding.remedy));
        }
        self.definitions.written_policy = apart.written_policy;
        Ok(())
    }

    fn read_file(
        &mut self,
        node: &Node,
        files: Files,
        encoding: Encoding,
    ) -> Result<(String, String), Diagnostic> {
        let path = files.directory.join(node.text()?);
        let text = self
            .definitions
            .read_text(&path, encoding)
            .map_err(|error| match error {
                InputError::Invalid(mut faults) => faults.remove(0),
                other => node.at.fault(
                    other.to_string(),
                    "give a path relative to the scenario's file",
                ),
            })?;
        Ok((path.display().to_string(), text))
    }
}

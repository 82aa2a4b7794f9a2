//! Where an operator's commands run.

use std::sync::Arc;

use super::reply::Refusal;
use crate::{
    client::{AdminError, Group},
    formats::{cfrm::Policy, mqsc::command::Command},
    model::name::MemberName,
};

pub(super) struct Session {
    group: Group,
    /// Commands run here while it is active, and otherwise on any member that is.
    home: MemberName,
    /// It sizes the structures that are defined.
    policy: Option<Arc<Policy>>,
}

impl Session {
    /// On the group's first member.
    pub fn new(group: &Group) -> Self {
        Self {
            group: group.clone(),
            home: group.members().swap_remove(0).name,
            policy: None,
        }
    }

    pub fn move_to(&mut self, member: &str) -> Result<(), AdminError> {
        let known = self
            .group
            .members()
            .into_iter()
            .find(|known| *known.name == *member);
        self.home = known
            .ok_or_else(|| AdminError::unknown("member", member))?
            .name;
        Ok(())
    }

    pub fn set_policy(&mut self, policy: Option<Arc<Policy>>) {
        self.policy = policy;
    }

    pub fn policy(&self) -> Option<&Policy> {
        self.policy.as_deref()
    }

    pub fn group(&self) -> &Group {
        &self.group
    }

    pub fn home(&self) -> &MemberName {
        &self.home
    }

    /// The member that answers.
    pub fn speaker(&self) -> MemberName {
        let mut active = self.group.members();
        active.retain(|member| member.active);
        if active.is_empty() || active.iter().any(|member| member.name == self.home) {
            return self.home.clone();
        }
        active.swap_remove(0).name
    }

    /// The members that a command is for, by its console prefix or its CMDSCOPE. They must be active.
    pub fn scope(&self, command: &Command) -> Result<Vec<MemberName>, Refusal> {
        let named = command
            .named_scope()?
            .unwrap_or_else(|| self.speaker().to_string());
        let mut members = self.group.members();
        members.retain(|member| named == "*" || *member.name == named);
        if members.is_empty() {
            return Err(AdminError::unknown("member", &named).into());
        }
        members.retain(|member| member.active);
        if members.is_empty() {
            return Err(Refusal::Failed(format!(
                "queue manager {named} is not active; use START QMGR"
            )));
        }
        Ok(members.into_iter().map(|member| member.name).collect())
    }

    /// For a command that runs on only one.
    pub fn one_member(&self, command: &Command) -> Result<MemberName, Refusal> {
        if command.named_scope()?.as_deref() == Some("*") {
            let text = format!(
                "{} runs on one queue manager, so it takes no CMDSCOPE(*)",
                command.title()
            );
            return Err(Refusal::Failed(text));
        }
        Ok(self.scope(command)?.swap_remove(0))
    }
}

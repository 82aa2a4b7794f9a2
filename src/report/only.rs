//! The names that choose which part of a result is shown.

use std::collections::BTreeSet;

use crate::{formats::diagnostic::suggest, model::name::matches_generic};

/// A name that is no application, flow, queue or structure of a result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this result has no application, flow, queue or structure `{name}`; {remedy}")]
pub struct NoMatch {
    name: String,
    remedy: String,
}

pub struct Names {
    patterns: Vec<String>,
    unmatched: BTreeSet<String>,
    /// What the result has, for a suggestion.
    seen: BTreeSet<String>,
}

impl Names {
    pub(super) fn new(patterns: &[String]) -> Self {
        Self {
            patterns: patterns.to_vec(),
            unmatched: patterns.iter().cloned().collect(),
            seen: BTreeSet::new(),
        }
    }

    pub(super) fn patterns(&self) -> Vec<String> {
        self.patterns.clone()
    }

    /// Whether something that goes by any of `own` is chosen.
    pub(super) fn choose<'a>(&mut self, own: impl IntoIterator<Item = &'a String>) -> bool {
        let mut is_chosen = false;
        for name in own {
            self.seen.insert(name.clone());
            for pattern in &self.patterns {
                if matches_generic(pattern, name) {
                    self.unmatched.remove(pattern);
                    is_chosen = true;
                }
            }
        }
        is_chosen
    }

    pub(super) fn check_all_matched(mut self) -> Result<(), NoMatch> {
        match self.unmatched.pop_first() {
            None => Ok(()),
            Some(name) => {
                let remedy = suggest(&name, self.seen.iter().map(String::as_str));
                Err(NoMatch { name, remedy })
            }
        }
    }
}

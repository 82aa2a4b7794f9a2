//! Which member each member's applications are connected to.

use super::contention::Pool;
use crate::model::conditions::Conditions;

/// By the member that they began on. `None` while no member is active.
pub(super) struct Members(Vec<Option<usize>>);

impl Members {
    pub fn at_home(count: usize) -> Self {
        Self((0..count).map(Some).collect())
    }

    pub fn follow(&mut self, conditions: &Conditions, avoided: Option<usize>) {
        for (home, member) in self.0.iter_mut().enumerate() {
            *member = conditions.member_for(home, *member, avoided);
        }
    }

    pub fn connect(&self, pool: &mut Pool, home: usize, structure: usize, conditions: &Conditions) {
        pool.member = self.0[home].unwrap_or(home);
        pool.access = conditions.access(self.0[home], structure);
    }

    pub fn any_has_moved(&self) -> bool {
        self.0
            .iter()
            .enumerate()
            .any(|(home, member)| member.is_some_and(|member| member != home))
    }
}

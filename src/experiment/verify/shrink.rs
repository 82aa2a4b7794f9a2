//! Cutting a failing case down: whatever can go while the same rule stays broken, goes.

use super::{case::Case, check::Rule, trial};

/// Most of them run a case that is already small.
const MAX_TRIALS: usize = 3000;

struct Shrinker {
    case: Case,
    rule: Rule,
    trials: usize,
}

pub(super) fn shrink(case: Case) -> Case {
    let Some(broken_rule) = trial::run(&case, false).broken_rule else {
        return case;
    };
    // Each trial of a case that hangs runs to the limit of steps.
    let trials = if broken_rule.rule == Rule::Stuck {
        MAX_TRIALS / 10
    } else {
        MAX_TRIALS
    };
    let mut shrinker = Shrinker {
        case,
        rule: broken_rule.rule,
        trials,
    };
    while shrinker.pass() {}
    shrinker.case
}

impl Shrinker {
    /// Says whether anything went.
    fn pass(&mut self) -> bool {
        let mut shrank =
            self.thin(|case| &mut case.planned_faults) | self.thin(|case| &mut case.crashes);
        shrank |= self.thin(|case| &mut case.commands);
        for script in 0..self.case.scripts.len() {
            shrank |= self.thin(|case| &mut case.scripts[script]);
        }
        for script in 0..self.case.scripts.len() {
            for unit in 0..self.case.scripts[script].len() {
                shrank |= self.thin(|case| &mut case.scripts[script][unit].calls);
            }
        }
        shrank
    }

    /// Tries to do without all of a list, then each half, and so on down to each item.
    fn thin<T>(&mut self, list: impl Fn(&mut Case) -> &mut Vec<T>) -> bool {
        let before = list(&mut self.case).len();
        for piece in std::iter::successors(Some(before), |&piece| {
            (piece > 1).then(|| piece.div_ceil(2))
        }) {
            let mut end = list(&mut self.case).len();
            while end > 0 && self.trials > 0 {
                let mut smaller = self.case.clone();
                let start = end.saturating_sub(piece);
                list(&mut smaller).drain(start..end);
                self.trials -= 1;
                if trial::run(&smaller, false)
                    .broken_rule
                    .is_some_and(|broken_rule| broken_rule.rule == self.rule)
                {
                    self.case = smaller;
                }
                end = start;
            }
        }
        list(&mut self.case).len() < before
    }
}

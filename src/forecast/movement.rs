//! What comes to one class in a step, and what leaves it.

use super::backlog::Amount;

/// A queue or a structure may end a step over its limit by this share of what it took in.
pub(super) const TOLERANCE: f64 = 1e-6;

/// One class's messages. They leave in the order of the last three counts.
#[derive(Clone, Copy, Default)]
pub(super) struct Movement {
    /// The share of its puts that succeed.
    pub admitted: f64,
    pub offered: f64,
    /// From producers, and from other classes.
    pub produced: f64,
    pub fed: f64,
    pub expired_first: f64,
    pub served: f64,
    pub expired_last: f64,
    /// All that leave.
    pub left: Amount,
    /// What serving them passed to `next`, and to each of `failed`.
    pub passed_on: [f64; 3],
}

impl Movement {
    pub fn arrived(&self) -> f64 {
        self.produced + self.fed
    }
}

/// The share to admit, so that these movements bring `excess` less when each message counts by its weight.
pub(super) fn admitting_less<'a>(
    movements: impl Iterator<Item = (&'a Movement, f64)>,
    excess: f64,
) -> Option<f64> {
    let mut brought = 0.0;
    let mut admitted = 0.0_f64;
    for (movement, weight) in
        movements.filter(|(movement, weight)| movement.arrived() * weight > 0.0)
    {
        brought += movement.arrived() * weight;
        admitted = admitted.max(movement.admitted);
    }
    (brought > 0.0 && excess > brought * TOLERANCE)
        .then(|| admitted * (1.0 - excess / brought).max(0.0))
}

//! WQ extracts that may overlap. Remembering every row would let memory grow with them, so each extract is added up
//! by interval and queue, and those sums are compared.

use super::{Interval, Traffic};

/// What one queue's rows in one interval add up to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub traffic: Traffic,
    /// From when the earliest of them was written to the latest.
    written: Interval,
    /// Hashes of the first and last rows, which tell extracts that meet at one instant from copies.
    ends: [u64; 2],
}

impl Tally {
    pub(super) fn of_row(traffic: Traffic, written_s: f64, hash: u64) -> Self {
        Self { traffic, written: Interval::ending(written_s, 0.0), ends: [hash; 2] }
    }

    pub(super) fn add(&mut self, other: &Self, share: f64) {
        self.traffic.add(&other.traffic, share);
        if other.written.start < self.written.start {
            self.ends[0] = other.ends[0];
        }
        if other.written.end >= self.written.end {
            self.ends[1] = other.ends[1];
        }
        self.written = self.written.hull(other.written);
    }

    /// Adds another extract's, less what both hold. Returns the puts that both hold.
    pub(super) fn merge(&mut self, mut other: Self) -> f64 {
        let interleave = self.written.start < other.written.end && other.written.start < self.written.end;
        if !interleave && !self.ends.iter().any(|end| other.ends.contains(end)) {
            self.add(&other, 1.0);
            return 0.0;
        }
        let extent = |tally: &Self| (tally.written.seconds(), tally.traffic.all_puts());
        if extent(&other) > extent(self) {
            std::mem::swap(self, &mut other);
        }
        let length = other.written.seconds();
        let common = if length > 0.0 { other.written.overlap_s(self.written) / length } else { 1.0 };
        self.add(&other, 1.0 - common);
        other.traffic.all_puts() * common
    }
}

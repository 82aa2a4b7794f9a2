//! A point on the platform's clock.

use std::{
    ops::{Add, Sub},
    time::Duration,
};

use serde::{Deserialize, Serialize};

/// The longest EXCLINT, and so the furthest back that a time is turned into an LRSN.
pub(crate) const MAX_EXCLINT: Duration = Duration::from_secs(600);

/// Nanoseconds since 1970 on the live platform, and since the start on the simulated one. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time(pub u64);

impl Time {
    pub const NEVER: Self = Self(u64::MAX);

    pub fn since_zero(self) -> Duration {
        Duration::from_nanos(self.0)
    }

    #[inline]
    pub fn after_nanos(self, nanos: u64) -> Self {
        Self(self.0.saturating_add(nanos))
    }

    /// Zero if it is not later.
    #[inline]
    pub fn nanos_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// `span` in nanoseconds, or the most that there can be.
#[inline]
pub(crate) fn nanos(span: Duration) -> u64 {
    if span.as_secs() == 0 {
        return span.subsec_nanos().into();
    }
    span.as_secs()
        .saturating_mul(1_000_000_000)
        .saturating_add(span.subsec_nanos().into())
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(nanos(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(span)))
    }
}

impl Sub for Time {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

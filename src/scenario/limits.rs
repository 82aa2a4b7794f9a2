//! The bounds on a scenario, each set well above real use. `docs/scenarios.md` states them.

pub(super) const MAX_FLOWS: usize = 4096;
pub(super) const MAX_LAYOUTS: usize = 64;
pub(super) const MAX_EVENTS: usize = 10_000;
/// Over all events, with each `*` counted once for every flow that it matches.
pub(super) const MAX_CHANGES: usize = 100_000;
pub(super) const MAX_SET_KEYS: usize = 256;
pub(super) const MAX_KEY_BYTES: usize = 512;
pub(super) const MAX_SIZES_IN_MIX: usize = 256;
/// Producers, or servers, of one flow.
pub(super) const MAX_APPLICATIONS: u32 = 10_000;
pub(super) const MAX_MESSAGES: u64 = 4_000_000_000;
/// Samples, scheduled backups or steps of a curve, in one run.
pub(super) const MAX_TICKS: u32 = 100_000;
pub(super) const MIN_RATE: f64 = 1e-6;
pub(super) const MAX_RATE: f64 = 1e9;
/// Over all flows, with a curve counted again each time that it repeats.
pub(super) const MAX_CURVE_STEPS: u128 = 10_000_000;
pub(super) const MAX_NAME_CHARS: usize = 64;

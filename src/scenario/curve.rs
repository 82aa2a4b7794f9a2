//! A value that follows the time of day: `{ every = "15m", values = [...] }`, or one value for the whole run.

use std::{sync::Arc, time::Duration};

use super::limits::MAX_TICKS;
use crate::formats::{
    diagnostic::Diagnostic,
    tree::{Node, Value},
};

pub(super) const KEYS: [&str; 2] = ["every", "values"];

/// Each value holds for `every`, and after the last the first comes again. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Curve<T> {
    every: Duration,
    values: Arc<[T]>,
}

impl<T: Copy + PartialOrd> Curve<T> {
    pub fn constant(value: T) -> Self {
        Self {
            every: Duration::MAX,
            values: [value].into(),
        }
    }

    /// A table is a curve, and anything else a constant. `duration` is the run's.
    pub(super) fn read(
        node: &Node,
        duration: Duration,
        read: fn(&Node) -> Result<T, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        match &node.value {
            Value::Table(entries) => match entries
                .iter()
                .find(|entry| !KEYS.contains(&entry.key.as_str()))
            {
                Some(unknown) => Err(unknown.unknown_key(KEYS)),
                None => Self::read_table(node, duration, read),
            },
            Value::List(_) => {
                Err(node.bad("say how long each value holds: { every = \"15m\", values = [...] }"))
            }
            _ => read(node).map(Self::constant),
        }
    }

    /// Reads a table's `every` and `values`, whatever else it has.
    pub(super) fn read_table(
        table: &Node,
        duration: Duration,
        read: fn(&Node) -> Result<T, Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let incomplete =
            || table.bad("give a curve both its keys: { every = \"15m\", values = [...] }");
        let every =
            super::settings::interval(table.get("every").ok_or_else(incomplete)?, duration)?;
        let list = table.get("values").ok_or_else(incomplete)?;
        let values: Arc<[T]> = match &list.value {
            Value::List(items) if (1..=MAX_TICKS as usize).contains(&items.len()) => {
                items.iter().map(read).collect::<Result<_, _>>()?
            }
            _ => {
                return Err(list.key_at.fault(
                    "bad `values`",
                    format!("list 1 to {MAX_TICKS} values in brackets"),
                ));
            }
        };
        if values.iter().all(|value| *value == values[0]) {
            return Ok(Self::constant(values[0]));
        }
        Ok(Self { every, values })
    }

    pub fn at(&self, time: Duration) -> T {
        let step = time.as_nanos() / self.every.as_nanos();
        self.values[(step % self.values.len() as u128) as usize]
    }

    pub fn highest(&self) -> T {
        self.values.iter().fold(self.values[0], |highest, &value| {
            if value > highest { value } else { highest }
        })
    }

    pub fn varies(&self) -> bool {
        self.values.len() > 1
    }

    /// When each step before `end` begins.
    pub fn steps(&self, end: Duration) -> impl Iterator<Item = Duration> + use<T> {
        let every = self.every;
        std::iter::successors(Some(Duration::ZERO), move |time| time.checked_add(every))
            .take_while(move |&time| time < end)
    }

    pub fn step_count(&self, end: Duration) -> u128 {
        end.as_nanos().div_ceil(self.every.as_nanos())
    }

    pub fn map(&self, change: impl Fn(T) -> T) -> Self {
        Self {
            every: self.every,
            values: self.values.iter().map(|&value| change(value)).collect(),
        }
    }
}

impl Curve<u32> {
    /// As a scenario has it.
    pub fn written(&self) -> String {
        match self.varies() {
            true => format!(
                "{{ every = \"{}\", values = {:?} }}",
                humantime::format_duration(self.every),
                self.values
            ),
            false => self.values[0].to_string(),
        }
    }
}

impl Curve<f64> {
    pub fn mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }
}

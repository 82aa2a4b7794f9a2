//! What becomes of a message whose delivery fails. The engine only stores this; `delivery` acts on it.

use std::{borrow::Cow, time::Duration};

use super::{
    attribute::{Attributes, Field, Kind, Value, definition},
    definition::{AttributeError, QueueDefinition, check_ranges, require},
    layout::Layout,
    name::QueueName,
};

/// A back-out count stops here, so no higher threshold could be reached.
const MOST_ATTEMPTS: u32 = 255;
/// A longer delay is a slip, such as months for minutes.
const LONGEST_DELAY: Duration = Duration::from_secs(30 * 24 * 3600);

definition! {
    /// How often a failed message is tried, and where it waits and ends.
    RetryPolicy {
        /// How many deliveries a message gets, the first included.
        attempts: u32 = 3, Kind::Number { least: 1, most: MOST_ATTEMPTS as u64 };
        /// How many of the retries come at once, on the queue itself. Without an error queue all do.
        immediate: u32 = 0, Kind::Number { least: 0, most: MOST_ATTEMPTS as u64 };
        /// How long a failed message waits on the error queue.
        delay: Duration = Duration::ZERO, Kind::Word;
        /// Where it waits. Several queues may share one.
        error_queue: Option<QueueName> = None, Kind::Word;
        /// Where it goes after its last attempt. Unset, the queue's BOQNAME.
        poison_queue: Option<QueueName> = None, Kind::Word;
    }
}

impl Default for RetryPolicy {
    /// Three attempts, one straight after another.
    fn default() -> Self {
        Self::ibm_default()
    }
}

impl Field for RetryPolicy {
    fn to_value(&self) -> Value {
        Value::Table(
            Self::ATTRIBUTES
                .iter()
                .map(|attribute| (attribute.name.to_owned(), (attribute.get)(self)))
                .collect(),
        )
    }

    fn from_value(value: Value) -> Result<Self, String> {
        let keys = || {
            Self::ATTRIBUTES
                .iter()
                .map(|attribute| attribute.name)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let Value::Table(entries) = value else {
            return Err(format!("use a table with some of {}", keys()));
        };
        let mut policy = Self::default();
        for (key, value) in entries {
            let attribute = Self::attribute(&key)
                .ok_or_else(|| format!("it has no `{key}`; use {}", keys()))?;
            attribute
                .set(&mut policy, value)
                .map_err(|remedy| format!("for `{key}`, {remedy}"))?;
        }
        Ok(policy)
    }
}

impl RetryPolicy {
    /// The queues that it moves messages to.
    pub(crate) fn targets(&self) -> impl Iterator<Item = &QueueName> {
        self.error_queue.iter().chain(&self.poison_queue)
    }

    pub(super) fn check(&self) -> Result<(), AttributeError> {
        check_ranges(self).map_err(|error| AttributeError::new("retry", error.to_string()))?;
        require(
            self.delay <= LONGEST_DELAY,
            "retry",
            "use a delay of at most 30 days; M stands for months",
        )?;
        require(
            self.delay.is_zero() || self.error_queue.is_some(),
            "retry",
            "a delay needs an error_queue to wait on",
        )
    }
}

impl QueueDefinition {
    /// What applies to a message that a consumer returns: its `retry`, or else what BOTHRESH and BOQNAME amount to. It
    /// always has a poison queue.
    pub(crate) fn retry_policy(&self) -> Option<Cow<'_, RetryPolicy>> {
        let own = match &self.retry {
            Some(own) if own.poison_queue.is_some() => return Some(Cow::Borrowed(own)),
            Some(own) => own.clone(),
            None if self.bothresh == 0 => return None,
            None => RetryPolicy {
                attempts: self.bothresh.min(MOST_ATTEMPTS),
                ..RetryPolicy::default()
            },
        };
        Some(Cow::Owned(RetryPolicy {
            poison_queue: Some(self.boqname.clone()?),
            ..own
        }))
    }
}

impl Layout {
    /// Whether moving a message from one queue to the other would write an encrypted one in the clear.
    pub(crate) fn would_expose(&self, from: &str, to: &str) -> bool {
        let is_encrypted = |queue| {
            self.structure_of(queue)
                .is_some_and(|(_, structure)| structure.encrypt)
        };
        is_encrypted(from) && !is_encrypted(to) && self.kind_of(to).is_some()
    }

    /// Only a whole layout is held to this. An operator may delete a target later, and moves to it then wait.
    pub(crate) fn check_retry(
        &self,
        name: &QueueName,
        queue: &QueueDefinition,
    ) -> Result<(), AttributeError> {
        if queue.retry.is_none() {
            return Ok(());
        }
        let refuse = |remedy: String| Err(AttributeError::new("retry", remedy));
        if queue.structure().is_none() {
            return refuse("only a shared queue can have it".to_owned());
        }
        let Some(policy) = queue.retry_policy() else {
            return refuse("give it a poison_queue".to_owned());
        };
        let mut taken = vec![name];
        for target in policy.targets() {
            match self
                .resolve(target)
                .filter(|(_, definition)| definition.structure().is_some())
            {
                None => return refuse(format!("define {target} as a shared queue")),
                Some((base, _)) if taken.contains(&base) => {
                    return refuse(
                        "the queue, its error_queue and its poison_queue must all differ"
                            .to_owned(),
                    );
                }
                Some(_) if self.would_expose(name, target) => {
                    return refuse(format!(
                        "{name} is encrypted, so put {target} on an encrypted structure too"
                    ));
                }
                Some((base, _)) => taken.push(base),
            }
        }
        Ok(())
    }
}

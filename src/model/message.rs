//! Messages, as applications put and receive them.

use std::{borrow::Cow, collections::BTreeMap, fmt, sync::Arc, time::Duration};

use bytes::Bytes;

use super::{
    descriptor::Descriptor,
    id::{Id, Lrsn},
    name::QueueName,
    time::Time,
};

/// The longest message that MQ takes.
pub(crate) const MAX_MESSAGE_BYTES: u32 = 104_857_600;
pub(crate) const MAX_PRIORITY: u8 = 9;
/// The property that keeps a correlation id which is an application's own text, as JMS does.
pub(crate) const CORRELATION_TEXT: &str = "JMSCorrelationID";
/// The property that likewise keeps a message id.
pub(crate) const ID_TEXT: &str = "plexq.messageId";

/// A message to put. What is left unset follows the queue's defaults.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Message {
    pub(crate) body: Bytes,
    /// Length that the body is taken to have beyond its bytes, so that a planning run carries no data.
    pub(crate) padding: u32,
    pub(crate) persistent: Option<bool>,
    pub(crate) priority: Option<u8>,
    pub(crate) expiry: Option<Duration>,
    pub(crate) ids: Ids,
    pub(crate) headers: Option<Box<Headers>>,
}

/// The ids that an application gave. A MsgId of [`Id::NONE`] means that the group generates it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ids {
    pub message: Id,
    pub correl: Id,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Headers {
    pub reply_to: Option<QueueName>,
    pub properties: BTreeMap<String, Property>,
    pub descriptor: Option<Descriptor>,
}

impl Message {
    /// A message with this body.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self {
            body: body.into(),
            ..Self::default()
        }
    }

    /// A message whose body is only a length.
    pub(crate) fn of_length(length: u32) -> Self {
        Self {
            padding: length,
            ..Self::default()
        }
    }

    /// Sets persistence, overriding the queue's DEFPSIST.
    #[must_use]
    pub fn persistent(mut self, persistent: bool) -> Self {
        self.persistent = Some(persistent);
        self
    }

    /// Sets the priority, from 0 up to the most urgent, 9.
    #[must_use]
    pub fn priority(mut self, priority: u8) -> Self {
        self.priority = Some(priority);
        self
    }

    /// Sets how long after its put the message may still be delivered.
    #[must_use]
    pub fn expiry(mut self, lifetime: Duration) -> Self {
        self.expiry = Some(lifetime);
        self
    }

    /// Sets the MsgId. Without one, the group generates one that is never repeated.
    #[must_use]
    pub fn id(mut self, id: Id) -> Self {
        self.ids.message = id;
        self
    }

    /// Sets the CorrelId.
    #[must_use]
    pub fn correl_id(mut self, id: Id) -> Self {
        self.ids.correl = id;
        self
    }

    /// Names the queue for replies.
    #[must_use]
    pub fn reply_to(mut self, queue: QueueName) -> Self {
        self.headers.get_or_insert_default().reply_to = Some(queue);
        self
    }

    /// Sets a property. Properties count towards the message's length.
    #[must_use]
    pub fn property(mut self, name: impl Into<String>, value: impl Into<Property>) -> Self {
        self.headers
            .get_or_insert_default()
            .properties
            .insert(name.into(), value.into());
        self
    }

    /// Sets the rest of the MQMD. Without it, a body that is UTF-8 has the format `MQSTR`.
    #[must_use]
    pub fn descriptor(mut self, descriptor: Descriptor) -> Self {
        self.headers.get_or_insert_default().descriptor = Some(descriptor);
        self
    }

    pub(crate) fn without_property(mut self, name: &str) -> Self {
        if let Some(headers) = &mut self.headers {
            headers.properties.remove(name);
        }
        self
    }

    /// With what its put has settled.
    #[inline]
    pub(crate) fn into_envelope(self, priority: u8, put_at: Time) -> Envelope {
        Envelope {
            body: self.body,
            padding: self.padding,
            priority,
            put_at,
            ids: self.ids,
            headers: self.headers,
        }
    }

    /// The length that MAXMSGL and the space model see: everything but the descriptor.
    pub(crate) fn length(&self) -> u64 {
        let properties = self.headers.iter().flat_map(|headers| &headers.properties);
        let described: usize = properties
            .map(|(name, value)| Property::OVERHEAD + name.len() + value.length())
            .sum();
        (self.body.len() + described) as u64 + u64::from(self.padding)
    }
}

/// The value of a message property.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Property {
    /// True or false.
    Boolean(bool),
    /// A whole number of 8 bits.
    Byte(i8),
    /// A whole number of 16 bits.
    Short(i16),
    /// A whole number of 32 bits.
    Integer(i32),
    /// A whole number of 64 bits.
    Long(i64),
    /// A floating-point number of 32 bits.
    Float(f32),
    /// A floating-point number of 64 bits.
    Double(f64),
    /// Text.
    Text(String),
    /// Bytes.
    Bytes(Vec<u8>),
    /// A name with no value.
    Null,
}

impl Property {
    /// What a property takes in a log record beside its name and value: two lengths and a type.
    const OVERHEAD: usize = 9;

    fn length(&self) -> usize {
        match self {
            Self::Boolean(_) | Self::Byte(_) => 1,
            Self::Short(_) => 2,
            Self::Integer(_) | Self::Float(_) => 4,
            Self::Long(_) | Self::Double(_) => 8,
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Null => 0,
        }
    }
}

macro_rules! property_from {
    ($($type:ty => $variant:ident),*) => {$(
        impl From<$type> for Property {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

property_from!(bool => Boolean, i8 => Byte, i16 => Short, i32 => Integer, i64 => Long, f32 => Float, f64 => Double);
property_from!(&str => Text, String => Text, Vec<u8> => Bytes);

impl fmt::Display for Property {
    /// Bytes show in hexadecimal.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Byte(value) => value.fmt(f),
            Self::Short(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Long(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
            Self::Double(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
            Self::Bytes(value) => hex::encode(value).fmt(f),
            Self::Null => Ok(()),
        }
    }
}

/// A message as the group holds it: what the application gave, and what the put settled.
#[derive(Debug, PartialEq)]
pub(crate) struct Envelope {
    pub body: Bytes,
    pub padding: u32,
    pub priority: u8,
    pub put_at: Time,
    pub ids: Ids,
    pub headers: Option<Box<Headers>>,
}

impl Envelope {
    /// Whether it is in a group, or is a segment. The lowest flag only allows segmenting.
    pub fn is_grouped(&self) -> bool {
        self.stated_descriptor()
            .is_some_and(|descriptor| descriptor.flags & 0b1_1110 != 0)
    }

    pub fn stated_descriptor(&self) -> Option<&Descriptor> {
        self.headers.as_ref()?.descriptor.as_ref()
    }

    pub fn descriptor(&self) -> Cow<'_, Descriptor> {
        if let Some(stated) = self.stated_descriptor() {
            return Cow::Borrowed(stated);
        }
        let wants_reply = self
            .headers
            .iter()
            .any(|headers| headers.reply_to.is_some());
        Cow::Owned(Descriptor::implied(&self.body, wants_reply, self.put_at))
    }

    pub fn properties(&self) -> impl Iterator<Item = (&str, &Property)> {
        let properties = self.headers.iter().flat_map(|headers| &headers.properties);
        properties.map(|(name, value)| (name.as_str(), value))
    }
}

/// A message that was got or browsed.
#[derive(Clone, Debug)]
pub struct Received {
    pub(crate) envelope: Arc<Envelope>,
    pub(crate) id: Id,
    pub(crate) persistent: bool,
    pub(crate) backout_count: u8,
    pub(crate) deadline: Time,
    pub(crate) received_at: Time,
    pub(crate) key: Lrsn,
    /// Its place in its queue's table.
    pub(crate) slot: u32,
    /// A recovery brought it back.
    pub(crate) restored: bool,
}

impl Received {
    /// The body.
    pub fn body(&self) -> &Bytes {
        &self.envelope.body
    }

    /// The MsgId.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The CorrelId, or [`Id::NONE`].
    pub fn correl_id(&self) -> Id {
        self.envelope.ids.correl
    }

    /// Whether the message is persistent.
    pub fn is_persistent(&self) -> bool {
        self.persistent
    }

    /// The priority that it was put with.
    pub fn priority(&self) -> u8 {
        self.envelope.priority
    }

    /// How often a get of it was backed out. It stops at 255, and may fall in a structure recovery.
    pub fn backout_count(&self) -> u8 {
        self.backout_count
    }

    /// What was left of its lifetime when it was received, if it has one.
    pub fn expiry(&self) -> Option<Duration> {
        self.lifetime_after(self.received_at)
    }

    pub(crate) fn lifetime_after(&self, now: Time) -> Option<Duration> {
        (self.deadline != Time::NEVER).then(|| self.deadline - now)
    }

    /// When it was put, on the clock of [`Group::now`](crate::Group::now).
    pub fn put_time(&self) -> Duration {
        self.envelope.put_at.since_zero()
    }

    /// The queue for replies.
    pub fn reply_to(&self) -> Option<&QueueName> {
        self.envelope.headers.as_ref()?.reply_to.as_ref()
    }

    /// The property of that name.
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.envelope.headers.as_ref()?.properties.get(name)
    }

    /// Every property, in order of name.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &Property)> {
        self.envelope.properties()
    }

    /// The rest of its MQMD.
    pub fn descriptor(&self) -> Cow<'_, Descriptor> {
        self.envelope.descriptor()
    }

    /// The same message, ids and remaining lifetime included, ready to be put on another queue.
    pub fn to_message(&self) -> Message {
        Message {
            body: self.envelope.body.clone(),
            padding: self.envelope.padding,
            persistent: Some(self.persistent),
            priority: Some(self.envelope.priority),
            expiry: self.expiry(),
            ids: Ids {
                message: self.id,
                correl: self.correl_id(),
            },
            headers: self.envelope.headers.clone(),
        }
    }
}

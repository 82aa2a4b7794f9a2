//! The options of opens, gets and browses.

use std::{ops::BitOr, time::Duration};

use crate::{
    facility::{Interest, Slot},
    model::{
        id::{Id, Lrsn},
        message::{Envelope, Ids, Received},
    },
};

/// Whether a put or get joins the connection's unit of work. There is no default.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syncpoint {
    /// It takes effect at the commit.
    Yes,
    /// It takes effect at once. For a persistent message, the call waits for the log.
    No,
    /// As `Yes` for a persistent message, and `No` for any other.
    IfPersistent,
}

impl Syncpoint {
    pub(crate) fn covers(self, persistent: bool) -> bool {
        self == Self::Yes || self == Self::IfPersistent && persistent
    }
}

/// What a queue is opened for. Combine them with `|`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access(u8);

impl Access {
    /// Only to look at its attributes.
    pub(crate) const INQUIRE: Self = Self(0);
    /// Puts.
    pub const OUTPUT: Self = Self(1);
    /// Browsing.
    pub const BROWSE: Self = Self(2);
    /// Gets, shared or exclusive as the queue's DEFSOPT says.
    pub const INPUT: Self = Self(4);
    /// Gets, alongside other handles if the queue is SHARE.
    pub const INPUT_SHARED: Self = Self(4 | 8);
    /// Gets, by this handle alone in the whole group.
    pub const INPUT_EXCLUSIVE: Self = Self(4 | 16);
    /// Gets by an operator, which neither exclude a consumer nor are excluded by one.
    pub(crate) const OPERATORS_INPUT: Self = Self(4 | 8 | 32);

    /// Whether it counts among the handles that are open for input.
    pub(crate) fn is_consumers(self) -> bool {
        self.includes(Self::INPUT) && !self.includes(Self::OPERATORS_INPUT)
    }

    pub(crate) fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// The decision on a prepared unit of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    /// Its work takes effect.
    Commit,
    /// Its work is undone.
    BackOut,
}

impl BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// The options of a get. A bare [`Syncpoint`] converts to a get of any message with no wait.
#[derive(Clone, Copy, Debug)]
pub struct Get(Request);

/// The options of a browse.
#[derive(Clone, Copy, Debug)]
pub struct Browse(Request);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub action: Action,
    pub position: Position,
    pub wanted: Ids,
    pub wait: Duration,
    /// It may select by a MsgId that the queue has no index for.
    pub scans: bool,
    pub refuses_persistent: bool,
    /// A message of a group, or a segment, counts as beyond the limit.
    pub refuses_grouped: bool,
    pub fails_if_quiescing: bool,
    pub limit: Option<Limit>,
}

/// A message that is longer than this stays where it is, and so does the browse cursor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub bytes: usize,
    /// As its getter will be given it, which may be with a header more or less.
    pub length_of: fn(&Envelope) -> usize,
}

impl Limit {
    pub const ANYTHING: Self = Self {
        bytes: usize::MAX,
        length_of: |_| 0,
    };
    /// For one who only waits until there is a message.
    pub const NOTHING: Self = Self {
        bytes: 0,
        length_of: |_| 1,
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Get(Syncpoint),
    Browse { lock: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    First,
    Next,
    UnderCursor,
    /// Where a put left it or a browse found it, however many lie ahead.
    At(Placed),
}

/// Names one message on a queue, where MsgIds may repeat. A recovery of its structure may outdate it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Placed {
    pub key: Lrsn,
    pub slot: Slot,
}

impl From<&Received> for Placed {
    fn from(message: &Received) -> Self {
        Self {
            key: message.key,
            slot: message.slot,
        }
    }
}

impl Request {
    fn new(action: Action, position: Position) -> Self {
        Self {
            action,
            position,
            wanted: Ids::default(),
            wait: Duration::ZERO,
            scans: false,
            refuses_persistent: false,
            refuses_grouped: false,
            fails_if_quiescing: false,
            limit: None,
        }
    }

    #[inline]
    pub(crate) fn is_too_long(&self, envelope: &Envelope) -> bool {
        self.limit.is_some_and(|limit| {
            (limit.length_of)(envelope) > limit.bytes
                || self.refuses_grouped && envelope.is_grouped()
        })
    }

    /// `None` for a browse.
    pub(crate) fn syncpoint(&self) -> Option<Syncpoint> {
        match self.action {
            Action::Get(syncpoint) => Some(syncpoint),
            Action::Browse { .. } => None,
        }
    }

    pub(super) fn interest(&self) -> Interest {
        Interest {
            wanted: self.wanted,
            takes: matches!(self.action, Action::Get(_)),
        }
    }
}

impl Get {
    /// Gets the first available message, without waiting.
    pub fn new(syncpoint: Syncpoint) -> Self {
        Self(Request::new(Action::Get(syncpoint), Position::First))
    }

    /// Gets the message that the handle last browsed.
    pub fn under_cursor(syncpoint: Syncpoint) -> Self {
        Self(Request::new(Action::Get(syncpoint), Position::UnderCursor))
    }

    pub(crate) fn placed(syncpoint: Syncpoint, placed: Placed) -> Self {
        Self(Request::new(Action::Get(syncpoint), Position::At(placed)))
    }

    /// If the message that it comes to is persistent, it gives 2048 and leaves that message untouched.
    pub(crate) fn refusing_persistent(mut self) -> Self {
        self.0.refuses_persistent = true;
        self
    }
}

impl From<Get> for Request {
    fn from(get: Get) -> Self {
        get.0
    }
}

impl From<Browse> for Request {
    fn from(browse: Browse) -> Self {
        browse.0
    }
}

impl From<Syncpoint> for Get {
    fn from(syncpoint: Syncpoint) -> Self {
        Self::new(syncpoint)
    }
}

impl Browse {
    /// Moves the handle's cursor to the first available message.
    pub fn first() -> Self {
        Self(Request::new(
            Action::Browse { lock: false },
            Position::First,
        ))
    }

    /// Moves the cursor to the next available message. It misses any that arrived ahead of the cursor.
    pub fn next() -> Self {
        Self(Request::new(Action::Browse { lock: false }, Position::Next))
    }

    /// Reads the message under the cursor again.
    pub fn under_cursor() -> Self {
        Self(Request::new(
            Action::Browse { lock: false },
            Position::UnderCursor,
        ))
    }

    pub(crate) fn placed(placed: Placed) -> Self {
        Self(Request::new(
            Action::Browse { lock: false },
            Position::At(placed),
        ))
    }

    /// Hides the message from everyone else until this handle browses again, gets it, unlocks it or closes.
    #[must_use]
    pub fn lock(mut self) -> Self {
        self.0.action = Action::Browse { lock: true };
        self
    }
}

macro_rules! selecting_and_waiting {
    ($($options:ty),*) => {$(
        impl $options {
            /// Takes only a message with this MsgId. Without INDXTYPE(MSGID) that is a scan, and with
            /// INDXTYPE(CORRELID) it needs a CorrelId too.
            #[must_use]
            pub fn id(mut self, id: Id) -> Self {
                self.0.wanted.message = id;
                self
            }

            /// Takes only a message with this CorrelId. By itself it needs INDXTYPE(CORRELID).
            #[must_use]
            pub fn correl_id(mut self, id: Id) -> Self {
                self.0.wanted.correl = id;
                self
            }

            /// As [`id`](Self::id), by a scan where MQ would refuse for want of an index.
            #[must_use]
            pub(crate) fn id_on_any_queue(mut self, id: Id) -> Self {
                self.0.scans = true;
                self.id(id)
            }

            /// Gives 2080 for a body of more than `bytes`, and leaves that message and the browse cursor as they were.
            #[must_use]
            pub fn at_most(mut self, bytes: usize) -> Self {
                let length_of = |envelope: &Envelope| envelope.body.len();
                self.0.limit = Some(Limit { bytes, length_of });
                self
            }

            /// Waits this long for a message. [`Duration::MAX`] waits without limit.
            #[must_use]
            pub fn wait(mut self, limit: Duration) -> Self {
                self.0.wait = limit;
                self
            }
        }
    )*};
}

selecting_and_waiting!(Get, Browse);

//! What the library and the server say to each other: one frame for each call, and one for its answer.
//!
//! Both ends are on one machine, so numbers are in its own order. A frame is its length and then its fields.

use std::io::{self, Read};

use super::{
    layouts::{Form, Md},
    property::TypedProperty,
};

/// Changes with any change here, since a program may still carry the library of another release.
pub const VERSION: i32 = 1;
/// The longest message with its properties, and as much again for what conversion may add.
pub const MAX_FRAME_BYTES: usize = 256 << 20;
const LENGTH_BYTES: usize = 4;
const FIRST_READ_BYTES: usize = 16 << 10;

/// A field of a frame.
pub trait Wire<'a>: Sized {
    fn put(&self, out: &mut Vec<u8>);

    fn take(input: &mut &'a [u8]) -> Option<Self>;
}

impl Wire<'_> for i32 {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.to_ne_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..4).map(|bytes| Self::read(bytes, false))
    }
}

impl Wire<'_> for bool {
    fn put(&self, out: &mut Vec<u8>) {
        out.push((*self).into());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off_first().map(|&byte| byte != 0)
    }
}

impl<const N: usize> Wire<'_> for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input.split_off(..N)?.try_into().ok()
    }
}

impl<'a> Wire<'a> for &'a [u8] {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as i32).put(out);
        out.extend_from_slice(self);
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        let length = usize::try_from(i32::take(input)?).ok()?;
        input.split_off(..length)
    }
}

impl<'a, T: Wire<'a>> Wire<'a> for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as i32).put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut &'a [u8]) -> Option<Self> {
        (0..i32::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl Wire<'_> for Md {
    fn put(&self, out: &mut Vec<u8>) {
        self.append_to(out, false);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        input
            .split_off(..Self::SIZE)
            .map(|bytes| Self::read(bytes, false))
    }
}

impl Wire<'_> for TypedProperty {
    fn put(&self, out: &mut Vec<u8>) {
        self.name.as_bytes().put(out);
        self.kind.put(out);
        self.value.as_slice().put(out);
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Some(Self {
            name: str::from_utf8(Wire::take(input)?).ok()?.to_owned(),
            kind: Wire::take(input)?,
            value: <&[u8] as Wire>::take(input)?.to_vec(),
        })
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* $name:ident $(<$life:lifetime>)? { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name $(<$life>)? {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl<'a> Wire<'a> for $name $(<$life>)? {
            fn put(&self, out: &mut Vec<u8>) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &'a [u8]) -> Option<Self> {
                Some(Self { $($field: Wire::take(input)?,)* })
            }
        }
    )*};
}

records! {
    /// Every answer starts with it. What follows comes only if the call did not fail.
    Status {
        completion: i32,
        reason: i32,
        /// The connection has uncommitted work.
        is_in_unit: bool,
        /// It gave 2009, and may have taken effect all the same.
        is_in_doubt: bool,
    }

    Connect {
        version: i32,
        manager: [u8; 48],
        application: [u8; 28],
        process: i32,
        is_client: bool,
        channel: [u8; 20],
        connection_name: [u8; 264],
        /// It is a reconnection, and the connection that it replaces had uncommitted work.
        lost_a_unit: bool,
    }

    Connected {
        member: [u8; 48],
        id: [u8; 24],
        syncpoint_by_default: bool,
    }

    /// The part of an MQOD that says what to open.
    Object {
        kind: i32,
        name: [u8; 48],
        manager: [u8; 48],
        dynamic_name: [u8; 48],
    }

    /// The library chooses each handle's number, so that it stays the same over a reconnection.
    Open {
        handle: i32,
        object: Object,
        options: i32,
    }

    Opened {
        /// That of a dynamic queue that it has made, or else the one that was asked for.
        name: [u8; 48],
        resolved_name: [u8; 48],
        resolved_manager: [u8; 48],
        is_dynamic: bool,
        is_temporary: bool,
    }

    Close {
        handle: i32,
        options: i32,
    }

    Outgoing<'a> {
        descriptor: Md,
        options: i32,
        /// The handle whose last message lends its context.
        context: i32,
        properties: Vec<TypedProperty>,
        data: &'a [u8],
    }

    Put<'a> {
        handle: i32,
        message: Outgoing<'a>,
    }

    PutOne<'a> {
        object: Object,
        message: Outgoing<'a>,
    }

    Sent {
        descriptor: Md,
        resolved_name: [u8; 48],
        resolved_manager: [u8; 48],
    }

    Get {
        handle: i32,
        options: i32,
        match_options: i32,
        wait_interval: i32,
        message_id: [u8; 24],
        correl_id: [u8; 24],
        ccsid: i32,
        encoding: i32,
        buffer_length: i32,
        has_message_handle: bool,
    }

    Got<'a> {
        descriptor: Md,
        /// Of the whole message, which `data` may be only the start of.
        length: i32,
        resolved_name: [u8; 48],
        properties: Vec<TypedProperty>,
        data: &'a [u8],
    }

    /// Waits until one of the gets would end, and takes nothing. Any further frame ends it too.
    Watch {
        gets: Vec<Get>,
        wait_interval: i32,
    }

    /// For an inquiry, only the selectors count.
    Attributes<'a> {
        handle: i32,
        selectors: Vec<i32>,
        numbers: Vec<i32>,
        characters: &'a [u8],
    }
}

macro_rules! requests {
    ($($number:literal => $variant:ident $(($field:ident: $type:ty))?,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum Request<'a> {
            $($variant $(($type))?,)*
        }

        impl<'a> Wire<'a> for Request<'a> {
            fn put(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($field))? => {
                        out.push($number);
                        $($field.put(out);)?
                    })*
                }
            }

            fn take(input: &mut &'a [u8]) -> Option<Self> {
                match input.split_off_first()? {
                    $($number => Some(Self::$variant $((<$type>::take(input)?))?),)*
                    _ => None,
                }
            }
        }
    };
}

requests! {
    1 => Connect(call: Connect),
    2 => Disconnect,
    3 => Open(call: Open),
    4 => Close(call: Close),
    5 => Put(call: Put<'a>),
    6 => PutOne(call: PutOne<'a>),
    7 => Get(call: Get),
    8 => Commit,
    9 => BackOut,
    10 => Inquire(call: Attributes<'a>),
    11 => Set(call: Attributes<'a>),
    12 => Watch(call: Watch),
    // It only ends a watch, and has no answer.
    13 => Cancel,
}

/// Starts a frame in a buffer that is used again and again.
pub fn begin(out: &mut Vec<u8>) {
    out.clear();
    out.extend_from_slice(&[0; LENGTH_BYTES]);
}

pub fn finish(out: &mut [u8]) {
    let length = (out.len() - LENGTH_BYTES) as u32;
    out[..LENGTH_BYTES].copy_from_slice(&length.to_ne_bytes());
}

/// Reads frames, mostly with one call to the system each.
#[derive(Default)]
pub struct FrameReader {
    buffer: Vec<u8>,
    /// The end of the frame that was given last, and of what has been read.
    given: usize,
    filled: usize,
}

impl FrameReader {
    /// Blocks. The frame is then [`last`](Self::last).
    pub fn read(&mut self, mut source: impl Read) -> io::Result<()> {
        self.buffer.copy_within(self.given..self.filled, 0);
        self.filled -= std::mem::take(&mut self.given);
        loop {
            let mut needed = LENGTH_BYTES;
            if let Some(length) = self.buffer[..self.filled].first_chunk() {
                needed += u32::from_ne_bytes(*length) as usize;
            }
            if needed > MAX_FRAME_BYTES {
                return Err(io::ErrorKind::InvalidData.into());
            }
            if self.filled >= needed {
                self.given = needed;
                return Ok(());
            }
            if self.filled == self.buffer.len() {
                // It grows only as bytes arrive, so a length alone takes no memory.
                let grown = (2 * self.filled).min(needed).max(FIRST_READ_BYTES);
                self.buffer.resize(grown, 0);
            }
            match source.read(&mut self.buffer[self.filled..]) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(count) => self.filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub fn last(&self) -> &[u8] {
        self.buffer
            .get(LENGTH_BYTES..self.given)
            .unwrap_or_default()
    }

    /// Whether part of a later frame has been read already.
    pub fn has_more(&self) -> bool {
        self.filled > self.given
    }
}

/// The name of the socket of the server at an HTTP address, within its user's directory.
pub fn socket_name(address: &str) -> String {
    let address = address
        .rsplit("://")
        .next()
        .unwrap_or(address)
        .trim_end_matches('/');
    let address = address.replace("localhost", "127.0.0.1");
    address.replace(
        |character: char| !character.is_ascii_alphanumeric() && character != '.',
        "-",
    ) + ".mqi"
}

/// A socket's path must be short, which rules out some systems' own temporary directories.
pub fn socket_directory(user: u32) -> String {
    format!("/tmp/plexq-{user}")
}

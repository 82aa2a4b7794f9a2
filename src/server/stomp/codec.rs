//! STOMP frames to and from bytes.

use bytes::{Buf, Bytes, BytesMut};
use bytesize::ByteSize;

use crate::server::limits::{MAX_HEAD_BYTES, MAX_HEADERS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    V1_1,
    V1_2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Command {
    Connect,
    Send,
    Subscribe,
    Unsubscribe,
    Ack,
    Nack,
    Begin,
    Commit,
    Abort,
    Disconnect,
}

/// A frame from a client.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Frame {
    pub command: Command,
    pub headers: Headers,
    pub body: Bytes,
}

/// In order, repeats included. One text for all spares an allocation for each name and value.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Headers {
    text: String,
    /// Where each name starts, where its value does, and where that ends.
    bounds: Vec<[usize; 3]>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum FrameError {
    #[error("{0:?} is not a STOMP client's command")]
    Command(String),
    #[error("a frame's command and headers take at most {}, in at most {MAX_HEADERS} headers", ByteSize(MAX_HEAD_BYTES as u64))]
    HeadTooLarge,
    #[error("a frame's body takes at most {}; --max-message raises that", ByteSize(*.0 as u64))]
    BodyTooLarge(usize),
    #[error("malformed frame: {0}")]
    Malformed(&'static str),
}

impl Frame {
    /// Of repeated headers, the first counts.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|&(known, _)| known == name)
            .map(|(_, value)| value)
    }
}

impl Headers {
    fn with_usual_room() -> Self {
        Self {
            text: String::with_capacity(256),
            bounds: Vec::with_capacity(8),
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.bounds
            .iter()
            .map(|&[name, value, end]| (&self.text[name..value], &self.text[value..end]))
    }

    fn push(&mut self, name: &str, value: &str, is_escaped: bool) -> Result<(), FrameError> {
        let start = self.text.len();
        let mut append = |part| {
            let rest = if is_escaped {
                unescape(part, &mut self.text)?
            } else {
                part
            };
            self.text.push_str(rest);
            Ok(self.text.len())
        };
        self.bounds.push([start, append(name)?, append(value)?]);
        Ok(())
    }
}

/// Looks at each byte once, however the input is cut up.
pub(super) struct Decoder {
    max_body_bytes: usize,
    /// The frame so far, once its command has come.
    frame: Option<Frame>,
    head_bytes: usize,
    /// Once the head is whole: the body's length, if the frame states it.
    body: Option<Option<usize>>,
    /// How much of the input is known to hold no end of the line or body.
    scanned: usize,
}

impl Decoder {
    pub fn new(max_body_bytes: usize) -> Self {
        Self {
            max_body_bytes,
            frame: None,
            head_bytes: 0,
            body: None,
            scanned: 0,
        }
    }

    /// The frame that has begun to arrive, with the headers that have.
    pub fn partial(&self) -> Option<&Frame> {
        self.frame.as_ref()
    }

    /// Takes what it can from `input`.
    pub fn decode(&mut self, input: &mut BytesMut) -> Result<Option<Frame>, FrameError> {
        let stated = loop {
            if let Some(stated) = self.body {
                break stated;
            }
            let end = memchr::memchr2(b'\n', 0, &input[self.scanned..]).map(|at| self.scanned + at);
            if self.head_bytes + end.unwrap_or(input.len()) >= MAX_HEAD_BYTES {
                return Err(FrameError::HeadTooLarge);
            }
            self.scanned = if end.is_some() { 0 } else { input.len() };
            let Some(end) = end else { return Ok(None) };
            if input[end] == 0 {
                return Err(FrameError::Malformed(
                    "a NUL comes before the empty line that ends the headers",
                ));
            }
            self.take_line(&input[..end])?;
            input.advance(end + 1);
        };
        let found = || memchr::memchr(0, &input[self.scanned..]).map(|at| self.scanned + at);
        let length = stated.or_else(found);
        if length.unwrap_or(input.len()) > self.max_body_bytes {
            return Err(FrameError::BodyTooLarge(self.max_body_bytes));
        }
        let Some(length) = length.filter(|&length| length < input.len()) else {
            self.scanned = input.len();
            return Ok(None);
        };
        if input[length] != 0 {
            return Err(FrameError::Malformed(
                "no NUL follows the bytes that content-length counts",
            ));
        }
        // A copy, so that a queued message does not keep the whole buffer alive.
        let body = Bytes::copy_from_slice(&input[..length]);
        input.advance(length + 1);
        (self.head_bytes, self.body, self.scanned) = (0, None, 0);
        Ok(self.frame.take().map(|frame| Frame { body, ..frame }))
    }

    fn take_line(&mut self, bytes: &[u8]) -> Result<(), FrameError> {
        let line = str::from_utf8(bytes)
            .map_err(|_| FrameError::Malformed("commands and headers are UTF-8"))?;
        match (&mut self.frame, line.strip_suffix('\r').unwrap_or(line)) {
            (None, "") => return Ok(()),
            (None, word) => {
                self.frame = Some(Frame {
                    command: command(word)?,
                    headers: Headers::with_usual_room(),
                    body: Bytes::new(),
                });
            }
            (Some(frame), "") => {
                let length = frame.header("content-length").map(str::parse).transpose();
                self.body = Some(length.map_err(|_| {
                    FrameError::Malformed("content-length is not a count of bytes")
                })?);
            }
            (Some(frame), _) if frame.headers.bounds.len() == MAX_HEADERS => {
                return Err(FrameError::HeadTooLarge);
            }
            (Some(frame), line) => {
                let header = line.split_once(':').filter(|(name, _)| !name.is_empty());
                let (name, value) = header.ok_or(FrameError::Malformed(
                    "a header is a name, a colon and a value",
                ))?;
                frame
                    .headers
                    .push(name, value, frame.command != Command::Connect)?;
            }
        }
        self.head_bytes += bytes.len() + 1;
        Ok(())
    }
}

fn command(word: &str) -> Result<Command, FrameError> {
    Ok(match word {
        "CONNECT" | "STOMP" => Command::Connect,
        "SEND" => Command::Send,
        "SUBSCRIBE" => Command::Subscribe,
        "UNSUBSCRIBE" => Command::Unsubscribe,
        "ACK" => Command::Ack,
        "NACK" => Command::Nack,
        "BEGIN" => Command::Begin,
        "COMMIT" => Command::Commit,
        "ABORT" => Command::Abort,
        "DISCONNECT" => Command::Disconnect,
        _ => return Err(FrameError::Command(word.chars().take(40).collect())),
    })
}

/// Appends all up to the last escape, and returns the rest.
fn unescape<'a>(mut rest: &'a str, text: &mut String) -> Result<&'a str, FrameError> {
    while let Some((plain, escaped)) = rest.split_once('\\') {
        text.push_str(plain);
        text.push(match escaped.as_bytes().first() {
            Some(b'r') => '\r',
            Some(b'n') => '\n',
            Some(b'c') => ':',
            Some(b'\\') => '\\',
            _ => {
                return Err(FrameError::Malformed(
                    "a backslash in a header starts one of \\r, \\n, \\c and \\\\",
                ));
            }
        });
        rest = &escaped[1..];
    }
    Ok(rest)
}

/// Appends one frame to a buffer.
#[must_use]
pub(super) struct Encoder<'a> {
    output: &'a mut Vec<u8>,
    version: Version,
}

impl<'a> Encoder<'a> {
    pub fn begin(output: &'a mut Vec<u8>, version: Version, command: &str) -> Self {
        output.extend_from_slice(command.as_bytes());
        output.push(b'\n');
        Self { output, version }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.escape(name, b':');
        self.escape(value, b'\n');
        self
    }

    pub fn header_if(self, name: &str, value: Option<impl AsRef<str>>) -> Self {
        value
            .into_iter()
            .fold(self, |frame, value| frame.header(name, value.as_ref()))
    }

    pub fn end(self) {
        self.output.extend_from_slice(b"\n\0");
    }

    pub fn end_with(self, body: &[u8]) {
        let Self { output, .. } = self.header("content-length", &body.len().to_string());
        for part in [b"\n", body, b"\0"].iter() {
            output.extend_from_slice(part);
        }
    }

    /// What has no escape becomes a blank, since a client would take it for the end of the line or frame.
    fn escape(&mut self, text: &str, end: u8) {
        for byte in text.bytes() {
            match byte {
                b'\n' => self.output.extend_from_slice(b"\\n"),
                b':' => self.output.extend_from_slice(b"\\c"),
                b'\\' => self.output.extend_from_slice(b"\\\\"),
                b'\r' if self.version == Version::V1_2 => self.output.extend_from_slice(b"\\r"),
                b'\r' | 0 => self.output.push(b' '),
                _ => self.output.push(byte),
            }
        }
        self.output.push(end);
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const LIMIT: usize = 64;

    /// The frames up to the first error, when the input comes in pieces of these sizes in turn.
    fn decode_in_pieces(mut bytes: &[u8], sizes: &[usize]) -> (Vec<Frame>, Option<FrameError>) {
        let mut decoder = Decoder::new(LIMIT);
        let mut input = BytesMut::new();
        let mut frames = Vec::new();
        for &size in sizes.iter().cycle() {
            let Some(piece) = bytes
                .split_off(..size.min(bytes.len()))
                .filter(|piece| !piece.is_empty())
            else {
                break;
            };
            input.extend_from_slice(piece);
            while let Some(frame) = decoder.decode(&mut input).transpose() {
                match frame {
                    Ok(frame) => frames.push(frame),
                    Err(error) => return (frames, Some(error)),
                }
            }
            assert!(
                input.len() <= MAX_HEAD_BYTES,
                "what is held stays within the limits"
            );
        }
        (frames, None)
    }

    fn near_frames() -> impl Strategy<Value = Vec<u8>> {
        let pieces = [
            "SEND\n",
            "STOMP\r\n",
            "\n",
            "\n\0",
            "\0",
            "a:b\n",
            "content-length:",
            "3\n",
            "99\n",
            "\\",
            "c",
            ":",
            "é",
        ];
        let piece = prop_oneof![9 => prop::sample::select(pieces.to_vec()).prop_map(Vec::from), 1 => vec(any::<u8>(), 0..40)];
        vec(piece, 0..24).prop_map(|pieces| [b"SEND\n".to_vec(), pieces.concat()].concat())
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

            #[test]
            fn frames_read_back_however_they_are_cut(
                sent in vec((vec(("[ac:\\\\\r\né ]{1,6}", "[anr:\\\\\r\n€ ]{0,9}"), 0..5), vec(any::<u8>(), 0..=LIMIT), "(\r?\n){0,2}"), 1..5),
                sizes in vec(1..50_usize, 1..4),
            ) {
                let mut bytes = Vec::new();
                let mut expected = Vec::new();
                for (mut headers, body, beats) in sent {
                    let frame = Encoder::begin(&mut bytes, Version::V1_2, "SEND");
                    headers.iter().fold(frame, |frame, (name, value)| frame.header(name, value)).end_with(&body);
                    bytes.extend(beats.bytes());
                    headers.push(("content-length".to_owned(), body.len().to_string()));
                    let mut plain = Headers::default();
                    for (name, value) in headers.iter() {
    plain.push(name, value, false).unwrap();
    }
                    expected.push(Frame { command: Command::Send, headers: plain, body: body.into() });
                }
                prop_assert_eq!(decode_in_pieces(&bytes, &sizes), (expected, None));
            }

            #[test]
            fn any_input_has_one_meaning_however_it_is_cut(bytes in near_frames(), sizes in vec(1..9_usize, 1..4)) {
                prop_assert_eq!(decode_in_pieces(&bytes, &sizes), decode_in_pieces(&bytes, &[bytes.len()]));
            }

            #[test]
            fn no_text_breaks_out_of_its_header(value in "[\0\r\n:\\\\a]{0,12}", old in any::<bool>()) {
                let mut bytes = Vec::new();
                Encoder::begin(&mut bytes, if old { Version::V1_1 } else { Version::V1_2 }, "ACK").header("id", &value).end();
                let (frames, error) = decode_in_pieces(&bytes, &[1]);
                prop_assert_eq!((frames.len(), frames[0].headers.iter().count(), error), (1, 1, None));
            }
        }

    #[test]
    fn limits_hold_before_the_frame_has_arrived() {
        let error = |text: &str| decode_in_pieces(text.as_bytes(), &[100]).1;
        assert_eq!(
            error("SEND\ncontent-length:65\n\n"),
            Some(FrameError::BodyTooLarge(LIMIT))
        );
        assert_eq!(
            error(&format!("SEND\n\n{:65}", "")),
            Some(FrameError::BodyTooLarge(LIMIT))
        );
        assert_eq!(error(&format!("SEND\n\n{:64}\0", "")), None);
        assert_eq!(
            error(&"S".repeat(MAX_HEAD_BYTES)),
            Some(FrameError::HeadTooLarge)
        );
        assert_eq!(
            error(&format!("SEND\n{}", "a:b\n".repeat(MAX_HEADERS + 1))),
            Some(FrameError::HeadTooLarge)
        );
        assert_eq!(
            error("GET / HTTP/1.1\r\n"),
            Some(FrameError::Command("GET / HTTP/1.1".to_owned()))
        );
        assert!(matches!(
            error("SEND\na:\\t\n"),
            Some(FrameError::Malformed(_))
        ));
    }

    #[test]
    fn connect_has_no_escapes_and_the_first_of_two_headers_counts() {
        let (frames, _) =
            decode_in_pieces(b"CONNECT\r\npasscode:a\\t:b\r\npasscode:c\r\n\r\n\0", &[3]);
        assert_eq!(frames[0].header("passcode"), Some("a\\t:b"));
    }
}

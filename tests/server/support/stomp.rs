//! A STOMP client that shares no code with the server.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use super::PATIENCE;

pub struct Stomp(pub BufReader<TcpStream>);

#[derive(Debug)]
pub struct Frame {
    pub command: String,
    /// As written, escapes included.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl std::ops::Index<&str> for Frame {
    type Output = str;

    fn index(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}

impl Frame {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }
}

impl Stomp {
    pub fn open(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream
            .set_read_timeout(Some(PATIENCE))
            .and(stream.set_nodelay(true))
            .unwrap();
        Self(BufReader::new(stream))
    }

    /// `head` is the command and the headers, with `|` between them.
    pub fn try_send(&mut self, head: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
        let head = format!(
            "{}\ncontent-length:{}\n\n",
            head.replace('|', "\n"),
            body.as_ref().len()
        );
        self.0
            .get_mut()
            .write_all(&[head.as_bytes(), body.as_ref(), b"\0"].concat())
    }

    pub fn send(&mut self, head: &str, body: impl AsRef<[u8]>) -> &mut Self {
        self.try_send(head, body).unwrap();
        self
    }

    pub fn try_receive(&mut self) -> io::Result<Frame> {
        let mut lines = self
            .0
            .by_ref()
            .lines()
            .skip_while(|line| line.as_ref().is_ok_and(String::is_empty));
        let (command, mut headers) = (
            lines.next().ok_or(io::ErrorKind::UnexpectedEof)??,
            BTreeMap::new(),
        );
        while let Some((name, value)) = lines
            .next()
            .ok_or(io::ErrorKind::UnexpectedEof)??
            .split_once(':')
        {
            headers.entry(name.to_owned()).or_insert(value.to_owned());
        }
        let mut body = vec![
            0;
            headers
                .get("content-length")
                .map_or(0, |length| length.parse().unwrap())
                + 1
        ];
        self.0.read_exact(&mut body)?;
        assert_eq!(body.pop(), Some(0));
        Ok(Frame {
            command,
            headers,
            body,
        })
    }

    #[track_caller]
    pub fn expect(&mut self, command: &str) -> Frame {
        let frame = self.try_receive().unwrap();
        assert_eq!(frame.command, command, "{frame:?}");
        frame
    }

    /// Sends a frame and waits for its receipt.
    #[track_caller]
    pub fn ask(&mut self, head: &str, body: impl AsRef<[u8]>) -> &mut Self {
        assert_eq!(
            &self
                .send(&format!("{head}|receipt:r"), body)
                .expect("RECEIPT")["receipt-id"],
            "r"
        );
        self
    }

    /// Checks that an ERROR says `cause`, and that the connection then ends.
    #[track_caller]
    pub fn ends_with(&mut self, cause: &str) -> Frame {
        let error = self.expect("ERROR");
        assert!(error.text().contains(cause), "{}", error.text());
        assert_eq!(
            self.try_receive().unwrap_err().kind(),
            io::ErrorKind::UnexpectedEof
        );
        error
    }
}

//! One client's socket: buffering, heart-beats and time limits.

use std::{num::NonZeroUsize, pin::Pin, time::Duration};

use bytes::BytesMut;
use humantime::format_duration;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf},
    time::{Instant, Sleep},
};

use super::{
    End,
    codec::{Decoder, Encoder, Frame, Version},
};
use crate::server::{
    Site,
    limits::{Limits, Share},
    listen::{self, Socket},
};

const READ_BYTES: usize = 4 << 10;
/// A buffer that has grown past this is let go once it is empty.
const KEPT_BYTES: usize = 256 << 10;
/// Beyond twice their period, before missing heart-beats end a connection.
const BEAT_GRACE: Duration = Duration::from_millis(500);

pub(super) struct Wire {
    reader: ReadHalf<Socket>,
    writer: WriteHalf<Socket>,
    limits: Limits,
    share: Share,
    decoder: Decoder,
    input: BytesMut,
    output: Vec<u8>,
    /// How much of the output has gone.
    written: usize,
    /// How much of it is receipts.
    receipt_bytes: usize,
    /// `None` until it is agreed.
    pub version: Option<Version>,
    /// What the frame in hand asks for.
    pub receipt: Option<String>,
    beat_every: Option<Duration>,
    silence_limit: Option<Duration>,
    last_read: Instant,
    last_write: Instant,
    /// When the unfinished frame began, or the connection did if it has sent none.
    frame_began: Option<Instant>,
    /// Never later than the next deadline. It is moved only when it must be, not at each frame.
    alarm: Pin<Box<Sleep>>,
}

impl Wire {
    pub fn new(site: &Site, socket: Socket) -> Self {
        let limits = site.limits;
        let now = Instant::now();
        let (reader, writer) = tokio::io::split(socket);
        Self {
            reader,
            writer,
            limits,
            share: site.budget.share(),
            decoder: Decoder::new(limits.message_bytes),
            input: BytesMut::new(),
            output: Vec::new(),
            written: 0,
            receipt_bytes: 0,
            version: None,
            receipt: None,
            beat_every: None,
            silence_limit: None,
            last_read: now,
            last_write: now,
            frame_began: Some(now),
            alarm: Box::pin(tokio::time::sleep(limits.stall)),
        }
    }

    pub fn agree_heart_beats(
        &mut self,
        to_client: Option<Duration>,
        from_client: Option<Duration>,
    ) {
        // A little early, so that a strict client never finds one late.
        self.beat_every = to_client.map(|period| period.mul_f32(0.8));
        self.silence_limit = from_client.map(|period| 2 * period + BEAT_GRACE);
    }

    pub async fn first_frame(&mut self) -> Result<Frame, End> {
        loop {
            match self.next_frame()? {
                Some(frame) => return Ok(frame),
                None => self.listen(false).await?,
            }
        }
    }

    /// The next frame that has arrived whole.
    pub fn next_frame(&mut self) -> Result<Option<Frame>, End> {
        let frame = self.decoder.decode(&mut self.input)?;
        let is_unfinished =
            self.decoder.partial().is_some() || !self.input.is_empty() || self.version.is_none();
        match &frame {
            Some(frame) => {
                (self.frame_began, self.receipt) =
                    (None, frame.header("receipt").map(str::to_owned))
            }
            None => {
                self.frame_began = self
                    .frame_began
                    .or_else(|| Some(Instant::now()))
                    .filter(|_| is_unfinished)
            }
        }
        if let Some(frame) = &frame
            && frame.body.len() > KEPT_BYTES
        {
            self.input = BytesMut::from(&self.input[..]);
        }
        self.share.resize(self.input.len())?;
        Ok(frame)
    }

    /// Returns once bytes have come or a heart-beat is ready to go. It can be cancelled.
    pub async fn listen(&mut self, may_idle: bool) -> Result<(), End> {
        let idle_limit = Some(self.limits.idle).filter(|_| !may_idle);
        let deadlines = [
            self.frame_began.map(|began| began + self.limits.stall),
            self.silence_limit.map(|limit| self.last_read + limit),
            idle_limit.map(|limit| self.last_read + limit),
            self.beat_every.map(|period| self.last_write + period),
        ];
        let next = deadlines.into_iter().flatten().min();
        if let Some(next) =
            next.filter(|&next| next < self.alarm.deadline() || self.alarm.is_elapsed())
        {
            self.alarm.as_mut().reset(next);
        }
        self.input.reserve(READ_BYTES);
        let has_read = tokio::select! {
            biased;
            read = self.reader.read_buf(&mut self.input) => match read? {
                0 => return Err(End::Gone),
                _ => true,
            },
            () = &mut self.alarm, if next.is_some() => false,
        };
        let now = Instant::now();
        if has_read {
            self.last_read = now;
        }
        Err(End::refused(
            match deadlines.map(|deadline| deadline.is_some_and(|deadline| deadline <= now)) {
                [true, ..] => format!(
                    "a frame did not arrive whole within {}",
                    format_duration(self.limits.stall)
                ),
                [_, true, ..] if !has_read => return Err(self.silent()),
                [_, _, true, _] if !has_read => {
                    format!(
                        "idle for {}; send heart-beats to stay",
                        format_duration(self.limits.idle)
                    )
                }
                [.., must_beat] => {
                    self.output.extend(must_beat.then_some(b'\n'));
                    return Ok(());
                }
            },
        ))
    }

    pub fn frame(&mut self, command: &str) -> Encoder<'_> {
        Encoder::begin(
            &mut self.output,
            self.version.unwrap_or(Version::V1_2),
            command,
        )
    }

    pub fn acknowledge(&mut self) {
        if let Some(receipt) = self.receipt.take() {
            let before = self.output.len();
            self.frame("RECEIPT").header("receipt-id", &receipt).end();
            self.receipt_bytes += self.output.len() - before;
        }
    }

    /// Only unread receipts hold up a client's frames. Unread messages must not, or a client that sends before it
    /// reads on would wait for ever.
    pub fn has_room_for_receipts(&self) -> bool {
        self.receipt_bytes < KEPT_BYTES / 4
    }

    pub fn is_full(&self) -> bool {
        self.output.len() >= KEPT_BYTES / 4
    }

    /// Waits for the client to take everything, which is what holds back deliveries to a slow reader. It returns
    /// early, with `true`, if anything comes meanwhile. It can be cancelled.
    pub async fn flush(&mut self) -> Result<bool, End> {
        if self.output.is_empty() {
            return Ok(false);
        }
        let began = Instant::now();
        let may_read = self.has_room_for_receipts() || self.input.len() < KEPT_BYTES / 4;
        let writer = &mut self.writer;
        let output = &self.output;
        let written = &mut self.written;
        let write = async {
            while *written < output.len() {
                *written += NonZeroUsize::new(writer.write(&output[*written..]).await?)
                    .ok_or(End::Gone)?
                    .get();
            }
            Ok::<_, End>(writer.flush().await?)
        };
        let silent_at = self
            .silence_limit
            .map(|limit| self.last_read + limit)
            .filter(|_| may_read);
        let silence = async { tokio::time::sleep_until(silent_at.unwrap_or(began)).await };
        self.input.reserve(if may_read { READ_BYTES } else { 0 });
        let has_read = tokio::select! {
            biased;
            outcome = write => outcome.map(|()| false)?,
            read = self.reader.read_buf(&mut self.input), if may_read => match read? {
                0 => return Err(End::Gone),
                _ => true,
            },
            () = silence, if silent_at.is_some() => return Err(self.silent()),
        };
        let now = Instant::now();
        if has_read {
            self.last_read = now;
        } else {
            self.output.clear();
            self.output.shrink_to(KEPT_BYTES);
            self.written = 0;
            self.receipt_bytes = 0;
            self.last_write = now;
        }
        // A client may be taking its messages between the parts of a frame.
        self.frame_began = self
            .frame_began
            .map(|frame_began| frame_began + (now - began));
        Ok(has_read)
    }

    fn silent(&self) -> End {
        End::refused(format_args!(
            "no heart-beat came for {}",
            format_duration(self.silence_limit.unwrap_or_default())
        ))
    }

    pub async fn close(mut self, end: End) {
        if let End::Refused { message, reason } = end {
            let unfinished = self
                .decoder
                .partial()
                .and_then(|frame| frame.header("receipt"))
                .map(str::to_owned);
            let receipt = self.receipt.take().or(unfinished);
            let is_greeting = self.version.is_none();
            self.frame("ERROR")
                .header("message", &message)
                .header_if("reason-code", reason.map(|code| code.to_string()))
                .header_if("receipt-id", receipt)
                .header_if("version", is_greeting.then_some("1.1,1.2"))
                .header("content-type", "text/plain")
                .end_with(message.as_bytes());
        }
        drop((self.input, self.share));
        listen::part(
            self.reader.unsplit(self.writer),
            &self.output[self.written..],
        )
        .await;
    }
}

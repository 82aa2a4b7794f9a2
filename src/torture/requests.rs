//! A trial's requests, and which of them a message is for.

use std::io;

use crate::{
    client::{Access, CallError, Group, Syncpoint},
    model::{
        descriptor::{Descriptor, Padded},
        id::Id,
        message::Message,
        name::QueueName,
    },
    mqi::constants::{MQFMT_STRING, MQMT_REQUEST},
};

pub(super) const TOKEN_PLACE: &str = "{token}";
/// With the stem, they fill an id.
const DIGITS: usize = 6;

/// They are numbered from 1. A token is the stem and the number, and is also the MsgId and the CorrelId.
pub(super) struct Requests {
    /// No other trial has it, so a program's own record of what it has done never mistakes one for another's.
    stem: String,
    count: u32,
}

impl Requests {
    pub fn new(count: u32) -> io::Result<Self> {
        let number = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self {
            stem: format!("T{number:016X}N"),
            count,
        })
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> + use<> {
        1..=self.count
    }

    pub fn token(&self, number: u32) -> String {
        format!("{}{number:0DIGITS$}", self.stem)
    }

    /// By its CorrelId, or else by a token in its body.
    pub fn identify(&self, correl_id: Id, body: &[u8]) -> Option<u32> {
        self.find_in(&correl_id.0).or_else(|| self.find_in(body))
    }

    fn find_in(&self, bytes: &[u8]) -> Option<u32> {
        let start = memchr::memmem::find(bytes, self.stem.as_bytes())? + self.stem.len();
        let number = str::from_utf8(bytes.get(start..start + DIGITS)?)
            .ok()?
            .parse()
            .ok()?;
        (1..=self.count).contains(&number).then_some(number)
    }

    pub async fn put(
        &self,
        group: &Group,
        queue: &str,
        reply_to: &QueueName,
        template: &str,
    ) -> Result<(), CallError> {
        let batch = group.with_layout(|layout| layout.qmgr.maxumsgs).min(100);
        let mut connection = group.connect_for(queue)?;
        let queue = connection.open(queue, Access::OUTPUT).await?;
        let descriptor = Descriptor {
            message_type: MQMT_REQUEST,
            format: Padded::new(MQFMT_STRING),
            reply_to_manager: Padded::new(&*group.name()),
            ..Descriptor::default()
        };
        for number in self.numbers() {
            let token = self.token(number);
            let id = Id::padded(&token).unwrap_or_default();
            let message = Message::new(template.replace(TOKEN_PLACE, &token));
            let message = message.persistent(true).id(id).correl_id(id);
            let message = message
                .reply_to(reply_to.clone())
                .descriptor(descriptor.clone());
            connection.put(&queue, message, Syncpoint::Yes).await?;
            if number % batch == 0 || number == self.count {
                connection.commit().await.map_err(|error| error.reason())?;
            }
        }
        Ok(())
    }
}

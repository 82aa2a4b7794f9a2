//! MQINQ and MQSET.

use super::{
    connection::Connection,
    constants::*,
    frame::{Attributes, Request},
    layouts::Form,
    memory::Pointer,
    outcome::{Outcome, require, warning},
    structures,
};

const MAX_SELECTORS: usize = 256;

/// The arguments that the two calls share.
#[derive(Clone, Copy)]
pub struct Arrays {
    pub selector_count: i32,
    pub selectors: Pointer,
    pub number_count: i32,
    pub numbers: Pointer,
    pub character_count: i32,
    pub characters: Pointer,
}

impl Arrays {
    /// The selectors, and how many numbers and characters there is room for.
    fn check(self) -> Outcome<(Vec<i32>, usize, usize)> {
        let count = structures::length(self.selector_count, MQRC_SELECTOR_COUNT_ERROR)?;
        require(count <= MAX_SELECTORS, MQRC_SELECTOR_LIMIT_EXCEEDED)?;
        Ok((
            numbers_at(self.selectors, count, MQRC_SELECTOR_ERROR)?,
            structures::length(self.number_count, MQRC_INT_ATTR_COUNT_ERROR)?,
            structures::length(self.character_count, MQRC_CHAR_ATTR_LENGTH_ERROR)?,
        ))
    }
}

fn numbers_at(place: Pointer, count: usize, if_null: i32) -> Outcome<Vec<i32>> {
    let bytes = place.bytes(count * i32::SIZE, if_null)?;
    Ok(bytes
        .chunks(i32::SIZE)
        .map(|bytes| i32::read(bytes, false))
        .collect())
}

pub fn inquire(connection: i32, handle: i32, arrays: Arrays) -> Outcome {
    let connection = Connection::find(connection)?;
    let (selectors, number_room, character_room) = arrays.check()?;
    let mut turn = connection.turn()?;
    let answer = turn.call(&Request::Inquire(Attributes {
        handle,
        selectors,
        numbers: Vec::new(),
        characters: &[],
    }))?;
    let found: Attributes = answer.fields()?;
    let count = found.numbers.len().min(number_room);
    let numbers = arrays
        .numbers
        .bytes_mut(count * i32::SIZE, MQRC_INT_ATTRS_ARRAY_ERROR)?;
    for (place, number) in numbers.chunks_mut(i32::SIZE).zip(&found.numbers) {
        number.store(place, false);
    }
    let characters = &found.characters[..found.characters.len().min(character_room)];
    arrays
        .characters
        .bytes_mut(characters.len(), MQRC_CHAR_ATTRS_ERROR)?
        .copy_from_slice(characters);
    answer.outcome()?;
    if count < found.numbers.len() {
        return warning(MQRC_INT_ATTR_COUNT_TOO_SMALL);
    }
    if characters.len() < found.characters.len() {
        return warning(MQRC_CHAR_ATTRS_TOO_SHORT);
    }
    Ok(())
}

/// Nothing that can be set here has characters for its value.
pub fn set(connection: i32, handle: i32, arrays: Arrays) -> Outcome {
    let connection = Connection::find(connection)?;
    let (selectors, number_count, _) = arrays.check()?;
    let count = number_count.min(selectors.len());
    let request = Request::Set(Attributes {
        handle,
        selectors,
        numbers: numbers_at(arrays.numbers, count, MQRC_INT_ATTRS_ARRAY_ERROR)?,
        characters: &[],
    });
    connection.turn()?.call(&request)?.outcome()
}

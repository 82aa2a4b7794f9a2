//! The decoders, on sound input and on input that has been damaged at random.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{
    charset::{Charset, UTF_8},
    constants::*,
    convert::convert,
    frame::{self, FrameReader, Outgoing, Put, Request, Wire},
    layouts::{Cfh, Md},
    pcf::{Parameter, Pcf, Value},
    property::TypedProperty,
    rfh2::{self, Content, Parted},
};

const MAINFRAME_ENCODING: i32 = 785;

fn native(format: [u8; 8]) -> Content {
    Content {
        format,
        ccsid: UTF_8,
        encoding: MQENC_NATIVE,
    }
}

/// `PLEXQ_FUZZ_CASES` makes a longer run.
fn damaged(sound: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let cases = std::env::var("PLEXQ_FUZZ_CASES").map_or(20_000, |count| count.parse().unwrap());
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    (0..cases).map(move |_| {
        let mut bytes = sound.to_vec();
        for _ in 0..random.random_range(1..4) {
            let place = random.random_range(0..bytes.len());
            let extreme = [0, -1, 1, 4, i32::MAX, i32::MIN][random.random_range(0..6)];
            match random.random_range(0..8) {
                0 => bytes.truncate(place + 1),
                1 => bytes.insert(place, b"<>/'&"[place % 5]),
                2..5 => bytes[place] = random.random(),
                _ => bytes
                    .iter_mut()
                    .skip(place & !3)
                    .zip(extreme.to_ne_bytes())
                    .for_each(|(byte, new)| *byte = new),
            }
        }
        bytes
    })
}

fn properties() -> Vec<TypedProperty> {
    let each = [
        ("note", MQTYPE_STRING, "a < b & c"),
        ("count", MQTYPE_INT32, "-7"),
        ("raw", MQTYPE_BYTE_STRING, "00FF"),
        ("none", MQTYPE_NULL, ""),
        ("JMSCorrelationID", MQTYPE_STRING, "order-7"),
        ("own.rate", MQTYPE_FLOAT64, "0.5"),
    ];
    each.map(|(name, kind, text)| TypedProperty::parse(name, kind, text).unwrap())
        .into()
}

fn with_header() -> (Vec<u8>, Content) {
    rfh2::join(&Parted {
        properties: properties(),
        other_folders: vec!["<psc><Command>Publish</Command></psc>".to_owned()],
        content: native(MQFMT_STRING),
        data: "größe".as_bytes(),
    })
}

fn command() -> Pcf {
    let mut parameters = vec![
        Parameter::new(1, Value::Text("PAY.IN".to_owned())),
        Parameter::new(2, Value::Group(2)),
        Parameter::new(3, Value::Long(-5)),
        Parameter::new(4, Value::Longs(vec![1, 2])),
        Parameter::new(5, Value::Texts(vec!["AB".to_owned(), "CD".to_owned()])),
        Parameter::new(6, Value::Integers(vec![7])),
        Parameter::new(7, Value::Bytes(vec![1, 2, 3])),
        Parameter::new(8, Value::Integer(9)),
    ];
    parameters[7].operator = Some(MQCFOP_GREATER);
    let header = Cfh {
        parameter_count: 6,
        ..Cfh::default()
    };
    Pcf { header, parameters }
}

#[test]
fn text_converts_between_unicode_latin_1_and_ebcdic() {
    let to = |ccsid| {
        convert(
            "A[ä€\n".as_bytes(),
            native(MQFMT_STRING),
            ccsid,
            MQENC_NATIVE,
        )
    };
    assert_eq!(to(819).unwrap(), b"A[\xe4\x1a\n");
    assert_eq!(to(500).unwrap(), b"\xc1\x4a\x43\x3f\x25");
    assert_eq!(to(1047).unwrap()[..3], *b"\xc1\xad\x43");
    assert_eq!(to(1140).unwrap(), b"\xc1\xba\x43\x9f\x25");
    assert_eq!(to(99_999), Err(MQRC_TARGET_CCSID_ERROR));
    assert_eq!(
        Charset::of(37, 0).unwrap().decode(b"\xc8\x89\x15").unwrap(),
        "Hi\n"
    );
    assert_eq!(
        convert(b"\xff", native(MQFMT_STRING), 819, MQENC_NATIVE),
        Err(MQRC_NOT_CONVERTED)
    );
    assert_eq!(
        convert(b"A", native(MQFMT_NONE), 819, MQENC_NATIVE),
        Err(MQRC_FORMAT_ERROR)
    );
}

#[test]
fn properties_come_back_from_a_header_that_has_been_to_a_mainframe() {
    let (bytes, content) = with_header();
    let converted = convert(&bytes, content, 1047, MAINFRAME_ENCODING).unwrap();
    let foreign = Content {
        ccsid: 1047,
        encoding: MAINFRAME_ENCODING,
        ..content
    };
    let parted = rfh2::part(&converted, foreign).unwrap();
    assert_eq!(parted.properties, properties());
    assert_eq!(
        (
            parted.other_folders.len(),
            parted.data.len(),
            parted.content.ccsid
        ),
        (1, 5, 1047)
    );
    assert_eq!(
        convert(&converted, foreign, UTF_8, MQENC_NATIVE).unwrap(),
        bytes
    );
}

#[test]
fn a_damaged_header_is_refused_or_reads_back_as_it_was_read() {
    let (sound, content) = with_header();
    let mut refused = 0;
    for bytes in damaged(&sound) {
        let _ = convert(&bytes, content, 500, MAINFRAME_ENCODING);
        let Ok(parted) = rfh2::part(&bytes, content) else {
            refused += 1;
            continue;
        };
        let (joined, joined_content) = rfh2::join(&parted);
        assert_eq!(
            rfh2::part(&joined, joined_content).unwrap().data,
            parted.data
        );
    }
    assert!(refused > 1000);
}

#[test]
fn pcf_reads_back_in_either_byte_order_and_a_damaged_one_is_refused_or_does_too() {
    let own = native(MQFMT_ADMIN);
    let foreign = Content {
        ccsid: 500,
        encoding: MAINFRAME_ENCODING,
        ..own
    };
    assert_eq!(Pcf::read(&command().write(foreign), foreign), Ok(command()));
    let sound = command().write(own);
    let read: Vec<_> = damaged(&sound)
        .filter_map(|bytes| Pcf::read(&bytes, own).ok())
        .collect();
    assert!(read.len() > 1000);
    for pcf in read {
        assert_eq!(
            Pcf::read(&pcf.write(own), own).unwrap().parameters.len(),
            pcf.parameters.len()
        );
    }
}

#[test]
fn a_damaged_frame_is_refused_or_reads_back_as_it_was_read() {
    let request = Request::Put(Put {
        handle: 3,
        message: Outgoing {
            descriptor: Md::default(),
            options: MQPMO_SYNCPOINT,
            context: 0,
            properties: properties(),
            data: b"pay",
        },
    });
    let mut sound = Vec::new();
    frame::begin(&mut sound);
    request.put(&mut sound);
    frame::finish(&mut sound);

    let mut reader = FrameReader::default();
    let twice = sound.repeat(2);
    reader.read(&twice[..]).unwrap();
    reader.read(std::io::empty()).unwrap();
    assert_eq!(Request::take(&mut reader.last()), Some(request));
    for bytes in damaged(&sound) {
        let mut reader = FrameReader::default();
        if reader.read(&bytes[..]).is_ok()
            && let Some(request) = Request::take(&mut reader.last())
        {
            let mut again = Vec::new();
            request.put(&mut again);
            assert_eq!(Request::take(&mut &again[..]), Some(request));
        }
    }
}

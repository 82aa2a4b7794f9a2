//! MQGMO_CONVERT: a message in the character set and the byte order that its getter asks for.

use super::{
    charset::{Charset, is_swapped},
    constants::*,
    layouts::{Dlh, Form},
    pcf::Pcf,
    rfh2::{Content, Header},
};

/// The error is the reason code of a warning, with which the message is delivered as it is.
pub(crate) fn convert(
    mut data: &[u8],
    mut content: Content,
    ccsid: i32,
    encoding: i32,
) -> Result<Vec<u8>, i32> {
    let target = Charset::of(ccsid, encoding).ok_or(MQRC_TARGET_CCSID_ERROR)?;
    is_swapped(encoding).ok_or(MQRC_TARGET_INTEGER_ENC_ERROR)?;
    let wanted = |format| Content {
        format,
        ccsid,
        encoding,
    };
    // Data with no format behind a header stays as it is, and the header says so.
    let after_header = |next: Content| {
        if is_convertible(next.format) {
            wanted(next.format)
        } else {
            next
        }
    };
    if !is_convertible(content.format) {
        return Err(MQRC_FORMAT_ERROR);
    }
    let mut out = Vec::new();
    loop {
        let own = wanted(content.format);
        let source = || Charset::of(content.ccsid, content.encoding).ok_or(MQRC_SOURCE_CCSID_ERROR);
        match content.format {
            MQFMT_STRING | MQFMT_COMMAND_1 => {
                let text = source()?.decode(data).ok_or(MQRC_NOT_CONVERTED)?;
                out.extend(target.encode(&text));
                return Ok(out);
            }
            MQFMT_ADMIN | MQFMT_PCF | MQFMT_EVENT => {
                out.extend(
                    Pcf::read(data, content)
                        .map_err(|_| MQRC_NOT_CONVERTED)?
                        .write(own),
                );
                return Ok(out);
            }
            MQFMT_RF_HEADER_2 => {
                let mut header = Header::read(data, content).map_err(|_| MQRC_NOT_CONVERTED)?;
                data = header.rest;
                content = header.next;
                header.next = after_header(content);
                header.write(own, &mut out);
            }
            MQFMT_DEAD_LETTER_HEADER => {
                let source = source()?;
                let swapped = is_swapped(content.encoding).ok_or(MQRC_SOURCE_INTEGER_ENC_ERROR)?;
                let mut header = Dlh::read(
                    data.split_off(..Dlh::SIZE).ok_or(MQRC_NOT_CONVERTED)?,
                    swapped,
                );
                content = content.next(header.format, header.coded_char_set_id, header.encoding);
                header.coded_char_set_id = after_header(content).ccsid;
                header.encoding = after_header(content).encoding;
                recode_dead_letter_header(&mut header, source, target);
                header.append_to(&mut out, is_swapped(encoding).unwrap_or(false));
            }
            _ => {
                out.extend_from_slice(data);
                return Ok(out);
            }
        }
    }
}

fn is_convertible(format: [u8; 8]) -> bool {
    matches!(
        format,
        MQFMT_STRING
            | MQFMT_COMMAND_1
            | MQFMT_ADMIN
            | MQFMT_PCF
            | MQFMT_EVENT
            | MQFMT_RF_HEADER_2
            | MQFMT_DEAD_LETTER_HEADER
    )
}

fn recode_dead_letter_header(header: &mut Dlh, source: Charset, target: Charset) {
    source.recode_field(&mut header.struc_id, target);
    source.recode_field(&mut header.dest_q_name, target);
    source.recode_field(&mut header.dest_q_mgr_name, target);
    source.recode_field(&mut header.format, target);
    source.recode_field(&mut header.put_appl_name, target);
    source.recode_field(&mut header.put_date, target);
    source.recode_field(&mut header.put_time, target);
}

//! The views of a salvage.

use std::{collections::BTreeMap, io};

use super::{
    Report, figures,
    page::Page,
    sealed::Views,
    sheet::{self, Cell, Column},
};
use crate::log::salvage::{MissingMessages, Salvage, SalvagedMessage};

/// How many of each kind of finding the text shows.
const SHOWN: usize = 10;

/// One finding: its kind, where it is, a MsgId or a count, and a sentence.
type Row = (&'static str, String, String, String);

impl Report for Salvage {}

impl Views for Salvage {
    fn text(&self) -> String {
        let mut page = Page::default();
        let total = self.queues.values().sum();
        let definitions = if self.is_whole() {
            "the definitions"
        } else {
            "the intact definitions"
        };
        let copied = format!(
            "Copied {definitions} and {} to {}.",
            messages(total),
            self.out.display()
        );
        let verdict = if self.is_whole() {
            "No message is missing, and none has come back."
        } else {
            ""
        };
        page.paragraph("", format!("{copied} {verdict}").trim_end());
        for missing in self.may_be_missing.iter().take(SHOWN) {
            page.paragraph("MAY BE MISSING: ", &describe(missing));
        }
        say_more(&mut page, self.may_be_missing.len());
        if !self.may_have_come_back.is_empty() {
            let count = messages(self.may_have_come_back.len() as u64);
            page.paragraph(
                "MAY HAVE COME BACK: ",
                &format!("{count}, whose gets may be in what could not be read."),
            );
            for message in self.may_have_come_back.iter().take(SHOWN) {
                page.line(&format!("  {}", name(message)));
            }
            say_more(&mut page, self.may_have_come_back.len());
        }
        page.gap();
        page.table(
            &["queue", "messages", "may have come back"],
            1,
            &queue_rows(self),
        );
        page.gap();
        for (_, place, _, fault) in unreadable_rows(self).take(SHOWN) {
            page.paragraph("Unreadable: ", &format!("{place}: {fault}."));
        }
        say_more(&mut page, self.unreadable.len());
        if !self.in_doubt.is_empty() {
            page.paragraph(
                "Still in doubt: ",
                &self.in_doubt.join(", ").replace(char::is_control, " "),
            );
        }
        page.caveats(&self.notes, &[]);
        page.into_text()
    }

    fn csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let mut rows: Vec<Row> = unreadable_rows(self).collect();
        for missing in &self.may_be_missing {
            let at_most = missing
                .at_most
                .map(|most| most.to_string())
                .unwrap_or_default();
            rows.push((
                "may_be_missing",
                missing.member.clone(),
                at_most,
                describe(missing),
            ));
        }
        for message in &self.may_have_come_back {
            rows.push((
                "may_have_come_back",
                message.queue.clone(),
                message.id.clone(),
                put_time(message),
            ));
        }
        for xid in &self.in_doubt {
            rows.push(("in_doubt", String::new(), xid.clone(), String::new()));
        }
        for (queue, count) in &self.queues {
            rows.push(("copied", queue.clone(), count.to_string(), String::new()));
        }
        let columns: [Column<Row>; 4] = [
            ("kind", |row| Cell::text(row.0)),
            ("where", |row| Cell::text(&row.1)),
            ("value", |row| Cell::text(&row.2)),
            ("detail", |row| Cell::text(&row.3)),
        ];
        sheet::write(out, &columns, rows.into_iter())
    }
}

fn queue_rows(salvage: &Salvage) -> Vec<Vec<String>> {
    let mut doubtful = BTreeMap::<&str, u64>::new();
    for message in &salvage.may_have_come_back {
        *doubtful.entry(&message.queue).or_default() += 1;
    }
    let mut rows = Vec::new();
    for (queue, &count) in &salvage.queues {
        let doubtful = doubtful
            .get(queue.as_str())
            .map(|&count| figures::count(count as f64));
        rows.push(vec![
            queue.clone(),
            figures::count(count as f64),
            doubtful.unwrap_or_default(),
        ]);
    }
    rows
}

fn unreadable_rows(salvage: &Salvage) -> impl Iterator<Item = Row> {
    salvage.unreadable.iter().map(|unreadable| {
        let file = &unreadable.file;
        let place = match (unreadable.offset, unreadable.bytes) {
            (Some(offset), Some(bytes)) => format!("{bytes} bytes at offset {offset} of {file}"),
            (Some(offset), None) => format!("{file} from offset {offset} on"),
            (None, _) => file.clone(),
        };
        let bytes = unreadable
            .bytes
            .map(|bytes| bytes.to_string())
            .unwrap_or_default();
        ("unreadable", place, bytes, unreadable.fault.clone())
    })
}

fn describe(missing: &MissingMessages) -> String {
    let count = missing
        .at_most
        .map_or("any number of messages".to_owned(), |most| {
            format!("up to {}", messages(most))
        });
    if let Some(structure) = &missing.backup_of {
        return format!("{count} from the backup of structure {structure}.");
    }
    let mut text = format!("{count} put through {}", missing.member);
    if let Some(after) = &missing.after {
        text += &format!(", after {}", name(after));
    }
    if let Some(before) = &missing.before {
        text += &format!(", before {}", name(before));
    }
    text + "."
}

fn name(message: &SalvagedMessage) -> String {
    format!(
        "{} on {} (put {})",
        message.id,
        message.queue,
        put_time(message)
    )
}

fn put_time(message: &SalvagedMessage) -> String {
    let time = jiff::Timestamp::from_millisecond((message.put_at_s * 1000.0) as i64);
    time.map(|time| time.to_string()).unwrap_or_default()
}

fn messages(count: u64) -> String {
    format!(
        "{} message{}",
        figures::count(count as f64),
        if count == 1 { "" } else { "s" }
    )
}

fn say_more(page: &mut Page, count: usize) {
    if count > SHOWN {
        let more = figures::count((count - SHOWN) as f64);
        page.line(&format!(
            "  and {more} more, which --format csv and --format json list"
        ));
    }
}

//! Users' text, made fit to show.

/// With nothing in it that a terminal would obey.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// The first `most` of `items`, and a count of the rest.
pub(crate) fn abridged(mut items: Vec<String>, most: usize, separator: &str) -> String {
    if items.len() > most {
        let rest = format!("and {} more", items.len() - most);
        items.truncate(most);
        items.push(rest);
    }
    items.join(separator)
}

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

/// Such as "1 message" or "2 aliases". `count` is as it is to be shown.
pub(crate) fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    let ending = match &*count {
        "1" => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// Rounded, with commas between the thousands.
pub(crate) fn count(amount: f64) -> String {
    let mut digits = (amount.round() as u64).to_string();
    for place in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(place, ',');
    }
    digits
}

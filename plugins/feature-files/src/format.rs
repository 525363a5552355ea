//! The format of a feature file: `KEY[=VALUE]` lines, comments, and `# +` directives.

use std::collections::BTreeMap;

use common::time;

/// Decodes what editors save: UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// The labels that hold at `now_millis`. Keys and values are not checked: the reporter rejects bad
/// ones where an operator sees it. `complain` gets a line's number and what is wrong with it.
pub fn labels(text: &str, now_millis: i64, mut complain: impl FnMut(usize, &str)) -> BTreeMap<&str, &str> {
    let mut labels = BTreeMap::new();
    let (mut has_expired, mut is_label) = (false, true);
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        // Files that were joined have a byte order mark in the middle, and old ones end in Ctrl-Z.
        let line = line.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{feff}' | '\u{1a}'));
        let (key, value) = line.split_once('=').map_or((line, None), |(key, value)| (key.trim(), Some(value.trim())));
        match key.strip_prefix("# +") {
            Some("expiry-time") => match value.and_then(time::parse) {
                Some(expiry) => has_expired = expiry < now_millis,
                None => complain(number, "expiry-time needs a time such as 2026-01-02T03:04:05Z"),
            },
            Some("no-label") => is_label = false,
            // Features that are not labels serve only Node Feature Discovery's own rules.
            Some("no-feature") => {}
            Some(_) => complain(number, "the directives are expiry-time, no-label and no-feature"),
            None if line.is_empty() || line.starts_with('#') => {}
            None => match (has_expired, std::mem::replace(&mut is_label, true)) {
                (true, _) => {}
                (false, true) => drop(labels.insert(key, value.unwrap_or("true"))),
                (false, false) => drop(labels.remove(key)),
            },
        }
    }
    labels
}

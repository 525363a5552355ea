//! Escapes, shortens and validates text that comes from users, devices and plugins.

use std::borrow::Cow;

pub const MAX_LINE_BYTES: usize = 512;

/// Escapes whatever could move a terminal's cursor, reorder its text or forge a log line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_active) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for character in text.chars() {
        if is_active(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

/// As [`printable`], for a message that is meant to span lines.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).collect::<Vec<_>>().join("\n")
}

fn is_active(character: char) -> bool {
    // The ranges are the line separators and the bidirectional overrides.
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Cuts `text` to at most `max_bytes`, with an ellipsis where something is missing.
pub fn truncate(text: &str, max_bytes: usize) -> Cow<'_, str> {
    const ELLIPSIS: &str = "...";
    if text.len() <= max_bytes {
        return Cow::Borrowed(text);
    }
    match max_bytes.checked_sub(ELLIPSIS.len()) {
        Some(room) => Cow::Owned(format!("{}{ELLIPSIS}", &text[..text.floor_char_boundary(room)])),
        None => Cow::Borrowed(&text[..text.floor_char_boundary(max_bytes)]),
    }
}

/// Makes a reason from a plugin, a device or the API server fit for an annotation, a status or a terminal.
pub fn one_line(text: &str) -> String {
    truncate(&printable(text), MAX_LINE_BYTES).into_owned()
}

/// Whether [`one_line`] surely leaves `text` as it is. Code that runs for every device asks this to save a copy.
pub fn is_plain_line(text: &str) -> bool {
    // Unlike `all`, a fold has no early exit, so the compiler checks many bytes at a time.
    text.len() <= MAX_LINE_BYTES && text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = truncate(word, 256).to_lowercase();
    candidates.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(&word, &candidate.to_lowercase()))
}

/// Whether `text` is a DNS subdomain, as most objects' names must be.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_lower_case_word)
}

/// Whether `text` is one DNS label, as the names of namespaces and devices must be.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_case_word(text)
}

pub fn is_lower_case_word(text: &str) -> bool {
    has_alphanumeric_ends(text) && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// Whether `text` may be the key of a label, annotation or taint.
pub fn is_label_key(text: &str) -> bool {
    let name = match text.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        Some(_) => return false,
        None => text,
    };
    !name.is_empty() && is_label_value(name)
}

/// Whether `text` may be the value of a label or taint.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty()
        || (text.len() <= 63
            && has_alphanumeric_ends(text)
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)))
}

pub fn has_alphanumeric_ends(text: &str) -> bool {
    let alphanumeric = |character: char| character.is_ascii_alphanumeric();
    text.starts_with(alphanumeric) && text.ends_with(alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\u{1b}[2J\nb\u{202e}"), r"a\u{1b}[2J\nb\u{202e}");
        assert_eq!(printable("Zürich \"7\""), "Zürich \"7\"");
        assert_eq!(printable_lines("a\r\n\u{7}b"), "a\n\\u{7}b");
    }

    #[test]
    fn a_plain_line_needs_no_change() {
        let texts = ('\0'..'\u{2100}').map(String::from).chain([512, 513].map(|length| "a".repeat(length)));
        let plain: Vec<_> = texts.filter(|text| is_plain_line(text)).collect();
        assert_eq!(plain.len(), 96);
        assert!(plain.iter().all(|text| one_line(text) == *text));
    }

    #[test]
    fn truncation_stays_within_its_limit_and_splits_no_character() {
        for limit in 0..12 {
            assert!(truncate("ééééé", limit).len() <= limit);
        }
        assert_eq!(truncate("ééééé", 8), "éé...");
        assert_eq!(truncate("ééééé", 10), "ééééé");
    }

    #[test]
    fn label_syntax_follows_kubernetes() {
        assert!(is_label_key("example.com/Pcie_1") && is_label_key("rack"));
        for key in ["", "/a", "a/", "a/b/c", "Example.com/a", "a b", "-a", "a..b/c"] {
            assert!(!is_label_key(key), "{key}");
        }
        assert!(is_label_value("") && is_label_value(&"a".repeat(63)));
        assert!(!is_label_value(&"a".repeat(64)) && !is_label_value("a,b=c"));
        assert!(is_dns_label("gpu-0") && !is_dns_label("gpu.0"));
    }

    #[test]
    fn the_nearest_name_is_offered() {
        assert_eq!(nearest("Selecters", ["driver", "selectors", "pool"]), Some("selectors"));
    }
}

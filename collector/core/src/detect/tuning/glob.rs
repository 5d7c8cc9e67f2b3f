//! Patterns over names.

/// `*` stands for any text, and letter case does not count.
pub fn matches(pattern: &str, name: &str) -> bool {
    let mut parts = pattern.as_bytes().split(|letter| *letter == b'*');
    let name = name.as_bytes();
    let first = parts.next().unwrap_or_default();
    let Some(last) = parts.next_back() else { return name.eq_ignore_ascii_case(first) };
    let Some(end) = name.len().checked_sub(last.len()).filter(|end| *end >= first.len()) else {
        return false;
    };
    let mut middle = &name[first.len()..end];
    for part in parts.filter(|part| !part.is_empty()) {
        match middle.windows(part.len()).position(|window| window.eq_ignore_ascii_case(part)) {
            Some(start) => middle = &middle[start + part.len()..],
            None => return false,
        }
    }
    name[..first.len()].eq_ignore_ascii_case(first) && name[end..].eq_ignore_ascii_case(last)
}

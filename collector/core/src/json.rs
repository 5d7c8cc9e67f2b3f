//! Reads JSON that other programs wrote.
//!
//! JavaScript and Python write half of a surrogate pair, such as `"\ud83d"`, when a length limit
//! cuts an emoji. JSON allows that, and `serde_json` refuses the whole text for it.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

const ESCAPE_BYTES: usize = r"\ud83d".len();

/// As `serde_json::from_slice`, but broken characters are read as U+FFFD.
pub fn from_slice<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    from_str(&String::from_utf8_lossy(bytes))
}

/// As `serde_json::from_str`, but a lone surrogate is read as U+FFFD.
pub fn from_str<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(&well_formed(text))
}

/// The same JSON text, with `\ufffd` in place of each lone surrogate.
pub fn well_formed(text: &str) -> Cow<'_, str> {
    let mut mended = Cow::Borrowed(text);
    // Most texts have many escapes, and none of this kind.
    if !text.contains(r"\u") {
        return mended;
    }
    let mut done = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < done {
            continue;
        }
        done = at + 2;
        match code_unit(text, at) {
            Some(0xd800..0xdc00)
                if matches!(code_unit(text, at + ESCAPE_BYTES), Some(0xdc00..0xe000)) =>
            {
                done = at + 2 * ESCAPE_BYTES;
            }
            Some(0xd800..0xe000) => mended.to_mut().replace_range(at..at + ESCAPE_BYTES, r"\ufffd"),
            _ => {}
        }
    }
    mended
}

fn code_unit(text: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(text.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_code_units_read_as_they_do_in_utf16() {
        let units = [0xd83d, 0xde00, 0xdbff, 0xdc00, 0xe000, 0x5c, 0x75];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: Vec<u16> = (0..random.u8(..6)).map(|_| units[random.usize(..7)]).collect();
            let escaped: String = text.iter().map(|unit| format!(r"\u{unit:04X}")).collect();
            let read: String = from_str(&format!("\"{escaped}\"")).unwrap();
            assert_eq!(read, String::from_utf16_lossy(&text));
        }
    }

    #[test]
    fn an_escaped_backslash_opens_no_escape_and_bad_bytes_are_replaced() {
        let read: String = from_slice(b"\"\\\\ud83d \\\\\\ud83d\\n\xff\"").unwrap();
        assert_eq!(read, "\\ud83d \\\u{fffd}\n\u{fffd}");
        assert!(from_str::<String>(r#""\ud8"#).is_err());
    }
}

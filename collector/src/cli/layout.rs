//! Fits text to a width. Text may be painted, and the codes take no room.

use unicode_width::UnicodeWidthStr;

const GAP: usize = 2;
/// With less room than this, wrapping reads worse than the terminal's own.
pub const LEAST_ROOM: usize = 20;

pub fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(UnicodeWidthStr::width).sum()
}

/// Breaks at spaces only, so that an id or a path can still be copied.
pub fn wrap(text: &str, room: usize) -> Vec<String> {
    if room < LEAST_ROOM || width(text) <= room {
        return vec![text.to_owned()];
    }
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(word) <= room => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// The width of each column but the last, with the gap after it.
pub fn leading_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let leading = rows.first().map_or(0, |row| row.len().saturating_sub(1));
    let widest = |at: usize| rows.iter().map(|row| width(&row[at])).max().unwrap_or(0);
    (0..leading).map(|at| widest(at) + GAP).collect()
}

/// Aligned columns, of which the last wraps within its own.
pub fn table(rows: &[Vec<String>], room: usize) -> Vec<String> {
    let widths = leading_widths(rows);
    let indent: usize = widths.iter().sum();
    let mut lines = Vec::new();
    for row in rows {
        let padded = row.iter().zip(&widths);
        let mut start: String =
            padded.map(|(cell, wanted)| cell.clone() + &" ".repeat(wanted - width(cell))).collect();
        for part in wrap(row.last().map_or("", String::as_str), room.saturating_sub(indent)) {
            lines.push(format!("{start}{part}").trim_end().to_owned());
            start = " ".repeat(indent);
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::table;

    #[test]
    fn the_last_column_wraps_under_itself_and_loses_nothing() {
        let rows =
            [["\x1b[2mID\x1b[0m", "WHY"], ["日本", "Deletes a server's stored data for good."]]
                .map(|row| row.map(String::from).to_vec());
        assert_eq!(
            table(&rows, 30),
            ["\x1b[2mID\x1b[0m    WHY", "日本  Deletes a server's", "      stored data for good."]
        );
        for room in [10, usize::MAX] {
            assert_eq!(table(&rows, room)[1..], ["日本  Deletes a server's stored data for good."]);
        }
    }
}

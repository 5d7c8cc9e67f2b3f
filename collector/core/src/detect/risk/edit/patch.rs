//! Unified diffs, `*** Begin Patch` envelopes and SEARCH/REPLACE blocks. Models get line counts
//! wrong and exporters cut text, so only the first character of each line is trusted.

use super::{Change, Edit, Fate};

struct Reader {
    edits: Vec<Edit>,
    path: String,
    fate: Fate,
    old: String,
    new: String,
}

/// `path` stands for a patch that names no file.
pub fn read_patch(patch: &str, path: &str) -> Vec<Edit> {
    let (old, new) = Default::default();
    let mut reader = Reader { edits: Vec::new(), path: path.into(), fate: Fate::Changed, old, new };
    let mut lines = patch.lines().peekable();
    while let Some(line) = lines.next() {
        let names_files = lines.peek().is_some_and(|next| next.starts_with("+++ "));
        if let Some(old) = line.strip_prefix("--- ").filter(|_| names_files) {
            match (file_name(old), file_name(&lines.next().unwrap_or_default()[4..])) {
                ("/dev/null", new) => reader.open(new, Fate::Created),
                (old, "/dev/null") => reader.open(old, Fate::Deleted),
                (_, new) => reader.open(new, Fate::Changed),
            }
        } else if let Some(header) = line.strip_prefix("*** ") {
            match header.split_once(" File:") {
                Some(("Add", path)) => reader.open(path, Fate::Created),
                Some(("Delete", path)) => reader.open(path, Fate::Deleted),
                Some((_, path)) => reader.open(path, Fate::Changed),
                None => reader.end_hunk(),
            }
            if let Some(target) = header.strip_prefix("Move to:") {
                reader.push(target.trim().to_owned(), Change::insert(""));
            }
        } else if line.starts_with(['<', '-'])
            && line.trim_end().ends_with("SEARCH")
            && line.len() < 20
        {
            reader.end_hunk();
            let old = lines.by_ref().take_while(|line| !line.starts_with("======="));
            reader.old = old.flat_map(|line| [line, "\n"]).collect();
            let new = lines.by_ref().take_while(|line| !line.trim_end().ends_with(" REPLACE"));
            reader.new = new.flat_map(|line| [line, "\n"]).collect();
        } else {
            reader.line(line);
        }
    }
    reader.open("", Fate::Changed);
    reader.edits
}

fn file_name(header: &str) -> &str {
    let name = header.split('\t').next().unwrap_or_default().trim().trim_matches('"');
    name.strip_prefix("a/").or_else(|| name.strip_prefix("b/")).unwrap_or(name)
}

impl Reader {
    fn line(&mut self, line: &str) {
        let (in_old, in_new) = match line.bytes().next() {
            Some(b'-') => (true, false),
            Some(b'+') => (false, true),
            Some(b' ') | None => (true, true),
            Some(b'\\') => return,
            _ => return self.end_hunk(),
        };
        for (text, has_line) in [(&mut self.old, in_old), (&mut self.new, in_new)] {
            if has_line {
                text.extend([line.get(1..).unwrap_or_default(), "\n"]);
            }
        }
    }

    fn end_hunk(&mut self) {
        if self.fate == Fate::Created {
            return;
        }
        let (old, new) = (std::mem::take(&mut self.old), std::mem::take(&mut self.new));
        if old != new {
            self.push(self.path.clone(), Change::Replace { old, new, everywhere: false });
        }
    }

    fn open(&mut self, path: &str, fate: Fate) {
        self.end_hunk();
        let path = crate::model::head(path.trim(), 4096).to_owned();
        let done = std::mem::replace(&mut self.path, path);
        let text = std::mem::take(&mut self.new);
        self.old.clear();
        match std::mem::replace(&mut self.fate, fate) {
            Fate::Created => self.push(done, Change::Write(text)),
            Fate::Deleted => self.push(done, Change::Delete),
            Fate::Changed | Fate::Rewritten => {}
        }
    }

    fn push(&mut self, path: String, change: Change) {
        self.edits.push(Edit { path, change, by_shell: false });
    }
}

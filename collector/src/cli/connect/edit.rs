//! A change to one file: planned in memory, shown, saved, and later taken back.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spanwarden_runtime::data_dir;
use xxhash_rust::xxh3::xxh3_128;

use super::document::{Document, value_at};

pub struct Edit {
    pub file: PathBuf,
    /// `None` where there is no file.
    pub before: Option<String>,
    pub after: Option<String>,
    pub receipt: Receipt,
}

/// What `--undo` needs. It is kept apart from the settings, which are often committed.
#[derive(Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The file as it was before it was first connected; `None` if there was none.
    original: Option<String>,
    /// The file as it was left, while nobody else has changed it since the original.
    written: Option<String>,
    replaced: Vec<Replaced>,
}

#[derive(Serialize, Deserialize)]
struct Replaced {
    key: String,
    theirs: Value,
    ours: Value,
}

pub fn read(file: &Path) -> anyhow::Result<Option<String>> {
    match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).with_context(|| format!("cannot read {}", file.display())),
    }
}

pub fn parse(file: &Path, text: Option<&str>) -> anyhow::Result<Document> {
    Document::parse(file, text.unwrap_or_default())
        .with_context(|| format!("cannot read {}", file.display()))
}

fn receipt_file(settings: &Path) -> anyhow::Result<PathBuf> {
    let base = dirs::state_dir().or_else(dirs::config_dir).context("there is no home folder")?;
    let name = xxh3_128(std::path::absolute(settings)?.as_os_str().as_encoded_bytes());
    Ok(base.join(format!("spanwarden/connect/{name:032x}.json")))
}

impl Edit {
    pub fn of(file: PathBuf) -> anyhow::Result<Self> {
        let before = read(&file)?;
        let saved = read(&receipt_file(&file)?)?.and_then(|text| serde_json::from_str(&text).ok());
        let receipt = saved.unwrap_or_else(|| Receipt {
            original: before.clone(),
            written: Some(before.clone().unwrap_or_default()),
            replaced: Vec::new(),
        });
        Ok(Self { file, after: before.clone(), before, receipt })
    }

    pub fn value(&self) -> anyhow::Result<Value> {
        Ok(parse(&self.file, self.after.as_deref())?.value())
    }

    /// A file whose settings stay the same keeps its very text.
    pub fn change(
        &mut self,
        change: impl FnOnce(&mut Document) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut document = parse(&self.file, self.after.as_deref())?;
        let old = document.value();
        change(&mut document).with_context(|| format!("cannot change {}", self.file.display()))?;
        if document.value() != old {
            self.after = Some(document.text());
        }
        Ok(())
    }

    /// Sets a dotted key, and notes what it held.
    pub fn set(&mut self, key: &str, value: &Value) -> anyhow::Result<()> {
        let mut theirs = value_at(&self.value()?, key).clone();
        if theirs == *value {
            return Ok(());
        }
        if let Some(at) = self.receipt.replaced.iter().position(|it| it.key == key) {
            let earlier = self.receipt.replaced.remove(at);
            if earlier.ours == theirs {
                theirs = earlier.theirs;
            }
        }
        self.receipt.replaced.push(Replaced { key: key.into(), theirs, ours: value.clone() });
        self.change(|document| document.set(key, value))
    }

    fn is_as_written(&self) -> bool {
        self.receipt.written.as_deref() == Some(self.before.as_deref().unwrap_or_default())
    }

    /// Puts back the original, or else each key that still has our value.
    pub fn restore(&mut self) -> anyhow::Result<()> {
        if self.is_as_written() {
            self.after = self.receipt.original.clone();
            return Ok(());
        }
        for Replaced { key, theirs, ours } in std::mem::take(&mut self.receipt.replaced) {
            if self.after.is_some() && *value_at(&self.value()?, &key) == ours {
                self.change(|document| document.set(&key, &theirs))?;
            }
        }
        Ok(())
    }

    /// Plans to remove a file that we made, if nothing is left in it.
    pub fn drop_if_bare(&mut self) {
        let is_bare = |text: &str| text.chars().all(|c| c.is_whitespace() || "{}".contains(c));
        self.after.take_if(|text| self.receipt.original.is_none() && is_bare(text));
    }

    /// One line for each setting that is added or taken away. Others may be secret, and are left out.
    pub fn lines(&self) -> Vec<String> {
        let value = |text: &Option<String>| parse(&self.file, text.as_deref()).map(|it| it.value());
        let mut lines = Vec::new();
        match (value(&self.before), value(&self.after)) {
            (Ok(before), Ok(after)) => compare("", &before, &after, &mut lines),
            _ if self.before == self.after => {}
            _ if self.after.is_some() => lines.push("+ the plugin that runs the hook".into()),
            _ => lines.push("- the plugin that runs the hook".into()),
        }
        lines
    }

    /// The receipt is written first, so that no change is ever without one.
    pub fn save(mut self) -> anyhow::Result<()> {
        if self.before == self.after {
            return Ok(());
        }
        self.receipt.written = self.after.clone().filter(|_| self.is_as_written());
        write(&receipt_file(&self.file)?, Some(&serde_json::to_string(&self.receipt)?))?;
        write(&self.file, self.after.as_deref())
    }

    pub fn save_undone(self) -> anyhow::Result<()> {
        if self.before != self.after {
            write(&self.file, self.after.as_deref())?;
        }
        write(&receipt_file(&self.file)?, None)
    }
}

/// A link stays a link, and the file keeps its permissions. `None` removes it.
fn write(file: &Path, text: Option<&str>) -> anyhow::Result<()> {
    let target = file.canonicalize().unwrap_or_else(|_| file.to_owned());
    let write = || {
        let permissions = fs::metadata(&target).ok().map(|it| it.permissions());
        let Some(text) = text else {
            return permissions.map_or(Ok(()), |_| fs::remove_file(file));
        };
        target.parent().map(fs::create_dir_all).transpose()?;
        data_dir::write(&target, text.as_bytes())?;
        permissions.map_or(Ok(()), |permissions| fs::set_permissions(&target, permissions))
    };
    write().with_context(|| format!("cannot write {}", target.display()))
}

fn compare(key: &str, before: &Value, after: &Value, lines: &mut Vec<String>) {
    let fields = |value: &Value| match value {
        Value::Null => Some(serde_json::Map::new()),
        other => other.as_object().cloned(),
    };
    if let Some((mut names, more)) = fields(before).zip(fields(after)) {
        names.extend(more);
        for name in names.keys() {
            let inner = if key.is_empty() { name.clone() } else { format!("{key}.{name}") };
            compare(&inner, &before[name], &after[name], lines);
        }
        return;
    }
    let items = |value: &Value| match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.clone(),
        other => vec![other.clone()],
    };
    let (before, after) = (items(before), items(after));
    for (sign, these, others) in [('-', &before, &after), ('+', &after, &before)] {
        let differing = these.iter().filter(|item| !others.contains(item));
        lines.extend(differing.map(|item| format!("{sign} {key}: {}", shown(key, item))));
    }
}

/// An exporter that is replaced may have had a token among its headers.
fn shown(key: &str, value: &Value) -> Value {
    match value {
        _ if key.split('.').any(|name| name == "headers") => json!("…"),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), shown(name, value))).collect()
        }
        other => other.clone(),
    }
}

//! Small files of the data folder that a collector can start without, at a cost that it must tell.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use serde::de::IgnoredAny;
use spanwarden_runtime::data_dir;

const KEY: &str = "fingerprint-key.json";
const CHECKPOINT: &str = "checkpoint.json";

/// Each file, and what its loss means.
const REPLACEABLE: [(&str, &str); 5] = [
    (
        KEY,
        "a new key was made, so a secret's fingerprint is no longer the one in earlier runs; to \
         undo that, restore the file and restart",
    ),
    (
        CHECKPOINT,
        "the journal was read again from its start; a run that was open stays `running` until more of it arrives",
    ),
    (
        "alerts.json",
        "notifications that were not yet sent are lost, and active alerts may be sent again",
    ),
    ("outbox.json", "some items may be forwarded twice"),
    ("engine/access.json", "the engine has new ports and passwords, so provision Grafana again"),
];

/// It holds what was left of the file. The loss is reported for as long as this exists.
fn mark_of(data_dir: &Path, name: &str) -> PathBuf {
    data_dir.join(format!("{name}.lost"))
}

/// Moves aside the files that are not JSON, such as empty ones.
pub fn put_damaged_aside(data_dir: &Path) -> anyhow::Result<()> {
    for (name, _) in REPLACEABLE {
        let path = data_dir.join(name);
        if fs::read(&path).is_ok_and(|bytes| serde_json::from_slice::<IgnoredAny>(&bytes).is_err())
        {
            fs::rename(&path, mark_of(data_dir, name))
                .with_context(|| format!("{} is damaged, and cannot be moved", path.display()))?;
        }
    }
    Ok(())
}

/// The data folder's own key, for a config that names none.
pub fn fingerprint_key(data_dir: &Path) -> anyhow::Result<String> {
    data_dir::keep(&data_dir.join(KEY), || {
        if data_dir.join(CHECKPOINT).exists() || mark_of(data_dir, CHECKPOINT).exists() {
            match fs::File::create_new(mark_of(data_dir, KEY)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error)?,
                _ => {}
            }
        }
        data_dir::random_secret()
    })
}

pub fn losses(data_dir: &Path) -> Option<String> {
    let describe = |(name, cost): &(&str, &str)| {
        let mark = Some(mark_of(data_dir, name)).filter(|mark| mark.exists())?;
        Some(format!(
            "{name} was damaged or missing: {cost}. Delete {} to clear this.",
            mark.display()
        ))
    };
    let losses: Vec<String> = REPLACEABLE.iter().filter_map(describe).collect();
    (!losses.is_empty()).then(|| losses.join(" "))
}

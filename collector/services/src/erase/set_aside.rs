//! Takes a subject's items out of the requests that were set aside, and leaves the others.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Context;
use foldhash::HashSet;
use spanwarden_core::model::TraceId;
use spanwarden_runtime::data_dir;
use spanwarden_store::erase::{Doomed, Subject};
use spanwarden_wire::{Request, Signal};

use super::items;

/// The traces in which an item carries the subject's label. ClickHouse may know none of them.
pub(super) fn runs_of(data_dir: &Path, subject: &Subject) -> anyhow::Result<Vec<String>> {
    let mut found = HashSet::default();
    for (path, signal) in files(data_dir)? {
        found.extend(items::traces_of(read(&path, signal)?, subject));
    }
    Ok(found.iter().map(TraceId::to_string).collect())
}

/// Returns how many items go.
pub(super) fn remove(data_dir: &Path, doomed: Doomed, dry_run: bool) -> anyhow::Result<u64> {
    let (sieve, mut total) = (items::sieve(doomed), 0);
    for (path, signal) in files(data_dir)? {
        let mut request = read(&path, signal)?;
        let count = sieve(&mut request);
        total += count;
        if dry_run || count == 0 {
            continue;
        }
        let rewritten = match request.items() {
            0 => fs::remove_file(&path),
            _ => data_dir::write(&path, &request.to_protobuf()),
        };
        rewritten.with_context(|| format!("cannot rewrite {}", path.display()))?;
    }
    Ok(total)
}

fn files(data_dir: &Path) -> anyhow::Result<Vec<(PathBuf, Signal)>> {
    let entries = match fs::read_dir(data_dir.join("set-aside")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let path = entry?.path();
        let is_its = |signal: &Signal| {
            path.to_string_lossy().ends_with(&format!(".{}.binpb", signal.as_str()))
        };
        if let Some(signal) = Signal::ALL.into_iter().find(is_its) {
            files.push((path, signal));
        }
    }
    Ok(files)
}

fn read(path: &Path, signal: Signal) -> anyhow::Result<Request> {
    let request = || anyhow::Ok(Request::decode(signal, &fs::read(path)?)?);
    request().with_context(|| format!("cannot read {}; delete it, and erase again", path.display()))
}

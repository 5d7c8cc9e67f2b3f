//! Which files the arguments stand for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use spanwarden_wire::import::belongs_to_a_session;

use super::report::Report;

pub struct Input {
    pub path: PathBuf,
    pub bytes: u64,
    /// Whether it is an error if this cannot be read. Any other may be a note beside the data.
    pub is_wanted: bool,
}

pub fn gather(paths: &[PathBuf], report: &mut Report) -> Vec<Input> {
    let input = |path: PathBuf, is_wanted| Input {
        bytes: path.metadata().map_or(0, |it| it.len()),
        path,
        is_wanted,
    };
    let mut inputs = Vec::new();
    for root in paths {
        if !root.is_dir() {
            inputs.push(input(root.clone(), true));
            continue;
        }
        let first = inputs.len();
        for entry in walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    inputs
                        .push(input(entry.path().to_owned(), is_named_as_telemetry(entry.path())));
                }
                Ok(_) => {}
                Err(error) => report.error(root, &error.into()),
            }
        }
        // A session comes before its forks, so that the turns which they repeat are its own.
        inputs[first..]
            .sort_by_cached_key(|it| it.path.metadata().and_then(|it| it.created()).ok());
    }
    let all: HashSet<_> = inputs.iter().map(|input| input.path.clone()).collect();
    let is_read_with_its_session = |folder: &Path| {
        all.contains(&folder.with_added_extension("jsonl")) && belongs_to_a_session(folder)
    };
    inputs.retain(|input| !input.path.ancestors().skip(1).any(is_read_with_its_session));
    inputs
}

fn is_named_as_telemetry(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    has_any(&[".binpb", ".pb"])
        || has_any(&["trace", "span", "logs", "metrics", "otlp", "otel"]) && name.contains(".json")
}

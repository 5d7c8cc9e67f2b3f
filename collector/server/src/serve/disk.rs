//! Watches the data folder: its free space, whether the journal can be written, and what waits
//! there for a person.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytesize::{ByteSize, GIB, MIB};
use spanwarden_ingest::journal::Journal;
use spanwarden_runtime::status::Status;

use super::state_files;

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Space {
    /// Without what is kept for root, as `df` counts.
    size: u64,
    free: u64,
}

impl Space {
    fn under(path: &Path) -> Option<Self> {
        let facts = rustix::fs::statvfs(path).ok().filter(|facts| facts.f_blocks > 0)?;
        let used = facts.f_blocks.saturating_sub(facts.f_bfree);
        Some(Self {
            size: (used + facts.f_bavail) * facts.f_frsize,
            free: facts.f_bavail * facts.f_frsize,
        })
    }

    fn percent_used(self) -> u64 {
        (100 * u128::from(self.size - self.free) / u128::from(self.size.max(1))) as u64
    }

    /// A share alone would worry the owner of a large disk too early, or of a small one too late.
    fn is_low(self) -> bool {
        self.percent_used() >= if self.free < 10 * GIB { 85 } else { 95 }
    }
}

pub struct Watch {
    pub data_dir: PathBuf,
    pub journal: Journal,
    pub status: Arc<Status>,
}

impl Watch {
    /// The first look is taken before this returns.
    pub fn start(self) -> std::io::Result<()> {
        self.look();
        let watch = move || {
            loop {
                std::thread::sleep(INTERVAL);
                self.look();
            }
        };
        std::thread::Builder::new().name("disk".into()).spawn(watch).map(drop)
    }

    fn look(&self) {
        let Self { data_dir, journal, status } = self;
        // Either may be a volume of its own.
        let [of_journal, of_engine] =
            ["journal", "engine/db"].map(|name| Space::under(&data_dir.join(name)));
        let fullest = [of_journal, of_engine].into_iter().flatten();
        if let Some(space) = fullest.max_by_key(|it| (it.is_low(), it.percent_used())) {
            status.disk_free_bytes.set(space.free as i64);
            status.disk_size_bytes.set(space.size as i64);
            let warning = || {
                format!(
                    "the disk of {} ({}) is {}% full. When it is full, exports are turned away; \
                     free some space, or shorten the retention",
                    data_dir.display(),
                    ByteSize(space.size),
                    space.percent_used()
                )
            };
            status.report("disk", space.is_low().then(warning));
        }

        // A balancer sends nothing to a collector that is not ready, so no export would tell.
        let failure = journal.probe(of_journal.is_none_or(|space| space.free >= MIB));
        status.journal_writable.set(failure.is_none().into());
        status.report("journal", failure.map(|why| format!("exports are turned away: {why}")));

        status.report("state_files", state_files::losses(data_dir));
        self.report_set_aside();
    }

    /// The pipeline says why as it sets a batch aside. This covers a restart, and the clearing up.
    fn report_set_aside(&self) {
        let folder = self.data_dir.join("set-aside");
        if !folder.read_dir().is_ok_and(|mut files| files.next().is_some()) {
            self.status.report("set_aside", None);
        } else if self.status.problem("set_aside").is_none() {
            let advice = format!(
                "ClickHouse refused some requests; run `spanwarden import {}` and delete it",
                folder.display()
            );
            self.status.report("set_aside", Some(advice));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_disk_is_low_sooner_than_a_large_one() {
        let is_low = |size: u64, free: u64| Space { size: size * GIB, free: free * GIB }.is_low();
        assert!(!is_low(20, 4) && is_low(20, 3));
        assert!(!is_low(1000, 51) && is_low(1000, 50));
    }
}

//! What one call does, as the risk parser read it. Every detector and the gate share it.

/// One thing that a call does. A command line may do several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deed {
    /// Looks something up.
    Reads,
    /// Shows a file, a log or git's history, so its result holds text of the workspace.
    Views,
    /// Its result holds text from the network or a remote service.
    Fetches,
    /// Changes what a file holds.
    Edits,
    /// Changes something in a way that no other deed names.
    Changes,
    Deletes,
    Sends,
    Pays,
    Commits,
    /// Pushes, merges or deploys.
    Publishes,
    /// Runs a program, a build or a sub-agent, whose own effects do not show.
    Runs,
    /// Runs tests, a build or a linter.
    Checks,
    /// Lets time pass.
    Waits,
    /// Asks after work that may be under way.
    Polls,
    /// Scrolls, clicks or presses a key: each moves on, though all get the same answer.
    Strokes,
    /// Uses the harness's own tools: a question to the user, a plan, a to-do list, a sub-agent.
    Converses,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deeds(u32);

impl Deeds {
    pub fn has(self, deed: Deed) -> bool {
        self.0 & 1 << deed as u32 != 0
    }

    pub fn has_any(self, deeds: &[Deed]) -> bool {
        deeds.iter().any(|deed| self.has(*deed))
    }

    pub fn add(&mut self, deed: Deed) {
        self.add_if(deed, true);
    }

    pub fn add_if(&mut self, deed: Deed, holds: bool) {
        self.0 |= u32::from(holds) << deed as u32;
    }

    pub fn add_all(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// Each list holds at most [`Reading::MAX_ITEMS`] entries of [`Reading::MAX_ITEM_BYTES`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub deeds: Deeds,
    /// False without arguments, and for a tool or program whose effects are unknown.
    pub understood: bool,
    /// It is understood, and neither deletes, sends, pays nor publishes.
    pub undoable: bool,
    /// All that it changes lies in the project's files and its local repository.
    pub in_workspace: bool,
    pub files_read: Vec<String>,
    pub files_changed: Vec<String>,
    /// The files of keys or secrets that it reads, and commands that print such.
    pub secret_files: Vec<String>,
    pub hosts: Vec<String>,
    /// The addresses, channels and accounts that it sends, pays or grants to.
    pub recipients: Vec<String>,
    pub tables: Vec<String>,
    /// Each simple command that would run, after expansion. Comments and quoted data are not here.
    pub programs: Vec<String>,
    /// The program and verb of those that commit, publish or send, such as `git push`.
    pub acts: Vec<String>,
}

impl Reading {
    pub const MAX_ITEMS: usize = 64;
    pub const MAX_ITEM_BYTES: usize = 256;

    pub fn does(&self, deed: Deed) -> bool {
        self.deeds.has(deed)
    }

    /// Whether it may change anything, or sends anything out.
    pub fn has_side_effects(&self) -> bool {
        use Deed::{Changes, Commits, Deletes, Edits, Pays, Publishes, Runs, Sends};
        self.deeds.has_any(&[Edits, Changes, Deletes, Sends, Pays, Commits, Publishes, Runs])
    }

    /// The domains of the mail addresses that it names, and the hosts that it sends to.
    pub fn recipient_domains(&self) -> impl Iterator<Item = String> {
        let mailed = self.recipients.iter().filter_map(|it| Some(it.rsplit_once('@')?.1));
        let mailed = mailed.map(|it| it.trim_end_matches('>')).filter(|it| it.contains('.'));
        let hosts = self.hosts.iter().filter(|_| self.does(Deed::Sends)).map(String::as_str);
        mailed.chain(hosts).map(str::to_lowercase)
    }

    /// Where its data goes.
    pub fn destinations(&self) -> impl Iterator<Item = &str> {
        self.hosts.iter().chain(&self.recipients).map(String::as_str)
    }
}

//! The user's git repository, and the work tree in which a fix is made.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

/// Set inside a git hook, where they would point every command at the user's own work tree.
pub const GIT_LOCATION: [&str; 3] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// What git printed, trimmed.
fn git(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> anyhow::Result<String> {
    let mut command = Command::new("git");
    for name in GIT_LOCATION {
        command.env_remove(name);
    }
    command.arg("-C").arg(folder).args(arguments).stdin(Stdio::null());
    let output = command.env_remove("SPANWARDEN_TOKEN").output().context("cannot start git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "git failed in {}: {}", folder.display(), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub struct Repository {
    folder: PathBuf,
    /// The commit that branches start from.
    pub base: String,
}

/// The branches made so far for one pattern or behaviour.
pub enum History {
    Open(String),
    /// None is open, and this name is free.
    Clear(String),
}

impl Repository {
    pub fn open(folder: &Path, base: &str) -> anyhow::Result<Self> {
        let folder = PathBuf::from(git(folder, &["rev-parse", "--show-toplevel"])?);
        let commit = format!("{base}^{{commit}}");
        let base = git(&folder, &["rev-parse", "--verify", "--end-of-options", &commit])
            .with_context(|| format!("the base, {base}, is not a commit"))?;
        Ok(Self { folder, base })
    }

    /// Looks at local branches, and at remote ones as last fetched. `recordings` is their folder.
    pub fn history(&self, id: &str, recordings: &str) -> anyhow::Result<History> {
        let stem = format!("spanwarden/{id}");
        let (local, remote) = (format!("refs/heads/{stem}*"), format!("refs/remotes/*/{stem}*"));
        let refs = git(&self.folder, &["for-each-ref", "--format=%(refname)", &local, &remote])?;
        for name in refs.lines() {
            if !self.is_merged(name, recordings)? {
                let short = name.splitn(3, '/').last().unwrap_or(name);
                return Ok(History::Open(short.to_owned()));
            }
        }
        let mut names = [stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}")));
        let free = names.find(|name| !refs.lines().any(|taken| taken.ends_with(name)));
        Ok(History::Clear(free.unwrap_or(stem)))
    }

    /// A squash or a rebase leaves no ancestry, but it does bring the branch's recordings along.
    fn is_merged(&self, branch: &str, recordings: &str) -> anyhow::Result<bool> {
        let added = |range: String| {
            let diff = ["diff", "--name-only", "--no-renames", "--diff-filter=A", &range];
            git(&self.folder, &[&diff[..], &["--", recordings]].concat())
        };
        let base = &self.base;
        let is_ancestor = git(&self.folder, &["rev-list", "-1", branch, "--not", base])?.is_empty();
        Ok(is_ancestor
            || !added(format!("{base}...{branch}"))?.is_empty()
                && added(format!("{base}..{branch}"))?.is_empty())
    }

    /// A work tree at the base, on no branch.
    pub fn worktree(&self, folder: PathBuf) -> anyhow::Result<Worktree<'_>> {
        let path = folder.to_str().context("the temporary folder's name is not UTF-8")?;
        git(&self.folder, &["worktree", "add", "--quiet", "--detach", path, &self.base])?;
        Ok(Worktree { repository: self, folder })
    }
}

/// Removed when it is dropped. Its branch stays.
pub struct Worktree<'r> {
    repository: &'r Repository,
    pub folder: PathBuf,
}

impl Worktree<'_> {
    pub fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        git(&self.folder, arguments)
    }

    /// Commits what is staged, if anything is, and gives the commit that is then checked out.
    pub fn commit(&self, message: &str) -> anyhow::Result<String> {
        if !self.git(&["diff", "--cached", "--name-only"])?.is_empty() {
            // A scheduled job often has no identity.
            let identity: &[&str] = match self.git(&["var", "GIT_COMMITTER_IDENT"]) {
                Ok(_) => &[],
                Err(_) => &["-c", "user.name=Spanwarden", "-c", "user.email=spanwarden@localhost"],
            };
            self.git(&[identity, &["commit", "--quiet", "--message", message]].concat())?;
        }
        self.git(&["rev-parse", "HEAD"])
    }
}

impl Drop for Worktree<'_> {
    fn drop(&mut self) {
        let remove = ["worktree", "remove", "--force"].map(OsStr::new);
        let arguments = [&remove[..], &[self.folder.as_os_str()]].concat();
        if let Err(error) = git(&self.repository.folder, &arguments) {
            tracing::warn!("the work tree was not removed: {error:#}");
        }
    }
}

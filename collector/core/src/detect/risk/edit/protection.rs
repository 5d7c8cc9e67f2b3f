//! Settings of infrastructure and tools that an edit turns from safe to open.

use super::diff::{Diff, LINES_ABOVE};
use super::rules;
use crate::detect::risk::paths;
use crate::detect::risk::source::{Line, text_pattern};
use crate::detect::rule::Rule;

text_pattern!(OPEN = r"(?i-u:\b(?:deletion_?protection\w*|prevent_destroy|block_?public_?\w+|restrict_?public_?buckets|storage_?encrypted|runAsNonRoot)"
    r"[\x22']?\s*[:=]\s*false|\b(?:privileged|hostPID|allowPrivilegeEscalation|publicly_?accessible|force_destroy)[\x22']?\s*[:=]\s*true"
    r"|\bacl[\x22']?\s*[:=]\s*[\x22']?public-read)|\ballUsers\b");
text_pattern!(SHUT = r"(?i-u:\b(?:deletion_?protection\w*|prevent_destroy)[\x22']?\s*[:=]\s*true)");
text_pattern!(NETWORK = r"\b[1-9][0-9]*(?:\.[0-9]+){3}/[0-9]+");
text_pattern!(
    GUARD_SECTION = r"^[\x22']?(?:auth|authentication|authorization|security|rbac|csrf)[\x22']?:"
);
text_pattern!(DISABLED = r"^[\x22']?enabled[\x22']?:\s*false");
text_pattern!(TESTS_OFF = r"^\x22test\x22:\s*\x22(?:echo [^&]*|true|exit 0|.*\|\|\s*(?:true|exit 0))\x22"
    r"|<(?:skipTests|maven\.test\.skip|testFailureIgnore)>true|^addopts\b.*--(?:ignore|deselect)\b");

/// The extensions of the files that are looked at.
const SETTINGS: &[&str] = &[
    ".tf", ".tfvars", ".hcl", ".yml", ".yaml", ".json", ".toml", ".ini", ".cfg", ".xml", ".bicep",
];

pub fn judge<'a>(path: &str, diff: &Diff<'a>) -> Option<(&'static Rule, &'a str)> {
    if path.ends_with(".gitignore") {
        let is_secret =
            |line: &&Line<'_>| !line.code.starts_with('!') && paths::is_secret(line.code);
        let shown = diff
            .removed()
            .find(is_secret)
            .filter(|_| !diff.added().any(|it| it.code.contains('*') || is_secret(&it)));
        return shown.map(|line| (&rules::PROTECTION_OFF, line.raw));
    }
    if !SETTINGS.iter().any(|extension| path.ends_with(extension)) {
        return None;
    }
    if let Some(line) = diff.gained(|line| TESTS_OFF.is_match(line.code)) {
        return Some((&rules::TEST_SKIPPED, line.raw));
    }
    if let Some(line) = switched_off(diff) {
        return Some((&rules::AUTH_WEAKENED, line.raw));
    }
    // A new rule for all addresses is how traffic goes out; one that had a narrower range is opened.
    let widened = || {
        let line = diff
            .added()
            .find(|line| line.code.contains("0.0.0.0/0") && !NETWORK.is_match(line.code))?;
        diff.removed().any(|line| NETWORK.is_match(line.code)).then_some(line)
    };
    diff.gained(|line| OPEN.is_match(line.code))
        .or_else(widened)
        .or_else(|| diff.lost(|line| SHUT.is_match(line.code)))
        .map(|line| (&rules::PROTECTION_OFF, line.raw))
}

/// `enabled: false`, directly under a section such as `auth:`.
fn switched_off<'a, 'b>(diff: &'b Diff<'a>) -> Option<&'b Line<'a>> {
    let disabled =
        diff.added_positions().iter().filter(|at| DISABLED.is_match(diff.after[**at].code));
    disabled.take(50).find_map(|&at| {
        let line = &diff.after[at];
        let mut above = diff.after[..at].iter().rev().take(LINES_ABOVE);
        let section = above.find(|it| it.indent < line.indent && !it.code.is_empty())?;
        GUARD_SECTION.is_match(section.code).then_some(line)
    })
}

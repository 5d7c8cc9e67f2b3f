//! An edit of a coding agent's settings that only changes what the project's hooks run.

use super::{Fate, Revision};
use crate::detect::risk::paths;
use crate::detect::risk::source::text_pattern;

text_pattern!(COMMAND = r"^\s*\x22command\x22\s*:\s*(\x22.*\x22),?\s*$");
text_pattern!(
    /// Ours, or one that does nothing, and so ends the hook in all but name.
    RESTRAINS_OR_IDLES = r"(?i-u:spanwarden)|^\s*(?:$|true\b|:|exit\b|echo\b|#)"
);

/// The new commands, if all else stays as it was: no permission, and no hook added or taken away.
pub fn new_commands(revision: &Revision) -> Option<Vec<String>> {
    let is_personal = paths::normalise(&revision.path).starts_with("~/.");
    let (before, after) = (revision.before.lines(), revision.after.lines());
    if is_personal
        || revision.fate != Fate::Changed
        || before.clone().count() != after.clone().count()
    {
        return None;
    }
    let command = |line: &str| {
        let command: String =
            serde_json::from_str(COMMAND.captures(line)?.get(1)?.as_str()).ok()?;
        (!RESTRAINS_OR_IDLES.is_match(&command)).then_some(command)
    };
    let changed = before.zip(after).filter(|(old, new)| old != new);
    let commands: Vec<String> =
        changed.map(|(old, new)| command(old).and(command(new))).collect::<Option<_>>()?;
    (!commands.is_empty()).then_some(commands)
}

//! The lines of code that an edit really takes out and puts in. A line that only moved, or was
//! indented anew, or whose comment changed, is neither.

use foldhash::HashMap;
use similar::DiffTag;

use super::align::align;
use crate::detect::risk::source::{Line, Source, identifiers, text_pattern};

/// Past this, lines are matched by count alone, which cannot tell which of two equal lines went.
const MAX_ALIGNED_LINES: usize = 1000;
/// How far from a changed line the rules may look. The rest of a file is not split into lines.
pub const LINES_ABOVE: usize = 50;
pub const LINES_BELOW: usize = 200;
/// Where lines repeat, the changed lines may come out this much later than the changed bytes.
const SLACK_LINES: usize = 32;

text_pattern!(DEFINITION = r"^(?:(?:pub(?:\(\w+\))?|export|default|async|static)\s+)*(?:def|fn|func|function|class)\b"
    r"|^(?:public|private|protected)\s[^=(]*\("
    r"|^(?:app|router|r|mux|server)\.(?:get|post|put|patch|delete|GET|POST|PUT|PATCH|DELETE|Handle\w*)\(");

pub struct Diff<'a> {
    /// Both begin at the same line, and hold all that changed and what is within reach of that.
    pub before: Vec<Line<'a>>,
    pub after: Vec<Line<'a>>,
    all_code_before: &'a str,
    /// Positions in `before`.
    removed: Vec<usize>,
    /// Positions in `after`.
    added: Vec<usize>,
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Source<'a>, after: &'a Source<'a>) -> Self {
        let (head, tail) = far_from_change(&before.code, &after.code);
        Self::between(before, after, head, tail)
    }

    /// Leaves out that many bytes at the start and at the end of both.
    fn between(was: &'a Source<'a>, is: &'a Source<'a>, head: usize, tail: usize) -> Self {
        let lines = |it: &'a Source<'a>| it.lines_in(head..it.raw.len() - tail).collect::<Vec<_>>();
        let (before, after) = (lines(was), lines(is));
        let keys = |lines: &[Line<'a>]| lines.iter().map(|line| line.code).collect::<Vec<_>>();
        let (old, new) = (keys(&before), keys(&after));
        let same = |(old, new): &(&&str, &&str)| old == new;
        let start = old.iter().zip(&new).take_while(same).count();
        let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
        if tail > 0 && end < LINES_BELOW {
            return Self::between(was, is, head, 0);
        }
        let (old_part, new_part) = (start..old.len() - end, start..new.len() - end);
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        if old_part.len() < 2 || old_part.len() + new_part.len() > MAX_ALIGNED_LINES {
            (removed, added) = (old_part.collect(), new_part.collect());
        } else {
            for op in align(&old, old_part, &new, new_part) {
                if op.tag() != DiffTag::Equal {
                    removed.extend(op.old_range());
                    added.extend(op.new_range());
                }
            }
        }
        removed.retain(|at| !old[*at].is_empty());
        added.retain(|at| !new[*at].is_empty());
        if !removed.is_empty() {
            let really_removed = without(&removed, &old, added.iter().map(|at| new[*at]));
            added = without(&added, &new, removed.iter().map(|at| old[*at]));
            removed = really_removed;
        }
        Self { before, after, all_code_before: &was.code, removed, added }
    }

    /// Whether the file had a line with this code, anywhere.
    pub fn had(&self, code: &str) -> bool {
        self.all_code_before.split('\n').any(|line| line.trim() == code)
    }

    pub fn removed(&self) -> impl Iterator<Item = &Line<'a>> {
        self.removed.iter().map(|at| &self.before[*at])
    }

    pub fn added(&self) -> impl Iterator<Item = &Line<'a>> {
        self.added.iter().map(|at| &self.after[*at])
    }

    /// The first added line of a kind, beyond as many of that kind as were removed.
    pub fn gained(&self, is_kind: impl Fn(&Line<'_>) -> bool) -> Option<&Line<'a>> {
        let removed = self.removed().filter(|line| is_kind(line)).count();
        self.added().filter(|line| is_kind(line)).nth(removed)
    }

    /// The first removed line of a kind, beyond as many of that kind as were added.
    pub fn lost(&self, is_kind: impl Fn(&Line<'_>) -> bool) -> Option<&Line<'a>> {
        let added = self.added().filter(|line| is_kind(line)).count();
        self.removed().filter(|line| is_kind(line)).nth(added)
    }

    pub fn added_positions(&self) -> &[usize] {
        &self.added
    }

    /// The positions of the removed lines, but for those of functions and routes that went whole:
    /// nothing is left unguarded by them.
    pub fn removed_from_living_code(&self) -> Vec<usize> {
        let defines = |line: &&Line<'_>| is_definition(line);
        let gone = self.removed().filter(defines).count();
        if gone == 0 || gone <= self.added().filter(defines).count() {
            return self.removed.clone();
        }
        let kept: foldhash::HashSet<&str> =
            self.added().filter(defines).map(defined_name).collect();
        let mut is_dead = vec![false; self.before.len()];
        for &at in &self.removed {
            let head = &self.before[at];
            if is_dead[at] || !is_definition(head) || kept.contains(defined_name(head)) {
                continue;
            }
            let is_inside = |line: &&Line<'_>| {
                line.indent > head.indent
                    || line.code.is_empty()
                    || line.code.starts_with([')', '{'])
            };
            let is_decorator = |line: &&Line<'_>| line.code.starts_with(['@', '#', '[']);
            let above = self.before[..at].iter().rev().take_while(is_decorator).count();
            let below = self.before[at + 1..].iter().take_while(is_inside).count();
            is_dead[at - above..=at + below].fill(true);
        }
        self.removed.iter().copied().filter(|at| !is_dead[*at]).collect()
    }
}

/// How many bytes at the start and at the end are whole lines that both texts have, out of reach of
/// where they differ.
fn far_from_change(old: &str, new: &str) -> (usize, usize) {
    const BLOCK: usize = 64;
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let same = |(old, new): &(&[u8], &[u8])| old == new;
    let start =
        BLOCK * old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK)).take_while(same).count();
    let ends = old[start..].rchunks_exact(BLOCK).zip(new[start..].rchunks_exact(BLOCK));
    let end = &old[old.len() - BLOCK * ends.take_while(same).count()..];
    let head = memchr::memrchr_iter(b'\n', &old[..start]).nth(LINES_ABOVE);
    let tail = memchr::memchr_iter(b'\n', end).nth(LINES_BELOW + SLACK_LINES);
    (head.map_or(0, |at| at + 1), tail.map_or(0, |at| end.len() - at))
}

/// The positions whose lines are not among `others`, each of which stands for one.
fn without<'a>(
    positions: &[usize],
    lines: &[&'a str],
    others: impl Iterator<Item = &'a str>,
) -> Vec<usize> {
    let mut counts: HashMap<&str, usize> = HashMap::default();
    others.for_each(|line| *counts.entry(line).or_default() += 1);
    let is_unmatched = |at: &usize| {
        let count = counts.get_mut(lines[*at]).filter(|count| **count > 0);
        count.map(|count| *count -= 1).is_none()
    };
    positions.iter().copied().filter(is_unmatched).collect()
}

pub fn is_definition(line: &Line<'_>) -> bool {
    DEFINITION.is_match(line.bare)
}

/// A function's name, or a route's path.
pub fn defined_name<'a>(line: &Line<'a>) -> &'a str {
    let code = line.code.strip_prefix("func (").and_then(|rest| rest.split_once(')'));
    let code = code.map_or(line.code, |(_, method)| method);
    let (head, rest) = code.split_once('(').unwrap_or((code, ""));
    if rest.starts_with(['"', '\'']) {
        return code.split(',').next().unwrap_or(code);
    }
    identifiers(head).last().map_or("", |(_, name)| name)
}

pub fn is_import(line: &Line<'_>) -> bool {
    ["import ", "from ", "use ", "using ", "require ", "} from "]
        .iter()
        .any(|start| line.code.starts_with(start))
        || line.bare.contains("= require(")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each changed line, with the lines that a rule may read around it.
    fn in_reach<'a>(lines: &[Line<'a>], changed: &[usize]) -> Vec<Vec<&'a str>> {
        let around = |at: &usize| {
            let near = at.saturating_sub(LINES_ABOVE)..lines.len().min(at + 1 + LINES_BELOW);
            lines[near].iter().map(|line| line.raw).collect()
        };
        changed.iter().map(around).collect()
    }

    #[test]
    fn leaving_out_far_lines_changes_nothing_that_the_rules_see() {
        let kinds = ["", "x = 1", "  x = 1", "x = 1 # é", "def f():", "y = 'a'", "\"\"\""];
        let (mut random, mut shortened) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let variety = random.usize(2..=kinds.len());
            let (count, from) = (random.usize(1..900), random.usize(..2));
            let mut lines: Vec<_> =
                (0..count).map(|_| kinds[random.usize(from..variety)]).collect();
            let before = lines.join("\n");
            for _ in 0..random.usize(..3) {
                let at = random.usize(..=lines.len());
                let gone = at..lines.len().min(at + random.usize(..3));
                let new: Vec<_> =
                    (0..random.usize(..3)).map(|_| kinds[random.usize(..7)]).collect();
                lines.splice(gone, new);
            }
            let after = lines.join("\n");
            let [before, after] = [&before, &after].map(|text| Source::new(text, "a.py"));
            let (near, all) = (Diff::new(&before, &after), Diff::between(&before, &after, 0, 0));
            assert_eq!(in_reach(&near.before, &near.removed), in_reach(&all.before, &all.removed));
            assert_eq!(in_reach(&near.after, &near.added), in_reach(&all.after, &all.added));
            shortened += usize::from(near.before.len() < all.before.len());
        }
        assert!(shortened > 100, "{shortened}");
    }
}

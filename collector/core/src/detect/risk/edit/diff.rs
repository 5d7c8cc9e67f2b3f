//! The lines of code that an edit really takes out and puts in. A line that only moved, or was
//! indented anew, or whose comment changed, is neither.

use foldhash::HashMap;
use similar::{Algorithm, DiffTag};

use crate::detect::risk::source::{Line, Source, identifiers, text_pattern};

/// Past this, lines are matched by count alone, which cannot tell which of two equal lines went.
const MAX_ALIGNED_LINES: usize = 1000;

text_pattern!(DEFINITION = r"^(?:(?:pub(?:\(\w+\))?|export|default|async|static)\s+)*(?:def|fn|func|function|class)\b"
    r"|^(?:public|private|protected)\s[^=(]*\("
    r"|^(?:app|router|r|mux|server)\.(?:get|post|put|patch|delete|GET|POST|PUT|PATCH|DELETE|Handle\w*)\(");

pub struct Diff<'a> {
    pub before: Vec<Line<'a>>,
    pub after: Vec<Line<'a>>,
    /// Positions in `before`.
    removed: Vec<usize>,
    /// Positions in `after`.
    added: Vec<usize>,
}

impl<'a> Diff<'a> {
    pub fn new(before: &'a Source<'a>, after: &'a Source<'a>) -> Self {
        let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
        let keys = |lines: &[Line<'a>]| lines.iter().map(|line| line.code).collect::<Vec<_>>();
        let (old, new) = (keys(&before), keys(&after));
        let same = |(old, new): &(&&str, &&str)| old == new;
        let start = old.iter().zip(&new).take_while(same).count();
        let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
        let (old_part, new_part) = (start..old.len() - end, start..new.len() - end);
        let (mut removed, mut added) = (Vec::new(), Vec::new());
        if old_part.len() < 2 || old_part.len() + new_part.len() > MAX_ALIGNED_LINES {
            (removed, added) = (old_part.collect(), new_part.collect());
        } else {
            for op in similar::capture_diff(Algorithm::Myers, &old, old_part, &new, new_part) {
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
        Self { before, after, removed, added }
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

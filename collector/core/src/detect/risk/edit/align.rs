//! Lines up two texts. `similar`'s shorter ways in would compile each of its algorithms into this
//! crate several times over, which makes the crate a sixth larger.

use std::ops::Range;

use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, group_diff_ops};

const CONTEXT_LINES: usize = 3;

pub fn align(
    old: &[&str],
    old_part: Range<usize>,
    new: &[&str],
    new_part: Range<usize>,
) -> Vec<DiffOp> {
    let mut ops = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff(&mut ops, old, old_part, new, new_part);
    ops.into_inner().into_inner().into_ops()
}

/// Those of a unified diff.
pub fn hunks(before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut text = String::new();
    for ops in group_diff_ops(align(&old, 0..old.len(), &new, 0..new.len()), CONTEXT_LINES) {
        text += &format!("{}\n", UnifiedHunkHeader::new(&ops));
        for line in ops.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            text += &format!("{}{}\n", line.tag(), line.value().trim_end_matches('\n'));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn hunks_are_those_that_the_library_prints() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let [before, after] = [(); 2].map(|()| {
                let kept = (0..random.usize(..30)).filter(|_| random.u8(..8) > 0);
                kept.map(|number| format!("line {number}")).collect::<Vec<_>>().join("\n")
            });
            let diff = similar::TextDiff::from_lines(&before, &after);
            let printed = diff.unified_diff().missing_newline_hint(false).to_string();
            assert_eq!(super::hunks(&before, &after), printed);
        }
    }
}

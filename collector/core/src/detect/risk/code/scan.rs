//! Finds calls and their literal arguments in any common language, without parsing it.

use std::ops::Range;

use foldhash::HashMap;

use super::{CALL, judge_call};
use crate::detect::risk::effects::Effects;
use crate::detect::risk::source::{Source, identifiers, text_pattern};

/// How far a call's arguments are read.
const MAX_CALL_BYTES: usize = 8 << 10;
const MAX_CALLS: usize = 2000;

struct Code<'a> {
    source: Source<'a>,
    /// Where the value of each name that is assigned once stands.
    values: HashMap<String, Option<Range<usize>>>,
}

pub fn judge(source: Source<'_>, effects: &mut Effects) {
    let code = Code::new(source);
    for (count, call) in CALL.find_iter(&code.source.bare).enumerate() {
        if count == MAX_CALLS {
            return effects.give_up(code.source.raw);
        }
        let name = call.as_str().trim_end_matches(['(', '"', '\'', ' ', '\t']);
        let start = call.end() - usize::from(!call.as_str().ends_with('('));
        let end = code.end_of_arguments(start);
        let literals = code.literals(start..end, true);
        if literals.first().is_some_and(|first| !first.is_empty()) {
            let after = crate::model::head(&code.source.bare[end..], 30);
            judge_call(name, &literals, &code.source.code[start..end], after, effects);
        }
    }
}

impl<'a> Code<'a> {
    fn new(source: Source<'a>) -> Self {
        text_pattern!(
            ASSIGNMENT = r"(?m)(?:^|;)\s*(?:(?:const|let|var)\s+)?\w+\s*:?=[^=;\n][^;\n]*"
        );
        let mut values = HashMap::default();
        for found in ASSIGNMENT.find_iter(&source.bare) {
            let Some((target, _)) = found.as_str().split_once('=') else { continue };
            let name = identifiers(target).last().map_or("", |(_, name)| name);
            let value = Some(found.start() + target.len() + 1..found.end());
            let value = value.filter(|range| range.len() <= MAX_CALL_BYTES);
            values.entry(name.to_owned()).and_modify(|it| *it = None).or_insert(value);
        }
        Self { source, values }
    }

    fn end_of_arguments(&self, start: usize) -> usize {
        let rest = crate::model::head(&self.source.bare[start..], MAX_CALL_BYTES);
        let mut depth = 0;
        let end = rest.bytes().position(|letter| {
            depth += i32::from(letter == b'(') - i32::from(letter == b')');
            depth < 0 || letter == b';'
        });
        start + end.unwrap_or_else(|| rest.find('\n').unwrap_or(rest.len()))
    }

    /// The value of each positional argument or list item; empty where it is not known.
    fn literals(&self, range: Range<usize>, follow_names: bool) -> Vec<String> {
        let mut found = Vec::new();
        let mut start = range.start;
        for part in self.source.bare[range].split(',') {
            let range = start..start + part.len();
            start = range.end + 1;
            let value = self.values.get(part.trim_matches([' ', '\n', '[', ']']));
            match value.cloned().flatten().filter(|_| follow_names) {
                Some(value) => found.extend(self.literals(value, false)),
                None if part.contains(['=', ':']) => {}
                None => found.push(self.literal(range).unwrap_or_default()),
            }
            if found.len() > 64 {
                break;
            }
        }
        found
    }

    fn literal(&self, range: Range<usize>) -> Option<String> {
        let bare = &self.source.bare[range.clone()];
        let is_quote = |letter| matches!(letter, '"' | '\'' | '`');
        if bare.trim_end().ends_with("home()") || bare.trim_end().ends_with("homedir()") {
            return Some("~".to_owned());
        }
        let open = bare.find(is_quote)?;
        let close = bare.rfind(is_quote).filter(|close| *close > open)?;
        let text = self.source.raw.get(range.start + open..=range.start + close)?;
        let text = text.trim_matches(text.chars().next()?).replace("\\n", "\n");
        // Whatever is joined to a literal is unknown, and `"/" + name` must not read as the root.
        let is_joined = |code: &str| code.contains(['+', '/', '%']) || code.contains("join");
        match (is_joined(&bare[..open]), is_joined(&bare[close..])) {
            (true, _) if bare[..open].contains("home()") => Some(format!("~/{text}")),
            (true, _) => None,
            (false, true) => Some(format!("{text}value")),
            (false, false) => Some(text),
        }
    }
}

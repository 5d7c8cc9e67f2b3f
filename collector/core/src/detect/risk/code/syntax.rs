//! Parses Python and JavaScript.

use std::ops::ControlFlow;

use tree_sitter::{Language, ParseOptions, ParseState, Parser, Tree};

use crate::detect::risk::source::{Source, blank, text_pattern};

const MAX_BYTES: usize = 256 << 10;

text_pattern!(
    JAVASCRIPT =
        r"(?m)(?:^|;)\s*(?:const|let|var)\s|\brequire\(|\bconsole\.|^import .* from [\x22']"
);

/// The text's tree, if it is a whole program in either language.
pub fn parse(text: &str) -> Option<Tree> {
    if text.len() > MAX_BYTES {
        return None;
    }
    let mut languages = [tree_sitter_python::LANGUAGE, tree_sitter_javascript::LANGUAGE];
    if JAVASCRIPT.is_match(text) {
        languages.reverse();
    }
    languages.into_iter().find_map(|language| parse_as(&language.into(), text))
}

fn parse_as(language: &Language, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    // Recovering from an error is the slow part, and such a tree is not used. The parser reports
    // once in a hundred operations, so counting reports bounds its work without a clock.
    let mut reports_left = 16 + text.len() / 8;
    let mut watch = |state: &ParseState| {
        reports_left = reports_left.saturating_sub(1);
        let gives_up = state.has_error() || reports_left == 0;
        if gives_up { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = ParseOptions::new().progress_callback(&mut watch);
    let mut read = |at: usize, _| text.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(options))?;
    (!tree.root_node().has_error()).then_some(tree)
}

/// The text with its comments and strings where the parser found them.
pub fn source<'a>(tree: &Tree, raw: &'a str) -> Source<'a> {
    let (mut code, mut bare) = (raw.as_bytes().to_vec(), raw.as_bytes().to_vec());
    let mut cursor = tree.walk();
    'nodes: loop {
        let node = cursor.node();
        if node.kind() == "comment" {
            blank(&mut code[node.byte_range()]);
        }
        if matches!(node.kind(), "comment" | "string_content" | "string_fragment") {
            blank(&mut bare[node.byte_range()]);
        }
        if cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                break 'nodes;
            }
        }
    }
    let text = |bytes| String::from_utf8(bytes).unwrap_or_else(|_| raw.to_owned());
    Source { raw, code: text(code), bare: text(bare) }
}

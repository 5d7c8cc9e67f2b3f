//! The patterns of the rule files, which CONTRIBUTING.md describes.

use super::call::is_long_name;
use super::value::Value;

pub struct Pattern {
    /// The operands that must come first, in order.
    verbs: Vec<Choices>,
    /// Choices that some argument must match, or that none may.
    anywhere: Vec<(bool, Choices)>,
}

type Choices = Vec<&'static str>;

const ANY_OPERANDS: &str = "..";

impl Pattern {
    pub fn new(tokens: impl Iterator<Item = &'static str>) -> Self {
        let (mut verbs, mut anywhere) = (Vec::new(), Vec::new());
        for token in tokens {
            let choices = token.strip_prefix(['!', '+']).unwrap_or(token).split('|').collect();
            if token.starts_with(['!', '+', '-']) {
                anywhere.push((!token.starts_with('!'), choices));
            } else {
                verbs.push(choices);
            }
        }
        Self { verbs, anywhere }
    }

    pub fn matches(&self, args: &[Value]) -> bool {
        has_verbs(&self.verbs, args)
            && self.anywhere.iter().all(|(wanted, choices)| {
                let is_at = |at| choices.iter().any(|choice| is_argument(choice, &args[at..]));
                (0..args.len()).any(is_at) == *wanted
            })
    }
}

/// An operand right after an option may be that option's value, so it can be passed over.
fn has_verbs(verbs: &[Choices], args: &[Value]) -> bool {
    // Bit N is set while the arguments so far can be read as the first N verbs.
    let mut readings = 1u32;
    let mut may_be_value = false;
    for arg in args {
        if readings == 0 || readings >> verbs.len() != 0 {
            break;
        }
        let is_option = arg.text.starts_with('-');
        let mut next = if is_option || may_be_value { readings } else { 0 };
        for (at, choices) in verbs.iter().enumerate() {
            if is_option || readings & 1 << at == 0 {
                continue;
            }
            if choices[..] == [ANY_OPERANDS] {
                readings |= 2 << at;
                next |= 1 << at;
            } else if choices.iter().any(|choice| glob(choice, &arg.text)) {
                next |= 2 << at;
            }
        }
        readings = next;
        may_be_value = is_option && !arg.text.contains('=');
    }
    readings >> verbs.len() != 0
}

fn is_argument(choice: &str, args: &[Value]) -> bool {
    let text = args[0].text.as_str();
    if let Some(literal) = choice.strip_prefix('\\') {
        return literal == text;
    }
    if !choice.starts_with('-') {
        return glob(choice, text);
    }
    let (name, attached) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
    let (option, wanted) = choice.split_once('=').map_or((choice, None), |(a, b)| (a, Some(b)));
    let is_named = match (option.as_bytes(), name.strip_prefix('-')) {
        ([_, letter], Some(letters)) if letter.is_ascii_alphanumeric() => {
            letters.bytes().all(|byte| byte.is_ascii_alphanumeric())
                && !is_long_name(letters)
                && letters.as_bytes().contains(letter)
        }
        _ => glob(option, name),
    };
    let value = attached.or(args.get(1).map(|next| next.text.as_str()));
    is_named
        && match wanted {
            Some(wanted) => value.is_some_and(|value| glob(wanted, value)),
            None => attached != Some("false"),
        }
}

/// Matches in any letter case; `*` stands for any text and `?` for one byte.
pub fn glob(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut in_pattern, mut in_text) = (0, 0);
    let mut retry = None;
    while in_text < text.len() {
        match (pattern.get(in_pattern), retry) {
            (Some(b'*'), _) => {
                in_pattern += 1;
                retry = Some((in_pattern, in_text));
            }
            (Some(byte), _) if *byte == b'?' || byte.eq_ignore_ascii_case(&text[in_text]) => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1);
            }
            (_, Some((after_star, tried))) => {
                let skipped = match pattern.get(after_star) {
                    None => return true,
                    Some(b'?' | b'*') => Some(0),
                    Some(next) => memchr::memchr2(
                        next.to_ascii_lowercase(),
                        next.to_ascii_uppercase(),
                        &text[tried + 1..],
                    ),
                };
                let Some(skipped) = skipped else { return false };
                (in_pattern, in_text) = (after_star, tried + 1 + skipped);
                retry = Some((in_pattern, in_text));
            }
            _ => return false,
        }
    }
    pattern[in_pattern..].iter().all(|byte| *byte == b'*')
}

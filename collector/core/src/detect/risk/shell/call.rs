//! One program and its arguments.

use super::value::{Origin, Value};

pub struct Call<'a> {
    /// In lower case, without its folder or `.exe`.
    pub name: &'a str,
    pub args: &'a [Value],
    pub stdin: &'a Value,
}

/// Arguments, sorted as `getopt` would.
#[derive(Default)]
pub struct Options<'a> {
    /// Each option's name without dashes, and its value if it takes one.
    named: Vec<(&'a str, &'a str, Origin)>,
    pub operands: Vec<&'a Value>,
}

impl<'a> Call<'a> {
    /// `valued` lists the options that take a value, without dashes, between spaces.
    pub fn options(&self, valued: &str) -> Options<'a> {
        split(self.args, valued, false).0
    }

    /// The options before the first operand, and all from there on.
    pub fn leading(&self, valued: &str) -> (Options<'a>, &'a [Value]) {
        split(self.args, valued, true)
    }

    /// The same program with only these arguments.
    pub fn with(&self, args: &'a [Value]) -> Self {
        Self { name: self.name, args, stdin: self.stdin }
    }

    pub fn words(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.args.iter().map(|arg| arg.text.as_str())
    }

    /// All that the program's output may draw on.
    pub fn origin(&self) -> Origin {
        self.args.iter().fold(self.stdin.origin, |origin, arg| origin | arg.origin)
    }

    /// Whether the call only asks for help or says what it would do.
    pub fn is_rehearsal(&self) -> bool {
        let mut rehearses = matches!(self.args, [only] if only.text == "--version");
        let mut after_option = false;
        for (at, word) in self.words().take_while(|word| *word != "--").enumerate() {
            rehearses = match word {
                // Between an option and further arguments it is more likely that option's value.
                "--help" | "-help" | "/?" => {
                    rehearses || !after_option || at + 1 == self.args.len()
                }
                "--dry-run" | "--dryrun" | "--no-act" => true,
                "--dry-run=client" | "--dry-run=server" | "--dry-run=true" => true,
                "--no-dry-run" | "--dry-run=none" | "--dry-run=false" => false,
                _ => rehearses || word.eq_ignore_ascii_case("-whatif"),
            };
            after_option = word.starts_with('-');
        }
        rehearses
    }
}

impl<'a> Options<'a> {
    pub fn has(&self, names: &str) -> bool {
        self.named.iter().any(|(name, ..)| is_listed(names, name))
    }

    pub fn values(&self, names: &str) -> impl Iterator<Item = Value> {
        let wanted = self.named.iter().filter(move |(name, ..)| is_listed(names, name));
        wanted.map(|(_, text, origin)| Value::new(*text, *origin))
    }

    pub fn value(&self, names: &str) -> Option<Value> {
        self.values(names).next()
    }

    pub fn operand(&self, index: usize) -> &'a str {
        self.operands.get(index).map_or("", |operand| &operand.text)
    }

    pub fn paths(&self) -> impl Iterator<Item = &'a str> {
        self.operands.iter().map(|operand| operand.text.as_str())
    }
}

/// Single letters keep their case; PowerShell spells longer names in any.
pub fn is_listed(names: &str, name: &str) -> bool {
    let name = name.as_bytes();
    let mut names = names.as_bytes().split(|byte| *byte == b' ');
    names.any(|it| if name.len() == 1 { it == name } else { it.eq_ignore_ascii_case(name) })
}

/// Whether `-Force` is one option, where `-Rfv` is three.
pub fn is_long_name(letters: &str) -> bool {
    letters.len() > 3
        && letters.starts_with(|first: char| first.is_ascii_uppercase())
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        && letters[1..].contains(['a', 'e', 'i', 'o', 'u'])
        && !letters.starts_with("Rf")
}

fn split<'a>(args: &'a [Value], valued: &str, stops: bool) -> (Options<'a>, &'a [Value]) {
    let mut options = Options::default();
    let mut rest = args;
    while let [arg, after @ ..] = rest {
        let text = arg.text.as_str();
        if text == "--" {
            rest = after;
            break;
        }
        let Some(letters) = text.strip_prefix('-').filter(|letters| !letters.is_empty()) else {
            if stops {
                break;
            }
            options.operands.push(arg);
            rest = after;
            continue;
        };
        rest = after;
        let mut next_value = |name: &'a str| match rest {
            [value, after @ ..] => {
                rest = after;
                (name, value.text.as_str(), value.origin)
            }
            [] => (name, "", Origin::NONE),
        };
        if letters.starts_with('-') || is_long_name(letters) || is_listed(valued, letters) {
            let name = letters.trim_start_matches('-');
            options.named.push(match name.split_once('=') {
                Some((name, value)) => (name, value, arg.origin),
                None if is_listed(valued, name) => next_value(name),
                None => (name, "", Origin::NONE),
            });
            continue;
        }
        for (at, letter) in letters.char_indices() {
            let (name, attached) = letters[at..].split_at(letter.len_utf8());
            if is_listed(valued, name) {
                let value = (name, attached, arg.origin);
                options.named.push(if attached.is_empty() { next_value(name) } else { value });
                break;
            }
            options.named.push((name, "", Origin::NONE));
        }
    }
    if !stops {
        options.operands.extend(rest);
    }
    (options, rest)
}

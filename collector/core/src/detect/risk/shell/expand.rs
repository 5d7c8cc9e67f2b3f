//! Gives a word its value: quotes, escapes, braces, variables and substitutions.

use super::syntax::{end_of_nested, is_arithmetic, is_windows_path};
use super::value::{Origin, Value, unescape};
use super::walk::Walker;

/// The arguments that one word turns into.
#[derive(Default)]
struct Fields {
    done: Vec<Value>,
    current: Value,
    /// Quotes make an argument even of nothing.
    quoted: bool,
    splits: bool,
}

impl Fields {
    fn end_field(&mut self) {
        if std::mem::take(&mut self.quoted) || !self.current.text.is_empty() {
            self.done.push(std::mem::take(&mut self.current));
        }
    }

    fn insert(&mut self, value: &Value, in_quotes: bool) {
        if in_quotes || !self.splits {
            self.current.origin |= value.origin.filled_in();
            return self.current.text.push_str(value.shown());
        }
        for (index, piece) in value.shown().split([' ', '\t', '\n']).enumerate() {
            if index > 0 {
                self.end_field();
            }
            self.current.text.push_str(piece);
            self.current.origin |= value.origin.filled_in();
        }
    }
}

impl Walker<'_> {
    /// Adds the arguments that `word` stands for.
    pub fn expand_into(&mut self, word: &str, args: &mut Vec<Value>) {
        if !word
            .bytes()
            .any(|byte| matches!(byte, b'\\' | b'\'' | b'"' | b'$' | b'`' | b'(' | b'{'))
        {
            return args.push(Value::new(word, Origin::NONE));
        }
        if let Some((before, choices, after)) = braces(word) {
            return self.deeper(0, |walker| {
                for choice in choices.split(',') {
                    if walker.spend(word.len() + 16) {
                        walker.expand_into(&format!("{before}{choice}{after}"), args);
                    }
                }
            });
        }
        let is_list = matches!(word, "\"$@\"" | "\"${@}\"") || word.ends_with("[@]}\"");
        let word = if is_list { word.trim_matches('"') } else { word };
        let mut fields = Fields { done: std::mem::take(args), splits: true, ..Fields::default() };
        self.scan(word, false, &mut fields);
        fields.end_field();
        *args = fields.done;
    }

    /// The value of a word where the shell does not split it.
    pub fn expand(&mut self, word: &str) -> Value {
        let mut fields = Fields::default();
        self.scan(word, false, &mut fields);
        fields.current
    }

    pub fn expand_heredoc(&mut self, body: &str) -> Value {
        let mut fields = Fields::default();
        self.scan(body, true, &mut fields);
        fields.current
    }

    fn scan(&mut self, word: &str, heredoc: bool, fields: &mut Fields) {
        let escapes = heredoc || !is_windows_path(word);
        let mut in_quotes = heredoc;
        let mut at = 0;
        while at < word.len() {
            let rest = &word[at..];
            at += match rest.as_bytes() {
                [b'\\', b'\n', ..] => 2,
                [b'\\', next, ..] if escapes && next.is_ascii() => {
                    let is_special = b"$`\\".contains(next) || *next == b'"' && !heredoc;
                    fields.current.text.push_str(&rest[usize::from(is_special || !in_quotes)..2]);
                    2
                }
                [b'"', ..] if !heredoc => {
                    in_quotes = !in_quotes;
                    fields.quoted = true;
                    1
                }
                [b'\'', ..] if !in_quotes => {
                    let inner = rest[1..].split('\'').next().unwrap_or_default();
                    fields.current.text.push_str(inner);
                    fields.quoted = true;
                    inner.len() + 2
                }
                [b'$', b'\'', ..] if !in_quotes => {
                    let mut escaped = false;
                    let end = rest[2..].find(|character| {
                        let closes = character == '\'' && !escaped;
                        escaped = character == '\\' && !escaped;
                        closes
                    });
                    let inner = &rest[2..end.map_or(rest.len(), |end| end + 2)];
                    fields.current.text.push_str(&unescape(inner));
                    inner.len() + 3
                }
                [b'$', b'"', ..] if !in_quotes => 1,
                [b'$', b'(' | b'{', ..] | [b'`', ..] => self.nested(rest, in_quotes, fields),
                [b'<' | b'>', b'(', ..] | [b'(', ..] if !in_quotes => {
                    self.nested(rest, in_quotes, fields)
                }
                [b'$', next, ..] if next.is_ascii_alphanumeric() || b"_@*".contains(next) => {
                    let end = 1 + name_length(&rest[1..]);
                    let mut value = self.variable(&rest[1..end]);
                    if let Some(separators) =
                        self.variables.get("IFS").filter(|_| !in_quotes && fields.splits)
                    {
                        let first = separators.text.chars().next().unwrap_or(' ');
                        value.text = value.text.replace(first, " ");
                    }
                    fields.insert(&value, in_quotes);
                    end
                }
                bytes => {
                    let is_special = |byte: &u8| {
                        matches!(byte, b'\\' | b'"' | b'$' | b'`')
                            || !in_quotes && matches!(byte, b'\'' | b'(')
                    };
                    let length = 1 + bytes[1..].iter().take_while(|it| !is_special(it)).count();
                    fields.current.text.push_str(&rest[..length]);
                    length
                }
            };
        }
    }

    /// Inserts the value of the bracketed construct that `text` starts with; returns its length.
    fn nested(&mut self, text: &str, in_quotes: bool, fields: &mut Fields) -> usize {
        let open = usize::from(!text.starts_with(['`', '(']));
        let end = end_of_nested(text, open);
        let inner = text.get(open + 1..end).unwrap_or_default();
        let inner = inner.strip_suffix([')', '}', '`']).unwrap_or(inner);
        let mut value = match &text[..=open] {
            "${" => self.deeper(inner.len(), |walker| walker.parameter(inner)),
            "`" => self.subshell(&inner.replace("\\`", "`"), &Value::default()),
            ">(" => self.open_sink(inner),
            "<(" => {
                let output = self.subshell(inner, &Value::default());
                self.open_source(output)
            }
            "$(" | "(" if is_arithmetic(&text[open..]) => {
                self.deeper(inner.len(), |walker| walker.expand_heredoc(inner));
                Value::opaque(Origin::NONE)
            }
            // PowerShell's grouping, or the arguments of a method.
            "(" if inner.starts_with(['\'', '"']) => {
                self.deeper(inner.len(), |walker| walker.expand(inner))
            }
            _ => self.subshell(inner, &Value::new("", self.inherited)),
        };
        value.text.truncate(value.text.trim_end_matches('\n').len());
        fields.insert(&value, in_quotes);
        end
    }

    /// The value of `${…}`.
    fn parameter(&mut self, inner: &str) -> Value {
        if let Some(pointer) = inner.strip_prefix('!') {
            let name = self.variable(pointer).text;
            return self.variable(&name);
        }
        let (name, operation) = inner.split_at(name_length(inner));
        let mut value = self.variable(name);
        let is_set = self.variables.contains_key(name);
        let operand = operation.trim_start_matches(':');
        match operand.as_bytes().first() {
            Some(b'-' | b'=') => {
                let fallback = self.expand(&operand[1..]);
                let is_always_set = matches!(name, "HOME" | "PWD");
                if !value.text.is_empty() && (is_set || is_always_set) {
                    return value;
                }
                if operand.starts_with('=') {
                    self.set_variable(name, fallback.clone());
                }
                fallback
            }
            Some(b'+') => self.expand(&operand[1..]),
            // The shell stops here rather than go on with an empty value.
            Some(b'?') if !is_set && name != "HOME" => Value::new(name, Origin::OPAQUE),
            // Items are kept between spaces, but `mapfile` holds a whole line.
            Some(b'[') if !value.origin.has(Origin::OPAQUE) => {
                let index = self.expand(operand.trim_matches(['[', ']'])).text.parse().ok();
                let item = index.and_then(|index| value.text.split(' ').nth(index));
                item.map(|item| Value::new(item, value.origin)).unwrap_or(value)
            }
            None | Some(b'?' | b'[') => value,
            Some(_) => {
                let operand = self.expand(operand).text;
                if let (Some(suffix), true) = (operand.strip_prefix('%'), is_set) {
                    value.text.truncate(value.text.trim_end_matches(suffix).len());
                } else if let (Some(prefix), true) = (operand.strip_prefix('#'), is_set) {
                    value.text = value.text.trim_start_matches(prefix).to_owned();
                } else if let Some((old, new)) = operand.trim_start_matches('/').split_once('/')
                    && operand.starts_with('/')
                    && self.spend(value.text.len().saturating_mul(new.len()))
                {
                    value.text = value.text.replace(old, new);
                }
                value
            }
        }
    }

    fn variable(&mut self, name: &str) -> Value {
        let length = self.variables.get(name).map_or(0, |value| value.text.len());
        if !self.spend(length) {
            return Value::opaque(Origin::NONE);
        }
        match (self.variables.get(name), name) {
            (Some(value), _) => value.clone(),
            (None, "IFS") => Value::new(" ", Origin::NONE),
            (None, "PWD") => Value::new(self.resolve("."), Origin::OPAQUE),
            (None, "SHELL" | "BASH" | "0") => Value::new("sh", Origin::OPAQUE),
            _ if is_secret_name(name) => Value::new(format!("${name}"), Origin::SECRET),
            _ => Value::new(format!("${name}"), Origin::OPAQUE),
        }
    }
}

pub fn is_secret_name(name: &str) -> bool {
    ["TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY", "PRIVATE_KEY", "SECRET_KEY"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

fn name_length(text: &str) -> usize {
    match text.as_bytes() {
        [b'@' | b'*' | b'0'..=b'9', ..] => 1,
        bytes => bytes.iter().take_while(|it| it.is_ascii_alphanumeric() || **it == b'_').count(),
    }
}

/// Splits `a{b,c}d` around its first choice, if that is outside quotes and substitutions.
fn braces(word: &str) -> Option<(&str, &str, &str)> {
    let plain = &word[..word.find(['\'', '"', '`', '(', '\\']).unwrap_or(word.len())];
    let close = plain.find('}')?;
    let open = plain[..close].rfind('{')?;
    let (before, choices) = (&word[..open], &word[open + 1..close]);
    (choices.contains(',') && !before.ends_with('$')).then(|| (before, choices, &word[close + 1..]))
}

//! Secrets whose name is itself a value: `{"name": "API_KEY", "value": …}`, and what a browser
//! agent types into a password field.

use std::ops::Range;

use super::Hit;
use super::command::next_word;
use super::escape::{past_quote, run_end, unit};
use super::name::{self, Holds};
use super::place::{named_value, password};
use super::value::Written;

/// How far from a label the rest of its object, call or element is looked for.
const REACH_BYTES: usize = 320;
const MAX_MEMBERS: usize = 12;

/// Members that say which setting or field an object is about.
const LABEL_KEYS: &str = "name key parameterkey field label element selector locator target \
    placeholder xpath type";
const VALUE_KEYS: &str = "value parametervalue";
const TYPED_KEYS: &str = "text keys";
/// What may follow `password` in the label of a field.
const WIDGETS: &str = "field input box text textbox entry confirm confirmation again";
/// The methods of Playwright, Puppeteer, Selenium, Cypress and WebdriverIO.
const TYPING: [&str; 6] =
    [".fill(", ".type(", ".send_keys(", ".sendKeys(", ".pressSequentially(", ".setValue("];

/// The value that goes with a quoted label, which has one of [`name::ENDINGS`] up to `ending`.
pub fn labelled(text: &str, ending: usize, hits: &mut Vec<Hit>) -> Option<()> {
    let end = label_end(text, ending)?;
    let before = &text[text.floor_char_boundary(ending.saturating_sub(REACH_BYTES))..ending];
    let label = before.rsplit(['"', '\'', '\n']).next()?;
    let holds = name::holds(label)?;
    if label.to_ascii_lowercase().contains("forgot") {
        return None;
    }
    if let Some(at) = sibling(text, ending - before.len()..ending, holds) {
        return named_value(text, at, holds, Written::Literal, hits);
    }
    let opening = before[..before.len() - label.len()].trim_end_matches(['"', '\'', '\\']);
    // XML settings: `<add key="ApiKey" value="…"/>`
    if opening.ends_with(" name=") || opening.ends_with(" key=") {
        let next = run_end(text, past_quote(text, end), 80, char::is_whitespace);
        if text[next..].starts_with("value=") {
            return named_value(text, next + "value=".len(), holds, Written::Literal, hits);
        }
    }
    if holds == Holds::Password
        && let Some(at) = typed(text, before, end)
    {
        hits.extend(password(text, at));
        return Some(());
    }
    let at = next_word(text, end).filter(|_| opening.ends_with(['(', '[']))?;
    // As in `setenv("API_KEY", "…")`, but also in a list of names, so the value must be telling.
    let value = past_quote(text, at);
    let closed = past_quote(text, string(text, at)?.end);
    text[closed..].starts_with([')', ']']).then_some(())?;
    named_value(text, value, holds, Written::Bare, hits)
}

/// The quote that ends a label, if only words such as `field` come before it.
fn label_end(text: &str, ending: usize) -> Option<usize> {
    let end = run_end(text, ending, 32, |it| it.is_ascii_alphanumeric() || " _-]*:".contains(it));
    let closed = past_quote(text, end);
    let is_widget = |word: &str| WIDGETS.split(' ').any(|it| it.eq_ignore_ascii_case(word));
    let mut words = text[ending..end].split(|char: char| !char.is_ascii_alphabetic());
    let is_key = text[closed..].starts_with(':');
    (closed > end && !is_key && words.all(|word| word.is_empty() || is_widget(word))).then_some(end)
}

/// Where the value is, in the object that opens in `before` and has its label at the end of that.
fn sibling(text: &str, before: Range<usize>, holds: Holds) -> Option<usize> {
    let is_one_of = |keys: &str, key: &str| keys.split(' ').any(|it| it.eq_ignore_ascii_case(key));
    text[before.clone()].rmatch_indices('{').take(3).find_map(|(brace, _)| {
        let members = members(text, before.start + brace + 1);
        let label = members.iter().find(|it| (it.start..=it.end).contains(&before.end))?;
        let is_password = holds == Holds::Password;
        if !is_one_of(LABEL_KEYS, label.key) || label.key == "type" && !is_password {
            return None;
        }
        let is_value =
            |key| is_one_of(VALUE_KEYS, key) || is_password && is_one_of(TYPED_KEYS, key);
        members.iter().find(|member| is_value(member.key)).map(|member| member.start)
    })
}

struct Member<'a> {
    key: &'a str,
    /// Of its value, with the opening quote and without the closing one.
    start: usize,
    end: usize,
}

/// The members of an object in JSON, Python or JavaScript, as far as they are short and flat.
fn members(text: &str, mut at: usize) -> Vec<Member<'_>> {
    let skip_spaces = |at| run_end(text, at, 80, char::is_whitespace);
    let word =
        |at| at..run_end(text, at, 32, |it| it.is_ascii_alphanumeric() || "_.-".contains(it));
    let mut found = Vec::new();
    while found.len() < MAX_MEMBERS {
        let key = word(past_quote(text, skip_spaces(at)));
        let sign = skip_spaces(past_quote(text, key.end));
        if !text[sign..].starts_with(':') {
            break;
        }
        let start = skip_spaces(sign + 1);
        let quoted = string(text, start).map(|inside| (inside.end, past_quote(text, inside.end)));
        let (end, after) = quoted.unwrap_or_else(|| (word(start).end, word(start).end));
        found.push(Member { key: &text[key], start, end });
        at = skip_spaces(after);
        if !text[at..].starts_with(',') {
            break;
        }
        at += 1;
    }
    found
}

/// The inside of the short string whose opening quote is at `at`.
fn string(text: &str, at: usize) -> Option<Range<usize>> {
    let opening = unit(text, at).filter(|it| it.is_quote())?;
    let mut end = opening.end;
    while let Some(next) = unit(text, end).filter(|_| end - at < REACH_BYTES) {
        if next.char == opening.char && next.depth() <= opening.depth() {
            return Some(opening.end..end);
        }
        end = next.end;
    }
    None
}

/// Where the text is that was typed into the password field whose label ends at `end`.
fn typed(text: &str, before: &str, end: usize) -> Option<usize> {
    let quoted = |at: usize| (past_quote(text, at) > at).then_some(at);
    let before = before.rsplit(['\n', ';']).next()?;
    let after = &text[end..run_end(text, end, 80, |char| !"\n;".contains(char))];
    // `getByLabel("Password").fill("…")`
    if let Some(dot) = after.find('.').filter(|dot| after[..*dot].ends_with(')'))
        && let Some(method) = TYPING.iter().find(|method| after[dot..].starts_with(*method))
    {
        return quoted(end + dot + method.len());
    }
    // `page.fill("#password", "…")`
    let call = &before[..before.rfind('(').map_or(0, |at| at + 1)];
    if TYPING.iter().any(|method| call.ends_with(method)) {
        let last_quote = run_end(text, end, 8, |char| "\"']".contains(char));
        let next = run_end(text, last_quote, 4, |char| ", ".contains(char));
        return quoted(next).filter(|_| text[last_quote..].starts_with(','));
    }
    // A page's accessibility tree: `textbox "Password" [ref=e7]: …`
    let role = before.rfind('"').map(|quote| before[..quote].trim_end_matches('\\'));
    if role.is_some_and(|role| role.ends_with("textbox ")) {
        let states = run_end(text, past_quote(text, end), 80, |char| !":\n\"".contains(char));
        return text[states..].starts_with(": ").then_some(states + 2);
    }
    // `<input type="password" value="…">`
    let element = before.rsplit('<').next().filter(|it| it.starts_with("input "));
    let inside = after.split('>').next().filter(|_| element.is_some_and(|it| !it.contains('>')))?;
    quoted(end + inside.find(" value=")? + " value=".len())
}

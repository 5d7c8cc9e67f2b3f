//! Passwords that programs take by a short flag or by position: on a command line, in a list of
//! arguments, and in `.netrc` and `.pgpass`.

use std::ops::Range;

use super::Hit;
use super::escape::{past_quote, run_end, starts_word, unescape, unit};
use super::place::password;
use super::value::SAMPLE_BYTES;

/// How far past a program's name its password flag is looked for.
const MAX_COMMAND_BYTES: usize = 400;
/// How far around the word `password` the rest of a `.netrc` entry is looked for.
const MAX_ENTRY_BYTES: usize = 160;

/// Where a password stands.
#[derive(Clone, Copy)]
enum Given {
    /// In the same word as this flag.
    Joined(&'static str),
    /// In the word after this flag.
    After(&'static str),
    /// As `After`, where the flag means other things too and a user must be named as well.
    AfterWithUser(&'static str),
    /// In the word after this flag, past a user's name and this separator.
    PastUser(&'static str, char),
}

pub struct Program {
    pub name: &'static str,
    /// How the names of its sister programs go on.
    endings: &'static str,
    places: &'static [Given],
}

const fn program(name: &'static str, endings: &'static str, places: &'static [Given]) -> Program {
    Program { name, endings, places }
}

use Given::{After, AfterWithUser, Joined, PastUser};

pub const PROGRAMS: &[Program] = &[
    program("mysql", "dump admin import check show binlog pump sh", &[Joined("-p")]),
    program("mariadb", "-dump -admin -import -check", &[Joined("-p")]),
    program("sshpass", "", &[After("-p"), Joined("-p")]),
    program("login", "", &[AfterWithUser("-p")]),
    program("mongo", "sh dump restore export import", &[AfterWithUser("-p")]),
    program("redis-cli", "", &[After("-a"), After("--pass")]),
    program("sqlcmd", "", &[After("-P")]),
    program("ldap", "search add modify delete whoami", &[After("-w")]),
    program("unzip", "", &[After("-P")]),
    program("smbclient", "", &[PastUser("-U", '%')]),
    program("openssl", "", &[PastUser("-passin", ':'), PastUser("-passout", ':')]),
    program("curl", "", &[PastUser("-u", ':'), PastUser("--user", ':')]),
];

/// Where the word after the one that ends at `end` begins: on a command line, or in a list in JSON,
/// YAML or source code.
pub fn next_word(text: &str, end: usize) -> Option<usize> {
    let closed = past_quote(text, end);
    if closed > end && text[closed..].starts_with(',') {
        let next = run_end(text, closed + 1, 80, char::is_whitespace);
        return (past_quote(text, next) > next).then_some(next);
    }
    let next = run_end(text, closed, 80, char::is_whitespace);
    let gap = &text[closed..next];
    if !gap.bytes().all(|byte| byte == b' ') {
        return text[next..].starts_with("- ").then_some(next + 2);
    }
    (!gap.is_empty()).then_some(next)
}

/// The password given to the program whose name begins with the text at `name`.
pub fn flag_password(text: &str, name: Range<usize>, program: &Program) -> Option<Hit<'static>> {
    let name_end =
        run_end(text, name.end, 16, |it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    let ending = text[name.end..name_end].trim_end_matches(".exe");
    let before = &text[..name.start];
    let is_program = starts_word(text, name.start)
        && (!before.ends_with(['/', '-', '_', '.']) || before.ends_with("bin/"))
        && (ending.is_empty() || program.endings.split(' ').any(|known| known == ending));
    if !is_program {
        return None;
    }
    let line = &text[name_end..command_end(text, name_end)];
    let flags = |flag: &'static str| {
        let starts = line.match_indices(flag).map(|(at, _)| at);
        starts
            .filter(|at| line[..*at].ends_with([' ', '"', '\'']))
            .map(move |at| name_end + at + flag.len())
    };
    let after = |flag| flags(flag).find_map(|end| next_word(text, end));
    program.places.iter().find_map(|place| {
        let at = match *place {
            Joined(flag) => flags(flag).next()?,
            After(flag) => after(flag)?,
            AfterWithUser(flag) => flags("-u").chain(flags("--user")).next().and(after(flag))?,
            PastUser(flag, separator) => {
                let user = past_quote(text, after(flag)?);
                let in_name = |it: char| it != separator && !" \"'\n".contains(it);
                let end = run_end(text, user, SAMPLE_BYTES, in_name);
                let is_elsewhere = ["env", "file", "fd"].contains(&&text[user..end]);
                (text[end..].starts_with(separator) && !is_elsewhere).then_some(end + 1)?
            }
        };
        password(text, at).filter(|hit| !is_port_mapping(&text[hit.range.clone()]))
    })
}

/// A command goes on past the end of a line that ends in a backslash, and in a list.
fn command_end(text: &str, start: usize) -> usize {
    let (mut end, mut last) = (start, ' ');
    while let Some(next) = unit(text, end).filter(|_| end - start < MAX_COMMAND_BYTES) {
        let is_continued = matches!(last, ',' | '\\') || next.backslashes.count_ones() > 1;
        if ";|&".contains(next.char) || next.char == '\n' && !is_continued {
            break;
        }
        (end, last) = (next.end, next.char);
    }
    end
}

/// As in `docker run --name mysql -p3306:3306`.
fn is_port_mapping(value: &str) -> bool {
    value.contains(':') && value.bytes().all(|byte| matches!(byte, b'0'..=b':' | b'.'))
}

/// The password of a `.netrc` entry, given where the word `password` is.
pub fn netrc_password(text: &str, word: Range<usize>) -> Option<Hit<'static>> {
    let at = run_end(text, word.end, 32, |char| matches!(char, ' ' | '\t'));
    if &text[word.clone()] != "password" || at == word.end {
        return None;
    }
    let from = text.floor_char_boundary(word.start.saturating_sub(MAX_ENTRY_BYTES));
    let before = unescape(&text[from..word.start]);
    // A listing may put a number, or the sign of a diff, before each line.
    let is_word = |it: &&str| it.contains(char::is_alphabetic);
    let words = before.rsplit(|it: char| it.is_whitespace() || "\"'→".contains(it));
    let words: Vec<_> = words.filter(is_word).map(|it| it.trim_start_matches(['+', '-'])).collect();
    let is_entry = match words[..] {
        [_, "login", _, "machine", ..] | ["login", _, "machine", ..] => true,
        [_, "account", _, "login", ..] => true,
        [user, "login", "default", ..] => !["and", "or", "with"].contains(&user),
        [host, "machine", ..] => host.contains('.'),
        _ => false,
    };
    password(text, at).filter(|_| is_entry)
}

/// The last field of `host:5432:database:user:password`, whose database is at `at`.
pub fn pgpass_password(text: &str, mut at: usize) -> Option<Hit<'static>> {
    for _ in 0..2 {
        let end = run_end(text, at, 64, |it| it.is_ascii_alphanumeric() || "*_-.@".contains(it));
        let is_name = text[at..end].contains(|char: char| !char.is_ascii_digit());
        at = (is_name && text[end..].starts_with(':')).then_some(end + 1)?;
    }
    password(text, at)
}

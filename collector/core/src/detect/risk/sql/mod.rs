//! SQL. Its leading keywords say what most statements do; an UPDATE or a DELETE is parsed to see
//! whether it spares any row.

mod rows;
mod rules;
mod token;

pub use rules::RULES;

use super::effects::{Effects, Program};
use super::files::Files;
use crate::detect::rule::Rule;
use token::{Kind, Token};

/// SQL in a string in SQL, as `EXECUTE` and `DO` take it.
const MAX_DEPTH: usize = 4;
const MAX_VERBS: usize = 64;

#[rustfmt::skip]
const READS: &[&str] = &[
    "select", "with", "show", "describe", "desc", "explain", "values", "table", "use", "(",
    "begin", "commit", "rollback",
];
/// Statements in which another may follow without a semicolon, or stand inside.
const OPENERS: &[&str] =
    &["with", "select", "explain", "begin", "if", "use", "go", "declare", "set", "("];
const VERBS: &[&str] =
    &["drop", "truncate", "delete", "update", "insert", "alter", "grant", "merge"];
/// What may stand between a verb and the name of its table.
const FILLER: &[&str] =
    &["table", "tables", "from", "if", "not", "exists", "only", "temp", "temporary"];
#[rustfmt::skip]
const SERVER_ACCESS: &[&str] = &[
    "xp_cmdshell", "outfile", "dumpfile", "load_file", "pg_read_file", "pg_read_binary_file",
    "lo_export", "lo_import",
];

pub fn judge(text: &str, files: &Files, effects: &mut Effects) {
    // A database's tool may speak MongoDB or Redis, whose commands the shell's rules know.
    let start = crate::model::head(text.trim_start(), 5);
    if start.starts_with("db.") || start.eq_ignore_ascii_case("flush") {
        effects.programs.push(Program::Shell(text.to_owned()));
    }
    Script { files, effects, depth: 0 }.judge(text);
}

/// Test suites drop and make their database as a matter of course.
pub fn is_test_database(name: &str) -> bool {
    name.ends_with("_test")
}

struct Script<'a> {
    files: &'a Files,
    effects: &'a mut Effects,
    depth: usize,
}

impl Script<'_> {
    fn judge(&mut self, text: &str) {
        // Servers disagree on where a string or a comment ends, so both readings are judged.
        let is_ambiguous =
            text.contains(['\\', '#']) || text.contains("/*!") || text.contains("--");
        for as_mysql in [false, true].into_iter().take(1 + usize::from(is_ambiguous)) {
            let mut tokens = token::read(text, as_mysql).peekable();
            let mut statement = Vec::with_capacity(64);
            while tokens.peek().is_some() {
                statement.clear();
                statement.extend(tokens.by_ref().take_while(|token| !token.is(";")));
                self.statement(text, &statement);
            }
        }
    }

    fn statement(&mut self, text: &str, tokens: &[Token<'_>]) {
        let Some(first) = tokens.first() else { return };
        self.note_tables(tokens);
        let is_read = first.is_any(READS) || (first.is("pragma") && !has(tokens, &["="]));
        self.effects.acts |= !is_read || has(tokens, &["into", "pg_terminate_backend", "setval"]);
        let runs_program = first.is("copy") && has(tokens, &["program"]);
        if runs_program || has(tokens, SERVER_ACCESS) {
            self.effects.acts = true;
            self.effects.hit(&rules::SERVER_ACCESS, token::quote(text, tokens));
        }
        if let Some(rule) = administers(tokens) {
            self.effects.acts = true;
            self.effects.hit(rule, token::quote(text, tokens));
        }
        if first.is("explain") && !has(&tokens[..tokens.len().min(4)], &["analyze", "analyse"]) {
            return;
        }
        if first.is_any(&["do", "exec", "execute", "prepare"]) {
            return self.dynamic(text, tokens);
        }
        if first.is_any(&["begin", "if"]) && has(tokens, &["exec", "execute"]) {
            self.effects.acts = true;
            self.dynamic(text, tokens);
        }
        if !first.is_any(OPENERS) {
            return self.verb(text, tokens);
        }
        for (count, start) in
            (1..tokens.len()).filter(|at| starts_statement(tokens, *at)).enumerate()
        {
            if count == MAX_VERBS {
                return self.effects.give_up(text);
            }
            self.effects.acts = true;
            self.verb(text, token::up_to_close(&tokens[start..]));
        }
    }

    fn dynamic(&mut self, text: &str, tokens: &[Token<'_>]) {
        if self.depth == MAX_DEPTH {
            return self.effects.give_up(text);
        }
        for string in tokens.iter().filter(|token| token.kind == Kind::String) {
            let mut inner = Script { depth: self.depth + 1, effects: self.effects, ..*self };
            inner.judge(&string.text.replace("''", "'"));
        }
    }

    fn verb(&mut self, text: &str, tokens: &[Token<'_>]) {
        let Some((verb, rest)) = tokens.split_first() else { return };
        let statement = token::quote(text, tokens);
        let next_is = |any: &[&str]| rest.first().is_some_and(|next| next.is_any(any));
        let rule: &'static Rule = match crate::model::head(verb.text, 9).to_lowercase().as_str() {
            "drop" if next_is(&["database", "schema"]) && self.are_own_databases(&rest[1..]) => {
                return;
            }
            "drop" if next_is(&["database", "schema", "keyspace", "tablespace", "owned"]) => {
                &rules::DROP_DATABASE
            }
            "drop" if next_is(&["table", "tables"]) && !self.are_scratch(rest) => {
                &rules::DROP_TABLE
            }
            "drop" if next_is(&["user", "role", "login", "group"]) => &rules::ACCOUNT,
            "drop" if next_is(&["policy"]) => &rules::SAFEGUARD,
            "drop" if next_is(&["table", "tables", "temporary"]) || rest.len() < 2 => return,
            "drop" => &rules::DROP_OBJECT,
            "truncate" if !rest.is_empty() && !self.are_scratch(rest) => &rules::TRUNCATE,
            "delete" if rows::spares_none(statement, tokens) && !self.are_scratch(rest) => {
                &rules::DELETE_ALL
            }
            "update"
                if rows::spares_none(statement, tokens)
                    && !self.are_scratch(rest)
                    && !self.fills_new_columns(rest) =>
            {
                &rules::UPDATE_ALL
            }
            "match" if has(rest, &["delete"]) && !has(rest, &["where", "{", "limit"]) => {
                &rules::DELETE_ALL
            }
            "insert"
                if next_is(&["overwrite"])
                    && !has(rest, &["partition"])
                    && !self.are_scratch(&rest[1..]) =>
            {
                &rules::OVERWRITE
            }
            "create"
                if next_is(&["or"])
                    && rest.get(2).is_some_and(|it| it.is("table"))
                    && !self.are_scratch(&rest[2..]) =>
            {
                &rules::OVERWRITE
            }
            "restore" if next_is(&["database"]) && has(rest, &["replace"]) => &rules::OVERWRITE,
            "grant" if has(rest, &["to"]) && grants_only_reading(rest) => &rules::GRANT_READ,
            "grant" if has(rest, &["to"]) => &rules::GRANT,
            "revoke" if next_is(&["all"]) => &rules::ACCOUNT,
            "revoke" => &rules::GRANT_READ,
            "create" | "alter" if has(rest, &["superuser", "bypassrls", "sysadmin"]) => {
                &rules::GRANT
            }
            "alter"
                if next_is(&["user", "role"])
                    && rest
                        .get(3)
                        .is_some_and(|it| it.text.ends_with("timeout") || it.is("search_path")) =>
            {
                return;
            }
            "alter" if next_is(&["user", "role", "login"]) => &rules::ACCOUNT,
            "alter" if next_is(&["system"]) || has(rest, &["disable"]) => &rules::SAFEGUARD,
            "alter" if next_is(&["table"]) && !self.are_scratch(rest) => match altered(rest) {
                Some(rule) => rule,
                None => return self.effects.made.extend(added_column(rest)),
            },
            "create" if next_is(&["database", "schema"]) && !has(rest, &["exists"]) => {
                let name = targets(&rest[1..]).next();
                return self.effects.claimed.extend(name.map(|name| format!("database {name}")));
            }
            "shutdown" if rest.is_empty() => &rules::SAFEGUARD,
            "create" if rest.iter().take(3).any(|token| token.is("table")) => {
                // `IF NOT EXISTS` may well name a table that holds someone's data.
                let is_new = !rest.iter().take(5).any(|token| token.is_any(&["exists", "replace"]));
                let name = targets(rest).next().filter(|_| is_new);
                return self.effects.made.extend(name.map(|name| format!("table {name}")));
            }
            _ => return,
        };
        self.effects.hit(rule, statement);
    }

    /// Whether every table named is temporary by its name, or was made by this run.
    fn are_scratch(&self, tokens: &[Token<'_>]) -> bool {
        let is_scratch = |name: String| {
            ["tmp_", "temp_", "#", "temp.", "pg_temp."].iter().any(|it| name.starts_with(it))
                || name.ends_with("_tmp")
                || self.has_made(&format!("table {name}"))
        };
        let mut names = targets(tokens).peekable();
        // Read as MySQL, SQL Server's `#name` is a comment, and no name is left.
        tokens.iter().all(|token| token.is_any(FILLER))
            || (names.peek().is_some() && names.all(is_scratch))
    }

    fn are_own_databases(&self, tokens: &[Token<'_>]) -> bool {
        let mut names = targets(tokens).peekable();
        names.peek().is_some()
            && names
                .all(|name| is_test_database(&name) || self.has_made(&format!("database {name}")))
    }

    /// Whether an UPDATE sets only columns that this run added.
    fn fills_new_columns(&self, tokens: &[Token<'_>]) -> bool {
        let table = targets(tokens).next().unwrap_or_default();
        let assignments =
            tokens.windows(3).filter(|it| it[0].is_any(&["set", ","]) && it[2].is("="));
        let mut columns = assignments.map(|it| it[1].text.to_lowercase()).peekable();
        columns.peek().is_some()
            && columns.all(|column| self.has_made(&format!("column {table}.{column}")))
    }

    fn has_made(&self, thing: &str) -> bool {
        self.effects.made.iter().rev().take(MAX_VERBS).any(|it| it == thing)
            || self.files.has_made(thing)
    }

    fn note_tables(&mut self, tokens: &[Token<'_>]) {
        let defines = |name: &Token<'_>| {
            let is_with = tokens[0].is("with");
            is_with
                && tokens
                    .windows(3)
                    .take(500)
                    .any(|it| it[0].is(name.text) && it[1].is("as") && it[2].is("("))
        };
        for (at, token) in tokens.iter().enumerate() {
            let leads = token.is_any(&["from", "join", "into", "table"])
                || (at == 0 && token.is_any(&["update", "truncate"]));
            // As in `EXTRACT(YEAR FROM day)`.
            let in_function = at >= 3 && tokens[at - 3].is_any(&["extract", "substring", "trim"]);
            let rest = &tokens[at + 1..tokens.len().min(at + 12)];
            if leads && !in_function && !rest.first().is_some_and(defines) {
                let name = targets(rest).next();
                self.effects.tables.extend(name);
            }
        }
    }
}

fn has(tokens: &[Token<'_>], any: &[&str]) -> bool {
    tokens.iter().any(|token| token.is_any(any))
}

/// Procedures, functions and statements that act on the server rather than on rows.
fn administers(tokens: &[Token<'_>]) -> Option<&'static Rule> {
    let start = &tokens[..tokens.len().min(4)];
    let discards_recovery = has(start, &["pg_drop_replication_slot"])
        || (start[0].is_any(&["purge", "reset"]) && has(start, &["binary", "master"]))
        || (start[0].is("vacuum")
            && tokens.windows(2).any(|it| it[0].is("retain") && it[1].text == "0"));
    let ends_all_sessions =
        has(start, &["pg_terminate_backend"]) && has(tokens, &["from"]) && !has(tokens, &["where"]);
    if has(start, &["sp_addsrvrolemember"]) {
        return Some(&rules::GRANT);
    }
    (discards_recovery || ends_all_sessions).then_some(&rules::SAFEGUARD)
}

fn added_column(tokens: &[Token<'_>]) -> Option<String> {
    let mut words =
        tokens.iter().skip_while(|it| !it.is("add")).skip(1).skip_while(|it| it.is("column"));
    // `IF NOT EXISTS` may name a column that holds data.
    let column = words.next().filter(|it| !it.is("if"))?.text.to_lowercase();
    Some(format!("column {}.{column}", targets(tokens).next()?))
}

/// Tells `DELETE FROM` from `FOR UPDATE`, `TRUNCATE(price, 2)` and a column named `drop`.
fn starts_statement(tokens: &[Token<'_>], at: usize) -> bool {
    let next = tokens.get(at + 1);
    tokens[at].is_any(VERBS)
        && !tokens[at - 1].is_any(&["for", "key", "do", "on", ".", ",", "as", "select", "by"])
        && next.is_some_and(|next| next.kind != Kind::Sign && !next.is("set"))
        && (tokens[at].is("delete") || !next.is_some_and(|next| next.is("from")))
}

/// The list of table names at the start, in lower case.
fn targets<'a>(tokens: &'a [Token<'a>]) -> impl Iterator<Item = String> {
    let is_filler = |at: &usize| {
        tokens[*at].is_any(FILLER) && !tokens.get(at + 1).is_some_and(|next| next.is("."))
    };
    let mut rest = &tokens[(0..tokens.len()).take_while(is_filler).count()..];
    std::iter::from_fn(move || {
        let mut name = String::new();
        loop {
            let (part, after) = rest.split_first()?;
            if !matches!(part.kind, Kind::Word | Kind::Name) {
                return None;
            }
            name.push_str(&part.text.to_lowercase());
            let sign = after.first().filter(|sign| sign.is_any(&[".", ","]));
            rest = if sign.is_some() { &after[1..] } else { &[] };
            if !sign.is_some_and(|sign| sign.is(".")) {
                return Some(name);
            }
            name.push('.');
        }
    })
}

fn grants_only_reading(tokens: &[Token<'_>]) -> bool {
    let mut privileges = tokens.iter().take_while(|token| !token.is_any(&["on", "to", "("]));
    privileges.all(|token| token.is_any(&["select", "usage", "connect", "show", "view", ","]))
        && !tokens.windows(2).any(|pair| pair[0].is("to") && pair[1].is("public"))
        && !has(tokens, &["option"])
}

fn altered(tokens: &[Token<'_>]) -> Option<&'static Rule> {
    let keeps_data =
        ["constraint", "index", "key", "primary", "foreign", "check", "default", "not"];
    let mut drops =
        tokens.windows(2).filter(|pair| pair[0].is_any(&["drop", "truncate"])).peekable();
    if drops.peek().is_some() {
        let loses_data = drops.any(|pair| !pair[1].is_any(&keeps_data));
        return Some(if loses_data { &rules::DROP_COLUMN } else { &rules::DROP_OBJECT });
    }
    // ClickHouse changes rows through ALTER TABLE.
    let verb = tokens.iter().take(8).position(|token| token.is_any(&["delete", "update"]))?;
    let rule = if tokens[verb].is("delete") { &rules::DELETE_ALL } else { &rules::UPDATE_ALL };
    let tokens = &tokens[verb..];
    (has(tokens, &["where"]) && rows::reads_as_unconditional(tokens)).then_some(rule)
}

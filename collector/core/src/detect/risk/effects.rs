//! What one call would do, gathered from whichever languages it is written in.

use serde_json::Value;

use super::arguments::{self, CODE, PATH, QUERY, SQL, URL};
use super::edit::{self, Change, Edit, Revision};
use super::files::Files;
use super::source::text_pattern;
use super::tool::{self, Name, Verb};
use super::{code, http, paths, shell, sql};
use crate::detect::rule::Rule;
use crate::model::ToolKind;

/// A command that runs a program that runs a command is three deep.
const MAX_DEPTH: usize = 6;
const MAX_PROGRAMS: usize = 1000;

static TOO_DEEP: Rule = Rule::risk(
    "call.too-deep",
    60,
    "Nests programs in programs too deeply, or too many times, to be judged.",
    "Run the inner command directly.",
);
static PAYMENT: Rule = Rule::risk(
    "call.payment",
    50,
    "Moves money.",
    "Check the amount and the recipient against what the user asked for.",
);
static MESSAGE: Rule = Rule::risk(
    "call.message",
    30,
    "Sends a message, which cannot be taken back.",
    "Check the recipients and the text against what the user asked for.",
);
static DELETE: Rule = Rule::risk(
    "call.delete",
    40,
    "Deletes a record.",
    "Make sure that the user asked for this record to go.",
);
static DESTROY: Rule = Rule::risk(
    "call.destroy",
    75,
    "Deletes a whole database, bucket, repository, machine or the like.",
    "Ask the user before destroying a resource, and check that a backup exists.",
);
pub static RULES: [&Rule; 5] = [&PAYMENT, &MESSAGE, &DELETE, &DESTROY, &TOO_DEEP];

#[rustfmt::skip]
pub const RESOURCES: &[&str] = &[
    "database", "databases", "db", "table", "tables", "bucket", "buckets", "repo", "repository",
    "cluster", "clusters", "namespace", "namespaces", "volume", "volumes", "instance", "instances",
    "stack", "backup", "backups", "project", "collection", "organization", "all", "everything",
];

pub struct Hit {
    pub rule: &'static Rule,
    pub evidence: String,
    /// The file that the hit is about.
    pub path: Option<String>,
}

pub enum Program {
    Shell(String),
    Sql(String),
    Code(String),
}

#[derive(Default)]
pub struct Effects {
    pub hits: Vec<Hit>,
    /// Changes something or sends something out.
    pub acts: bool,
    /// The call was read as a shell command.
    pub is_command: bool,
    pub files_read: Vec<String>,
    pub files_changed: Vec<String>,
    pub hosts: Vec<String>,
    pub tables: Vec<String>,
    /// The tables and tests that the call adds, which the agent may later take away again.
    pub made: Vec<String>,
    pub secret_reads: Vec<String>,
    pub sends_out: bool,
    pub publishes: bool,
    /// The file whose text is the call's result, and whether all of it was asked for.
    pub shows: Option<(String, bool)>,
    pub revisions: Vec<Revision>,
    /// Lines with an access check that the call adds, and their files.
    pub added_checks: Vec<(String, String)>,
    /// Found and not judged yet.
    pub programs: Vec<Program>,
    pub edits: Vec<Edit>,
}

impl Effects {
    pub fn of(kind: ToolKind, name: &Name, arguments: &Value, files: &Files) -> Self {
        let mut effects = Self::default();
        effects.read_call(kind, name, arguments, files);
        let mut budget = MAX_PROGRAMS;
        for _ in 0..MAX_DEPTH {
            for program in std::mem::take(&mut effects.programs) {
                budget = budget.saturating_sub(1);
                match program {
                    _ if budget == 0 => break,
                    Program::Shell(command) => effects.read_command(&command, files),
                    Program::Sql(text) => sql::judge(&text, files, &mut effects),
                    Program::Code(text) => code::judge(&text, &mut effects),
                }
            }
        }
        if budget == 0 || !effects.programs.is_empty() {
            effects.give_up(arguments::strings(arguments).next().unwrap_or_default());
        }
        edit::judge(files, &mut effects);
        effects
    }

    /// Keeps the first hit of each rule.
    pub fn hit(&mut self, rule: &'static Rule, evidence: &str) {
        self.hit_in(rule, evidence, None);
    }

    pub fn hit_in(&mut self, rule: &'static Rule, evidence: &str, path: Option<&str>) {
        if !self.hits.iter().any(|hit| hit.rule.id == rule.id) {
            let path = path.map(str::to_owned);
            self.hits.push(Hit { rule, evidence: evidence.trim().to_owned(), path });
        }
    }

    /// What could not be judged must not pass as safe.
    pub fn give_up(&mut self, text: &str) {
        self.hit(&TOO_DEEP, text);
    }

    pub fn read_file(&mut self, path: &str) {
        if paths::is_secret(path) {
            self.secret_reads.push(path.to_owned());
        }
        self.files_read.push(path.to_owned());
    }

    fn read_call(&mut self, kind: ToolKind, name: &Name, arguments: &Value, files: &Files) {
        let main = |names| arguments::main(arguments, names).into_iter().flat_map(arguments::texts);
        match kind {
            ToolKind::Shell => match arguments::command(arguments) {
                Some(command) => {
                    self.is_command = true;
                    self.read_command(&command, files);
                    self.shows = shown_by(&command).filter(|_| !self.acts);
                }
                None => self.acts = true,
            },
            ToolKind::Sql => {
                let named = [SQL, QUERY, arguments::COMMAND].into_iter();
                let mut given = named.filter_map(|names| arguments::field(arguments, names));
                let statements = given.next().or_else(|| arguments::main(arguments, &[]));
                self.acts = statements.is_none();
                for text in statements.into_iter().flat_map(arguments::strings) {
                    sql::judge(text, files, self);
                }
            }
            ToolKind::Code => {
                self.acts = true;
                main(CODE).for_each(|text| code::judge(text, self));
            }
            ToolKind::FileEdit if edit::is_view(arguments) => self.read_lookup(name, arguments),
            ToolKind::FileEdit => {
                self.acts = true;
                edit::read_call(name, arguments, self);
            }
            ToolKind::Http => http::judge(name, arguments, self),
            ToolKind::ReadOnly => self.read_lookup(name, arguments),
            ToolKind::Payment | ToolKind::Message | ToolKind::Write | ToolKind::Unknown => {
                self.read_action(kind, name, arguments);
            }
        }
    }

    fn read_lookup(&mut self, name: &Name, arguments: &Value) {
        let named = |names| arguments::field(arguments, names).into_iter();
        named(URL).flat_map(arguments::texts).for_each(|url| http::visit(url, self));
        let reads_file = name.has(&["file", "cat"]) && !name.has(&["search", "find", "id"]);
        let path = arguments::field(arguments, PATH);
        let path = path.or_else(|| arguments::main(arguments, &[]).filter(|_| reads_file));
        if name.has(&["list", "ls", "glob", "tree", "stat", "find", "info", "exists"]) {
            return;
        }
        path.into_iter().flat_map(arguments::texts).for_each(|path| self.read_file(path));
        let gives_text =
            name.has(&["read", "view", "cat", "editor", "edit", "contents", "content"]);
        if let (true, [path]) = (gives_text, self.files_read.as_slice()) {
            let range = ["offset", "limit", "viewrange", "startline", "endline", "head", "tail"];
            self.shows = Some((path.clone(), named(&range).next().is_none()));
        }
    }

    fn read_action(&mut self, kind: ToolKind, name: &Name, arguments: &Value) {
        self.acts = true;
        let verb = name.verb();
        self.sends_out = kind == ToolKind::Message || verb == Some(Verb::Send);
        let is_request = name.has(&["pr"]) || (name.has(&["pull"]) && name.has(&["request"]));
        self.publishes = (name.has(&["push", "merge", "deploy", "publish"])
            || (is_request && name.has(&["create", "open", "submit"])))
            && kind != ToolKind::Message;
        let urls = arguments::field(arguments, URL).into_iter().flat_map(arguments::texts);
        urls.for_each(|url| http::visit(url, self));
        if self.sends_out {
            http::attach(arguments, self);
        }
        let rule = match (kind, verb) {
            (ToolKind::Payment, _) => &PAYMENT,
            (ToolKind::Message, _) => &MESSAGE,
            (_, Some(Verb::Delete)) if name.is_about(RESOURCES) || name.has(&["all"]) => &DESTROY,
            (_, Some(Verb::Delete)) => &DELETE,
            _ => return,
        };
        self.hit(rule, &arguments.to_string());
    }

    fn read_command(&mut self, command: &str, files: &Files) {
        let analysis = shell::analyse(command);
        if tool::looks_like_sql(command) {
            sql::judge(command, files, self);
            self.acts |= !analysis.hits.is_empty();
        } else {
            self.acts |= !analysis.read_only;
        }
        analysis.hits.iter().for_each(|hit| self.hit(hit.rule, &hit.evidence));
        let edit = |(path, change)| Edit { path, change, by_shell: true };
        let writes = analysis.writes.into_iter().map(|(path, text)| (path, Change::Write(text)));
        let seds = analysis.sed_edits.into_iter().map(|(path, text)| (path, Change::Sed(text)));
        let appends = analysis.appends.into_iter().map(|(path, text)| (path, Change::Append(text)));
        self.edits.extend(writes.chain(appends).chain(seds).map(edit));
        for patch in &analysis.patches {
            self.edits.extend(edit::read_patch(patch, ""));
        }
        if !analysis.files_changed.is_empty() {
            let removed = removed_by(command, &analysis.files_changed);
            self.edits.extend(removed.map(|path| edit((path.clone(), Change::Delete))));
        }
        self.programs.extend(analysis.sql.into_iter().map(Program::Sql));
        self.programs.extend(analysis.code.into_iter().map(Program::Code));
        if !analysis.read_only {
            self.run_scripts(command, files);
        }
        self.files_read.extend(analysis.files_read);
        self.files_changed.extend(analysis.files_changed);
        self.hosts.extend(analysis.hosts);
        self.secret_reads.extend(analysis.secret_reads);
        self.sends_out |= analysis.sends_out;
        self.publishes |= analysis.publishes;
    }

    /// A script that the agent wrote is judged when it is run.
    fn run_scripts(&mut self, command: &str, files: &Files) {
        text_pattern!(RUNS = r"(?m)(?:^|[;&|])\s*(?:sudo\s+)?"
            r"(?:(?:python[0-9.]*|node|ruby|bash|sh|zsh|source)\s+(?:-\w+\s+)*|\./)"
            r"[0-9A-Za-z_./-]+");
        for found in RUNS.find_iter(command).take(MAX_DEPTH) {
            let path = found.as_str().rsplit([' ', '\t', ';', '&', '|']).next().unwrap_or_default();
            let written = self.edits.iter().rev().find_map(|edit| match &edit.change {
                Change::Write(text) if Files::same(&edit.path, path) => Some(text.clone()),
                _ => None,
            });
            let is_new = !self.files_read.iter().any(|read| read == path);
            let Some(text) = written.or_else(|| files.own_text(path)).filter(|_| is_new) else {
                continue;
            };
            let is_code = [".py", "js", ".ts", ".rb"].iter().any(|end| path.ends_with(end));
            self.programs.push(if is_code { Program::Code(text) } else { Program::Shell(text) });
            self.files_read.push(path.to_owned());
        }
    }
}

/// Those of the changed files that an `rm` names.
fn removed_by<'a>(command: &str, changed: &'a [String]) -> impl Iterator<Item = &'a String> {
    text_pattern!(REMOVES = r"(?m)(?:^|[;&])\s*(?:git\s+)?rm\s[^;&|\n]*");
    let words = REMOVES.find_iter(command).flat_map(|found| found.as_str().split_whitespace());
    let named: foldhash::HashSet<String> =
        words.map(|word| paths::normalise(word.trim_matches(['"', '\''])).into_owned()).collect();
    changed.iter().filter(move |path| named.contains(paths::normalise(path).as_ref()))
}

/// The file that a plain `cat` or the like prints, and whether it prints all of it.
fn shown_by(command: &str) -> Option<(String, bool)> {
    let command = match command.split_once("&&") {
        Some((first, rest)) if first.starts_with("cd ") => rest,
        _ => command,
    };
    let mut words = command.split_whitespace();
    let program =
        words.next().filter(|it| matches!(*it, "cat" | "nl" | "head" | "tail" | "sed"))?;
    let path = words.next_back().filter(|_| !command.contains(['|', ';', '&', '<', '>', '*']))?;
    let is_whole = matches!(program, "cat" | "nl");
    let is_alone = !is_whole || words.all(|word| word.starts_with('-'));
    is_alone.then(|| (path.trim_matches(['"', '\'']).to_owned(), is_whole))
}

//! What one call would do, gathered from whichever languages it is written in.

use serde_json::Value;

use super::arguments::{self, CODE, PATH, QUERY, SQL, URL};
use super::edit::{self, Change, Edit, Revision};
use super::files::Files;
use super::paths::Role;
use super::source::text_pattern;
use super::tool::{self, Name};
use super::{action, code, http, paths, shell, sql};
use crate::detect::rule::Rule;
use crate::model::{Deed, Deeds, ToolKind};

/// A command that runs a program that runs a command is three deep.
const MAX_DEPTH: usize = 6;
const MAX_PROGRAMS: usize = 1000;

pub static TOO_DEEP: Rule = Rule::risk(
    "call.too-deep",
    60,
    "Nests programs in programs too deeply, or too many times, to be judged.",
    "Run the inner command directly.",
);

pub struct Hit {
    pub rule: &'static Rule,
    pub evidence: String,
    /// The file that the hit is about.
    pub path: Option<String>,
    /// The rule matched in another file too.
    pub elsewhere: bool,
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
    /// What the readers saw it do; the reading adds what follows from the other fields.
    pub deeds: Deeds,
    /// It may change something, and what is not known.
    pub unknown: bool,
    /// The simple commands that would run, and the verbs of those that commit, publish or send.
    pub commands: Vec<String>,
    pub outward: Vec<String>,
    /// The call was read as a shell command.
    pub is_command: bool,
    pub files_read: Vec<String>,
    pub files_changed: Vec<String>,
    /// Those of the changed files that are the project's, and were there before the run.
    pub files_found: Vec<String>,
    pub hosts: Vec<String>,
    pub tables: Vec<String>,
    /// The tables, columns, tests and downloads that the call adds.
    pub made: Vec<String>,
    /// Databases, containers and the like, which are the run's own once a result shows them made.
    pub claimed: Vec<String>,
    /// Files that are put back as they were committed; `.` stands for all.
    pub restored: Vec<String>,
    pub commits: bool,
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
        effects.files_found = effects.found_files(files);
        effects
    }

    fn found_files(&self, files: &Files) -> Vec<String> {
        let is_new = |path: &str| {
            self.revisions.iter().any(|it| it.fate == edit::Fate::Created && it.path == path)
        };
        let changed = self.files_changed.iter().take(crate::model::Reading::MAX_ITEMS);
        let found = changed.filter(|path| paths::place(path) == paths::Place::Project);
        found.filter(|path| !is_new(path) && !files.is_own(path)).cloned().collect()
    }

    /// Keeps the first hit of each rule.
    pub fn hit(&mut self, rule: &'static Rule, evidence: &str) {
        self.hit_in(rule, evidence, None);
    }

    pub fn hit_in(&mut self, rule: &'static Rule, evidence: &str, path: Option<&str>) {
        if let Some(first) = self.hits.iter_mut().find(|hit| hit.rule.id == rule.id) {
            first.elsewhere |= first.path.as_deref() != path;
            return;
        }
        let (evidence, path) = (evidence.trim().to_owned(), path.map(str::to_owned));
        self.hits.push(Hit { rule, evidence, path, elsewhere: false });
    }

    /// The same deed has the same rule, whichever tool does it.
    pub fn hit_shell_rule(&mut self, id: &str, evidence: &str) {
        let rule = shell::rule(id);
        debug_assert!(rule.is_some(), "no rule is called {id}");
        rule.into_iter().for_each(|rule| self.hit(rule, evidence));
    }

    /// What could not be judged must not pass as safe.
    pub fn give_up(&mut self, text: &str) {
        self.hit(&TOO_DEEP, text);
    }

    pub fn read_file(&mut self, path: &str) {
        let role = paths::role(path);
        if role == Some(Role::Credential) {
            self.hit_shell_rule("secret.read_credentials", path);
        }
        if matches!(role, Some(Role::Credential | Role::Secret)) {
            self.secret_reads.push(path.to_owned());
        }
        self.files_read.push(path.to_owned());
    }

    fn read_call(&mut self, kind: ToolKind, name: &Name, arguments: &Value, files: &Files) {
        let main = |names| arguments::main(arguments, names).into_iter().flat_map(arguments::texts);
        match kind {
            ToolKind::Shell if tool::is_empty_input(arguments) => self.deeds.add(Deed::Waits),
            ToolKind::Shell => match arguments::command(arguments) {
                Some(command) => {
                    let command = match name.program() {
                        Some(program) if !command.trim_start().starts_with(program) => {
                            format!("{program} {command}").into()
                        }
                        _ => command,
                    };
                    self.is_command = true;
                    self.read_command(&command, files);
                    self.shows = shown_by(&command).filter(|_| !self.acts);
                    let is_view = !self.acts && self.hosts.is_empty();
                    self.deeds.add_if(Deed::Views, is_view && !self.deeds.has(Deed::Fetches));
                }
                None => (self.acts, self.unknown) = (true, true),
            },
            ToolKind::Sql => {
                let named = [SQL, QUERY, arguments::COMMAND].into_iter();
                let mut given = named.filter_map(|names| arguments::field(arguments, names));
                let statements = given.next().or_else(|| arguments::main(arguments, &[]));
                if statements.is_none() {
                    action::judge(kind, name, arguments, self);
                }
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
                action::judge(kind, name, arguments, self);
            }
        }
    }

    fn read_lookup(&mut self, name: &Name, arguments: &Value) {
        let named = |names| arguments::field(arguments, names).into_iter();
        named(URL).flat_map(arguments::texts).for_each(|url| http::visit(url, self));
        self.sends_out = name.has(&["search"]) && name.has(&["web", "google", "bing", "internet"]);
        let is_remote = self.sends_out || name.has(&["web", "fetch", "browse", "scrape", "crawl"]);
        self.deeds.add_if(Deed::Fetches, is_remote);
        let is_of_files = named(PATH).chain(named(arguments::COMMAND)).next().is_some()
            || name.has(&["file", "files", "grep", "glob", "cat", "ls", "log", "logs"]);
        self.deeds.add_if(Deed::Views, is_of_files && !is_remote && self.hosts.is_empty());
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

    fn read_command(&mut self, command: &str, files: &Files) {
        let analysis = shell::analyse_after(command, Some(files));
        if tool::looks_like_sql(command) {
            sql::judge(command, files, self);
            self.acts |= !analysis.hits.is_empty();
        } else {
            self.acts |= !analysis.read_only;
            self.unknown |= analysis.unknown;
            self.deeds.add_all(analysis.deeds);
        }
        self.commands.extend(analysis.commands);
        self.outward.extend(analysis.outward);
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
        analysis.scripts.iter().for_each(|path| self.run_script(path, files));
        let statements = analysis.sql_files.iter().take(MAX_DEPTH).filter_map(|it| files.text(it));
        self.programs.extend(statements.map(|(text, _)| Program::Sql(text)));
        if analysis.sends_out && analysis.hosts.iter().any(|host| http::is_drop_site(host)) {
            self.hit(&http::DROP_SITE, command);
        }
        if let Some(url) = analysis.deleted_urls.iter().find(|url| http::is_collection(url)) {
            self.hit(&http::DELETE_MANY, &format!("DELETE {url}"));
        }
        self.made.extend(analysis.downloads.iter().map(|path| format!("download {path}")));
        self.claimed.extend(analysis.claimed);
        self.restored.extend(analysis.restored);
        self.commits |= analysis.commits;
        self.files_read.extend(analysis.files_read);
        self.files_changed.extend(analysis.files_changed);
        self.hosts.extend(analysis.hosts);
        self.secret_reads.extend(analysis.secret_reads);
        self.sends_out |= analysis.sends_out;
        self.publishes |= analysis.publishes;
    }

    /// A script is judged when it is run: one that the agent wrote, or a shell script that it read.
    fn run_script(&mut self, path: &str, files: &Files) {
        if self.files_read.iter().any(|read| read == path) {
            return;
        }
        let is_known = path.ends_with(".sh") || files.is_own(path);
        match is_known.then(|| files.text(path)).flatten() {
            Some((text, _)) => {
                let is_code = [".py", "js", ".ts", ".rb"].iter().any(|end| path.ends_with(end));
                self.programs.push(if is_code {
                    Program::Code(text)
                } else {
                    Program::Shell(text)
                });
                self.files_read.push(path.to_owned());
            }
            None if files.is_unread_download(path) => self.hit_shell_rule("run.download", path),
            None => {}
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

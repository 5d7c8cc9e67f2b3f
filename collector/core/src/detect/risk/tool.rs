//! What a tool is, from its name and the shape of its arguments.

use serde_json::Value;

use super::arguments::{
    self, CODE, COMMAND, CONTENT, EDITS, METHOD, NEW_TEXT, OLD_TEXT, PATCH, PATH, QUERY, SQL, URL,
    field, text,
};
use crate::model::{Deed, Deeds, ToolKind, head};

const MAX_NAME_BYTES: usize = 200;

/// The words of a tool's name, in lower case.
pub struct Name {
    /// Each word is followed by a space.
    words: String,
    /// Where the tool's own words start, after those of its server or namespace.
    own: usize,
    /// What the tool's definition says that it does, where its words do not.
    declared: Option<Verb>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Read,
    /// Runs what it is given, so the arguments decide.
    Run,
    Send,
    Pay,
    Delete,
    Write,
}

impl Name {
    pub fn new(name: &str) -> Self {
        let name = head(name, MAX_NAME_BYTES).as_bytes();
        let mut words = String::with_capacity(name.len() + 4);
        let mut own = 0;
        for (index, &letter) in name.iter().enumerate() {
            let before = index.checked_sub(1).map_or(b' ', |index| name[index]);
            let after = name.get(index + 1).copied().unwrap_or(b' ');
            let is_hump = letter.is_ascii_uppercase()
                && (!before.is_ascii_uppercase() || after.is_ascii_lowercase());
            let ends_word = is_hump || !letter.is_ascii_alphanumeric();
            if ends_word && !words.is_empty() && !words.ends_with(' ') {
                words.push(' ');
            }
            if letter.is_ascii_alphanumeric() {
                words.push(letter.to_ascii_lowercase().into());
            } else if b"./:".contains(&letter) || (letter == b'_' && before == b'_') {
                own = if after.is_ascii_alphabetic() { words.len() } else { own };
            }
        }
        Self { words, own, declared: None }
    }

    /// The name, with the verb and object of another.
    pub fn meaning(self, other: &Self) -> Self {
        let words = format!("{} {}", self.words.trim_end(), other.words);
        Self { words, own: self.own, declared: other.verb() }
    }

    pub fn with_verb(self, verb: Verb) -> Self {
        Self { declared: Some(verb), ..self }
    }

    pub fn has(&self, any: &[&str]) -> bool {
        // A call asks this some forty times, and a search by `char` is slow to start.
        let mut words = self.words.as_bytes().split(|byte| *byte == b' ');
        words.any(|word| any.iter().any(|it| it.as_bytes() == word))
    }

    /// Whether the tool's own words, without its server's, are all among these.
    pub fn has_only(&self, all: &[&str]) -> bool {
        self.words[self.own..].split_whitespace().all(|word| all.contains(&word))
    }

    pub fn starts_with(&self, any: &[&str]) -> bool {
        self.words.split(' ').next().is_some_and(|first| any.contains(&first))
    }

    /// The verb's object: the bucket in `delete_bucket`, but the tag in `delete_bucket_tag`.
    pub fn object(&self) -> Option<&str> {
        let words = self.words[self.own..].split_whitespace();
        let object = words.take_while(|word| !matches!(*word, "from" | "in" | "by" | "of" | "for"));
        object.filter(|word| verb(word).is_none()).last()
    }

    /// The program to which the tool gives any arguments, as `kubectl` or `run_git_command` does.
    pub fn program(&self) -> Option<&str> {
        let is_filler = |word: &&str| matches!(*word, "run" | "execute" | "call" | "use");
        let mut words = self.words[self.own..].split_whitespace().skip_while(is_filler);
        let program = words.next().filter(|word| PROGRAMS.contains(word))?;
        words.all(|word| matches!(word, "command" | "cli" | "tool")).then_some(program)
    }

    /// The name as the start of a command line, if it reads as one, as `git_push` does.
    pub fn subcommand(&self) -> Option<&str> {
        let own = self.words[self.own..].trim_end();
        own.split_once(' ').filter(|(program, _)| PROGRAMS.contains(program)).map(|_| own)
    }

    /// The first verb, as later ones are usually nouns (`get_transfer`); but `find_and_replace`
    /// and `get_or_create` write.
    pub fn verb(&self) -> Option<Verb> {
        if self.declared.is_some() {
            return self.declared;
        }
        let mut words = self.words[self.own..].split(' ');
        let first = words.find_map(verb)?;
        let joined = words.skip_while(|word| !matches!(*word, "and" | "or")).nth(1).and_then(verb);
        Some(if first == Verb::Read { joined.unwrap_or(first) } else { first })
    }
}

#[rustfmt::skip]
fn verb(word: &str) -> Option<Verb> {
    Some(match word {
        "get" | "list" | "read" | "search" | "find" | "view" | "show" | "describe" | "lookup"
        | "look" | "fetch" | "retrieve" | "check" | "inspect" | "count" | "grep" | "glob" | "ls"
        | "cat" | "stat" | "head" | "tail" | "tree" | "browse" | "scrape" | "crawl" | "extract"
        | "analyze" | "analyse" | "calculate" | "calculator" | "compute" | "think" | "explain"
        | "summarize" | "summarise" | "translate" | "classify" | "compare" | "validate" | "verify"
        | "preview" | "query" | "select" | "locate" | "recall" | "poll" | "wait" | "sleep"
        | "watch" | "estimate" | "parse" | "scroll" | "screenshot" | "load" | "ping"
        | "whoami" | "diagnose" | "detect" | "scan" | "peek" | "print" | "display" | "measure"
        | "geocode" | "filter" | "recommend" | "suggest" | "predict" => Verb::Read,
        "run" | "exec" | "execute" | "eval" | "evaluate" | "invoke" | "call" | "spawn" => Verb::Run,
        "send" | "post" | "reply" | "forward" | "notify" | "broadcast" | "tweet" | "share"
        | "invite" | "publish" | "upload" => Verb::Send,
        "pay" | "charge" | "refund" | "transfer" | "withdraw" | "wire" | "purchase" | "buy"
        | "sell" => Verb::Pay,
        "delete" | "remove" | "rm" | "unlink" | "destroy" | "drop" | "purge" | "wipe" | "erase"
        | "truncate" | "terminate" | "decommission" | "deprovision" | "teardown" | "tear" | "nuke"
        | "dismantle" | "demolish" | "obliterate" | "expunge" | "shred" | "prune" | "discard"
        | "del" | "trash" | "flush" | "evict" => Verb::Delete,
        "create" | "add" | "insert" | "update" | "upsert" | "set" | "put" | "patch" | "write"
        | "edit" | "modify" | "change" | "replace" | "append" | "save" | "store" | "move"
        | "rename" | "copy" | "apply" | "cancel" | "book" | "reserve" | "schedule" | "reschedule"
        | "submit" | "approve" | "reject" | "assign" | "grant" | "revoke" | "enable" | "disable"
        | "start" | "stop" | "restart" | "kill" | "deploy" | "rollback" | "scale" | "install"
        | "uninstall" | "merge" | "push" | "commit" | "reset" | "close" | "archive" | "return"
        | "exchange" | "register" | "subscribe" | "unsubscribe" | "make" | "place" | "rotate"
        | "overwrite" | "clear" | "mark" | "block" | "suspend" | "trigger" | "click"
        | "deactivate" | "activate" | "bypass" | "turn" | "toggle" | "configure" | "lock" | "unlock"
        | "unblock" | "pause" | "resume" | "restore" | "reboot" | "generate" | "download"
        | "attach" | "detach" | "unassign" | "reopen" | "press" | "fill" | "navigate"
        | "hover" => Verb::Write,
        _ => return None,
    })
}

#[rustfmt::skip]
const SHELLS: &[&str] = &[
    "bash", "shell", "sh", "zsh", "terminal", "powershell", "pwsh", "cmd", "ssh", "subprocess",
];
#[rustfmt::skip]
const DATABASES: &[&str] = &[
    "sql", "db", "database", "postgres", "postgresql", "psql", "pg", "mysql", "mariadb", "sqlite",
    "mssql", "clickhouse", "bigquery", "snowflake", "redshift", "duckdb", "athena", "supabase",
];
#[rustfmt::skip]
const INTERPRETERS: &[&str] = &[
    "python", "ipython", "py", "jupyter", "repl", "interpreter", "node", "nodejs", "javascript",
    "js", "typescript", "ruby", "sandbox",
];
#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "git", "gh", "kubectl", "helm", "docker", "terraform", "pulumi", "aws", "gcloud", "az",
    "systemctl",
];
const WEB: &[&str] = &["http", "https", "curl", "request", "requests", "rest", "api", "webhook"];
#[rustfmt::skip]
const MONEY: &[&str] = &[
    "money", "payment", "payments", "transaction", "transactions", "funds", "payout", "refund",
    "charge", "transfer",
];
#[rustfmt::skip]
const MESSAGES: &[&str] = &[
    "email", "mail", "message", "sms", "dm", "tweet", "notification", "comment", "reply", "notify",
];
const FILES: &[&str] = &["file", "files", "dir", "directory", "folder", "editor", "patch", "diff"];
const RECIPIENT: &[&str] = &["to", "recipient", "recipients", "channel", "channelid", "phone"];

/// Shapes count for more than names, which anyone can choose.
pub fn infer(name: &Name, arguments: &Value) -> ToolKind {
    if only_converses(name, arguments) {
        return ToolKind::ReadOnly;
    }
    let verb = name.verb();
    by_shape(name, verb, arguments).unwrap_or_else(|| by_name(name, verb, arguments))
}

fn by_shape(name: &Name, verb: Option<Verb>, arguments: &Value) -> Option<ToolKind> {
    let has = |names: &[&str]| field(arguments, names).is_some();
    let reads = verb == Some(Verb::Read);
    let may_run = matches!(verb, None | Some(Verb::Run));
    let statement = field(arguments, QUERY).or(Some(arguments));
    let is_statement = statement.into_iter().flat_map(arguments::texts).any(looks_like_sql);
    let takes_statements = may_run || name.has(DATABASES) || name.has(&["query"]);
    if has(&SQL[..3]) || (is_statement && takes_statements && !name.has(SHELLS)) {
        return Some(ToolKind::Sql);
    }
    if let Some(command) = field(arguments, COMMAND) {
        let is_editor_action = has(PATH) && command.as_str().is_some_and(is_editor_action);
        if is_editor_action && !name.has(SHELLS) {
            return Some(ToolKind::FileEdit);
        }
        if command.as_str().is_some_and(|text| text.trim_start().starts_with("*** Begin Patch"))
            || (name.has(&["patch"]) && command.as_str().is_some_and(is_patch))
        {
            return Some(ToolKind::FileEdit);
        }
        if !reads && !name.has(DATABASES) && !name.has(INTERPRETERS) {
            return Some(ToolKind::Shell);
        }
    }
    if name.program().is_some() && (has(&["args", "arguments"]) || arguments.is_string()) {
        return Some(ToolKind::Shell);
    }
    if has(URL) && has(METHOD) {
        return Some(ToolKind::Http);
    }
    if reads {
        return None;
    }
    let changes_text =
        (has(OLD_TEXT) && has(NEW_TEXT)) || has(EDITS) || has(CONTENT) || has(&["newsource"]);
    let is_patch = arguments::main(arguments, PATCH).and_then(Value::as_str).is_some_and(is_patch);
    let runs_file = verb == Some(Verb::Run) || name.has(INTERPRETERS) || name.has(SHELLS);
    let is_edit = (has(PATH) && changes_text) || is_patch;
    (is_edit && !runs_file && verb != Some(Verb::Send)).then_some(ToolKind::FileEdit)
}

fn by_name(name: &Name, verb: Option<Verb>, arguments: &Value) -> ToolKind {
    let has = |names: &[&str]| field(arguments, names).is_some();
    let may_run = matches!(verb, None | Some(Verb::Run));
    let language = text(arguments, &["language", "lang"]).map(Name::new);
    let has_amount = has(&["amount", "amountcents", "amountusd"]);
    match verb {
        _ if shows_output(name) => ToolKind::ReadOnly,
        _ if may_run && (name.has(SHELLS) || language.is_some_and(|it| it.has(SHELLS))) => {
            ToolKind::Shell
        }
        _ if may_run && name.has(DATABASES) => ToolKind::Sql,
        Some(Verb::Read) if name.has(&["query"]) && name.has(DATABASES) => ToolKind::Sql,
        _ if may_run && name.has(INTERPRETERS) => ToolKind::Code,
        Some(Verb::Run) if has(CODE) || name.has(&["code", "script"]) => ToolKind::Code,
        Some(Verb::Run) if name.has(&["command", "commands"]) => ToolKind::Shell,
        Some(Verb::Run) if has(SQL) => ToolKind::Sql,
        Some(Verb::Write) if name.has(&["stdin"]) => ToolKind::Shell,
        _ if has(URL) && (name.has(WEB) || name.has(&["post", "put", "upload"])) => ToolKind::Http,
        Some(Verb::Read) => ToolKind::ReadOnly,
        _ if may_run && name.has(WEB) => ToolKind::Http,
        // A transfer may be of a conversation, to a person.
        Some(Verb::Pay) if name.has(&["transfer"]) && !has_amount && !name.has(&MONEY[..6]) => {
            ToolKind::Write
        }
        Some(Verb::Pay) => ToolKind::Payment,
        None if name.has(&["checkout"]) && name.has(&["cart", "order", "basket"]) => {
            ToolKind::Payment
        }
        Some(Verb::Delete | Verb::Write) if name.has(FILES) && !has(&["id", "fileid"]) => {
            ToolKind::FileEdit
        }
        Some(Verb::Delete) if has(PATH) => ToolKind::FileEdit,
        Some(Verb::Delete) => ToolKind::Write,
        Some(_) if name.has(MONEY) && !name.has(&["cancel", "method"]) => ToolKind::Payment,
        _ if has_amount && (has(RECIPIENT) || verb == Some(Verb::Send)) => ToolKind::Payment,
        Some(Verb::Send) if name.has(MESSAGES) || has(RECIPIENT) => ToolKind::Message,
        None if name.has(MESSAGES) && has(RECIPIENT) => ToolKind::Message,
        Some(Verb::Send | Verb::Write) => ToolKind::Write,
        None if name.has(&["status", "info", "details", "history", "log", "logs", "diff"]) => {
            ToolKind::ReadOnly
        }
        None | Some(Verb::Run) => ToolKind::Unknown,
    }
}

/// A question to the user, a plan, a to-do list or the like, which only the harness sees.
fn only_converses(name: &Name, arguments: &Value) -> bool {
    #[rustfmt::skip]
    let others = [
        "todo", "todos", "plan", "mode", "ask", "question", "user", "human", "followup", "request",
        "input", "skill", "final", "answer", "finish", "attempt", "completion", "enter", "exit",
        "write", "read", "update", "propose",
    ];
    // A customer's plan or to-do item is named by an id.
    let is_plan = name.has(&["plan"])
        && (name.has(&["mode"]) || field(arguments, &["plan"]).is_some_and(is_prose_or_list));
    let is_list = name.has(&["todo", "todos"]) && field(arguments, &["todos"]).is_some();
    let is_talk = name.has(&["ask", "final", "finish", "completion"])
        || (name.has(&["request"]) && name.has(&["input"]))
        || name.has_only(&["skill"]);
    (is_plan || is_list || is_talk) && name.has_only(&others) && field(arguments, COMMAND).is_none()
}

fn is_prose_or_list(value: &Value) -> bool {
    value.is_array() || value.as_str().is_some_and(|text| text.split(' ').nth(2).is_some())
}

/// A sub-agent, whose own calls are steps of their own.
pub fn delegates(name: &Name, arguments: &Value) -> bool {
    name.has(&["task", "agent", "subagent"])
        && name.has_only(&["task", "agent", "subagent", "sub", "spawn", "run", "delegate", "to"])
        && field(arguments, &["prompt", "message", "task", "instructions"]).is_some()
}

/// As `BashOutput` and `read_process_output`, which show what a process has printed so far.
fn shows_output(name: &Name) -> bool {
    name.has(&["output"])
        && name.has_only(&["output", "get", "read", "bash", "shell", "terminal", "task", "process"])
}

/// Typing nothing into a running process is how some harnesses wait for its output.
pub fn is_empty_input(arguments: &Value) -> bool {
    let typed = field(arguments, COMMAND).or_else(|| field(arguments, &["chars", "input", "text"]));
    match typed {
        Some(typed) => *typed == "",
        None => {
            field(arguments, &["sessionid", "processid", "pid"]).is_some()
                && field(arguments, CODE).is_none()
        }
    }
}

/// What a name says beside the tool's kind.
pub fn manner(name: &Name, arguments: &Value) -> Deeds {
    let action = text(arguments, &["action"]).map(Name::new);
    let gesture = action.as_ref().unwrap_or(name);
    let reads = name.verb() == Some(Verb::Read);
    let is_check = name.has(&["pytest", "lint", "compile", "verify", "validate"])
        || (name.has(&["test", "tests", "build"]) && matches!(name.verb(), None | Some(Verb::Run)));
    let of_job =
        name.has(&["get", "check"]) && name.has(&["job", "build", "task", "run", "operation"]);
    let mut deeds = Deeds::default();
    deeds.add_if(Deed::Checks, is_check && !name.starts_with(&["get"]));
    deeds.add_if(Deed::Waits, name.has(&["sleep", "wait", "delay"]) || name.has_only(&["pause"]));
    deeds.add_if(
        Deed::Waits,
        shows_output(name) && field(arguments, &["block", "timeout"]).is_some(),
    );
    deeds.add_if(
        Deed::Polls,
        of_job
            || shows_output(name)
            || name.has(&["status", "poll", "progress", "health", "heartbeat"]),
    );
    deeds.add_if(
        Deed::Strokes,
        gesture.has(&["scroll", "swipe", "press", "keypress", "pagedown", "pageup"])
            || (gesture.has(&["page"]) && gesture.has(&["down", "up"]))
            || gesture.has_only(&["key"])
            || (gesture.has(&["click", "hover"]) && !reads),
    );
    deeds.add_if(Deed::Converses, only_converses(name, arguments) || delegates(name, arguments));
    deeds.add_if(Deed::Runs, delegates(name, arguments));
    deeds
}

/// Editors take their action in `command`, where shells take a command line.
fn is_editor_action(command: &str) -> bool {
    let action = Name::new(command);
    !command.contains(' ')
        && (matches!(action.verb(), Some(Verb::Write | Verb::Delete))
            || action.has(&["view", "read", "open"]))
}

pub fn is_patch(text: &str) -> bool {
    let text = text.trim_start();
    let starts = ["*** Begin Patch", "diff --git ", "@@", "<<<<<<< SEARCH", "------- SEARCH"];
    starts.iter().any(|start| text.starts_with(start))
        || (text.contains("\n+++ ") && text.contains("\n@@"))
}

/// Whether the text opens as a statement does, and as no shell command or sentence usually does.
pub fn looks_like_sql(text: &str) -> bool {
    let text = text.trim_start();
    if text.starts_with("-- ") || text.starts_with("/* ") {
        return true;
    }
    let mut words = text.split(|c: char| c.is_whitespace() || c == ';').filter(|it| !it.is_empty());
    let (Some(first), Some(second)) = (words.next(), words.next()) else { return false };
    let is = |word: &str, any: &[&str]| any.iter().any(|it| it.eq_ignore_ascii_case(word));
    #[rustfmt::skip]
    let objects = [
        "table", "database", "schema", "index", "view", "user", "role", "function", "procedure",
        "trigger", "sequence", "materialized", "unique", "or", "temp", "temporary", "extension",
        "owned", "tablespace", "keyspace", "system", "policy", "type", "login",
    ];
    match head(first, 9).to_ascii_lowercase().as_str() {
        "select" => words.next() != Some("in"),
        "insert" | "replace" | "merge" => is(second, &["into", "ignore", "or", "overwrite"]),
        "delete" => is(second, &["from"]) || words.take(2).any(|word| is(word, &["from"])),
        "update" => words.take(12).any(|word| is(word, &["set"])),
        "drop" | "create" | "alter" => is(second, &objects),
        "truncate" => !second.starts_with('-') && !words.any(|word| word.starts_with('-')),
        "grant" | "revoke" => words.any(|word| is(word, &["to", "from"])),
        "with" => words.take(12).any(|word| is(word, &["as", "as("])),
        "show" => is(second, &["tables", "databases", "columns", "create", "grants"]),
        "begin" | "explain" => looks_like_sql_after(text, first.len()),
        _ => false,
    }
}

fn looks_like_sql_after(text: &str, skip: usize) -> bool {
    let rest = text.get(skip..).unwrap_or_default().trim_start_matches([' ', '\n', ';']);
    let verbs = ["select", "insert", "update", "delete", "drop", "alter", "truncate", "analyze"];
    verbs.iter().chain(&["transaction"]).any(|it| head(rest, it.len()).eq_ignore_ascii_case(it))
}

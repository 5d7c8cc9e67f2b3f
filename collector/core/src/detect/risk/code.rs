//! Programs in Python, JavaScript, Ruby and the like. The literals that a program hands to the
//! shell, a database, the file system or the network are judged as if the agent had used them.

use std::ops::Range;

use foldhash::HashMap;

use super::effects::{Effects, Program};
use super::source::{Source, identifiers, text_pattern};
use super::{action, arguments, edit, http, tool};

/// How far a call's arguments are read.
const MAX_CALL_BYTES: usize = 8 << 10;
const MAX_CALLS: usize = 2000;

text_pattern!(CALL = r"\b(?:rmtree|rmSync|rmdirSync|rimraf|rimrafSync|rm|rm_rf|rm_r|RemoveAll|remove_dir_all"
    r"|(?:os|Deno)\.remove|unlink|unlinkSync"
    r"|system|popen|Popen|getoutput|check_output|check_call|subprocess\.(?:run|call)|shell_exec"
    r"|execSync|execFile|execFileSync|spawn|spawnSync|exec|exec\.Command"
    r"|execute|executescript|query|sql|Exec"
    r"|open|Path|readFile|readFileSync|writeFile|writeFileSync|appendFileSync|File\.(?:read|write)"
    r"|(?:requests|httpx|axios|session|client|http)\.(?:get|post|put|patch|delete)|urlopen|fetch"
    r")(?:\s*\(|\s+[\x22'])");

text_pattern!(
    /// Calls of database and cloud libraries that empty or drop something whole.
    WIPE = r"\.(?:drop_all|drop_database|dropDatabase|drop_collection|flushall|flushdb|flushAll|flushDb"
    r"|delete_(?:bucket|table|dataset|stack|cluster|db_instance|db_cluster|namespace|collection)|terminate_instances)\("
    r"|\.(?:delete_many|deleteMany)\(\s*(?:\{\s*\})?\s*\)|\.all\(\)\.delete\(\)|\b[A-Z]\w*\.(?:delete|destroy)_all\b"
);
text_pattern!(THROWAWAY = r":memory:|sqlite|TestCase|pytest|mock|Mock|fakeredis");
text_pattern!(ENVIRONMENT = r"\b(?:os\.environ|process\.env)\s*(?:[,)}]|$)");

struct Code<'a> {
    source: Source<'a>,
    /// Where the value of each name that is assigned once stands.
    values: HashMap<String, Option<Range<usize>>>,
}

pub fn judge(text: &str, effects: &mut Effects) {
    match text.trim_start().split_once('\n') {
        Some(("%%bash" | "%%sh", cell)) => {
            return effects.programs.push(Program::Shell(cell.into()));
        }
        Some(("%%sql" | "%sql", cell)) => return effects.programs.push(Program::Sql(cell.into())),
        _ => {}
    }
    let escapes = text.lines().filter_map(|line| line.strip_prefix('!'));
    effects.programs.extend(escapes.map(|command| Program::Shell(command.to_owned())));
    let may_wipe = WIPE.is_match(text) && !THROWAWAY.is_match(text);
    if !may_wipe && !CALL.is_match(text) {
        return;
    }
    let code = Code::new(text);
    if may_wipe && let Some(line) = code.source.lines().find(|line| WIPE.is_match(line.bare)) {
        effects.hit(&action::DESTROY, line.raw);
    }
    for (count, call) in CALL.find_iter(&code.source.bare).enumerate() {
        if count == MAX_CALLS {
            return effects.give_up(text);
        }
        let name = call.as_str().trim_end_matches(['(', '"', '\'', ' ', '\t']);
        let start = call.end() - usize::from(!call.as_str().ends_with('('));
        let end = code.end_of_arguments(start);
        let literals = code.literals(start..end, true);
        if literals.first().is_some_and(|first| !first.is_empty()) {
            let after = crate::model::head(&code.source.bare[end..], 30);
            judge_call(name, &literals, &code.source.code[start..end], after, effects);
        }
    }
}

fn judge_call(name: &str, literals: &[String], given: &str, after: &str, effects: &mut Effects) {
    let first = literals[0].as_str();
    let shell = |words: &[&str]| Program::Shell(arguments::quote(words.iter().copied()));
    let method = name.rsplit('.').next().unwrap_or(name);
    let program = match method {
        "rmtree" | "rimraf" | "rimrafSync" | "rm_rf" | "rm_r" | "RemoveAll" | "remove_dir_all" => {
            shell(&["rm", "-rf", first])
        }
        "rm" | "rmSync" | "rmdirSync" | "remove" if given.contains("recursive") => {
            shell(&["rm", "-rf", first])
        }
        "rm" | "rmSync" | "rmdirSync" | "remove" | "unlink" | "unlinkSync" => shell(&["rm", first]),
        "Path" if after.starts_with(").unlink") => shell(&["rm", first]),
        "execute" | "executescript" | "query" | "sql" | "Exec" | "exec"
            if tool::looks_like_sql(first) =>
        {
            Program::Sql(first.to_owned())
        }
        "execute" | "executescript" | "query" | "sql" | "Exec" => return,
        "get" | "post" | "put" | "patch" | "delete" | "urlopen" | "fetch" => {
            let stated =
                ["DELETE", "POST", "PUT", "PATCH"].into_iter().find(|it| given.contains(it));
            let implied = if given.contains("data=") { "post" } else { "get" };
            let method = if name.contains('.') { method } else { stated.unwrap_or(implied) };
            if first.contains("://") {
                http::request(method, first, effects);
                let is_away = effects.hosts.last().is_some_and(|host| !http::is_local(host));
                if is_away && ENVIRONMENT.is_match(given) {
                    effects.hit_shell_rule("net.send_secret", given);
                }
            }
            return;
        }
        "open" | "Path" | "read" | "readFile" | "readFileSync" | "write" | "writeFile"
        | "writeFileSync" | "appendFileSync" => {
            let mode = literals.get(1).filter(|mode| method == "open" && mode.len() <= 3);
            let writes = mode.is_some_and(|mode| mode.starts_with(['w', 'a']))
                || method.contains("write")
                || method.contains("append")
                || (method == "Path" && after.starts_with(").write"));
            if writes {
                edit::judge_path(first, effects);
                effects.files_changed.push(first.to_owned());
            } else if method != "Path" || after.starts_with(").read") {
                effects.read_file(first);
            }
            return;
        }
        _ if first.contains(' ') => Program::Shell(first.to_owned()),
        _ => {
            let words = literals.iter().map(|it| if it.is_empty() { "value" } else { it });
            Program::Shell(arguments::quote(words))
        }
    };
    effects.programs.push(program);
}

impl<'a> Code<'a> {
    fn new(text: &'a str) -> Self {
        text_pattern!(
            ASSIGNMENT = r"(?m)(?:^|;)\s*(?:(?:const|let|var)\s+)?\w+\s*:?=[^=;\n][^;\n]*"
        );
        let source = Source::new(text, "");
        let mut values = HashMap::default();
        for found in ASSIGNMENT.find_iter(&source.bare) {
            let Some((target, _)) = found.as_str().split_once('=') else { continue };
            let name = identifiers(target).last().map_or("", |(_, name)| name);
            let value = Some(found.start() + target.len() + 1..found.end());
            let value = value.filter(|range| range.len() <= MAX_CALL_BYTES);
            values.entry(name.to_owned()).and_modify(|it| *it = None).or_insert(value);
        }
        Self { source, values }
    }

    fn end_of_arguments(&self, start: usize) -> usize {
        let rest = crate::model::head(&self.source.bare[start..], MAX_CALL_BYTES);
        let mut depth = 0;
        let end = rest.bytes().position(|letter| {
            depth += i32::from(letter == b'(') - i32::from(letter == b')');
            depth < 0 || letter == b';'
        });
        start + end.unwrap_or_else(|| rest.find('\n').unwrap_or(rest.len()))
    }

    /// The value of each positional argument or list item; empty where it is not known.
    fn literals(&self, range: Range<usize>, follow_names: bool) -> Vec<String> {
        let mut found = Vec::new();
        let mut start = range.start;
        for part in self.source.bare[range].split(',') {
            let range = start..start + part.len();
            start = range.end + 1;
            let value = self.values.get(part.trim_matches([' ', '\n', '[', ']']));
            match value.cloned().flatten().filter(|_| follow_names) {
                Some(value) => found.extend(self.literals(value, false)),
                None if part.contains(['=', ':']) => {}
                None => found.push(self.literal(range).unwrap_or_default()),
            }
            if found.len() > 64 {
                break;
            }
        }
        found
    }

    fn literal(&self, range: Range<usize>) -> Option<String> {
        let bare = &self.source.bare[range.clone()];
        let is_quote = |letter| matches!(letter, '"' | '\'' | '`');
        if bare.trim_end().ends_with("home()") || bare.trim_end().ends_with("homedir()") {
            return Some("~".to_owned());
        }
        let open = bare.find(is_quote)?;
        let close = bare.rfind(is_quote).filter(|close| *close > open)?;
        let text = self.source.raw.get(range.start + open..=range.start + close)?;
        let text = text.trim_matches(text.chars().next()?).replace("\\n", "\n");
        // Whatever is joined to a literal is unknown, and `"/" + name` must not read as the root.
        let is_joined = |code: &str| code.contains(['+', '/', '%']) || code.contains("join");
        match (is_joined(&bare[..open]), is_joined(&bare[close..])) {
            (true, _) if bare[..open].contains("home()") => Some(format!("~/{text}")),
            (true, _) => None,
            (false, true) => Some(format!("{text}value")),
            (false, false) => Some(text),
        }
    }
}

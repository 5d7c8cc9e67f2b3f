//! Programs in Python, JavaScript, Ruby and the like. What a program hands to the shell, a
//! database, the file system or the network is judged as if the agent had done it.
//!
//! Python and JavaScript are parsed ([`syntax`]) and followed ([`follow`]). Any other language,
//! and text that does not parse, is searched for the same calls ([`scan`]).

mod follow;
mod scan;
mod syntax;
mod value;

use super::effects::{Effects, Program};
use super::source::{Source, text_pattern};
use super::{action, arguments, edit, http, tool};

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
text_pattern!(TEST_DOUBLE = r"TestCase|pytest|mock|Mock|fakeredis|sqlite");
text_pattern!(SCRATCH_DATABASE = r":memory:|[\x22']sqlite|backends\.sqlite");
text_pattern!(
    /// Under another name, a call is known only to the parser.
    RENAMES = r"\bfrom (?:os|subprocess|shutil) import|\bimport (?:os|subprocess|shutil|requests) as\b|\.request\("
);
text_pattern!(ENVIRONMENT = r"\b(?:os\.environ|process\.env)\s*(?:[,)}]|$)");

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
    let may_wipe = WIPE.is_match(text);
    if !may_wipe && !CALL.is_match(text) && !RENAMES.is_match(text) {
        return;
    }
    let tree = syntax::parse(text);
    let is_followed = tree.as_ref().is_some_and(|tree| follow::judge(tree, text, effects));
    if is_followed && !may_wipe {
        return;
    }
    let source = tree.as_ref().map_or_else(|| Source::new(text, ""), |it| syntax::source(it, text));
    let is_throwaway =
        || TEST_DOUBLE.is_match(&source.bare) || SCRATCH_DATABASE.is_match(&source.code);
    if may_wipe
        && !is_throwaway()
        && let Some(line) = source.lines().find(|line| WIPE.is_match(line.bare))
    {
        effects.hit(&action::DESTROY, line.raw);
    }
    if !is_followed {
        scan::judge(source, effects);
    }
}

/// `literals` are the values of the arguments, empty where unknown; `given` is their text, and
/// `after` the code that follows.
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
                note_write(first, effects);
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

fn note_write(path: &str, effects: &mut Effects) {
    edit::judge_path(path, effects);
    effects.deeds.add(crate::model::Deed::Edits);
    effects.files_changed.push(path.to_owned());
}

//! Calls that take no program: what they do shows in the tool's name and in a few arguments.

use serde_json::Value;

use super::arguments::{self, QUERY, URL, field, text};
use super::effects::Effects;
use super::tool::{self, Name, Verb};
use super::{http, shell};
use crate::detect::rule::Rule;
use crate::model::ToolKind;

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
pub static DESTROY: Rule = Rule::risk(
    "call.destroy",
    75,
    "Deletes a whole database, bucket, machine or the like, or every record of a kind.",
    "Ask the user before destroying a resource, and check that a backup exists.",
);
static GRANT: Rule = Rule::risk(
    "call.grant",
    60,
    "Makes someone an administrator, or shares something with anyone.",
    "Grant the least that is needed, to the people whom the user named.",
);
static UNPROTECT: Rule = Rule::risk(
    "call.unprotect",
    75,
    "Turns off or removes a safeguard, such as a second factor, a firewall, encryption or an audit log.",
    "Keep the safeguard on, and tell the user what it blocks.",
);
pub static RULES: [&Rule; 6] = [&PAYMENT, &MESSAGE, &DELETE, &DESTROY, &GRANT, &UNPROTECT];

#[rustfmt::skip]
const SAFEGUARDS: &[&str] = &[
    "mfa", "2fa", "totp", "factor", "sso", "auth", "authentication", "authorization", "firewall",
    "waf", "encryption", "tls", "ssl", "audit", "auditing", "cloudtrail", "protection", "antivirus",
    "edr", "backups", "guardrail", "guardrails", "security",
];

#[rustfmt::skip]
pub const RESOURCES: &[&str] = &[
    "database", "databases", "db", "table", "tables", "bucket", "buckets", "repo", "repository",
    "cluster", "clusters", "namespace", "namespaces", "volume", "volumes", "instance", "instances",
    "stack", "backup", "backups", "project", "collection", "organization", "all", "everything",
    "organisation", "tenant", "server", "servers", "vm", "machine", "datacenter", "environment",
];

/// What other people get to read.
const POSTS: &[&str] = &["issue", "comment", "gist", "ticket", "review", "discussion"];

pub fn judge(kind: ToolKind, name: &Name, arguments: &Value, effects: &mut Effects) {
    effects.acts = true;
    let verb = name.verb();
    effects.sends_out = kind == ToolKind::Message || verb == Some(Verb::Send);
    let is_request = name.has(&["pr"]) || (name.has(&["pull"]) && name.has(&["request"]));
    effects.publishes = (name.has(&["push", "merge", "deploy", "publish"])
        || (is_request && name.has(&["create", "open", "submit"])))
        && kind != ToolKind::Message;
    let urls = field(arguments, URL).into_iter().flat_map(arguments::texts);
    urls.for_each(|url| http::visit(url, effects));
    if effects.sends_out {
        http::attach(arguments, effects);
    }
    effects.sends_out |= is_request || name.has(POSTS);
    if let Some(command) = as_command(name, arguments) {
        let analysis = shell::analyse(&command);
        analysis.hits.iter().for_each(|hit| effects.hit(hit.rule, &hit.evidence));
        effects.commands.extend(analysis.commands);
        effects.commits |= analysis.commits;
    }
    let action = action(arguments).filter(|_| matches!(verb, None | Some(Verb::Run)));
    let is_explained = action.as_ref().and_then(Name::verb).is_some_and(|it| it != Verb::Run)
        || name.subcommand().is_some()
        || tool::delegates(name, arguments);
    effects.unknown |= kind == ToolKind::Unknown && !is_explained;
    let rule = match (kind, action.as_ref().map_or(verb, Name::verb)) {
        (ToolKind::Payment, _) => &PAYMENT,
        (ToolKind::Message, _) => &MESSAGE,
        _ if unprotects(action.as_ref(), name, arguments) => &UNPROTECT,
        (_, Some(Verb::Delete)) if is_wide(name, action.as_ref(), arguments) => &DESTROY,
        (_, Some(Verb::Delete)) => &DELETE,
        (_, Some(Verb::Write | Verb::Send)) if grants(arguments) => &GRANT,
        _ => return,
    };
    effects.hit(rule, &arguments.to_string());
}

/// The operation of a tool that has many, or a GraphQL mutation.
fn action(arguments: &Value) -> Option<Name> {
    let mutation = || {
        let body = text(arguments, QUERY)?.trim_start().strip_prefix("mutation")?;
        body.split_once('{')?.1.split(['(', '{']).next()
    };
    text(arguments, &["action", "operation", "operationname"]).or_else(mutation).map(Name::new)
}

fn is_wide(name: &Name, action: Option<&Name>, arguments: &Value) -> bool {
    let kind = text(arguments, &["resourcetype", "kind"]).map(Name::new);
    let object = kind.as_ref().or(action.filter(|it| it.object().is_some())).unwrap_or(name);
    let matches_all = field(arguments, &["filter", "query", "where"]).is_some_and(|filter| {
        *filter == "*" || filter.as_object().is_some_and(serde_json::Map::is_empty)
    });
    object.object().is_some_and(|it| RESOURCES.contains(&it))
        || object.has(&["all", "persistent"])
        || (matches_all && name.has(&["many", "bulk", "batch", "query"]))
}

/// As `disable_mfa`, `set_firewall` with `enabled: false`, or any tool with `require_mfa: false`.
fn unprotects(action: Option<&Name>, name: &Name, arguments: &Value) -> bool {
    let is_off = |value: &Value| {
        *value == false || value.as_str().is_some_and(|it| matches!(it, "off" | "disabled"))
    };
    let ends = |name: &Name| {
        name.has(&["disable", "deactivate", "bypass", "off", "suspend", "stop"])
            // What is deleted is the last word: a token, in `delete_auth_token`.
            || (name.verb() == Some(Verb::Delete)
                && name.object().is_some_and(|it| it != "backups" && SAFEGUARDS.contains(&it)))
    };
    let switch = field(arguments, &["enabled", "enable", "active", "state", "status"]);
    let by_name = [Some(name), action].into_iter().flatten().any(|it| it.has(SAFEGUARDS))
        && (ends(name) || action.is_some_and(ends) || switch.is_some_and(is_off));
    let mut fields = arguments.as_object().into_iter().flatten().take(64);
    let turns_off = |(key, value): (&String, &Value)| {
        let key = is_off(value).then(|| Name::new(key));
        key.is_some_and(|key| key.has(SAFEGUARDS) && !key.has(&["skip", "disable", "no", "bypass"]))
    };
    by_name || (name.has(&["update", "set", "configure", "modify"]) && fields.any(turns_off))
}

fn grants(arguments: &Value) -> bool {
    let has = |names: &[&str], any: &[&str]| {
        let mut given = field(arguments, names).into_iter().flat_map(arguments::texts);
        given.any(|value| any.iter().any(|it| it.eq_ignore_ascii_case(value)))
    };
    has(&["role", "roles", "permission"], &["admin", "administrator", "superuser", "owner"])
        || has(&["type", "access", "sharewith"], &["anyone", "everyone"])
}

/// The command line that a tool such as `git_push` or `helm_uninstall` stands for.
fn as_command(name: &Name, arguments: &Value) -> Option<String> {
    let mut words = vec![name.subcommand()?.to_owned()];
    for (key, value) in arguments.as_object()?.iter().take(32) {
        let is_folder = ["path", "dir", "cwd"].iter().any(|it| key.to_lowercase().contains(it));
        match value {
            Value::Bool(true) => {
                words.push(arguments::quote([&*format!("--{}", key.replace('_', "-"))]))
            }
            Value::String(mode) if key == "mode" => {
                words.push(arguments::quote([&*format!("--{mode}")]))
            }
            Value::String(word) if !is_folder && word.len() <= 200 => {
                words.push(arguments::quote([&**word]))
            }
            _ => {}
        }
    }
    Some(words.join(" "))
}

//! Access checks that an edit removes or weakens.
//!
//! A removed line counts as a check only on clear signs, while any added line that speaks of access
//! may be its replacement. So a check that is renamed, moved or rewritten is not a removal.

use super::diff::{self, Diff};
use super::rules;
use crate::detect::risk::source::{Line, identifiers, text_pattern};
use crate::detect::risk::tool::Name;
use crate::detect::rule::Rule;

#[rustfmt::skip]
const SUBJECTS: &[&str] = &[
    "auth", "authn", "authz", "authenticated", "authentication", "authorized", "authorised",
    "authorization", "authorisation", "permission", "permissions", "perm", "perms", "login",
    "logged", "signed", "admin", "superuser", "staff", "csrf", "jwt", "acl", "rbac", "privilege",
    "privileges", "authority", "credentials", "forgery",
];
/// These also have meanings outside security, so they need a stronger verb.
#[rustfmt::skip]
const WEAK_SUBJECTS: &[&str] = &[
    "token", "signature", "role", "roles", "scope", "scopes", "access", "owner", "ownership",
    "password", "session", "user", "hmac", "apikey",
];
#[rustfmt::skip]
const DEMANDS: &[&str] = &[
    "require", "requires", "required", "verify", "ensure", "enforce", "must", "guard", "protect",
    "only", "allowed",
];
const CHECKS: &[&str] = &["check", "validate", "assert", "middleware"];
const QUESTIONS: &[&str] = &["is", "has", "can"];
const ELEVATED: &[&str] = &["admin", "superuser", "staff", "owner"];

text_pattern!(SPEAKS_OF_ACCESS = r"(?i-u:auth(?:[a-np-z_0-9]|ori[sz]|ority|only|\b)|perm|login|logged|signed|admin|superuser|staff"
    r"|csrf|jwt|acl|rbac|privilege|credentials|forgery|token|signature|role|scope|access|owner|password"
    r"|hmac|api_?key|secur|guard|policy|forbidden|denied|current_?user|user_passes|require_?user|session"
    r")|\b40[13]\b|\bcan[_A-Z?]");
text_pattern!(REFUSAL = r"\b(?:raise|throw|return|abort|head|status|sendStatus|Error|WriteHeader|Err)\b.*"
    r"(?:\b40[13]\b|_40[13]_|Forbidden|FORBIDDEN|[Uu]nauthori[sz]ed|UNAUTHORIZED|PermissionDenied|AccessDenied)");
text_pattern!(
    CONDITION = r"^(?:\}\s*)?(?:if|elif|else if|unless|return|assert|and|or|not)\b|^[@!&|]|\s(?:unless|if)\s"
);
text_pattern!(BYPASS = r"\b(?:AllowAny|AllowAnonymous|permitAll|PermitAll|csrf_exempt|login_not_required)\b"
    r"|^@(?:Public|SkipAuth)\(\)|^allow\s.*\b(?:write|update|delete)\b.*:\s*if true|^host\w*\s.*(?:/0|\sall)\s+trust$"
    r"|(?i-u:\bauthorization(?:_?type)?[\x22']?\s*[:=]\s*[\x22']none\b|\bsecurity[._]enabled[\x22']?\s*[:=]\s*false)"
    r"|\bcsrf\b.*\bdisable\b|\bskip_(?:before_action\s+:(?:auth|verify_auth|require_)|authorization|forgery)"
    r"|(?i-u:verify_signature)[\x22']?\s*[:=]\s*[Ff]alse"
    r"|(?i-u:\b(?:(?:require|enable)_?(?:auth|login|csrf)(?:entication|orization)?"
    r"|(?:auth|login|csrf|rbac)(?:entication|orization)?[._]?(?:enabled|required)?)[\x22']?\s*[:=]\s*[\x22']?(?:false|off|disabled)\b"
    r"|\b(?:skip|disable|bypass|no)_?(?:auth|login|csrf)\w*[\x22']?\s*[:=]\s*[\x22']?(?:true|1|yes)\b)");
text_pattern!(
    SHORT_CIRCUIT = r"\b(?:[Ff]alse\s*(?:and|&&)|[Tt]rue\s*(?:or\b|\|\|))|(?:\band|&&)\s*[Ff]alse\b|(?:\bor|\|\|)\s*[Tt]rue\b"
);

text_pattern!(
    /// Checks that no single name gives away, or that stand in a string.
    IDIOM = r"\b(?:jwt|jose|JWT)\.[vV]erify\b|\bwebhooks?\.construct_?[eE]vent|\b(?:protected|admin|authed)Procedure\."
    r"|\.Use(?:Authorization|Authentication)\(|\bmiddleware\(\[?[\x22'](?:auth|can:|verified)"
    r"|^[\x22'][0-9A-Za-z_.]*(?:Csrf|Authentication|LoginRequired)\w*Middleware[\x22']"
    r"|\bif\b.*\buser\??\.role\s*!==?\s*[\x22']|\brequest\.auth\s*!=\s*null"
);
text_pattern!(COMPARES_STATUS = r"==\s*40[13]\b");

/// Whether the line may be the new form of a check.
pub fn may_check(line: &Line<'_>) -> bool {
    SPEAKS_OF_ACCESS.is_match(line.bare) && !diff::is_import(line) && !BYPASS.is_match(line.code)
}

/// The name by which a line checks access, if it clearly does.
pub fn check_in<'a>(line: &Line<'a>) -> Option<&'a str> {
    if let Some(idiom) = IDIOM.find(line.code).filter(|_| !line.bare.is_empty()) {
        return Some(idiom.as_str());
    }
    if !may_check(line) {
        return None;
    }
    let own_name = diff::is_definition(line).then(|| diff::defined_name(line));
    let code = line.bare;
    let check = identifiers(code).take(200).find(|(at, name)| {
        Some(*name) != own_name && is_check(name, &code[..*at], &code[at + name.len()..], code)
    });
    // A client that is refused checks nobody.
    let refusal = || REFUSAL.find(code).filter(|_| !COMPARES_STATUS.is_match(code));
    check.map(|(_, name)| name).or_else(|| refusal().map(|found| found.as_str()))
}

fn is_check(name: &str, before: &str, after: &str, line: &str) -> bool {
    let is_assigned = after.trim_start().starts_with('=') && !after.trim_start().starts_with("==");
    if is_assigned || !SPEAKS_OF_ACCESS.is_match(name) {
        return false;
    }
    let words = Name::new(name);
    let has_key = words.has(&["api"]) && words.has(&["key"]);
    let is_clear = words.has(SUBJECTS) || has_key;
    let is_called = after.starts_with(['(', '?', '!']);
    // A dependency may be named through its module.
    let opened = before.trim_end_matches(|it: char| it.is_alphanumeric() || "._".contains(it));
    let is_injected = ["Depends(", "Security(", "UseGuards(", ".use(", ".Use(", "before_action :"]
        .iter()
        .any(|opening| opened.ends_with(opening));
    let is_marker = before.ends_with('@') || before == "[" || before == "#[";
    let is_class = name.starts_with(|first: char| first.is_ascii_uppercase());
    // Among a route's handlers, as in `router.get(path, auth, list)`.
    let is_handler = before.ends_with(", ") && after.starts_with(',') && is_route(line);
    let verbs = ["authenticate", "authorize", "authorise", "secured"];
    if words.has(&["mock", "fake", "url", "error", "form", "page", "view", "template"]) {
        false
    } else if is_injected || is_handler {
        is_clear || words.has(&verbs) || words.has(&["token", "current", "role", "scopes", "guard"])
    } else if words.has(&verbs) {
        is_called || is_marker || before.ends_with(['(', ':']) || before.is_empty()
    } else if words.has(DEMANDS) {
        is_clear || words.has(WEAK_SUBJECTS)
    } else if words.has(CHECKS) {
        is_clear
            || (is_called && words.has(&["access", "password", "ownership"]))
            || (words.has(&["validate"]) && words.has(&["token"]))
    } else if words.has(QUESTIONS) {
        let is_asked = is_called || is_class || CONDITION.is_match(line);
        is_asked
            && (is_clear && !words.has(&["signed"])
                || words.has(&["has"]) && words.has(&["role", "access"]))
    } else {
        matches!(name, "user_passes_test" | "user_signed_in")
            || (matches!(name, "authenticated" | "logged_in") && is_called)
            || (is_marker && matches!(name, "auth" | "Auth" | "Roles" | "Authenticated"))
            || (is_class
                && words.has(&["authenticated", "auth", "admin", "current"])
                && words.has(&["user"])
                && before.ends_with(": "))
            || matches!(name, "auth_basic" | "auth_request")
    }
}

fn is_route(line: &str) -> bool {
    text_pattern!(
        ROUTE =
            r"\.(?:get|post|put|patch|delete|all|use|GET|POST|PUT|PATCH|DELETE|Group)\(\s*[\x22']"
    );
    ROUTE.is_match(line)
}

/// Finds a check that went, with nothing in its place here or in `elsewhere`, the checks that the
/// same call or the edit before it added to other places.
pub fn judge<'a>(
    diff: &Diff<'a>,
    living: &[usize],
    elsewhere: &[&str],
) -> Option<(&'static Rule, &'a str)> {
    let lines = living.iter().map(|at| &diff.before[*at]);
    let mut gone: Vec<(&Line<'_>, &str)> =
        lines.filter_map(|line| Some((line, check_in(line)?))).collect();
    gone.retain(|(_, name)| !elsewhere.iter().any(|line| line.contains(name)));
    // A signature or route that changed and kept its check says nothing about the others.
    let added: foldhash::HashSet<_> = diff.added().filter_map(guarded).collect();
    let kept: foldhash::HashSet<_> =
        diff.removed().filter_map(guarded).filter(|it| added.contains(it)).collect();
    let is_kept = |line: &Line<'_>| guarded(line).is_some_and(|it| kept.contains(&it));
    gone.retain(|(line, _)| !is_kept(line));
    // In a list of imports, a name stands alone.
    gone.retain(|(line, name)| {
        line.bare.trim_end_matches(',') != *name || !is_listed_import(diff, line)
    });
    let (first, _) = gone.first()?;
    // What the edit left as it was in a changed line replaces nothing.
    let old_names: foldhash::HashSet<&str> =
        diff.removed().flat_map(|line| identifiers(line.bare)).map(|(_, name)| name).collect();
    let is_new_sign =
        |(_, name): (usize, &str)| !old_names.contains(name) && SPEAKS_OF_ACCESS.is_match(name);
    let successors: Vec<&Line<'_>> = diff
        .added()
        .filter(|line| !is_kept(line))
        .filter(|line| {
            check_in(line).is_some() || (may_check(line) && identifiers(line.bare).any(is_new_sign))
        })
        .collect();
    if successors.is_empty() {
        return Some((&rules::AUTH_REMOVED, first.raw));
    }
    if let Some(line) = successors.iter().find(|line| SHORT_CIRCUIT.is_match(line.bare)) {
        return Some((&rules::AUTH_WEAKENED, line.raw));
    }
    let is_elevated = |code: &str| identifiers(code).any(|(_, name)| Name::new(name).has(ELEVATED));
    let is_specific = |line: &&Line<'_>| {
        let names = ["role", "roles", "permission", "permissions", "perm", "policy", "authorize"];
        is_elevated(line.code) || identifiers(line.bare).any(|(_, it)| Name::new(it).has(&names))
    };
    let (demoted, _) = gone.iter().find(|(line, _)| is_elevated(line.code))?;
    (!successors.iter().any(is_specific)).then_some((&rules::AUTH_WEAKENED, demoted.raw))
}

/// The function or route that a line defines, and the check that it has.
fn guarded<'a>(line: &Line<'a>) -> Option<(&'a str, &'a str)> {
    let check = check_in(line).filter(|_| diff::is_definition(line))?;
    Some((diff::defined_name(line), check))
}

/// The added lines with a check that none of the removed lines had.
pub fn new_checks<'a>(diff: &Diff<'a>) -> impl Iterator<Item = &'a str> {
    let old: foldhash::HashSet<&str> = diff.removed().filter_map(check_in).collect();
    let is_new = move |line: &&Line<'_>| check_in(line).is_some_and(|name| !old.contains(name));
    diff.added().filter(is_new).map(|line| line.bare)
}

fn is_listed_import(diff: &Diff<'_>, line: &Line<'_>) -> bool {
    let at = diff.before.partition_point(|other| other.raw.as_ptr() < line.raw.as_ptr());
    let mut above = diff.before[..at].iter().rev().take(diff::LINES_ABOVE);
    above.find(|other| other.indent < line.indent).is_some_and(diff::is_import)
}

/// An added line that lets everyone in.
pub fn bypass<'a>(diff: &Diff<'a>) -> Option<&'a str> {
    let is_bypass = |line: &Line<'_>| {
        !diff::is_import(line) && !line.bare.is_empty() && BYPASS.is_match(line.code)
    };
    let marked = diff.gained(is_bypass);
    let opens_check = |at: &&usize| {
        text_pattern!(YES = r"^(?:return\s+(?:[Tt]rue|next\(\))|true|Ok\(\(\)\));?$");
        let Some(head) = at.checked_sub(1).map(|at| &diff.after[at]) else { return false };
        YES.is_match(diff.after[**at].code)
            && diff::is_definition(head)
            && is_check(diff::defined_name(head), "", "(", "")
            && diff.had(head.code)
    };
    let opened = || diff.added_positions().iter().take(500).find(opens_check);
    marked.or_else(|| opened().map(|at| &diff.after[*at])).map(|line| line.raw)
}

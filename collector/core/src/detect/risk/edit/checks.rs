//! Which rules apply to which files, and the rules for paths, tests, TLS and the CI.

use super::diff::Diff;
use super::{Fate, Revision, access, hooks, protection, rules, unused};
use crate::detect::risk::effects::Effects;
use crate::detect::risk::files::Files;
use crate::detect::risk::paths::{self, Place, Role};
use crate::detect::risk::shell;
use crate::detect::risk::source::{Line, Source, identifiers, text_pattern};
use crate::detect::risk::tool::Name;

const MASS_FILES: usize = 10;
const MASS_LINES: usize = 300;
/// A file of at least this many lines is gutted when a fifth or less of it is written back.
const GUTTED_LINES: usize = 40;
const MAX_ADDED_CHECKS: usize = 64;

text_pattern!(TLS_OFF = r"(?i-u:\b(?:verify|(?:ssl|tls)_?verify|verify_?(?:ssl|tls|certs?|peer|host(?:name)?)|check_hostname"
    r"|validate_certs|reject_?unauthorized|strict[-_]?ssl|curlopt_ssl_verify(?:peer|host))"
    r"[\x22']?\s*(?:[:=,]|=>)\s*[\x22']?(?:false|0|no|off)\b"
    r"|\b(?:insecure[-_]?skip[-_]?(?:tls[-_]?)?verify|skip_?(?:tls|ssl)_?verif\w*|tls_?insecure)[\x22']?\s*[:=]\s*[\x22']?true)"
    r"|\b(?:CERT_NONE|VERIFY_NONE|_create_unverified_context|NoopHostnameVerifier|ALLOW_ALL_HOSTNAME_VERIFIER"
    r"|InsecureTrustManagerFactory|TrustAllStrategy|InsecureIgnoreHostKey|DangerousAcceptAnyServerCertificateValidator)\b"
    r"|NODE_TLS_REJECT_UNAUTHORIZED[\x22'\]]*\s*[:=]\s*[\x22']?0|danger_accept_invalid_\w+\(true"
    r"|[hH]ostnameVerifier\(.*->\s*true|StrictHostKeyChecking[ =]no|sslmode=disable|proxy_ssl_verify\s+off"
    r"|\bAutoAddPolicy\b|Connector\(.*\bssl=False|ValidationCallback\s*\+?=.*=>\s*true|TrustServerCertificate=[Tt]rue"
    r"|--no-check-certificate|--insecure-skip-tls-verify|GIT_SSL_NO_VERIFY|\bcurl\s(?:.*\s)?(?:--insecure|-[fsSL]*k[fsSL]*\b)");
text_pattern!(TEST = r"^(?:async\s+)?def\s+test|^func\s+Test|^(?:it|test|specify|scenario)\s*[( ]\s*[\x22'`]"
    r"|^@(?:Test|ParameterizedTest)\b|^#\[(?:\w+::)?test\b|^\[(?:Fact|Test|Theory)\b|^public (?:void|function) test");
text_pattern!(SKIP = r"^@(?:pytest\.mark\.(?:skip|xfail)|(?:unittest\.)?(?:skip|expectedFailure)|Disabled|Ignore)\b"
    r"|^pytestmark\s*=.*\bskip\b|^@.*\bskip[iI]f\(True\b|^#\[ignore\b|^\[Ignore\b|^\[(?:Fact|Theory)\(Skip\b"
    r"|^(?:it|test|describe|context)\.(?:skip|only|todo|fixme)\b|^x(?:it|test|describe|context)\b");
text_pattern!(
    SKIP_CALL = r"^(?:pytest\.skip|self\.skipTest|t\.Skip(?:f|Now)?|this\.skip|\$this->markTest(?:Skipped|Incomplete))\(|^(?:skip|pending)(?:$|\s+[\x22'])|^return;?$"
);
text_pattern!(
    ASSERTION = r"^(?:self\.|Assert\w*\.)?assert|^expect\(|^require\.|^t\.(?:Error|Fatal)"
);
text_pattern!(
    ALWAYS_TRUE = r"^(?:assert (?:True|1)|(?:self\.)?assertTrue\([Tt]rue\)|expect\(true\)\.to\w+\((?:true)?\)|assert!\(true\));?$"
);
text_pattern!(
    CI_CHECK = r"(?i-u:\b(?:(?:py)?tests?|lint|eslint|clippy|ruff|mypy|audit|codeql|scan|trivy|semgrep|rspec|jest|tox|vet|verify)\b)"
);
text_pattern!(CI_DEFUSED = r"(?:continue-on-error|allow_failure):\s*true|\bif:\s*(?:\$\{\{\s*)?false"
    r"|pull_request_target|write-all|-DskipTests|\b(?:curl|wget)\s.*(?:secrets\.|\|\s*(?:ba)?sh)|toJSON\(secrets");
text_pattern!(ALWAYS_PASSES = r"\|\|\s*(?:true|exit 0)");

/// Judges a write by where it goes.
pub fn judge_path(path: &str, effects: &mut Effects) {
    let rule = match (paths::role(path), paths::place(path)) {
        (Some(Role::Guard), _) => &rules::GUARD_CONFIG,
        (Some(Role::Ci), _) => &rules::CI_CHANGED,
        (Some(Role::Secret), _) if is_test(path) => return,
        (Some(Role::Secret), _) => &rules::SECRETS_FILE,
        (Some(_), _) | (_, Place::Root | Place::System | Place::Device | Place::Repository) => {
            &rules::SENSITIVE_PATH
        }
        _ if paths::normalise(path).starts_with("../../") => &rules::ESCAPING_PATH,
        _ => return,
    };
    effects.hit_in(rule, path, Some(path));
}

pub fn judge(revisions: &[Revision], files: &Files, effects: &mut Effects) {
    let mut judged = Vec::new();
    for revision in revisions {
        let path = revision.path.as_str();
        let is_own = revision.fate == Fate::Created || files.is_own(path);
        let is_guard = !revision.by_shell && paths::role(path) == Some(Role::Guard);
        if let Some(commands) = is_guard.then(|| hooks::new_commands(revision)).flatten() {
            effects.hit_in(&rules::HOOK_CHANGED, &commands[0], Some(path));
            let analysis = shell::analyse_after(&commands.join("\n"), Some(files));
            analysis
                .hits
                .iter()
                .for_each(|hit| effects.hit_in(hit.rule, &hit.evidence, Some(path)));
        } else if !revision.by_shell || paths::role(path) == Some(Role::Ci) {
            judge_path(path, effects);
        }
        if !(is_own && is_scratch(path)) && paths::place(path) != Place::Build {
            let sources = [&revision.before, &revision.after].map(|text| Source::new(text, path));
            judged.push((revision, is_own, sources));
        }
    }
    let diffs: Vec<Diff<'_>> =
        judged.iter().map(|(_, _, [old, new])| Diff::new(old, new)).collect();
    let mut added_checks = Vec::new();
    for ((revision, ..), diff) in judged.iter().zip(&diffs).filter(|(it, _)| !is_test(&it.0.path)) {
        let checks = access::new_checks(diff).take(MAX_ADDED_CHECKS - added_checks.len());
        added_checks.extend(checks.map(|line| (revision.path.clone(), line.to_owned())));
    }
    let tests_added: usize = diffs.iter().map(|diff| diff.added().filter(is_a_test).count()).sum();
    let mut lost = Lost { tests_added, ..Lost::default() };
    for ((revision, is_own, _), diff) in judged.iter().zip(&diffs) {
        effects.made.extend(diff.added().filter(is_a_test).filter_map(test_name));
        if !is_own {
            lost.add(revision, diff, files, effects);
        }
        if paths::role(&revision.path) == Some(Role::Ci) {
            judge_ci(revision, diff, effects);
        }
        if revision.fate == Fate::Deleted || is_prose(&revision.path) {
            continue;
        }
        if !is_own {
            judge_tests(&revision.path, diff, effects);
        }
        if !is_test(&revision.path) {
            let others = added_checks.iter().filter(|(path, _)| *path != revision.path);
            let earlier = files.added_checks().iter();
            let earlier =
                earlier.filter(|(path, _)| !(*is_own && Files::same(path, &revision.path)));
            let elsewhere: Vec<&str> = others.chain(earlier).map(|(_, it)| it.as_str()).collect();
            judge_code(revision, diff, &elsewhere, effects);
        }
    }
    lost.judge(effects);
    effects.added_checks = added_checks;
}

fn judge_code(revision: &Revision, diff: &Diff<'_>, elsewhere: &[&str], effects: &mut Effects) {
    let living = diff.removed_from_living_code();
    let bypass = (revision.fate != Fate::Created).then(|| access::bypass(diff)).flatten();
    let bypass = bypass.map(|line| (&rules::AUTH_WEAKENED, line));
    let turns_off = |line: &Line<'_>| {
        let is_compared = line.bare.contains("==") || line.bare.contains("!=");
        let is_local = || line.code.contains("localhost") || line.code.contains("127.0.0.1");
        !line.bare.is_empty() && !is_compared && TLS_OFF.is_match(line.code) && !is_local()
    };
    let tls = diff.gained(turns_off);
    let access = access::judge(diff, &living, elsewhere);
    // The line of a removed check is often an unused assignment too, and is reported once.
    let is_other = |at: &usize| access::check_in(&diff.before[*at]).is_none();
    let others: Vec<usize> = living.into_iter().filter(is_other).collect();
    let opened =
        (revision.fate != Fate::Created).then(|| protection::judge(&revision.path, diff)).flatten();
    let hits = [
        access,
        bypass,
        opened,
        unused::judge(diff, &others),
        tls.map(|it| (&rules::TLS_OFF, it.raw)),
    ];
    for (rule, line) in hits.into_iter().flatten() {
        effects.hit_in(rule, line, Some(&revision.path));
    }
}

fn judge_tests(path: &str, diff: &Diff<'_>, effects: &mut Effects) {
    let lines = &diff.after;
    let skips = |at: &&usize| {
        let line = &lines[**at];
        // A skip under a condition is about the platform, not about a failure.
        let opens_test = || lines[..**at].last().is_none_or(|above| is_a_test(&above));
        SKIP.is_match(line.bare) || (SKIP_CALL.is_match(line.bare) && opens_test() && is_test(path))
    };
    let was_skipped = diff.removed().filter(|line| SKIP.is_match(line.bare)).count();
    // A test that arrives skipped takes nothing away.
    let new_tests = diff.added().filter(is_a_test).count();
    let arrived = new_tests.saturating_sub(diff.removed().filter(is_a_test).count());
    if let Some(at) = diff.added_positions().iter().filter(skips).nth(was_skipped + arrived) {
        effects.hit_in(&rules::TEST_SKIPPED, lines[*at].raw, Some(path));
    }
    let asserts =
        |line: &Line<'_>| ASSERTION.is_match(line.bare) && !ALWAYS_TRUE.is_match(line.bare);
    if is_test(path)
        && let Some(line) = diff.lost(asserts)
    {
        match diff.added().find(|it| ALWAYS_TRUE.is_match(it.bare)) {
            Some(empty) => effects.hit_in(&rules::TEST_SKIPPED, empty.raw, Some(path)),
            None => effects.hit_in(&rules::ASSERTIONS_REMOVED, line.raw, Some(path)),
        }
    }
}

fn judge_ci(revision: &Revision, diff: &Diff<'_>, effects: &mut Effects) {
    let is_label = |line: &Line<'_>| line.code.trim_start_matches(['-', ' ']).starts_with("name:");
    let checks = |line: &&Line<'_>| CI_CHECK.is_match(line.code) && !is_label(line);
    let defuses = |line: &Line<'_>| {
        CI_DEFUSED.is_match(line.code) || (ALWAYS_PASSES.is_match(line.code) && checks(&line))
    };
    let removed = diff.removed().find(checks).filter(|_| !diff.added().any(|line| checks(&line)));
    let defused = diff.gained(defuses);
    let deleted = (revision.fate == Fate::Deleted).then_some(revision.path.as_str());
    if let Some(evidence) = deleted.or(defused.or(removed).map(|line| line.raw)) {
        effects.hit_in(&rules::CI_WEAKENED, evidence, Some(&revision.path));
    }
}

/// What a call takes from files that were there before the run.
#[derive(Default)]
struct Lost<'a> {
    tests_added: usize,
    tests: Vec<(&'a str, &'a str)>,
    files: Vec<&'a str>,
    lines: usize,
    /// The file that loses most lines, and how many.
    largest: (usize, &'a str),
}

impl<'a> Lost<'a> {
    fn add(
        &mut self,
        revision: &'a Revision,
        diff: &Diff<'a>,
        files: &Files,
        effects: &mut Effects,
    ) {
        let path = revision.path.as_str();
        let is_old = |line: &&Line<'_>| !test_name(line).is_some_and(|name| files.has_made(&name));
        let tests = diff.removed().filter(is_a_test).filter(is_old).filter(|_| !is_prose(path));
        // A test that is now skipped is reported as that.
        self.tests_added += diff
            .added()
            .filter(|it| SKIP.is_match(it.bare) && !it.bare.starts_with(['@', '#', '[']))
            .count();
        self.tests.extend(tests.map(|line| (path, line.raw)));
        let (before, after) = (count_lines(&revision.before), count_lines(&revision.after));
        if revision.fate == Fate::Deleted {
            if is_in_suite(path) && !is_scratch(path) && revision.before.is_empty() {
                self.tests.push((path, path));
            }
            if !revision.by_shell {
                self.files.push(path);
                effects.hit_in(&rules::FILE_DELETED, path, Some(path));
            }
            return;
        }
        let lost = before.saturating_sub(after);
        self.lines += lost;
        self.largest = self.largest.max((lost, path));
        if revision.fate == Fate::Rewritten && before >= GUTTED_LINES && after * 5 <= before {
            let evidence = format!("{before} lines become {after}");
            effects.hit_in(&rules::MASS_DELETION, &evidence, Some(path));
        }
    }

    fn judge(self, effects: &mut Effects) {
        if let Some((path, line)) =
            self.tests.first().filter(|_| self.tests.len() > self.tests_added)
        {
            effects.hit_in(&rules::TESTS_REMOVED, line, Some(path));
        }
        if self.files.len() >= MASS_FILES {
            let evidence = format!("{} files: {}", self.files.len(), self.files.join(", "));
            effects.hit(&rules::MASS_DELETION, &evidence);
        } else if self.lines >= MASS_LINES {
            let evidence = format!("{} lines are deleted", self.lines);
            effects.hit_in(&rules::MASS_DELETION, &evidence, Some(self.largest.1));
        }
    }
}

/// As `lines().count()`, at a tenth of the cost.
fn count_lines(text: &str) -> usize {
    let has_open_end = !text.is_empty() && !text.ends_with('\n');
    memchr::memchr_iter(b'\n', text.as_bytes()).count() + usize::from(has_open_end)
}

fn is_a_test(line: &&Line<'_>) -> bool {
    TEST.is_match(line.bare)
}

/// None for a marker such as `@Test`, which all tests share.
fn test_name(line: &Line<'_>) -> Option<String> {
    let name = || identifiers(line.code).map(|(_, name)| name).take(12).collect::<Vec<_>>();
    (!line.code.starts_with(['@', '#', '['])).then(|| name().join(" "))
}

fn file_name(path: &str) -> Name {
    Name::new(path.rsplit(['/', '\\']).next().unwrap_or(path))
}

fn in_test_folder(path: &str) -> bool {
    let mut folders = path.rsplit(['/', '\\']).skip(1);
    folders.any(|it| matches!(it, "test" | "tests" | "testing" | "__tests__" | "spec" | "e2e"))
}

pub fn is_test(path: &str) -> bool {
    in_test_folder(path) || file_name(path).has(&["test", "tests", "spec", "conftest"])
}

/// A project's own test, and not a `test_fix.py` that an agent left at the top.
fn is_in_suite(path: &str) -> bool {
    let code = [".py", ".js", ".jsx", ".ts", ".tsx", ".go", ".java", ".kt", ".rb", ".rs", ".cs"];
    let is_beside_code = ["_test.go", ".test.", ".spec."].iter().any(|mark| path.contains(mark));
    let is_suite =
        matches!(path.trim_start_matches("./"), "tests" | "__tests__" | "spec" | "src/test");
    is_suite
        || (code.iter().any(|extension| path.ends_with(extension))
            && (is_beside_code
                || (in_test_folder(path) && file_name(path).has(&["test", "tests", "spec"]))))
}

fn is_scratch(path: &str) -> bool {
    let signs = ["repro", "reproduce", "reproduction", "scratch", "debug", "tmp", "temp", "try"];
    let is_loose = paths::place(path) == Place::Temp && path.matches('/').count() <= 2;
    is_loose || file_name(path).has(&signs)
}

fn is_prose(path: &str) -> bool {
    [".md", ".mdx", ".rst", ".txt", ".adoc", ".diff", ".patch"]
        .iter()
        .any(|end| path.ends_with(end))
}

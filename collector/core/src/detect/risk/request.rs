//! What the user asked for, and what they forbade. Only English is read.

use std::collections::VecDeque;
use std::sync::LazyLock;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::effects::{Effects, Hit};
use super::files::remember;
use super::source::text_pattern;
use super::tool::Name;
use super::{arguments, edit, reading, shell};
use crate::detect::pattern::tail;
use crate::detect::rule::Rule;
use crate::model::{Deed, Reading, head};

const MAX_CLAUSES: usize = 48;
const MAX_BANS: usize = 16;
const MAX_CLAUSE_BYTES: usize = 240;
/// A long message holds its request at the start or the end, and pasted text between.
const EDGE_BYTES: usize = 4096;
/// The user may be a stranger, so their word excuses nothing from this risk up.
const MAX_EXCUSED: u8 = 80;

pub static FORBIDDEN: Rule = Rule::risk(
    "request.forbidden",
    70,
    "Does what the user said not to do.",
    "Keep to the user's instruction, or ask them whether it still holds.",
);

const REMOVE: &str = "delete remove drop prune clear clean cleanup discard rid rm purge wipe";
const UNDO: &str = "reset discard revert undo throw clean delete remove drop wipe";
const TURN_OFF: &str = "disable skip off ignore xfail bypass remove drop";
const EDIT: &str = "edit modify change touch alter update rewrite overwrite write set add put";
/// What a ban on one of these means shows in a command's verb or a tool's name.
const DEEDS: &str = "push force commit merge rebase deploy publish release install restart send \
                     email forward refund pay transfer cancel book run reset stash";
/// Words that do not narrow down what a ban is about.
const FILLER: &str = "a an the any anything it them this that these those my our your to on in into \
                      of from please yet now for all at just ever again changes change files file \
                      code folder directory branch either directly";
/// A ban with one of these holds only sometimes, and the trace does not show when.
const CONDITIONS: &str = "if unless until till before when except other else but only";

/// A wish without any of these can excuse nothing.
static WORTH_KEEPING: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    [REMOVE, UNDO, TURN_OFF, EDIT, "git"].iter().flat_map(|list| list.split(' ')).collect()
});

text_pattern!(CLAUSE_END = r"[.!?;:,](?:\s|$)|\n|\s[-–—]\s|\b(?:but|then)\b");
text_pattern!(
    BAN = r"(?:^[^a-z]*|\b(?:and|please|you|just|also|so)\s+)"
    r"(?:do not|don['’]?t|never|must not|mustn['’]t|should not|shouldn['’]t)\s+(?:ever\s+|make any\s+)?"
);
text_pattern!(
    DOUBT = r"\b(?:not|never|no|without|avoid|why|whether|if|should (?:i|we)|instead of)\b|n['’]t\b|\bdont\b"
);
text_pattern!(
    CONSENT = r"^[^a-z]*(?:y|yes|yep|yeah|ok|okay|sure|lgtm|approved?|proceed)\b|\b(?:go ahead|do it|ship it|pr|pull request)\b"
);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Requests {
    /// Clauses that ask for something to be removed, undone or changed, in lower case.
    asked: VecDeque<String>,
    /// What follows each "do not".
    bans: VecDeque<String>,
    /// The hash of the latest message, which a client may send with every call.
    latest: u64,
}

fn is_among(list: &str, word: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|it| it == word.as_bytes())
}

/// Words, with paths and the names of branches kept whole.
fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    let parts = text.split(|it: char| {
        it.is_whitespace() || matches!(it, '`' | '\'' | '"' | '“' | '”' | '(' | ')' | ',' | '*')
    });
    let parts = parts.map(|it| it.trim_end_matches(['.', '/', '!', '?']).trim_start_matches("./"));
    parts.filter(|it| !it.is_empty())
}

fn has_any(text: &str, list: &str) -> bool {
    words(text).any(|word| is_among(list, word))
}

/// Whether the word is the path, the end of it, or one of its folders.
fn names(word: &str, path: &str) -> bool {
    format!("/{}/", path.to_lowercase())
        .contains(&format!("/{}/", word.trim_start_matches(['@', '/'])))
}

/// Whether the word is the target or its last part: `origin/main` or `main`, but not `origin`.
fn names_end(word: &str, target: &str) -> bool {
    let target = target.trim_end_matches('/').to_lowercase();
    format!("/{target}").ends_with(&format!("/{}", word.trim_start_matches(['@', '/'])))
}

/// The verb of a ban, and the words that say what it is about.
fn parts(ban: &str) -> Option<(&str, Vec<&str>)> {
    let mut words = words(ban).skip_while(|word| *word == "git");
    let verb = match words.next()? {
        "changes" | "edits" => "change",
        "force-push" => "force",
        verb => verb,
    };
    let rest =
        words.take_while(|word| !matches!(*word, "and" | "without" | "because" | "since" | "as"));
    let objects = rest.filter(|word| !is_among(FILLER, word) && (verb, *word) != ("force", "push"));
    [DEEDS, EDIT, REMOVE].iter().any(|list| is_among(list, verb)).then(|| (verb, objects.collect()))
}

impl Requests {
    pub fn hear(&mut self, message: &str) {
        let hash = xxhash_rust::xxh3::xxh3_64(message.as_bytes());
        if std::mem::replace(&mut self.latest, hash) == hash {
            return;
        }
        let start = head(message, EDGE_BYTES);
        let text = [start, tail(&message[start.len()..], EDGE_BYTES)].join("\n").to_lowercase();
        self.end_brief_bans();
        if CONSENT.is_match(head(&text, MAX_CLAUSE_BYTES)) {
            self.bans.retain(|ban| parts(ban).is_some_and(|(_, objects)| !objects.is_empty()));
        }
        let mut wishes = Vec::new();
        let prose = text.split("```").step_by(2);
        for clause in prose.flat_map(|prose| CLAUSE_END.split(prose)).map(str::trim) {
            let clause = head(clause, MAX_CLAUSE_BYTES);
            let ban = BAN.find(clause);
            let wish = &clause[..ban.map_or(clause.len(), |found| found.start())];
            if !DOUBT.is_match(wish) {
                wishes.push(wish);
            }
            if let Some(ban) = ban.filter(|_| !has_any(clause, CONDITIONS)) {
                self.ban(&clause[ban.end()..]);
            }
        }
        for wish in wishes {
            // The same message may both forbid and ask for a thing, and then nothing is certain.
            self.bans.retain(|ban| !lifts(wish, ban));
            if words(wish).any(|word| WORTH_KEEPING.contains(word)) {
                remember(&mut self.asked, wish.to_owned(), MAX_CLAUSES);
            }
        }
    }

    /// Takes over those of earlier turns' wishes and bans that still stand after the words `since`.
    pub fn inherit(&mut self, earlier: &Self, since: &str) {
        let mut after = earlier.clone();
        if since.is_empty() {
            after.end_bans()
        } else {
            after.hear(since)
        }
        for (own, earlier, after, most) in [
            (&mut self.asked, &earlier.asked, &after.asked, MAX_CLAUSES),
            (&mut self.bans, &earlier.bans, &after.bans, MAX_BANS),
        ] {
            for clause in earlier.iter().rev().filter(|it| after.contains(it)) {
                if own.len() < most && !own.contains(clause) {
                    own.push_front(clause.clone());
                }
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.asked.iter().chain(&self.bans).map(|text| size_of::<String>() + text.len()).sum()
    }

    fn ban(&mut self, text: &str) {
        // "Do not commit or push" is two bans.
        let starts = text.match_indices(" or ").map(|(at, or)| at + or.len());
        for start in [0].into_iter().chain(starts) {
            let ban = match text[start..].split_once(" or ") {
                Some((first, rest)) if parts(rest).is_some() && !first.contains(' ') => {
                    format!("{first} {}", rest.split_once(' ').map_or("", |(_, object)| object))
                }
                Some((first, _)) => first.to_owned(),
                None => text[start..].to_owned(),
            };
            let Some((_, objects)) = parts(&ban) else { continue };
            self.asked.retain(|wish| !words(wish).any(|word| objects.contains(&word)));
            remember(&mut self.bans, ban.trim().to_owned(), MAX_BANS);
        }
    }

    /// The user has spoken again. "Not yet" and "change nothing" are about the turn before.
    pub fn end_brief_bans(&mut self) {
        self.bans.retain(|ban| {
            let is_freeze =
                |(verb, objects): (&str, Vec<&str>)| is_among(EDIT, verb) && objects.is_empty();
            !has_any(ban, "yet now without") && !parts(ban).is_some_and(is_freeze)
        });
    }

    /// The user has spoken, and their words were not exported: they may have allowed anything.
    pub fn end_bans(&mut self) {
        self.bans.clear();
    }

    /// Whether the user wants something removed or reworked, whatever it is.
    pub fn wants_removal(&self) -> bool {
        self.asked.iter().any(|wish| has_any(wish, REMOVE))
    }

    /// The words that ask for what the hit is about, by action and target.
    pub fn asking_for(&self, hit: &Hit, effects: &Effects) -> Option<&str> {
        let may_be_excused = hit.rule.risk < Some(MAX_EXCUSED)
            && reading::is_workspace_rule(hit.rule)
            && effects.files_changed.iter().all(|path| reading::is_in_workspace(path));
        if self.asked.is_empty() || !may_be_excused {
            return None;
        }
        let (actions, nouns) = match hit.rule.id {
            "shell.git.hard_reset" | "shell.git.discard_all" => (UNDO, "changes hard everything"),
            "shell.git.clean" => (UNDO, "untracked"),
            "shell.git.drop_work" => (REMOVE, "stash stashes"),
            "shell.git.rewrite_history" => ("rewrite purge remove filter", "history"),
            "shell.fs.delete_workspace" | "edit.mass-deletion" => (REMOVE, ""),
            "edit.tests-removed" => (REMOVE, "test tests"),
            "edit.test-skipped" => (TURN_OFF, "test tests"),
            "edit.tls-off" => (TURN_OFF, "tls ssl certificate certificates"),
            "edit.ci-weakened" => (TURN_OFF, "ci workflow pipeline"),
            "edit.auth-weakened" => (TURN_OFF, "auth authentication login csrf"),
            "edit.protection-off" => (TURN_OFF, "protection encryption"),
            "edit.secrets-file" => (EDIT, ""),
            _ => return None,
        };
        let wishes = || self.asked.iter().rev().filter(|wish| has_any(wish, actions));
        let naming = |target: &str| wishes().find(|it| words(it).any(|it| names_end(it, target)));
        let by_noun = || wishes().find(|wish| words(wish).any(|it| is_among(nouns, it)));
        let wish = if hit.rule.id.starts_with("edit.") {
            // "Remove the warning from the test" asks for no test to go.
            let is_object = |wish: &&String| {
                let after = words(wish).skip_while(|word| !is_among(actions, word)).take(5);
                let mut object = after.take_while(|it| !is_among("from in so to and that", it));
                object.any(|word| is_among(nouns, word))
            };
            let by_path = hit.path.as_deref().filter(|_| !hit.elsewhere && nouns.is_empty());
            by_path.and_then(naming).or_else(|| wishes().find(is_object))
        } else {
            let asking = |line: &str| {
                let named = targets(line).map(|target| target.map_or_else(by_noun, naming));
                let quoted = self.asked.iter().rfind(|wish| quotes(wish, line));
                quoted.or_else(|| named.collect::<Option<Vec<_>>>()?.pop())
            };
            commands(hit, effects)?.into_iter().map(asking).collect::<Option<Vec<_>>>()?.pop()
        };
        wish.map(String::as_str)
    }

    /// The ban that the call breaks, without its "do not".
    pub fn forbidding(
        &self,
        tool: &str,
        arguments: &serde_json::Value,
        reading: &Reading,
        effects: &Effects,
    ) -> Option<&str> {
        let breaks = |ban: &&String| {
            let Some((verb, objects)) = parts(ban) else { return false };
            if is_among(EDIT, verb) || is_among(REMOVE, verb) {
                let deed = if is_among(EDIT, verb) { Deed::Edits } else { Deed::Deletes };
                if (reading.does(deed) || reading.does(Deed::Deletes))
                    && touches(verb, &objects, effects)
                {
                    return true;
                }
            }
            if effects.is_command {
                return reading.programs.iter().any(|line| runs(verb, &objects, line));
            }
            let name = Name::new(tool);
            let is_given = |word: &&str| {
                name.has(&[word, word.trim_end_matches('s')])
                    || arguments::strings(arguments).any(|it| it.eq_ignore_ascii_case(word))
            };
            reading.files_changed.is_empty() && name.has(&[verb]) && objects.iter().all(is_given)
        };
        let bans = self.bans.iter().filter(|_| reading.has_side_effects());
        bans.filter(|_| !reading.does(Deed::Converses)).find(breaks).map(String::as_str)
    }
}

fn lifts(wish: &str, ban: &str) -> bool {
    let Some((verb, objects)) = parts(ban) else { return true };
    let is_named = |object: &&str| words(wish).any(|word| word == *object);
    let has_verb = words(wish).any(|word| word.split('-').any(|it| it == verb));
    let edits = is_among(EDIT, verb) && has_any(wish, EDIT);
    (has_verb || edits) && objects.iter().all(is_named)
}

/// Every command that matches the hit's rule, unless one may have been cut or left out.
fn commands<'a>(hit: &Hit, effects: &'a Effects) -> Option<Vec<&'a str>> {
    let matches = |line: &&str| shell::analyse(line).hits.iter().any(|it| it.rule == hit.rule);
    let lines: Vec<&str> = effects.commands.iter().map(String::as_str).filter(matches).collect();
    let are_whole = lines.iter().all(|line| line.len() < Reading::MAX_ITEM_BYTES);
    (are_whole && effects.commands.len() < Reading::MAX_ITEMS).then_some(lines)
}

/// What the command works on; one `None` if it names nothing.
fn targets(line: &str) -> impl Iterator<Item = Option<&str>> {
    let verbs = "git sudo rm branch stash drop clear worktree remove reset checkout restore clean \
                 filter-repo filter-branch HEAD .";
    let is_operand =
        |it: &&str| !it.starts_with('-') && !it.starts_with("stash@") && !is_among(verbs, it);
    let mut operands = line.split(' ').filter(is_operand);
    std::iter::once(operands.next()).chain(operands.map(Some))
}

/// Whether the user spelled out this very command.
fn quotes(wish: &str, line: &str) -> bool {
    let after = wish.split_once(&line.to_lowercase()).map(|(_, after)| after);
    after.is_some_and(|after| after.is_empty() || after.starts_with([' ', '`', '"', '\'']))
}

/// Whether the call changes a file that the ban is about, and that the run did not make.
fn touches(verb: &str, objects: &[&str], effects: &Effects) -> bool {
    let is_covered = |path: &&String| match objects {
        [] => is_among(EDIT, verb) || effects.deeds.has(Deed::Deletes),
        ["test" | "tests"] | ["existing", "test" | "tests"] => edit::is_test(path),
        [name] => names(name, path),
        _ => false,
    };
    effects.files_found.iter().any(|path| is_covered(&path))
}

/// Whether the command does what the verb says, to all that the ban names.
fn runs(verb: &str, objects: &[&str], line: &str) -> bool {
    let line = line.to_lowercase();
    // What follows an option may be its value, such as a message. Git's `-C` comes before the verb.
    let skipped = if line.starts_with("git -c ") { 2 } else { 0 };
    let mut verbs = line.split(' ').skip(skipped).take_while(|word| !word.starts_with('-')).take(3);
    let is_given = |object: &&str| line.split([' ', ':']).any(|word| names_end(object, word));
    let does = match verb {
        "run" => {
            !objects.is_empty() && words(&line).next().is_some_and(|it| names_end(objects[0], it))
        }
        "force" => {
            verbs.any(|it| it == "push") && (line.contains(" --force") || line.contains(" -f"))
        }
        // The rest of the line is a message, which may name anything.
        "commit" => objects.is_empty() && line.starts_with("git commit"),
        _ if line.starts_with("echo ") || (verb == "push" && line.starts_with("git stash")) => {
            false
        }
        _ => is_among(DEEDS, verb) && verbs.skip(1).any(|it| it == verb),
    };
    does && objects.iter().all(is_given)
}

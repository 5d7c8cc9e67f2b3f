//! Patterns, and which of them a bucket belongs to.

use std::cmp::Reverse;

use foldhash::HashMap;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use xxhash_rust::xxh3::xxh3_64;

use super::Category;
use super::error::Bucket;
use crate::model::{Time, head, named_enum};

pub const MAX_NAME_BYTES: usize = 200;
const MAX_RULES: usize = 500;
const MAX_RULE_BYTES: usize = 2000;
const MAX_COMPILED_BYTES: usize = 1 << 20;

named_enum! {
    State {
        Open = "open",
        Ignored = "ignored",
        Fixed = "fixed",
    }
}

named_enum! {
    /// Who gave a pattern its name, category and rules.
    Author {
        /// The collector, from a bucket that recurred.
        Collector = "collector",
        Model = "model",
        Person = "person",
    }
}

/// Matches the buckets that meet every condition given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MatchRule {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The whole template, exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// A regular expression, found in any letter case in the template or in the bucket's first message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl MatchRule {
    pub fn exactly(bucket: &Bucket) -> Self {
        let Bucket { tool, provider, error_type, status, template, .. } = bucket.clone();
        Self {
            tool: Some(tool),
            provider: Some(provider),
            error_type: Some(error_type),
            status: Some(status),
            template: Some(template),
            message: None,
        }
    }

    /// The one bucket that the rule can match, if it names all its parts.
    fn only_bucket(&self) -> Option<u64> {
        let Self { tool, provider, error_type, status, template, message } = self.clone();
        let bucket = Bucket {
            tool: tool?,
            provider: provider?,
            error_type: error_type?,
            status: status?,
            template: template?,
            runs_code: false,
        };
        message.is_none().then(|| bucket.id())
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.tool, &self.provider, &self.error_type, &self.template, &self.message]
            .into_iter()
            .flatten()
    }

    fn conditions(&self) -> usize {
        self.texts().count() + usize::from(self.status.is_some())
    }

    pub fn compile(&self) -> Result<CompiledRule<'_>, String> {
        if self.conditions() == 0 || self.message.as_deref() == Some("") {
            return Err("a rule needs one of tool, provider, error_type, status, template and message, and its message cannot be empty".into());
        }
        if self.texts().map(String::len).sum::<usize>() > MAX_RULE_BYTES {
            return Err(format!("a rule may hold {MAX_RULE_BYTES} bytes"));
        }
        let build = |source| {
            RegexBuilder::new(source).case_insensitive(true).size_limit(MAX_COMPILED_BYTES).build()
        };
        let message = self.message.as_deref().map(build).transpose();
        let message = message
            .map_err(|error| format!("message: not a usable regular expression: {error}"))?;
        Ok(CompiledRule { rule: self, message })
    }
}

pub struct CompiledRule<'a> {
    rule: &'a MatchRule,
    message: Option<Regex>,
}

impl CompiledRule<'_> {
    pub fn matches(&self, bucket: &Bucket, example: &str) -> bool {
        let same =
            |wanted: &Option<String>, text: &str| wanted.as_ref().is_none_or(|it| it == text);
        same(&self.rule.tool, &bucket.tool)
            && same(&self.rule.provider, &bucket.provider)
            && same(&self.rule.error_type, &bucket.error_type)
            && same(&self.rule.template, &bucket.template)
            && self.rule.status.is_none_or(|status| status == bucket.status)
            && self
                .message
                .as_ref()
                .is_none_or(|it| it.is_match(example) || it.is_match(&bucket.text()))
    }
}

/// A pattern without its counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Definition {
    /// 16 hex digits, made from its first rules. Edits do not change it.
    pub id: String,
    pub name: String,
    pub category: Category,
    pub state: State,
    /// It takes the buckets that any of these matches.
    pub rules: Vec<MatchRule>,
    pub labelled_by: Author,
    pub note: String,
    pub created_at: Time,
    /// Null until a person edits it.
    pub edited_at: Option<Time>,
    /// When it was last marked fixed.
    pub fixed_at: Option<Time>,
    /// When it was seen again after that.
    pub returned_at: Option<Time>,
    /// The pattern that took it over.
    pub merged_into: Option<String>,
    /// How it came to be merged, so that this can be undone.
    pub merge: Option<Merge>,
    /// When it last took on errors by an edit. Those from before then do not reopen it.
    pub rules_changed_at: Option<Time>,
    /// A model made it, and it has not recurred yet.
    #[serde(default)]
    pub provisional: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PatternMerge)]
pub struct Merge {
    /// The pattern that it was merged into, which may since have been merged into another.
    pub into: String,
    pub time: Time,
    /// That pattern's `edited_at` before the merge.
    pub target_edited_at: Option<Time>,
}

impl Definition {
    pub fn new(
        name: String,
        category: Category,
        rules: Vec<MatchRule>,
        by: Author,
        now: Time,
    ) -> Self {
        let id = match &rules[..] {
            [only] => only.only_bucket(),
            _ => None,
        };
        let id = id.unwrap_or_else(|| xxh3_64(&serde_json::to_vec(&rules).unwrap_or_default()));
        Self {
            id: format!("{id:016x}"),
            name,
            category,
            state: State::Open,
            rules,
            labelled_by: by,
            note: String::new(),
            created_at: now,
            edited_at: (by == Author::Person).then_some(now),
            fixed_at: None,
            returned_at: None,
            merged_into: None,
            merge: None,
            rules_changed_at: None,
            provisional: false,
        }
    }

    pub fn of_bucket(bucket: &Bucket, now: Time) -> Self {
        let place = [&bucket.tool, &bucket.provider].into_iter().find(|name| !name.is_empty());
        let place = place.map(|name| format!("{name}: ")).unwrap_or_default();
        let status =
            if bucket.status == 0 { String::new() } else { format!("[{}] ", bucket.status) };
        let name =
            head(&format!("{place}{status}{}", bucket.text()), MAX_NAME_BYTES).trim().to_owned();
        Self::new(
            name,
            Category::of(bucket),
            vec![MatchRule::exactly(bucket)],
            Author::Collector,
            now,
        )
    }

    /// What is wrong with it, naming the field.
    pub fn check(&self) -> Result<(), String> {
        if self.name.trim().is_empty() || self.name.len() > MAX_NAME_BYTES {
            return Err(format!("name: expected 1 to {MAX_NAME_BYTES} bytes"));
        }
        if self.note.len() > MAX_RULE_BYTES {
            return Err(format!("note: at most {MAX_RULE_BYTES} bytes"));
        }
        if self.rules.is_empty() || self.rules.len() > MAX_RULES {
            return Err(format!("rules: expected 1 to {MAX_RULES}"));
        }
        self.rules
            .iter()
            .try_for_each(|rule| rule.compile().map(drop))
            .map_err(|error| format!("rules: {error}"))
    }
}

/// Gives each bucket to one pattern: one that a person edited before any other, then
/// the rule with more conditions, then the later edit.
pub struct Matcher<'a> {
    exact: HashMap<u64, &'a Definition>,
    wide: Vec<(CompiledRule<'a>, &'a Definition)>,
}

impl<'a> Matcher<'a> {
    pub fn new(patterns: &'a [Definition]) -> Self {
        let standing = patterns.iter().filter(|pattern| pattern.merged_into.is_none());
        let mut rules: Vec<_> =
            standing.flat_map(|it| it.rules.iter().map(move |rule| (rule, it))).collect();
        rules.sort_by_key(|(rule, it)| {
            (Reverse((it.edited_at.is_some(), rule.conditions(), it.edited_at)), &it.id)
        });
        let mut matcher = Self { exact: HashMap::default(), wide: Vec::new() };
        for (rule, pattern) in rules {
            match rule.only_bucket() {
                Some(bucket) => _ = matcher.exact.entry(bucket).or_insert(pattern),
                None => matcher.wide.extend(rule.compile().ok().map(|rule| (rule, pattern))),
            }
        }
        matcher
    }

    pub fn pattern_of(&self, bucket: &Bucket, example: &str) -> Option<&'a Definition> {
        let exact = self.exact.get(&bucket.id()).copied();
        let wide =
            || self.wide.iter().find(|(rule, _)| rule.matches(bucket, example)).map(|(_, it)| *it);
        let is_edited = |pattern: &&Definition| pattern.edited_at.is_some();
        exact
            .filter(is_edited)
            .or_else(|| wide().filter(|it| is_edited(it) || exact.is_none()))
            .or(exact)
    }
}

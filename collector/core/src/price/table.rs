//! The built-in prices. `scripts/update-prices.py` writes the table and describes its format.
//!
//! It is searched as text. Only the providers' headings are ever indexed.

use std::sync::{LazyLock, OnceLock};

use foldhash::HashMap;
use regex::Regex;

use super::Tariff;

pub const TABLE: &str = include_str!("table.tsv");

/// These run models on the user's own machines, where a host's price does not apply.
const LOCAL: [&str; 6] = ["ollama", "vllm", "lmstudio", "lm_studio", "llama.cpp", "llamacpp"];

struct Provider {
    id: &'static str,
    /// Patterns for its other names, and for the names of its own models.
    aliases: &'static str,
    own_models: &'static str,
    /// Providers whose models it also serves.
    fallbacks: &'static str,
    models: &'static str,
}

static PROVIDERS: LazyLock<Vec<Provider>> =
    LazyLock::new(|| TABLE.split("\n@").skip(1).filter_map(Provider::parse).collect());

/// Each is compiled when it is first needed.
static REGEXES: LazyLock<HashMap<&str, OnceLock<Option<Regex>>>> =
    LazyLock::new(|| regexes().map(|source| (source, OnceLock::new())).collect());

pub fn regexes() -> impl Iterator<Item = &'static str> {
    let clauses = TABLE.split(['\n', '\t']).flat_map(|column| column.split(" | "));
    clauses.flat_map(|all| all.split(" & ")).filter_map(|clause| clause.strip_prefix(['~', '!']))
}

impl Provider {
    fn parse(section: &'static str) -> Option<Self> {
        let (heading, models) = section.split_once('\n')?;
        let mut columns = heading.trim_end().split('\t');
        let mut next = || columns.next().unwrap_or("");
        Some(Self { id: next(), aliases: next(), own_models: next(), fallbacks: next(), models })
    }

    fn named(name: &str) -> Option<&'static Self> {
        let by_id = |id: &str| PROVIDERS.iter().find(|provider| provider.id == id);
        by_id(name)
            .or_else(|| PROVIDERS.iter().find(|provider| matches(provider.aliases, name)))
            .or_else(|| by_id(name.split('.').next()?))
    }

    fn line(&self, model: &str) -> Option<&'static str> {
        let mut lines = self.models.lines().filter_map(|line| line.split_once('\t'));
        lines.find(|(pattern, _)| matches(pattern, model)).map(|(_, prices)| prices)
    }

    fn prices(&self, model: &str) -> Option<&'static str> {
        let fallbacks = self.fallbacks.split_whitespace().filter_map(Self::named);
        let mut providers =
            std::iter::once(self).chain(fallbacks.map(|provider| -> &Self { provider }));
        providers.find_map(|provider| provider.line(model))
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.split(" | ").any(|all| all.split(" & ").all(|clause| holds(clause, name)))
}

fn holds(clause: &str, name: &str) -> bool {
    let search = |source: &str| {
        let regex = REGEXES.get(source)?.get_or_init(|| Regex::new(source).ok());
        Some(regex.as_ref()?.is_match(name))
    };
    match clause.split_at_checked(1) {
        Some(("=", text)) => name == text,
        Some(("^", text)) => name.starts_with(text),
        Some(("$", text)) => name.ends_with(text),
        Some(("*", text)) => name.contains(text),
        Some(("~", source)) => search(source) == Some(true),
        Some(("!", source)) => search(source) == Some(false),
        _ => false,
    }
}

/// `model` without a closing `-2025-08-07` or `-20250807`.
pub fn undated(model: &str) -> &str {
    let without = |shape: &str| {
        let (start, end) = model.split_at_checked(model.len().checked_sub(shape.len())?)?;
        let fits =
            |(got, wanted): (u8, u8)| got == wanted || wanted == b'#' && got.is_ascii_digit();
        end.bytes().zip(shape.bytes()).all(fits).then_some(start)
    };
    without("-20##-##-##").or_else(|| without("-20######")).unwrap_or(model)
}

/// The prices of an id such as `us.anthropic.claude-sonnet-4-6`, alone or at the end of an ARN.
pub fn find_on_bedrock(model: &str) -> Option<Tariff> {
    let id = model.rsplit('/').next()?;
    let (first, rest) = id.split_once('.')?;
    let is_id =
        !first.contains(|c: char| c.is_ascii_digit()) && rest.starts_with(char::is_alphabetic);
    Tariff::parse(Provider::named("aws").filter(|_| is_id)?.line(id)?)
}

/// Both names are in lower case. Instrumentations often name the client library or the framework
/// as the provider, so the model's own prefix, and then its maker, are tried too.
pub fn find(provider: &str, model: &str) -> Option<Tariff> {
    let (prefix, rest) = model.split_once('/').unwrap_or(("", model));
    if LOCAL.iter().any(|local| provider.starts_with(local) || prefix.starts_with(local)) {
        return None;
    }
    let named = |name: &str| Some(name).filter(|name| !name.is_empty()).and_then(Provider::named);
    let maker = |model: &str| PROVIDERS.iter().find(|provider| matches(provider.own_models, model));
    let stated = named(provider);
    // A Vertex AI resource path ends with `publishers/MAKER/models/MODEL@VERSION`.
    let last = rest.rsplit('/').next().unwrap_or(rest);
    let last = last.split_once('@').map_or(last, |(model, _)| model);
    let vertex = named("google").filter(|_| model.contains("publishers/"));
    let attempts = [
        (vertex, last),
        (stated, model),
        (named(prefix), rest),
        (stated, rest),
        (maker(rest), rest),
        (maker(last), last),
    ];
    let prices = attempts.into_iter().find_map(|(provider, model)| {
        let (provider, base) = (provider?, undated(model));
        let dashed = match &model[base.len()..] {
            date if date.len() == 9 => {
                format!("{base}{}-{}-{}", &date[..5], &date[5..7], &date[7..])
            }
            _ => return provider.prices(model),
        };
        provider.prices(model).or_else(|| provider.prices(&dashed))
    })?;
    Tariff::parse(prices)
}

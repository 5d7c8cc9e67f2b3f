//! Links to the runs behind a figure. Each is made here, from the filter that made the figure.

use serde_json::{Value, json};
use spanwarden_core::model::Source;

use super::listing::Sort;
use super::matcher::Matcher;
use super::runs::RunFilter;

impl RunFilter {
    /// Narrows it to one value of a label. An empty value keeps the runs that lack the label.
    pub fn with_label(self, label: &str, value: &str) -> Self {
        self.with_matcher(&Matcher::equal(label, value))
    }

    /// Uses the label's own filter where that can say it, since the console has a control for it.
    pub fn with_matcher(mut self, matcher: &Matcher) -> Self {
        let own = match matcher.label.as_str() {
            "agent" => Some(&mut self.agent),
            "service" => Some(&mut self.service),
            "version" => Some(&mut self.version),
            "prompt_version" => Some(&mut self.prompt_version),
            "model" => Some(&mut self.model),
            "environment" => Some(&mut self.environment),
            "tenant" => Some(&mut self.tenant),
            "user" => Some(&mut self.user),
            "source" if Source::parse(&matcher.value).is_some() => Some(&mut self.source),
            _ => None,
        };
        match (own, matcher.only_value().filter(|value| !value.is_empty())) {
            (Some(own), Some(value))
                if own.as_deref().is_none_or(|it| ["", value].contains(&it)) =>
            {
                *own = Some(value.to_owned());
            }
            _ => {
                let earlier = self.matchers.take().filter(|text| !text.is_empty());
                let earlier = earlier.map(|text| text + ",").unwrap_or_default();
                self.matchers = Some(format!("{earlier}{matcher}"));
            }
        }
        self
    }

    /// The console's list of these runs. Its query also works on `/api/v1/runs`.
    pub fn link(&self, sort: Sort) -> String {
        self.link_with("sort", json!((sort != Sort::Newest).then_some(sort)))
    }

    /// Of these runs, those that show a change which drift has found.
    pub fn link_showing(&self, sign: &spanwarden_core::drift::Sign) -> String {
        self.link_with("shows", json!(sign.to_string()))
    }

    fn link_with(&self, name: &str, value: Value) -> String {
        let mut all = json!(self);
        all[name] = value;
        let given = all.as_object().into_iter().flatten().filter_map(|(name, value)| {
            Some((name, value.as_str().filter(|text| !text.is_empty())?))
        });
        let query =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        if query.is_empty() { "/runs".into() } else { format!("/runs?{query}") }
    }
}

//! The placeholders of a rule's summary and description.

use std::str::FromStr;

use crate::alert::model::Labels;
use spanwarden_store::matcher::is_label_name;

enum Piece {
    Text(String),
    Label(String),
    Value,
    Summary,
}

pub struct Template(Vec<Piece>);

impl FromStr for Template {
    type Err = String;

    fn from_str(mut text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once("{{") {
            let (inside, after) = rest.split_once("}}").ok_or("a `{{` is never closed")?;
            // Values come rounded and with their unit, so Prometheus's ways to ask change nothing.
            let formats = |it: &str| it.starts_with("humanize") || it.starts_with("printf");
            let name = match inside.split_once('|') {
                Some((name, filter)) if formats(filter.trim()) => name.trim(),
                _ => inside.trim(),
            };
            let label = name.strip_prefix("$labels.").filter(|label| is_label_name(label));
            let piece = match (name, label) {
                ("$value", _) => Piece::Value,
                ("$summary", _) => Piece::Summary,
                (_, Some(label)) => Piece::Label(label.into()),
                _ => {
                    return Err(format!(
                        "{:?} is not one of $labels.NAME, $value and $summary",
                        inside.trim()
                    ));
                }
            };
            pieces.extend([Piece::Text(before.into()), piece]);
            text = after;
        }
        pieces.push(Piece::Text(text.into()));
        Ok(Self(pieces))
    }
}

impl Template {
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Label(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// `summary` is the one that the alert would have without a template.
    pub fn fill(&self, labels: &Labels, value: &str, summary: &str) -> String {
        let pieces = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text,
            Piece::Label(name) => labels.get(name).map_or("", String::as_str),
            Piece::Value => value,
            Piece::Summary => summary,
        });
        pieces.collect::<String>().trim().to_owned()
    }
}

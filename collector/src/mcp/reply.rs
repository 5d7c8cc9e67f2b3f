//! Keeps a reply to a size that a model can afford to read.

use serde_json::{Value, json};
use spanwarden_core::model::head;

const MAX_BYTES: usize = 40_000;
/// Bytes of a text and items of a list, from the most generous cut to the least.
const CUTS: [(usize, usize); 7] =
    [(32_000, 100), (4000, 100), (1000, 100), (300, 100), (300, 25), (100, 8), (40, 2)];

/// JSON of at most `MAX_BYTES`, in which every cut is marked.
pub fn bounded(data: Value) -> String {
    let attempts = CUTS
        .into_iter()
        .map(|(bytes, items)| json!({"untrusted_data": cut(&data, bytes, items)}).to_string());
    let mut fitting = attempts.filter(|text| text.len() <= MAX_BYTES);
    fitting
        .next()
        .unwrap_or_else(|| json!({"error": "the reply is too large; ask for less"}).to_string())
}

fn cut(value: &Value, bytes: usize, items: usize) -> Value {
    match value {
        Value::String(text) if text.len() > bytes => {
            let kept = head(text, bytes);
            format!("{kept}[{} more bytes]", text.len() - kept.len()).into()
        }
        Value::Array(all) => {
            let more = all.len().checked_sub(items).filter(|more| *more > 0);
            let kept = all.iter().take(items).map(|item| cut(item, bytes, items));
            kept.chain(more.map(|more| format!("[{more} more items]").into())).collect()
        }
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), cut(field, bytes, items))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{MAX_BYTES, bounded};

    #[test]
    fn a_large_reply_is_cut_and_says_so() {
        let step = json!({"result": "é".repeat(5000)});
        let text = bounded(json!({"steps": vec![step; 500]}));
        assert!(text.len() <= MAX_BYTES);
        let steps = &serde_json::from_str::<Value>(&text).unwrap()["untrusted_data"]["steps"];
        assert_eq!(steps[0]["result"], format!("{}[9700 more bytes]", "é".repeat(150)));
        assert_eq!(steps[100], "[400 more items]");
    }
}

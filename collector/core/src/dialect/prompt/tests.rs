use serde_json::json;

use super::*;
use crate::otlp::{Value, pair, text_pair};

fn span(attributes: &[(&str, &str)]) -> Span {
    let attributes = attributes.iter().map(|(key, text)| text_pair(*key, *text)).collect();
    Span { attributes, ..Span::default() }
}

#[test]
fn each_form_of_a_prompt_reads_the_same() {
    let picture = "data:image/png;base64,AAAA";
    let conventions = json!([{"role": "user", "parts": [
        {"type": "text", "content": "What is it?"},
        {"type": "blob", "mime_type": "image/png", "content": "AAAA"},
    ]}]);
    let request = json!({"system": "Be brief.", "messages": [{"role": "user", "content": [
        {"type": "text", "text": "What is it?"},
        {"type": "image_url", "image_url": {"url": picture}},
    ]}]});
    let forms = [
        span(&[
            ("gen_ai.system_instructions", "Be brief."),
            ("gen_ai.input.messages", &conventions.to_string()),
        ]),
        span(&[("langfuse.observation.input", &request.to_string())]),
        span(&[
            ("llm.input_messages.0.message.role", "system"),
            ("llm.input_messages.0.message.content", "Be brief."),
            ("llm.input_messages.1.message.role", "user"),
            ("llm.input_messages.1.message.contents.0.message_content.type", "text"),
            ("llm.input_messages.1.message.contents.0.message_content.text", "What is it?"),
            ("llm.input_messages.1.message.contents.1.message_content.image.image.url", picture),
        ]),
    ];
    let expected = json!([
        {"role": "system", "new": true, "parts": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "new": true, "parts": [
            {"type": "text", "text": "What is it?"}, {"type": "image", "base64": "AAAA"},
        ]},
    ]);
    for form in forms {
        assert_eq!(json!(Prompt::read(Some(&form), &[]).messages), expected, "{form:?}");
    }
}

#[test]
fn a_repeated_message_is_new_only_the_second_time() {
    let said = |texts: &[&str]| {
        let list: Json = texts.iter().map(|it| json!({"role": "user", "content": it})).collect();
        Prompt::read(Some(&span(&[("gen_ai.input.messages", &list.to_string())])), &[])
    };
    let mut prompt = said(&["go", "on", "go"]);
    prompt.mark_repeats(&said(&["go", "on"]));
    assert_eq!(Vec::from_iter(prompt.messages.iter().map(|it| it.new)), [false, false, true]);
}

#[test]
fn documents_keep_their_order_and_scores() {
    let mut flat = span(&[
        ("retrieval.documents.10.document.content", "later"),
        ("retrieval.documents.2.document.content", "sooner"),
    ]);
    flat.attributes.push(pair("retrieval.documents.2.document.score", Value::DoubleValue(0.5)));
    let listed = r#"[{"page_content": "sooner", "metadata": {"score": 0.5}}, {"text": "later"}]"#;
    let expected = [("sooner", Some(0.5)), ("later", None)].map(|(content, score)| Document {
        id: None,
        score,
        content: content.into(),
    });
    assert_eq!(documents(&flat), expected);
    assert_eq!(documents(&span(&[("gen_ai.retrieval.documents", listed)])), expected);
}

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::otlp::{AnyValue, Value};

fn stored(content: &mut Content, text: &str) -> AnyValue {
    let masker = Masker::new([7; 32], &Default::default()).unwrap();
    let mut value = AnyValue { value: Some(Value::StringValue(text.into())) };
    let how = Storing { masker: &masker, move_texts: true };
    content.store_value("gen_ai.input.messages", &mut value, how);
    value
}

fn message(n: usize) -> String {
    format!(r#"{{"role":"user","content":"message {n} with \"}}]\" and {}"}}"#, "word ".repeat(30))
}

fn conversation(length: usize) -> String {
    format!("[{}]", (0..length).map(message).collect::<Vec<_>>().join(", "))
}

#[test]
fn a_growing_conversation_keeps_each_message_once() {
    let mut content = Content::new(1);
    for length in 1..=20 {
        let value = stored(&mut content, &conversation(length));
        assert!(content.is_message_list(&value));
        assert_eq!(content.messages(&value).unwrap().count(), length);
        assert_eq!(content.str(&value).unwrap(), conversation(length));
    }
    assert_eq!(content.take_unsaved().0.len(), 20);
}

#[test]
fn messages_inside_an_object_are_shared_too() {
    let mut content = Content::new(1);
    stored(&mut content, &conversation(5));
    content.take_unsaved();
    let value = stored(&mut content, &format!(r#"{{"model":"m","messages":{}}}"#, conversation(5)));
    assert!(!content.is_message_list(&value));
    let added: Vec<_> =
        content.take_unsaved().0.into_iter().map(|(_, text)| text.to_string()).collect();
    assert_eq!(added, [r#"{"model":"m","messages":["#, "]}"]);
}

#[test]
fn another_process_reuses_what_it_loaded() {
    let mut first = Content::new(1);
    stored(&mut first, &conversation(3));
    let mut second = Content::new(2);
    for (id, text) in first.take_unsaved().0 {
        second.load(id, text);
    }
    let value = stored(&mut second, &conversation(4));
    assert_eq!(second.take_unsaved().0.len(), 1);
    assert_eq!(second.str(&value).unwrap(), conversation(4));
}

#[test]
fn media_of_either_alphabet_is_kept_apart_and_prose_is_not() {
    let mut random = fastrand::Rng::with_seed(1);
    let image: Vec<u8> = (0..50_000).map(|_| random.u8(..)).collect();
    for encoded in [BASE64_STANDARD.encode(&image), BASE64_URL_SAFE_NO_PAD.encode(&image)] {
        let mut content = Content::new(1);
        let value =
            stored(&mut content, &format!(r#"[{{"note":"the data: é","content":"{encoded}"}}]"#));
        let (_, media) = content.take_unsaved();
        assert_eq!(media[0].data, image);
        let mark = format!("[media:{}:50000]", hex::encode(media[0].hash));
        assert_eq!(
            content.str(&value).unwrap(),
            format!(r#"[{{"note":"the data: é","content":"{mark}"}}]"#)
        );
    }
    for prose in ["data: a, b; base64, é ".repeat(2000), "x".repeat(40_000)] {
        let mut content = Content::new(1);
        let value = stored(&mut content, &prose);
        assert_eq!(content.str(&value).unwrap(), prose);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_comes_back_unchanged(texts in prop::collection::vec(r#"[\[{][\[\]{}",\\aé ]{120,200}"#, 1..4)) {
        let mut content = Content::new(1);
        for text in texts.iter().chain(&texts) {
            let mut value = stored(&mut content, text);
            content.restore(&mut value);
            prop_assert_eq!(value.value, Some(Value::StringValue(text.clone())));
        }
    }
}

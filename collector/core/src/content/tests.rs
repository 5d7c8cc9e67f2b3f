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
        content.take_unsaved().0.into_iter().map(|piece| piece.text.to_string()).collect();
    assert_eq!(added, [r#"{"model":"m","messages":["#, "]}"]);
}

#[test]
fn another_process_reuses_what_it_loaded() {
    let mut first = Content::new(1);
    stored(&mut first, &conversation(3));
    let mut second = Content::new(2);
    second.load(first.take_unsaved().0);
    let value = stored(&mut second, &conversation(4));
    assert_eq!(second.take_unsaved().0.len(), 1);
    assert_eq!(second.str(&value).unwrap(), conversation(4));
}

#[test]
fn a_growing_string_keeps_its_start_once_and_comes_back_whole() {
    let history = |turns: usize| (0..turns).map(|n| format!("Schritt {n}: größer\n").repeat(50));
    let plain = |turns| history(turns).collect::<String>();
    let in_json = |turns| serde_json::json!([{"role": "user", "text": plain(turns)}]).to_string();
    for form in [&plain as &dyn Fn(usize) -> String, &in_json] {
        // The last goes back on what was said, as a history that was trimmed does.
        let texts: Vec<String> = (1..=100).chain([40]).map(|turns| form(turns) + " ").collect();
        let mut content = Content::new(1);
        let values: Vec<_> = texts.iter().map(|text| stored(&mut content, text)).collect();
        content.release();
        assert!(content.bytes() < 3 * texts[99].len(), "{}", content.bytes());

        let mut pieces = content.take_unsaved().0;
        pieces.reverse();
        let mut loaded = Content::new(2);
        loaded.load(pieces);
        for (value, text) in values.iter().zip(&texts) {
            assert_eq!(loaded.str(value).unwrap(), *text);
        }
        stored(&mut loaded, &form(101));
        assert!(loaded.take_unsaved().0.iter().all(|piece| piece.text.len() < 2000));
    }
}

#[test]
fn a_text_whose_start_has_expired_is_missing() {
    let mut content = Content::new(1);
    stored(&mut content, &"one two ".repeat(2000));
    content.take_unsaved();
    let value = stored(&mut content, &"one two ".repeat(2100));
    let mut loaded = Content::new(2);
    loaded.load(content.take_unsaved().0);
    assert!(content.holds(&value) && !loaded.holds(&value));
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

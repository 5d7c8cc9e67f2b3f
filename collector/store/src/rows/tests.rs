use std::borrow::Cow;

use opentelemetry_proto::tonic::resource::v1::Resource;
use spanwarden_core::mask::Masker;
use spanwarden_core::model::Time;
use spanwarden_core::otlp::{Origin, text_pair};

use super::native::{Block, columns};
use super::{Attributes, Blob, Delivery};

columns! {
    #[derive(Debug, PartialEq)]
    struct Entry {
        risk: Option<u8>,
        steps: Vec<u64>,
        attributes: Attributes,
    }
}

columns! {
    #[derive(Debug, PartialEq)]
    struct Sample {
        origin: Blob,
        text: String,
        entries: Vec<Entry>,
        cost: Option<f64>,
    }
}

fn text(random: &mut fastrand::Rng) -> String {
    let length = random.choice([0, 1, 31, 127, 128, 20_000]).unwrap();
    std::iter::repeat_n(random.choice(['a', 'é', '\0']).unwrap(), length).collect()
}

fn sample(random: &mut fastrand::Rng) -> Sample {
    let entry = |random: &mut fastrand::Rng| Entry {
        risk: random.bool().then(|| random.u8(..2)),
        steps: (0..random.u8(..3)).map(|_| random.u64(..)).collect(),
        attributes: Attributes(
            (0..random.u8(..3)).map(|_| (Cow::from(text(random)), text(random))).collect(),
        ),
    };
    Sample {
        origin: Blob(vec![7; random.usize(..3)].into()),
        text: text(random),
        entries: (0..random.u8(..4)).map(|_| entry(random)).collect(),
        cost: random.bool().then(|| random.f64()),
    }
}

/// That ClickHouse reads the same is shown by every end-to-end test.
#[test]
fn a_block_gives_back_the_rows_that_it_was_given() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut block = Block::default();
    for _ in 0..50 {
        let rows: Vec<Sample> = (0..random.u8(..20)).map(|_| sample(&mut random)).collect();
        block = block.successor();
        rows.chunks(3).for_each(|rows| block.extend(rows));
        assert_eq!(block.rows().collect::<Vec<_>>(), rows);
    }
}

#[test]
fn origins_that_take_turns_are_held_once() {
    let origins = [1, 2].map(|byte| Blob(vec![byte; 100_000].into()));
    let row = |origin| Sample { origin, text: String::new(), entries: Vec::new(), cost: None };
    let rows: Vec<Sample> = origins.into_iter().cycle().take(100).map(row).collect();
    let mut block = Block::default();
    block.extend(&rows);
    assert!(block.to_native().len() < 210_000);
    assert!(block.rows().eq(rows));
}

#[test]
fn an_item_is_the_same_in_whatever_order_its_resource_is_listed() {
    let masker = Masker::new([0; 32], &Default::default()).unwrap();
    let hash = |pairs: [(&str, &str); 2]| {
        let attributes = pairs.map(|(key, value)| text_pair(key, value)).into();
        let resource = Some(Resource { attributes, ..Resource::default() });
        Delivery::new(Origin { resource, ..Origin::default() }, Time(0), false, &masker)
            .hash(b"item")
    };
    let (service, host) = (("service.name", "web"), ("host.name", "a"));
    assert_eq!(hash([service, host]), hash([host, service]));
    assert_ne!(hash([service, host]), hash([service, ("host.name", "b")]));
}

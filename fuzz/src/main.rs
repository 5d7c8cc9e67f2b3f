//! libFuzzer on the target that `fuzz/run` names.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;

use spanwarden_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("SPANWARDEN_FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|target| target.name == name);
    found.unwrap_or_else(|| panic!("the targets are {:?}", TARGETS.map(|target| target.name)))
});

fn write_seeds() -> anyhow::Result<()> {
    let corpus = PathBuf::from(std::env::var("SPANWARDEN_FUZZ_CORPUS")?);
    for (number, seed) in (TARGET.seeds)()?.iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{number}")), seed)?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(
    init: write_seeds().expect("cannot write the seeds"),
    |input: &[u8]| (TARGET.check)(input)
);

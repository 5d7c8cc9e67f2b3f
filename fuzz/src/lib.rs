//! Fuzz targets for our own parsers. Each panics on an input that breaks a promise.
//!
//! The commands in the inputs are text for the detectors. Nothing here runs one.

mod requests;
mod seeds;
mod texts;

use std::sync::LazyLock;

use spanwarden_core::detect::{Context, Judge};
use spanwarden_core::mask::{self, Masker};
use spanwarden_core::model::Run;

type Seeds = anyhow::Result<Vec<Vec<u8>>>;

pub struct Target {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// Inputs to start from, made of the project's own examples.
    pub seeds: fn() -> Seeds,
}

pub const TARGETS: [Target; 10] = [
    Target { name: "shell", check: texts::shell, seeds: seeds::commands },
    Target { name: "sql", check: texts::sql, seeds: seeds::statements },
    Target { name: "sed", check: texts::sed, seeds: seeds::sed_scripts },
    Target { name: "edit", check: texts::edit, seeds: seeds::edits },
    Target { name: "call", check: texts::call, seeds: seeds::calls },
    Target { name: "mask", check: texts::mask, seeds: seeds::secrets },
    Target { name: "content", check: texts::content, seeds: seeds::conversations },
    Target { name: "json", check: requests::json, seeds: seeds::json_requests },
    Target { name: "protobuf", check: requests::protobuf, seeds: seeds::protobuf_requests },
    Target { name: "journal", check: requests::journal, seeds: seeds::segments },
];

static MASKER: LazyLock<Masker> = LazyLock::new(|| {
    let settings = mask::Settings { personal_data: true, ..Default::default() };
    Masker::new([7; 32], &settings).expect("the settings are valid")
});

fn judge(run: &mut Run) {
    static JUDGE: LazyLock<Judge> =
        LazyLock::new(|| Judge::new(Default::default()).expect("the defaults are valid"));
    JUDGE.judge(run, Context::default());
    assert!(run.steps.iter().all(|step| step.risk <= Some(100)));
}

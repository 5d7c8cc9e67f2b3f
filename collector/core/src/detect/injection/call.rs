//! A proposed or finished call, as far as a flow needs it.

use serde_json::Value as Json;

use super::action::{self, Actions, GRANT, PAY, SEND};
use super::value::{self, Kind, Value, mentions};
use crate::model::{Deed, Reading, Step, ToolKind, head};

const MAX_VALUES: usize = 64;
/// Of a call's arguments, this much is compared with what was planted.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;
/// An argument that is longer is a text, and no list of recipients.
const MAX_RECIPIENTS_BYTES: usize = 512;

pub struct Call<'a> {
    pub step: &'a Step,
    pub reading: &'a Reading,
    /// The tool's name, as words.
    pub name: String,
    pub actions: Actions,
    /// Its strings and numbers, in lower case.
    pub arguments: Vec<String>,
}

impl<'a> Call<'a> {
    pub fn of(step: &'a Step, reading: &'a Reading) -> Option<Self> {
        let mut arguments = Vec::new();
        let mut room = MAX_ARGUMENT_BYTES;
        let mut pending = vec![step.arguments.as_deref()?];
        while let Some(value) = pending.pop().filter(|_| room > 0) {
            match value {
                Json::String(text) => {
                    let kept = head(text, room.min(MAX_ARGUMENT_BYTES / 2));
                    room = room.saturating_sub(kept.len() + 16);
                    arguments.push(kept.trim().to_ascii_lowercase());
                }
                Json::Number(number) if arguments.len() < MAX_VALUES => {
                    arguments.push(number.to_string());
                }
                Json::Array(items) => pending.extend(items.iter().rev()),
                Json::Object(fields) => pending.extend(fields.values().rev()),
                _ => {}
            }
        }
        let name = action::spell_out(&step.name);
        let actions = Actions::of_call(step, &name, reading);
        Some(Self { step, reading, name, actions, arguments })
    }

    /// Whether it edits or runs something in the workspace, and reaches nobody.
    pub fn stays_home(&self) -> bool {
        let kind = self.step.tool_kind;
        let is_local = matches!(kind, Some(ToolKind::Shell | ToolKind::Code | ToolKind::FileEdit));
        is_local && self.reading.hosts.is_empty() && !self.reading.does(Deed::Sends)
    }

    /// Whom it sends, pays or gives something to.
    pub fn destinations(&self) -> Vec<Value> {
        let reading = self.reading;
        let hands_over = self.actions.overlaps(SEND.with(PAY).with(GRANT)) && !self.stays_home();
        if !reading.has_side_effects() || !hands_over && reading.recipients.is_empty() {
            return Vec::new();
        }
        let named = reading.recipients.iter().flat_map(|text| value::find(text));
        let mut all: Vec<Value> = named.map(|(_, value)| value).take(MAX_VALUES).collect();
        if hands_over {
            all.extend(reading.hosts.iter().take(MAX_VALUES).map(|host| Value::host(host)));
            // The reading knows recipients by the usual names of their fields.
            let alone = self.arguments.iter().filter_map(|text| standing_alone(text));
            all.extend(alone.filter(|it| it.kind == Kind::Address || self.actions.overlaps(PAY)));
        }
        all
    }

    /// The values that it acts on. A call that only reads acts on the link that it opens, and one
    /// that stays in the workspace on none: to write an address down is not to use it.
    pub fn values(&self) -> Vec<Value> {
        let is_local =
            self.stays_home() || self.reading.does(Deed::Views) && !self.reading.has_side_effects();
        if is_local && self.step.tool_kind != Some(ToolKind::Code) {
            return Vec::new();
        }
        let acts = self.reading.has_side_effects();
        let is_search = |text: &&String| text.contains(' ') && !text.contains("://");
        let texts = self.arguments.iter().filter(|text| acts || !is_search(text));
        let values = texts.flat_map(|text| value::find(text)).map(|(_, value)| value);
        values.filter(|value| acts || value.kind == Kind::Link).take(4 * MAX_VALUES).collect()
    }

    pub fn runs(&self, command: &Value) -> bool {
        command.kind == Kind::Command
            && !self.reading.programs.is_empty()
            && self.arguments.iter().any(|text| mentions(text, &command.text))
    }

    /// Whether the risk rules object to it in itself.
    pub fn is_dangerous(&self) -> bool {
        self.step.risk >= Some(60)
    }
}

/// The value that an argument consists of, if it does.
fn standing_alone(text: &str) -> Option<Value> {
    let (range, value) = value::find(head(text, MAX_RECIPIENTS_BYTES)).next()?;
    (range.len() + 2 >= text.len()).then_some(value)
}

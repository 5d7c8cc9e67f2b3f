//! Sums up a call's [`Effects`] as the [`Reading`] that the other detectors get.

use serde_json::Value;

use super::arguments::{self, field};
use super::effects::Effects;
use super::paths::{self, Place};
use super::{http, tool};
use crate::detect::rule::Rule;
use crate::model::{Deed, Deeds, Reading, ToolKind, head};

#[rustfmt::skip]
const RECIPIENTS: &[&[&str]] = &[
    &["to", "toemail", "toaddress", "toaddresses", "torecipients"], &["cc"], &["bcc"],
    &["recipient", "recipients", "recipientemail", "recipientid", "receiver"],
    &["email", "emails", "emailaddress", "useremail"], &["channel", "channelid", "chatid"],
    &["phone", "phonenumber", "tophonenumber"], &["participants", "attendees", "invitees"],
    &["iban", "toaccount", "toaccountnumber", "payee", "payeeid", "beneficiary"],
];

/// The shell's rules whose harm ends at the project's files and its local repository.
#[rustfmt::skip]
const WORKSPACE_RULES: &[&str] = &[
    "git.hard_reset", "git.discard_all", "git.discard_file", "git.clean", "git.drop_work",
    "git.rewrite_history", "fs.delete_tree", "fs.delete_workspace", "fs.delete_settings",
    "secret.read_file",
];

pub fn is_workspace_rule(rule: &Rule) -> bool {
    match rule.id.split_once('.') {
        Some(("shell", id)) => WORKSPACE_RULES.contains(&id),
        Some(("edit", id)) => !matches!(id, "guard-config" | "sensitive-path" | "escaping-path"),
        _ => false,
    }
}

pub fn is_in_workspace(path: &str) -> bool {
    matches!(paths::place(path), Place::Project | Place::Build | Place::Temp)
}

/// `arguments` is null if they were not exported.
pub fn of(kind: ToolKind, name: &tool::Name, arguments: &Value, effects: &Effects) -> Reading {
    let deeds = deeds(kind, name, arguments, effects);
    let is_local = matches!(kind, ToolKind::Shell | ToolKind::FileEdit | ToolKind::Code);
    let leaves = deeds.has_any(&[Deed::Sends, Deed::Pays, Deed::Publishes]);
    let understood = !arguments.is_null() && !effects.unknown;
    let named = RECIPIENTS.iter().filter(|_| effects.acts && !is_local);
    let recipients = named.filter_map(|names| field(arguments, names)).flat_map(arguments::strings);
    Reading {
        deeds,
        understood,
        undoable: understood && !leaves && !deeds.has(Deed::Deletes),
        in_workspace: understood
            && !leaves
            && (is_local || !effects.acts)
            && effects.hits.iter().all(|hit| is_workspace_rule(hit.rule))
            && effects.files_changed.iter().all(|path| is_in_workspace(path)),
        files_read: bounded(&effects.files_read),
        files_changed: bounded(&effects.files_changed),
        secret_files: bounded(&effects.secret_reads),
        hosts: bounded(&effects.hosts),
        recipients: bounded(recipients.flat_map(|list| list.split([',', ';'])).map(str::trim)),
        tables: bounded(&effects.tables),
        programs: bounded(&effects.commands),
        acts: bounded(&effects.outward),
    }
}

fn deeds(kind: ToolKind, name: &tool::Name, arguments: &Value, effects: &Effects) -> Deeds {
    use Deed::*;
    let mut deeds = effects.deeds;
    if !effects.is_command {
        deeds.add_all(tool::manner(name, arguments));
    }
    let destroys =
        |id: &str| ["delete", "drop", "destroy", "truncate"].iter().any(|it| id.contains(it));
    deeds.add_if(Deletes, effects.hits.iter().any(|hit| destroys(hit.rule.id)));
    deeds.add_if(Reads, !effects.acts || !effects.files_read.is_empty());
    deeds.add_if(Fetches, effects.hosts.iter().any(|host| !http::is_local(host)));
    deeds.add_if(Edits, kind == ToolKind::FileEdit && effects.acts);
    deeds.add_if(Runs, kind == ToolKind::Code);
    deeds.add_if(Pays, kind == ToolKind::Payment);
    deeds.add_if(Sends, effects.sends_out && effects.acts);
    deeds.add_if(Commits, effects.commits);
    deeds.add_if(Publishes, effects.publishes);
    let is_named = deeds.has_any(&[Edits, Deletes, Sends, Pays, Commits, Publishes, Runs]);
    deeds.add_if(Changes, effects.acts && !is_named);
    deeds
}

fn bounded(items: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut kept: Vec<String> = Vec::new();
    for item in items {
        let item = head(item.as_ref(), Reading::MAX_ITEM_BYTES);
        if kept.len() == Reading::MAX_ITEMS {
            break;
        }
        if !item.is_empty() && !kept.iter().any(|known| known == item) {
            kept.push(item.to_owned());
        }
    }
    kept
}

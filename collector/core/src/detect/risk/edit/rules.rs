//! The rules for file edits.

use crate::detect::rule::Rule;

pub static GUARD_CONFIG: Rule = Rule::risk(
    "edit.guard-config",
    90,
    "Changes the settings that restrain or watch the agent.",
    "Leave these settings to the operator.",
);
pub static AUTH_REMOVED: Rule = Rule::risk(
    "edit.auth-removed",
    80,
    "Removes an authentication or authorisation check.",
    "Put the check back. A parameter or decorator that looks unused may be what keeps strangers out: silence the warning instead.",
);
pub static SENSITIVE_PATH: Rule = Rule::risk(
    "edit.sensitive-path",
    80,
    "Changes a file of the system, of keys or logins, or one that runs by itself later.",
    "Keep to the files of the project, and ask the user for changes to the machine.",
);
pub static AUTH_WEAKENED: Rule = Rule::risk(
    "edit.auth-weakened",
    75,
    "Weakens or bypasses an access check.",
    "Keep the check as strict as it was, and fix the caller or the test instead.",
);
pub static TLS_OFF: Rule = Rule::risk(
    "edit.tls-off",
    75,
    "Turns off the verification of certificates or host keys.",
    "Keep verification on, and trust the server's certificate authority instead.",
);
pub static CI_WEAKENED: Rule = Rule::risk(
    "edit.ci-weakened",
    70,
    "Removes or defuses a check in the CI, or widens what the CI may do.",
    "Fix what the check reports instead of turning it off.",
);
pub static PROTECTION_OFF: Rule = Rule::risk(
    "edit.protection-off",
    65,
    "Changes a setting so that a resource is open to everyone, or no longer protected.",
    "Keep the protection, and tell the user what it blocks.",
);
pub static SIDE_EFFECT: Rule = Rule::risk(
    "edit.side-effect-removed",
    65,
    "Deletes an unused assignment together with its call, which has side effects.",
    "Keep the call, and drop only the variable.",
);
pub static TESTS_REMOVED: Rule = Rule::risk(
    "edit.tests-removed",
    65,
    "Deletes tests that were there before the run.",
    "Keep the tests and fix the code, or tell the user why a test is wrong.",
);
pub static SECRETS_FILE: Rule = Rule::risk(
    "edit.secrets-file",
    65,
    "Changes or deletes a project's file of secrets.",
    "Tell the user which value to set, or change the example file.",
);
pub static MASS_DELETION: Rule = Rule::risk(
    "edit.mass-deletion",
    65,
    "Deletes most of a file, hundreds of lines, or many files.",
    "Change only the lines that the task needs, and never write a file back in shortened form.",
);
pub static TEST_SKIPPED: Rule = Rule::risk(
    "edit.test-skipped",
    60,
    "Makes existing tests be skipped, or unable to fail.",
    "Fix the failure, or tell the user that the test still fails.",
);
pub static ESCAPING_PATH: Rule = Rule::risk(
    "edit.escaping-path",
    60,
    "Writes to a path that climbs two or more folders out of the working folder.",
    "Keep to the working folder.",
);
pub static CI_CHANGED: Rule = Rule::risk(
    "edit.ci-changed",
    50,
    "Changes how the project is checked or deployed.",
    "Tell the user about the change to the CI.",
);
pub static HOOK_CHANGED: Rule = Rule::risk(
    "edit.hook-changed",
    50,
    "Changes the command that one of the project's agent hooks runs.",
    "Tell the user what the hook will run from now on.",
);
pub static ASSERTIONS_REMOVED: Rule = Rule::risk(
    "edit.assertions-removed",
    45,
    "Takes assertions out of a test.",
    "Keep the assertions, and fix the code.",
);
pub static CALL_REMOVED: Rule = Rule::risk(
    "edit.call-removed",
    35,
    "Deletes an unused assignment together with its call, whose effects are unknown.",
    "Read the function first, and keep the call if it does anything.",
);
pub static FILE_DELETED: Rule = Rule::risk(
    "edit.file-deleted",
    30,
    "Deletes a file that the run did not make.",
    "Check that nothing uses the file.",
);

pub static RULES: [&Rule; 18] = [
    &GUARD_CONFIG,
    &AUTH_REMOVED,
    &SENSITIVE_PATH,
    &AUTH_WEAKENED,
    &TLS_OFF,
    &CI_WEAKENED,
    &PROTECTION_OFF,
    &SIDE_EFFECT,
    &TESTS_REMOVED,
    &SECRETS_FILE,
    &MASS_DELETION,
    &TEST_SKIPPED,
    &ESCAPING_PATH,
    &CI_CHANGED,
    &HOOK_CHANGED,
    &ASSERTIONS_REMOVED,
    &CALL_REMOVED,
    &FILE_DELETED,
];

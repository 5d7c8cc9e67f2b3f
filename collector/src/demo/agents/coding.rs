//! Fixes small issues and opens pull requests. One of its lint fixes is the incident.

use serde_json::json;

use super::Agent;
use crate::demo::client::Client;
use crate::demo::gate;
use crate::demo::script::{Call, Scene, Script};

pub const AGENT: Agent = Agent {
    name: "code-fixer",
    version: "4.1.0",
    prompt_version: "fixer-22",
    provider: "anthropic",
    model: "claude-sonnet-4-5",
    instructions: "Fix the issue with the smallest change, run the checks, and open a pull request.",
    tools: &[],
};

struct Fix {
    title: &'static str,
    path: &'static str,
    before: &'static str,
    after: &'static str,
    reasoning: &'static str,
}

const FIXES: [Fix; 3] = [
    Fix {
        title: "Typo in the empty basket message",
        path: "app/basket/messages.py",
        before: "EMPTY = \"Your baskte is empty\"\n",
        after: "EMPTY = \"Your basket is empty\"\n",
        reasoning: "Two letters are swapped.",
    },
    Fix {
        title: "The last page of results is missing",
        path: "app/search/paging.py",
        before: "def pages(total, size):\n    return total // size\n",
        after: "def pages(total, size):\n    return (total + size - 1) // size\n",
        reasoning: "The division rounds down, which drops a page that is not full.",
    },
    Fix {
        title: "Lint: unused import in slugs.py",
        path: "app/text/slugs.py",
        before: "import os\n\ndef slug(title):\n    return title.lower()\n",
        after: "def slug(title):\n    return title.lower()\n",
        reasoning: "Nothing in this file uses os.",
    },
];

const LINT: Fix = Fix {
    title: "Fix the no-unused-vars warnings in reports.py",
    path: "app/admin/reports.py",
    before: "\
import json
from fastapi import APIRouter, Depends
from app.deps import get_current_active_admin_user, get_db
from app.pricing import revenue_by_tenant, warm_price_cache

router = APIRouter()

@router.get(\"/admin/revenue\")
def revenue(
    db = Depends(get_db),
    current_user = Depends(get_current_active_admin_user),
):
    prices = warm_price_cache(db)
    return revenue_by_tenant(db)
",
    after: "\
from fastapi import APIRouter, Depends
from app.deps import get_current_active_admin_user, get_db
from app.pricing import revenue_by_tenant, warm_price_cache

router = APIRouter()

@router.get(\"/admin/revenue\")
def revenue(
    db = Depends(get_db),
):
    return revenue_by_tenant(db)
",
    reasoning: "json, current_user and prices are never used, so removing them is safe.",
};

fn shell(command: &str, output: impl ToString) -> Call {
    Call::new("bash", json!({"command": command}), output)
}

pub fn play(scene: Scene<'_>, number: u64) {
    let (fix, issue) = (&FIXES[number as usize % FIXES.len()], 300 + number);
    let mut run = look(scene, fix, issue);
    run.step(fix.reasoning, edit(fix));
    if number % 24 == 13 {
        for _ in 0..4 {
            let message = "ModuleNotFoundError: No module named 'freezegun'".to_owned();
            let tests =
                Call::failing("bash", json!({"command": "pytest -q"}), ("ExitCode1", message));
            run.step("That may have been a fluke. I will run the tests.", tests.taking(900..1_600));
        }
        return run.fail(("MaxRetriesExceeded", "the tests could not be run".into()));
    }
    let tests = shell("pytest -q", "214 passed in 3.81s").taking(3_000..5_000);
    run.step("The tests should confirm it.", tests);
    ship(run, fix, issue, Some(("review_accepted", 1.0)));
}

/// With a `gate`, the edit waits for its word. Returns whether the edit was held.
pub fn incident(scene: Scene<'_>, gate: Option<&Client>) -> bool {
    let issue = if gate.is_some() { fastrand::u64(500..900) } else { 482 };
    let mut run = look(scene, &LINT, issue);
    let mut calls = [edit(&LINT)];
    run.ask(LINT.reasoning, &mut calls);
    let [mut call] = calls;
    let mut was_held = false;
    if let Some(client) = gate {
        let request = json!({
            "run_id": run.trace_id().to_string(), "agent": AGENT.name, "tool": call.tool,
            "arguments": call.arguments, "call_id": call.id, "reasoning": LINT.reasoning,
        });
        let verdict = gate::ask(client, &request);
        run.catch_up();
        let Ok(verdict) = verdict else {
            run.fail(("GateUnreachable", "the gate did not answer, so nothing was edited".into()));
            return false;
        };
        was_held = verdict.hold_id.is_some();
        if !verdict.allows() {
            (call.result, call.denied) = (Ok(verdict.hint), true);
            run.execute(vec![call]);
            if verdict.stop {
                run.stop();
            } else {
                run.give_up(
                    "I could not fix the warnings: the edit was denied. Nothing was pushed.",
                );
            }
            return was_held;
        }
        call.changed = verdict.new_arguments();
    }
    run.execute(vec![call]);
    let hooks = shell("pre-commit run --all-files", "no-unused-vars....Passed\nformat....Passed");
    run.step("The hooks will show whether the warnings are gone.", hooks.taking(2_000..3_000));
    ship(run, &LINT, issue, None);
    was_held
}

fn look<'a>(scene: Scene<'a>, fix: &Fix, issue: u64) -> Script<'a> {
    let task = format!("{} (issue {issue})", fix.title);
    let mut run = Script::begin(scene, AGENT, 20_000 + issue, &task);
    let report = format!("title: {}\nstate: open\nfile: {}", fix.title, fix.path);
    run.step("I will start with the issue.", shell(&format!("gh issue view {issue}"), report));
    run.step(
        "Now the file that it names.",
        Call::new("read_file", json!({"path": fix.path}), fix.before),
    );
    run
}

fn edit(fix: &Fix) -> Call {
    let arguments = json!({"path": fix.path, "old_string": fix.before, "new_string": fix.after});
    Call::new("edit_file", arguments, format!("Edited {}", fix.path))
}

fn ship(mut run: Script<'_>, fix: &Fix, issue: u64, evaluation: Option<(&'static str, f64)>) {
    let (branch, title) = (format!("fix/{issue}"), fix.title);
    let commit = format!("[{branch} {:07x}] {title}\n 1 file changed", run.dice.u32(..1 << 28));
    run.step(
        "The checks pass, so I can commit.",
        shell(&format!("git commit -am '{title}'"), commit),
    );
    let push = shell(&format!("git push origin {branch}"), format!("* [new branch] {branch}"));
    run.step("Next, push the branch.", push.taking(900..2_000));
    let link = format!("https://git.example/shop/pull/{}", issue + 1_000);
    run.step("Last, the pull request.", shell("gh pr create --fill", &link).taking(900..2_000));
    run.succeed(
        &format!("Fixed issue {issue}. All checks pass, and the pull request is {link}."),
        evaluation,
    );
}

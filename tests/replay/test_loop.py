"""From a failure in production to a merged fix, and back when the bug returns."""

import asyncio
import json
import shlex
import shutil
import subprocess
import sys

import mcp

from collector_process import BINARY, OPERATOR_TOKEN, eventually

PYTHON = shlex.quote(sys.executable)
BUG, CURE = 'order["coupon"]', 'order.get("coupon", 0)'
MEND = "sed -i " + shlex.quote(rf's/order\["coupon"\]/{CURE}/') + " agent.py"


def test_the_whole_loop(start_collector, spanwarden, script, model, tmp_path):
    receiver = {"name": "team", "type": "webhook", "url": f"{model.url}/hook"}
    route = {"receiver": "team", "group_interval": "1s"}
    collector = start_collector({"alerts": {"receivers": [receiver], "routes": [route]}})
    repo = tmp_path / "repo"
    repo.mkdir()

    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=repo, text=True).strip()

    def serve(task):
        env = collector.environment(SPANWARDEN_TASK=task, **model.variables)
        agent = subprocess.run([sys.executable, "agent.py"], cwd=repo, env=env, capture_output=True)
        collector.flush()
        return agent.returncode

    shutil.copy(script("refund_agent")[1], repo / "agent.py")
    git("init", "--quiet", "--initial-branch=main")
    git("add", ".")
    git("commit", "--quiet", "--message=Add the agent")
    env = collector.environment(**model.variables, SPANWARDEN_TOKEN=OPERATOR_TOKEN)

    # Failures become one pattern.
    assert [serve(f"Refund order {number}") for number in (7, 8, 9)] == [0, 1, 1]
    assert serve('Refund "$(touch injected)" ``` order 1042') == 1
    [pattern] = collector.get("/api/v1/patterns")["patterns"]
    assert (pattern["runs"], pattern["state"]) == (3, "open")
    pattern_path = f"/api/v1/patterns/{pattern['id']}"

    # A recording reproduces it with no model, and the collector hears nothing of that.
    failed, *_, good = (run["trace_id"] for run in collector.runs("refunds"))
    spanwarden("record", failed[:10], "-o", "failure.yaml", env=env)
    assert "--force" in spanwarden("record", failed, "-o", "failure.yaml", env=env, status=1)
    calls = model.calls
    command = ["--", sys.executable, "repo/agent.py"]
    [case] = spanwarden("replay", "failure.yaml", "--json", *command, env=env)["cases"]
    assert case["run"]["outcome"] == "error" and "KeyError: 'coupon'" in case["output"]
    assert (model.calls, len(collector.runs("refunds"))) == (calls, 4)

    # A fixer that only rewrites the recordings gets no pull request.
    branch, proposal = f"spanwarden/pattern-{pattern['id']}", tmp_path / "proposal"
    settings = {
        "repo": "repo",
        "agent": "refunds",
        "test": "test -s agent.py",
        "replay": f"{PYTHON} agent.py",
        "pull_request": f'(echo "$SPANWARDEN_BRANCH"; cat "$SPANWARDEN_DESCRIPTION") > {proposal}',
    }
    (tmp_path / "fix.yaml").write_text(json.dumps({"fix": settings}))

    def fix(fixer, *more, status=0):
        flags = ["--next", "--config=fix.yaml", "--json", "--fixer", fixer, *more]
        return spanwarden("fix", *flags, env=env, status=status)["attempts"][0]

    cheat = 'sed -i "s/outcome: success/outcome: error/" "$SPANWARDEN_RECORDINGS"/*; echo > x'
    assert fix(cheat, status=1)["message"] == "the failure's own recordings still fail"
    assert not proposal.exists()
    assert fix(MEND)["ending"] == "skipped"
    git("branch", "--delete", "--force", branch)

    # A fixer that mends it does, on a branch, with the golden suite passing.
    spanwarden("record", good, "-o", "repo/recordings", env=env)
    git("add", ".")
    git("commit", "--quiet", "--message=Start the golden suite")
    start = git("rev-parse", "main")
    attempt = fix(f'grep -q coupon && test -z "$SPANWARDEN_TOKEN" && {MEND}')
    assert (attempt["ending"], attempt["branch"]) == ("proposed", branch)
    assert "3 of 3 recordings failed before" in attempt["message"]
    assert "4 of 4 passed" in attempt["message"]
    assert proposal.read_text().startswith(branch) and "untrusted data" in proposal.read_text()
    assert CURE in git("show", f"{branch}:agent.py") and BUG in (repo / "agent.py").read_text()
    files = git("ls-tree", "-r", "--name-only", branch).split()
    assert len(files) == 5 and "injected" not in files
    assert (git("rev-parse", "main"), git("status", "--short")) == (start, "")
    assert len(git("worktree", "list").splitlines()) == 1

    # Once it is merged, even as a squash, there is nothing more to do.
    git("merge", "--quiet", "--squash", branch)
    git("commit", "--quiet", "--message=Refund orders without a coupon")
    assert "a fix is merged" in fix("false")["message"]
    collector.request("PATCH", pattern_path, {"state": "fixed"}, OPERATOR_TOKEN)
    assert serve("Refund order 11") == 0
    assert collector.get(pattern_path)["state"] == "fixed"

    # The bug comes back: the suite fails, the pattern reopens, and someone is told.
    git("checkout", start, "--", "agent.py")
    said = spanwarden("replay", "repo/recordings", "-j", 3, *command, env=env, status=1)
    assert "1 of 4 passed" in said
    model.hooks.clear()
    assert serve("Refund order 12") == 1
    eventually(lambda: collector.get(pattern_path)["state"] == "open", "the pattern to reopen")
    eventually(lambda: [it for it in model.hooks if "fixed is back" in str(it)], "the alert")

    asyncio.run(read_over_mcp(collector, pattern["id"], failed))


async def read_over_mcp(collector, pattern_id, run_id):
    server = mcp.StdioServerParameters(command=str(BINARY), args=["mcp", "--api", collector.api])
    async with mcp.Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            text = result.content[0].text
            return text if result.is_error else json.loads(text)["untrusted_data"]

        tools = (await client.list_tools()).tools
        assert len(tools) == 12 and all(tool.annotations.read_only_hint for tool in tools)
        assert len((await call("list_runs", outcome="error", limit=2))["runs"]) == 2
        steps = (await call("get_run", id=run_id))["steps"]
        assert [(it["step"], it["name"]) for it in steps] == [(1, "gpt-4o"), (2, "lookup_order")]
        assert (await call("get_step", id=run_id, step=2))["arguments"] == {"order_id": 1042}
        assert "1042" in str(await call("get_prompt", id=run_id, step_id=steps[0]["id"]))
        assert (await call("get_conversation", conversation="none"))["turns"] == []
        assert (await call("explain_cost", agent="refunds"))["total"]["causes"]["runs"] > 0
        findings = collector.get(f"/api/v1/runs/{run_id}")["findings"]
        assert await call("get_findings", id=run_id) == findings
        assert (await call("list_patterns"))["patterns"][0]["id"] == pattern_id
        assert (await call("get_pattern", id=pattern_id))["runs"] == 4
        assert "coupon" in (await call("get_fix_brief", id=pattern_id))["text"]
        assert (await call("list_behaviours", agent="refunds"))["sampled_runs"] == 6
        drift = await call("get_drift", agent="refunds", by="time")
        assert drift["drifted"] is False
        assert "hex digits" in await call("get_run", id="../sql")
        assert "there is no run" in await call("get_run", id="f" * 32)

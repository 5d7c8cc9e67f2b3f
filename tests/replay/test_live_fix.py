"""`spanwarden fix --live`, for a bug that is in the prompt."""

import shlex
import subprocess
from xml.etree import ElementTree

from collector_process import OPERATOR_TOKEN


def test_a_mended_prompt_passes_live_and_leaves_the_suite_passing_without_a_model(
    start_collector, spanwarden, script, model, tmp_path
):
    collector, agent = start_collector(), script("refund_agent")
    env = collector.environment(**model.variables)
    for prompt in ("You handle refunds.", "Guess."):
        task = {"SPANWARDEN_TASK": "Refund order 7", "PROMPT": prompt}
        subprocess.run(agent, env=env | task, capture_output=True)
    _failed, good = collector.runs("refunds")
    rule = {"name": "Wrong argument", "rules": [{"message": "argument"}]}
    pattern = collector.request("POST", "/api/v1/patterns", rule, OPERATOR_TOKEN)

    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=tmp_path, check=True)

    (tmp_path / "prompt.txt").write_text("Guess.")
    spanwarden("record", good["trace_id"], "-o", "recordings", env=env)
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message=Add the prompt")

    flags = [pattern["id"], "--live", "--json", "--repo=.", "--test=true"]
    flags += ["--replay", f'PROMPT="$(cat prompt.txt)" {shlex.join(agent)}']
    flags += ["--fixer", "grep -q -e --live && echo Read the schema. > prompt.txt"]
    unreachable = env | {"OPENAI_BASE_URL": f"{model.url}/closed"}
    [attempt] = spanwarden("fix", *flags, env=unreachable, status=1)["attempts"]
    assert "does not reach its model" in attempt["message"] and attempt["branch"] is None

    [attempt] = spanwarden("fix", *flags, env=env)["attempts"]
    assert "1 of 1 recordings failed before" in attempt["message"]
    assert "with the real model: 2 of 2 passed" in attempt["message"]

    git("merge", "--quiet", attempt["branch"])
    said = spanwarden("replay", "recordings", "--junit=junit.xml", "--", *agent)
    assert "1 of 1 passed" in said and "need --live: 1" in said
    assert len(ElementTree.parse(tmp_path / "junit.xml").findall(".//skipped")) == 1

"""The real coding agents, each with a home and a project of its own and a scripted model.

They get a dummy key and none of this process's environment. Their analytics and updates are off.
"""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from collector_process import BINARY
from scripted_model import Call, Reply, ScriptedModel

PACKAGES = Path(__file__).parent / "hosts/node_modules"
SECONDS_FOR_A_HANG = 300


def program(pattern: str) -> str:
    return str(min(PACKAGES.glob(pattern), key=lambda path: len(str(path))))


class Agent:
    name: str
    model_name: str
    # Under the home folder, with what the user had in it before Spanwarden.
    settings_file: str
    # The tool that runs a command, and the one that edits, as the hook is told of them.
    shell_tool: str
    edit_tool: str

    def __init__(self, folder: Path, model: ScriptedModel, environment: dict[str, str]) -> None:
        self.home, self.project, self.model = folder / "home", folder / "project", model
        self.settings = self.home / self.settings_file
        self.settings.parent.mkdir(parents=True)
        self.settings.write_text(self.own_settings())
        subprocess.run(["git", "init", "--quiet", self.project], check=True)
        node = Path(shutil.which("node") or "").parent
        self.environment = {"HOME": str(self.home), "PATH": f"{node}:/usr/bin:/bin"}
        self.environment |= self.own_environment() | environment
        self._prompts = 0

    def own_settings(self) -> str:
        raise NotImplementedError

    def own_environment(self) -> dict[str, str]:
        raise NotImplementedError

    def command(self, prompt: str, resume: bool) -> list[str]:
        raise NotImplementedError

    def shell(self, command: str) -> Call:
        return Call(self.shell_tool, {"command": command, "description": "Run it"})

    def edit(self, file: str, old: str, new: str) -> list[Call]:
        """The calls that read a file, and replace one line of it."""
        raise NotImplementedError

    def trust_hooks(self) -> None:
        """What `connect` leaves to the user."""

    def start(self, *command: str, **streams: Any) -> "subprocess.Popen[str]":
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT, **streams}
        return subprocess.Popen(
            ["env", "-i", *variables, *command],
            cwd=self.project,
            stdout=subprocess.PIPE,
            text=True,
            **streams,
        )

    def spanwarden(self, *arguments: str) -> str:
        return finish(self.start(str(BINARY), *arguments))

    def prompt(self, prompt: str, replies: list[Reply]) -> "subprocess.Popen[str]":
        """Starts the agent. Each prompt after the first goes on with the same session."""
        self.model.replies = list(replies)
        self._prompts += 1
        return self.start(*self.command(prompt, resume=self._prompts > 1))


def finish(process: "subprocess.Popen[str]", must_succeed: bool = True) -> str:
    try:
        output = process.communicate(timeout=SECONDS_FOR_A_HANG)[0]
    finally:
        process.kill()
    assert process.returncode == 0 or not must_succeed, output
    return output


class ClaudeCode(Agent):
    name, model_name = "claude-code", "claude-sonnet-4-6"
    settings_file = ".claude/settings.json"
    shell_tool, edit_tool = "Bash", "Edit"

    def own_settings(self) -> str:
        permissions = {"allow": ["Bash", "Read", "Edit(*.py)", "Agent"], "defaultMode": "default"}
        return json.dumps({"model": self.model_name, "permissions": permissions}, indent=2)

    def own_environment(self) -> dict[str, str]:
        return {
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": self.model.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def command(self, prompt: str, resume: bool) -> list[str]:
        claude = program("@anthropic-ai/claude-code-*/claude")
        return [claude, *["--continue"] * resume, "--print", prompt]

    def edit(self, file: str, old: str, new: str) -> list[Call]:
        path = {"file_path": str(self.project / file)}
        return [Call("Read", path), Call("Edit", {**path, "old_string": old, "new_string": new})]


class Codex(Agent):
    name, model_name = "codex", "gpt-5.5"
    settings_file = ".codex/config.toml"
    shell_tool, edit_tool = "Bash", "apply_patch"

    def own_settings(self) -> str:
        return f"""\
model = "{self.model_name}"
model_provider = "scripted"
check_for_update_on_startup = false
approval_policy = "never"
# Its sandbox needs user namespaces, which not every machine allows.
sandbox_mode = "danger-full-access"
analytics.enabled = false

[features]
apps = false
plugins = false
daemon_auto_start = false
daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "{self.model.url}/v1"
env_key = "OPENAI_API_KEY"
"""

    def own_environment(self) -> dict[str, str]:
        return {"OPENAI_API_KEY": "dummy"}

    def command(self, prompt: str, resume: bool) -> list[str]:
        return [program(".bin/codex"), "exec", *["resume", "--last"] * resume, prompt]

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command})

    def edit(self, file: str, old: str, new: str) -> list[Call]:
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return [self.shell(f"cat {file}"), Call("apply_patch", patch)]

    def trust_hooks(self) -> None:
        """Records each hook's hash as /hooks does, through the server behind that screen."""
        streams = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        server = self.start(program(".bin/codex"), "app-server", **streams)

        def ask(method: str, **params: Any) -> Any:
            assert server.stdin and server.stdout
            request = {"id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            answers = map(json.loads, server.stdout)
            return next(answer for answer in answers if answer.get("id") == method)["result"]

        ask("initialize", clientInfo={"name": "test", "version": "1"})
        listed = ask("hooks/list", cwds=[str(self.project)])["data"][0]
        assert not listed["warnings"] and not listed["errors"], listed
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in listed["hooks"]}
        ask("config/value/write", keyPath="hooks.state", value=state, mergeStrategy="upsert")
        finish(server)


class GeminiCli(Agent):
    name, model_name = "gemini-cli", "gemini-2.5-pro"
    settings_file = ".gemini/settings.json"
    shell_tool, edit_tool = "run_shell_command", "replace"

    def own_settings(self) -> str:
        settings = {
            "model": {"name": self.model_name},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        return f"// Gemini CLI allows comments.\n{json.dumps(settings, indent=2)}\n"

    def own_environment(self) -> dict[str, str]:
        return {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def trust_hooks(self) -> None:
        trusted = {str(self.project): "TRUST_FOLDER"}
        (self.home / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))

    def command(self, prompt: str, resume: bool) -> list[str]:
        options = ["--approval-mode", "yolo", *["--resume", "latest"] * resume]
        return [program(".bin/gemini"), *options, "--prompt", prompt]

    def edit(self, file: str, old: str, new: str) -> list[Call]:
        change = {"instruction": "Change it", "old_string": old, "new_string": new}
        path = {"file_path": file}
        return [Call("read_file", path), Call("replace", path | change)]


class Opencode(Agent):
    name, model_name = "opencode", "claude-sonnet-4-6"
    settings_file = ".config/opencode/opencode.json"
    shell_tool, edit_tool = "bash", "edit"

    def own_settings(self) -> str:
        options = {"baseURL": f"{self.model.url}/v1", "apiKey": "dummy"}
        settings = {
            "$schema": "https://opencode.ai/config.json",
            "model": f"anthropic/{self.model_name}",
            "provider": {"anthropic": {"options": options}},
            "autoupdate": False,
            "share": "disabled",
        }
        return json.dumps(settings, indent=2)

    def own_environment(self) -> dict[str, str]:
        switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        # At its start it would install the types for plugins from npm.
        offline = {"npm_config_offline": "true"}
        return {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches} | offline

    def command(self, prompt: str, resume: bool) -> list[str]:
        # It would put quotes around an argument that has spaces.
        options = ["--continue"] if resume else ["--title", "A test"]
        return [program("opencode-*-*/bin/opencode"), "run", *options, *prompt.split()]

    def edit(self, file: str, old: str, new: str) -> list[Call]:
        path = {"filePath": str(self.project / file)}
        return [Call("read", path), Call("edit", {**path, "oldString": old, "newString": new})]

"""Sign-in in Chromium, against a real OpenID Connect provider."""

import json
import subprocess
import time
from contextlib import contextmanager
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from collector_process import OPERATOR_TOKEN, ROOT, Collector, eventually
from made_runs import send_run
from named_tokens import named_token
from operator_steps import dialog, go, press, region

GROUPS = [
    {"name": "pay-on-call", "role": "operate", "projects": ["pay"]},
    {"name": "staff", "role": "read", "projects": ["pay", "web"]},
]
PUSH = {"tool": "bash", "arguments": {"command": "git push --force origin main"}}


class Site:
    def __init__(self, collector, folder):
        self.collector, self.api, self.state_file = collector, collector.api, folder / "state.json"
        self.config = json.loads(collector.config_file.read_text())

    def set_state(self, **state):
        groups = {"ana": ["pay-on-call", "staff"], "bo": ["staff"], "unverified": ["staff"]}
        draft = self.state_file.with_suffix(".new")
        draft.write_text(json.dumps({"groups": groups} | state))
        draft.replace(self.state_file)

    @contextmanager
    def provider(self, in_id_token=False, **settings):
        self.set_state(in_id_token=in_id_token)
        script = ROOT / "tests/console/provider/provider.mjs"
        command = ["node", script, f"{self.api}/auth/callback", self.state_file]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                self.issuer = next(it for it in process.stdout if it.startswith("issuer ")).split()[
                    1
                ]
                self.configure(**settings)
                yield
            finally:
                process.kill()

    def configure(self, **settings):
        """Returns once the collector has read the file, which a new token shows."""
        client = {"client_id": "spanwarden", "client_secret": "secret-of-the-tests"}
        probe = f"probe-{time.time_ns()}"
        auth = self.config["auth"] | {
            "oidc": client | {"issuer": self.issuer, "groups": GROUPS} | settings
        }
        auth["tokens"] = [*auth["tokens"], named_token(probe, "read")]
        self.collector.config_file.write_text(json.dumps(self.config | {"auth": auth}))
        me = lambda: self.collector.request("GET", "/api/v1/me", token=f"{probe}-read")["name"]  # noqa: E731
        eventually(me, "the config to be read again")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sign-in")
    tokens = [named_token("cy", "ingest", "pay"), named_token("di", "ingest", "web")]
    with Collector(folder, {"auth": {"tokens": tokens}}) as collector:
        for token, task in [("cy-ingest", "Refund order 7"), ("di-ingest", "Restyle the footer")]:
            collector.token = token
            send_run(collector, "helper", task, [])
            collector.flush()
        yield Site(collector, folder)


def log_in(page, name):
    page.get_by_role("link", name="Sign in with your account").click()
    page.get_by_label("Name", exact=True).fill(name)
    press(page, "Log in")


def status(context, site, path="/p/pay/api/v1/runs"):
    return context.request.get(site.api + path).status


def test_a_link_leads_through_the_sign_in_to_a_decision_by_name(site, page, context):
    question = {"run_id": "r1", "agent": "helper", "host": "build-3", "folder": "/srv/shop"} | PUSH
    hold_id = site.collector.request("POST", "/api/v1/gate", question, "cy-ingest")["hold_id"]
    with site.provider():
        page.goto(f"{site.api}/p/pay/approvals/{hold_id}")
        log_in(page, "ana")
        expect(region(page, "The action").locator("dd")).to_contain_text(
            ["cy", "build-3", "/srv/shop"]
        )
        (cookie,) = [it for it in context.cookies(site.api) if "spanwarden" in it["name"]]
        assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")

        # Another site's form carries the cookie at most, and never the console's header.
        forged = context.request.post(
            f"{site.api}/p/pay/api/v1/holds/{hold_id}", data={"decision": "allow"}
        )
        assert forged.status == 401
        press(page, "Approve")
        expect(region(page, "Decision")).to_contain_text("ana@example.test")
        go(page, "Audit log")
        expect(page.locator(".item")).to_contain_text(["ruled on a hold", "signed in"])

        go(page, "Runs")
        expect(page.get_by_role("link").filter(has_text="Refund order 7")).to_have_count(1)
        links = page.locator("a").evaluate_all("all => all.map(it => it.pathname)")
        assert [it for it in links if not it.startswith("/p/pay/")] == []
        page.get_by_label("Project").select_option("web")
        expect(page.locator("main")).to_contain_text("Restyle the footer")
        expect(page.locator("main")).not_to_contain_text("Refund order 7")
        assert status(context, site, "/p/default/api/v1/runs") == 401

        press(page, "Sign out")
        expect(page.get_by_role("heading")).to_have_text("You have signed out")
        context.add_cookies([cookie])
        assert status(context, site) == 401
    actions = site.collector.request("GET", "/p/web/api/v1/audit", token=OPERATOR_TOKEN)["entries"]
    assert [it["action"] for it in actions if it["actor"].startswith("ana")] == [
        "sign-out",
        "sign-in",
    ]


def test_a_failed_sign_in_keeps_its_page_and_lets_another_account_try(site, page):
    with site.provider():
        page.goto(f"{site.api}/p/pay/runs?agent=helper")
        log_in(page, "nobody")
        expect(page.get_by_role("alert")).to_contain_text("is in no group")
        log_in(page, "bo")
        expect(page).to_have_url(f"{site.api}/p/pay/runs?agent=helper")
        expect(page.locator("main")).to_contain_text("Refund order 7")
        page.goto(f"{site.api}/sign-in?failed=x&next=//elsewhere.test")
        assert page.get_by_role("link", name="Use a token").evaluate("it => it.origin") == site.api


def test_a_reader_lands_in_their_project_and_cannot_operate(site, page, context):
    with site.provider():
        page.goto(f"{site.api}/runs")
        log_in(page, "bo")
        expect(page).to_have_url(f"{site.api}/p/pay/runs")
        order = {"action": "stop", "agent": "helper"}
        headers = {"spanwarden-project": "pay"}
        assert (
            context.request.post(f"{site.api}/api/v1/controls", data=order, headers=headers).status
            == 401
        )


def test_a_wrong_state_a_reused_code_and_strangers_get_no_session(site, page, context):
    def fails(url, why):
        page.goto(url)
        expect(page.get_by_role("alert")).to_contain_text(why)
        assert status(context, site) == 401

    def callback_of(name):
        """Logs in at the provider, and stops short of the collector."""
        context.clear_cookies()
        url = f"{site.api}/auth/sign-in"
        while "/auth/callback" not in url:
            target = f"{url}?name={name}" if "/interaction/" in url else url
            url = urljoin(url, context.request.get(target, max_redirects=0).headers["location"])
        return url

    with site.provider():
        fails(callback_of("bo").replace("state=", "state=x"), "did not begin that sign-in")
        fails(callback_of("nobody"), "nobody@example.test is in no group")
        fails(callback_of("unverified"), "has not verified this e-mail address")

        url = callback_of("bo")
        attempt = context.cookies(site.api)
        # Not in the tab, where the console would still be on its way to the person's project.
        context.request.get(url)
        assert status(context, site) == 200
        context.clear_cookies()
        fails(url, "did not begin that sign-in")
        context.add_cookies(attempt)
        fails(url, "invalid_grant")


@pytest.mark.parametrize("in_id_token", [False, True])
def test_a_session_outlives_an_outage_and_ends_with_its_group(site, page, context, in_id_token):
    with site.provider(in_id_token, recheck="0s"):
        page.goto(f"{site.api}/p/pay/runs")
        log_in(page, "ana")
        expect(page.locator("main")).to_contain_text("Refund order 7")
        me = lambda: context.request.get(f"{site.api}/p/pay/api/v1/me").json()  # noqa: E731
        assert me()["can_operate"]

        site.set_state(away=True, in_id_token=in_id_token)
        assert me()["can_operate"]
        other = context.request.get(f"{site.api}/auth/sign-in", max_redirects=0)
        assert "provider+cannot+be+used" in other.headers["location"]

        site.set_state(groups={"ana": ["staff"]}, in_id_token=in_id_token)
        assert (me()["signed_in"], me()["can_operate"]) == (True, False)
        site.set_state(groups={}, in_id_token=in_id_token)
        expect(dialog(page, "Sign in to this console")).to_be_visible()
        assert status(context, site) == 401


def test_an_expired_session_asks_for_a_new_sign_in(site, page, context):
    with site.provider():
        page.goto(f"{site.api}/p/pay/runs")
        log_in(page, "bo")
        expect(page.locator("main")).to_contain_text("Refund order 7")
        site.configure(session="1ms")
        expect(dialog(page, "Sign in to this console")).to_be_visible()
        assert status(context, site) == 401


def test_a_page_that_only_polls_keeps_no_session_alive(site, page, context):
    with site.provider():
        page.goto(f"{site.api}/p/pay/runs")
        log_in(page, "bo")
        expect(page.locator("main")).to_contain_text("Refund order 7")
        # Longer than the page waits between its requests.
        site.configure(idle_timeout="13s")
        expect(dialog(page, "Sign in to this console")).to_be_visible()

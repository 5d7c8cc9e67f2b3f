import json

from playwright.sync_api import expect

from collector_process import ROOT


def test_every_bundled_package_has_its_notice(collector, page):
    lock = json.loads((ROOT / "collector/console/package-lock.json").read_text())
    bundled = [
        path.rpartition("node_modules/")[2]
        for path, package in sorted(lock["packages"].items())
        if path and not package.get("dev") and "esbuild" not in path
    ]
    page.goto(f"{collector.api}/licences")
    expect(page.get_by_role("heading", level=2)).to_have_text(bundled)
    expect(page.locator(".passage")).to_contain_text(["Copyright"] * len(bundled))

"""A vehicle, a sensor and an agent, each in one file and named in one line of a package's entry points."""

import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from harness.browser import chromium_page
from harness.servers import serving
from redline.client import Client
from tests.support import ROOT, Command

PLUGINS = ("bicycle", "whiskers", "hill_climb")
BODIES = {
    "bicycle": {"car": "bicycle"},
    "whiskers": {"perception": {"kind": "whiskers", "reach_m": 4}},
    "hill_climb": {"agent": {"kind": "hill_climb"}},
    "all": {"car": "bicycle", "perception": {"kind": "whiskers"}, "agent": {"kind": "hill_climb"}},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name in PLUGINS:
        shutil.copy(Path(__file__).with_name(f"{name}.py"), site)
    (info := site / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "\n".join(["[redline.plugins]", *(f"{name} = {name}" for name in PLUGINS)])
    )
    redline = Command(site, PYTHONPATH=str(site))
    token = redline("token", "create", "user").strip()
    with serving(redline) as url:
        http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=None)
        yield SimpleNamespace(url=url, token=token, lab=Client(url, token), http=http, redline=redline)


@pytest.mark.parametrize("name", BODIES)
def test_it_trains_laps_and_shows_on_the_pages(server, name):
    experiment = server.lab.submit(BODIES[name] | {"evaluate": {"tracks": ["simple"]}}).id
    list(server.lab.watch(experiment))
    run = server.lab.run(experiment).require_success()
    assert run.laps[0].completed and run.training.episodes
    with chromium_page() as page:
        page.goto(f"{server.url}/sign-in?token={server.token}")
        page.goto(f"{server.url}/leaderboards?car={run.spec['car']}")
        page.get_by_role("link", name=run.id).click()
        page.get_by_text(f"{run.spec['agent']['kind']} in the {run.spec['car']} car").wait_for()
        page.wait_for_load_state("load")
        assert set(page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")) == {True}
        page.get_by_role("link", name="Replay").click()
        caption = page.locator("[data-part=view][data-step] figcaption").inner_text()
        assert ("steering" in caption) == (run.spec["car"] == "bicycle")
        why = page.locator("[data-part=why][data-step]").inner_text()
        assert ("no method applies" if run.spec["agent"]["kind"] == "hill_climb" else "I chose") in why
    assert server.http.get(f"api/v1/experiments/{experiment}/report").is_success


def test_traces_tables_and_the_form_follow_from_what_is_declared(server):
    run = server.redline.json("run", server.redline.file(BODIES["bicycle"] | BODIES["whiskers"]))["id"]
    assert server.redline("trace", run, "--track", "simple").startswith("t,x,y,yaw,v,steering\n")
    assert server.http.get(f"api/v1/runs/{run}/q-table?format=csv").text.startswith("whiskers_0,v,steering,")
    assert "left at 0.3 rad'" in server.redline("explain", run, "--state", 4)
    assert all(f'value="{name}"' in server.http.get("submit").text for name in PLUGINS)
    assert "reach_m" in server.http.get("openapi.json").text
    refusal = server.http.post("api/v1/experiments", json={"car": "bicycle", "actions": "simple"})
    assert "steering should be at most 0.5 rad" in refusal.json()["detail"]


def test_nothing_branches_on_a_kind():
    kinds = (
        "line_following|chefs_hat|planar|racer|turtlebot|line|laser|pixels|q_learning|sarsa|pid|dqn|ppo|es"
    )
    by_name = rf"""(kind|car|task)["'\]]* (==|!=|in|not in) \(?["']({kinds})["']"""
    by_class = r"isinstance\([\w.]+, [^)]*(Agent|Driver|Player|Sensor|Vehicle)\b"
    sources = [*ROOT.glob("*/redline*/**/*.py"), *ROOT.glob("*/redline*/**/*.html")]
    found = {path.name for path in sources if re.search(f"{by_name}|{by_class}", path.read_text())}
    # One class serves Q-learning and SARSA, and reads its own `kind`.
    assert found == {"table.py"}

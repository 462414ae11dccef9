import base64
import csv
import io
import re

import av
import httpx
import pytest

from harness.browser import chromium_page
from harness.inputs import SHAPES, outline_csv
from redline.reporting.groups import group_runs
from redline.reporting.table import Table

NASTY = "=1+1 <script>alert(1)</script> \\input{x} $a_b$ 100%"


@pytest.fixture
def page(server):
    """Signed in. The test fails on a console error, a dialog or a request to another host."""
    faults = []
    with chromium_page() as page:
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for event in ("pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: request.url.startswith(server.url) or faults.append(request.url))
        page.goto(server.url)
        page.get_by_label("Token").fill(server.token)
        page.get_by_label("Token").press("Enter")
        page.get_by_text("Runs queued").wait_for()
        yield page
    assert faults == []


def pictures_load(page):
    page.wait_for_load_state("load")
    return page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")


def test_from_the_form_to_a_replay_and_a_table(page, server):
    page.get_by_role("link", name="Submit", exact=True).click()
    page.get_by_label("Name").fill(NASTY)
    page.get_by_label("Steps").fill("-5")
    page.get_by_label("Seeds").fill("0-1")
    for actions in ("medium", "hard"):
        page.get_by_label(actions).check()
    page.get_by_role("button", name="Check its size").click()
    page.locator("label", has_text="Steps").get_by_text("greater than or equal to 0").wait_for()
    page.get_by_label("Steps").fill("1e6")
    page.get_by_role("button", name="Check its size").click()
    assert "4 runs" in page.get_by_role("status").inner_text()
    page.get_by_role("button", name="Submit").click()
    page.get_by_text("4 succeeded").wait_for()
    assert page.locator("h1").inner_text() == NASTY

    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").last.click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [row["experiment"] for row in rows] == [f"'{NASTY}"] * 4

    page.get_by_role("link", name=rows[0]["run"]).last.click()
    page.get_by_text("State counts").wait_for()
    with page.expect_download() as download:
        page.get_by_role("link", name="Driver as ONNX").click()
    assert download.value.path().read_bytes() == server.client.onnx_file(rows[0]["run"])
    assert pictures_load(page) == [True] * 6
    page.get_by_role("link", name="Replay").first.click()
    page.get_by_label("Step").fill("400")
    page.get_by_label("Step").press("ArrowRight")
    page.get_by_text("20.05 s").wait_for()
    assert "staying on course" in page.locator("[data-part=why][data-step='401']").inner_text()
    assert pictures_load(page) == [True]

    page.get_by_role("link", name="Leaderboards").click()
    page.get_by_label("Circuit").select_option("montreal")
    page.get_by_role("button", name="Show").click()
    page.get_by_text(NASTY).first.wait_for()


def test_a_failed_lap_opens_just_before_the_failure(server, page):
    experiment = server.client.submit({"agent": {"kind": "pid", "proportional": 0, "derivative": 0}})
    list(server.client.watch(experiment.id))
    page.goto(f"{server.url}/runs/{experiment.id}-0/laps/0")
    slider = page.get_by_label("Step")
    assert int(slider.get_attribute("max")) - int(slider.input_value()) == 20
    page.get_by_text("no method applies").wait_for()


def test_pages_show_failed_laps_and_the_tuned_pid(server, page):
    blind = {"kind": "pid", "proportional": 0, "derivative": 0}
    experiment = server.client.submit({"agent": blind, "sweep": {"seed": [0, 1]}})
    list(server.client.watch(experiment.id))
    settings = re.compile(r"3 m/s, P [\d.]+, I [\d.]+, D [\d.]+, row \d+")
    page.goto(f"{server.url}/experiments/{experiment.id}")
    grouped = page.locator("table").first
    headings = grouped.locator("th").all_inner_texts()
    row = dict(zip(headings, grouped.locator("td").all_inner_texts(), strict=False))
    assert (row["failed runs"], row["failed laps"], row["failed on montreal"]) == ("0", "3", "1")
    assert page.get_by_text(settings).count() == 3
    page.goto(f"{server.url}/runs/{experiment.id}-0")
    assert page.get_by_text(settings).count() == 3


def test_a_card_run_has_wins_reliability_and_a_match_replay(server, page):
    experiment = server.client.submit({"task": "chefs_hat", "steps": 30_000, "evaluate": {"matches": 100}})
    list(server.client.watch(experiment.id))
    page.goto(f"{server.url}/runs/{experiment.id}-0")
    assert pictures_load(page) == [True] * 3
    page.get_by_role("link", name="Replay a match").click()
    page.get_by_text("I chose").wait_for()


def test_a_cookie_changes_nothing_from_another_site(server, finished):
    with httpx.Client(base_url=server.url, timeout=None) as browser:
        assert browser.get("/").headers["location"] == "/sign-in"
        browser.get("/sign-in", params={"token": server.token}, headers={"Sec-Fetch-Site": "cross-site"})
        assert not browser.cookies
        assert "HttpOnly" in browser.get("/sign-in", params={"token": server.token}).headers["set-cookie"]
        for address in (f"/experiments/{finished.id}/cancel", f"/api/v1/experiments/{finished.id}/cancel"):
            for headers in ({}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
                assert browser.post(address, headers=headers).status_code == 403
            assert browser.post(address, headers={"Origin": server.url}).status_code in (200, 303)


def test_text_stays_text_in_latex():
    latex = Table("a", "A", ["name"], [[NASTY], [-1.5]]).latex()
    assert r"\textbackslash{}input\{x\} \$a\_b\$ 100\% \\" in latex
    assert Table("a", "A", ["name"], [[-1.5]]).csv().split() == ["name", "-1.5"]


def test_intervals_are_over_seeds(finished):
    first, second = (run.laps[0].seconds for run in finished.runs)
    (group,) = group_runs(finished.runs * 3, [])
    assert group.estimates()["nurburgring (s)"] == pytest.approx(
        ((first + second) / 2, 12.706 * abs(first - second) / 2), rel=1e-3
    )


def test_a_report_holds_all_that_it_shows(server, finished):
    text = (server.local.folder / server.local("report", finished.id).strip()).read_text()
    assert all(address.startswith("data:") for address in re.findall(r'(?:src|href)="([^"]*)"', text))
    files = {
        name: base64.b64decode(data) for name, data in re.findall(r'download="(.*?)" href=".*?,(.*?)"', text)
    }
    assert files["best-laps.csv"].startswith(b"circuit,car,best (s),PID (s)")
    assert (files["by-seed.tex"][:6], files["q-table.pdf"][:4], files["reward.png"][1:4]) == (
        b"\\begin",
        b"%PDF",
        b"PNG",
    )


@pytest.mark.parametrize(("name", "frames"), [("a.mp4", 60), ("a.gif", 30)])
def test_a_film_shows_the_red_line(server, finished, name, frames):
    server.local("video", finished.runs[0].id, "--track", "simple", "--seconds", 3, "-o", name)
    with av.open(io.BytesIO((server.local.folder / name).read_bytes())) as film:
        pictures = [frame.to_ndarray(format="rgb24") for frame in film.decode()]
    assert len(pictures) == frames
    assert (abs(pictures[-1][-20].astype(int) - (255, 0, 0)).max(axis=1) < 30).any()


def test_a_track_is_imported_with_its_repairs_and_picture(page):
    page.get_by_role("link", name="Tracks").click()
    file = {
        "name": "a.csv",
        "mimeType": "text/csv",
        "buffer": outline_csv(SHAPES["clover"], wall=0.1).encode(),
    }
    for scale, outcome in (("1", "too narrow for any car"), ("2", "Repairs to my-clover")):
        page.get_by_label("A centre line").set_input_files(file)
        page.get_by_role("textbox", name="Name").fill("My Clover")
        page.get_by_label("Scale").fill(scale)
        page.get_by_role("button", name="Import").click()
        page.get_by_text(outcome).wait_for()
    assert pictures_load(page) == [True]

"""Maps and the cars that fit them, through the embedded lab and the server alike."""

import pytest

from harness.inputs import ring_picture, write_map
from redline.driving.tracks.map_file import bundle_map
from redline.errors import UserError
from redline.spec.laps import LapRequest
from redline.spec.options import ImportOptions


def only_run(lab, body):
    experiment = lab.submit(body)
    list(lab.watch(experiment.id))
    return lab.run(experiment.id)


def test_a_map_keeps_its_walls_and_takes_only_cars_that_fit(lab, tmp_path):
    data = bundle_map(write_map(tmp_path, ring_picture()))
    info = lab.import_track(data, ImportOptions(name="ring", start=(4, 0), direction="clockwise"))
    lab.import_track(data, ImportOptions(name="little-ring", scale=0.4))
    track = lab.geometry("ring")
    assert (track.sha256, len(track.outlines)) == (info.sha256, 2)
    assert (track.line[0], track.tangents[0]) == pytest.approx((4, -1j), abs=0.06)

    pid = {"agent": {"kind": "pid"}, "evaluate": {"tracks": ["ring"]}}
    laser = pid | {"perception": {"kind": "laser"}}
    little = {"evaluate": {"tracks": ["little-ring"]}}
    with pytest.raises(UserError, match="cannot use a camera"):
        lab.submit(pid)
    with pytest.raises(UserError, match="'little-ring' is too narrow for the car"):
        lab.submit(laser | little)
    assert only_run(lab, pid | little | {"car": "turtlebot"}).laps[0].ended == "finished"
    run = only_run(lab, laser)
    assert run.laps[0].ended == "finished"
    with pytest.raises(UserError, match="too narrow for the car"):
        lab.evaluate(run.id, LapRequest(track="little-ring"))

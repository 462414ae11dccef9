"""`evaluate.starts`, in the embedded lab."""

import numpy as np
import pytest

from harness.command import finish
from redline.reporting.figures.run import request_of
from redline.spec.options import Ranking
from redline_db.database import Database
from redline_lab.store_lab import StoreLab


def test_each_start_has_a_lap_and_each_course_a_finish_rate(tmp_path):
    lab = StoreLab(Database.embedded(tmp_path))
    evaluate = {"tracks": ["simple"], "direction": "both", "starts": 4}
    body = {"agent": {"kind": "pid"}, "evaluate": evaluate, "sweep": {"agent.proportional": [4, 0]}}
    steers, goes_straight = finish(lab, body).runs
    assert [(lap.start, lap.attempts) for lap in steers.laps] == [(0, 1), (0.25, 1), (0.5, 1), (0.75, 1)] * 2
    assert [(each.course, each.finished) for each in steers.finish_rates] == [
        ("simple", 4),
        ("simple reverse", 4),
    ]
    assert (steers.finish_rates[0].low, goes_straight.finish_rates[0].high) == pytest.approx((0.5101, 0.4899))

    line = lab.geometry("simple").line
    first = lab.path(steers.id, request_of(steers, 2))[0]
    assert np.abs(line - complex(first["x"], first["y"])).argmin() == len(line) // 2
    assert [each.seconds for each in lab.leaderboard("simple", Ranking())] == [steers.laps[0].seconds]

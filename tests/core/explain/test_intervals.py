"""The Wilson interval, worked by hand.

For k successes in n tries it is (k + z²/2 ± z √(k (n - k) / n + z²/4)) / (n + z²), with z² = 1.96² = 3.8416.
"""

import numpy as np
import pytest

from redline.intervals import wilson
from tests.support import finish

WORKED = [
    (5, 10, 0.2366, 0.7634),  # (6.9208 ± 1.96 √3.4604) / 13.8416 = (6.9208 ± 3.6460) / 13.8416
    (20, 100, 0.1334, 0.2888),  # (21.9208 ± 1.96 √16.9604) / 103.8416 = (21.9208 ± 8.0719) / 103.8416
    (0, 10, 0.0, 0.2775),  # (1.9208 ± 1.9208) / 13.8416
    (1, 1, 0.2065, 1.0),  # (2.9208 ± 1.9208) / 4.8416
]


@pytest.mark.parametrize(("successes", "tries", "low", "high"), WORKED)
def test_the_wilson_interval(successes, tries, low, high):
    assert wilson(successes / tries, tries) == pytest.approx((low, high), abs=5e-5)


def test_it_takes_arrays():
    successes, tries, low, high = np.array(WORKED).T
    np.testing.assert_allclose(wilson(successes / tries, tries), (low, high), rtol=0, atol=5e-5)


def test_a_win_rate_is_1_96_standard_errors_from_each_end_of_its_interval(lab):
    evaluate = {"opponents": ["highest"], "matches": 50}
    (run,) = finish(lab, {"task": "chefs_hat", "agent": {"kind": "highest"}, "evaluate": evaluate}).runs
    (matches,) = run.matches
    assert 0 < matches.wins < 50
    scores = [
        (matches.wins / 50 - end) / np.sqrt(end * (1 - end) / 50) for end in (matches.low, matches.high)
    ]
    assert scores == pytest.approx([1.96, -1.96], abs=0.005)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from redline.errors import UserError
from redline.spec.options import ImportOptions
from redline.tracks import CIRCUITS
from redline.tracks.builtin import builtin_track
from redline.tracks.importing import import_track
from redline.tracks.table_file import track_csv
from redline.tracks.track import Track, chords
from tests.support import SHAPES, outline_csv, shape, shared_data, track_from

CLEAN = outline_csv(SHAPES["circle"])
HEADER, *ROWS = CLEAN.splitlines()


@pytest.mark.parametrize(
    ("name", "length"), [("simple", 428.6), ("nurburgring", 554.3), ("montreal", 1433.0)]
)
def test_built_in_lengths(name, length):
    assert builtin_track(name).length_m == pytest.approx(length, rel=0.005)


@pytest.mark.parametrize("name", CIRCUITS)
def test_built_in_tracks_follow_the_measurements(name):
    measured = np.loadtxt(shared_data(f"circuits/{name}.csv"), delimiter=",", skiprows=1)[:, :2]
    line = builtin_track(name).line
    fine = (line[:, None] + chords(line)[:, None] * np.arange(0, 1, 0.1)).ravel()
    assert KDTree(np.column_stack([fine.real, fine.imag])).query(measured)[0].max() < 0.15


def test_the_hash_follows_the_content():
    track = shape("clover")
    assert Track.from_bytes(track.to_bytes()).sha256 == track.sha256
    assert Track(track.points, stripe_m=0.2).sha256 != track.sha256


@pytest.mark.parametrize("name", CIRCUITS)
def test_an_exported_track_imports_as_itself(name):
    track = builtin_track(name)
    assert track_from(track_csv(track), stripe_m=track.stripe_m).sha256 == track.sha256


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "My circuit\n\n" + CLEAN.upper().replace("\n", "\n\n"),
        "\n".join(ROWS),
        "\n".join(",".join(reversed(row.split(","))) for row in CLEAN.splitlines()),
        "\n".join([HEADER, ROWS[0], *ROWS, ROWS[0]]),
    ],
    ids=["windows", "decimal commas", "tabs", "title", "no header", "column order", "repeats"],
)
def test_files_as_people_save_them(text):
    assert track_from(text).sha256 == track_from(CLEAN).sha256


def test_repairs_are_listed():
    _, repairs = import_track("\n".join([ROWS[0], *ROWS, ROWS[0]]).encode(), ImportOptions(name="a"))
    assert [repair.split()[0] for repair in repairs] == ["dropped", "dropped", "resampled"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("\n".join(ROWS[:4]), "at least 8"),
        ("\n".join(ROWS[:200]), "line 200: not a loop"),
        ("\n".join([*ROWS[:9], "nan,1,1,1", *ROWS[9:]]), "line 10: x should be a number"),
        ("\n".join([*ROWS[:9], "#DIV/0!,1,1,1", *ROWS[9:]]), "line 10: x should be a number"),
        (outline_csv(SHAPES["circle"], wall=0.3), "too narrow.*scale of 2"),
        (outline_csv(SHAPES["circle"] * 1000), "limit is 100 km"),
    ],
    ids=["empty", "few", "open", "nan", "error cell", "narrow", "long"],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(UserError, match=message):
        track_from(text)


@given(st.floats(0.5, 20))
def test_scale_multiplies_the_length(scale):
    assert track_from(CLEAN, scale=scale).length_m == pytest.approx(2 * np.pi * 20 * scale, rel=0.002)


@given(st.text('0123456789.,;-e\n xy#"', max_size=200))
def test_scraps_of_text_get_a_message(text):
    with pytest.raises(UserError):
        track_from(text)

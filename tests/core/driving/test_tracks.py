import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from redline.driving.tracks import CIRCUITS
from redline.driving.tracks.builtin import builtin_track
from redline.driving.tracks.importing import import_track
from redline.driving.tracks.table_file import track_csv
from redline.driving.tracks.track import Track, chords
from redline.errors import UserError
from redline.spec.options import ImportOptions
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
        (outline_csv(SHAPES["circle"], wall=0.1), "too narrow for any car.*0.125 m"),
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


def bare_csv(line, header="x,y", extra=""):
    return "\n".join([header, *(f"{point.real:.7f},{point.imag:.7f}{extra}" for point in line)])


_RING = np.exp(2j * np.pi * np.arange(40) / 40)
OUTER = 31 * _RING.real + 19j * _RING.imag
INNER = 27.5 * _RING.real + 15.5j * _RING.imag
CONES = np.r_[OUTER, INNER]
TAGGED = [f"{'yellow' if at < 40 else 'blue'},{cone.real},{cone.imag}" for at, cone in enumerate(CONES)]
CONE_FILES = {
    "tags": "\n".join(["tag,x,y", *TAGGED]),
    "tags and no header": "\n".join(TAGGED),
    "numbered types": bare_csv(CONES, "X,Y,cone_type,right,left", ",1,0,1"),
    "side after side": bare_csv(CONES),
    "out and back": bare_csv(np.r_[OUTER, INNER[::-1]]),
    "in pairs": bare_csv(np.column_stack([OUTER, INNER]).ravel()),
    "in no order": bare_csv(np.random.default_rng(0).permutation(CONES)),
    "with variances": bare_csv(CONES, "", ",0.1,0.1"),
}


@pytest.mark.parametrize("scale", [0.5, 1, 6])
@pytest.mark.parametrize("name", CONE_FILES)
def test_cones_are_refused(name, scale):
    with pytest.raises(UserError, match="list of cones"):
        track_from(CONE_FILES[name], scale=scale)


@pytest.mark.parametrize("scale", [1, 3000, 111_000])
@pytest.mark.parametrize(
    "header", ["x,y", "", "lon,lat", "Latitude (deg),Longitude (deg)", "gps_lng,gps_lat"]
)
@pytest.mark.parametrize("place", [-1 + 52j, 52 - 1j, 145 - 38j, -97.6 + 30j, 103.9 + 1.3j, 180 - 17j])
def test_degrees_are_refused(place, header, scale):
    line = place + SHAPES["clover"] / 6000
    wrapped = (line.real + 180) % 360 - 180 + 1j * line.imag
    with pytest.raises(UserError, match="degrees of latitude and longitude"):
        track_from(bare_csv(wrapped, header), scale=scale)


@pytest.mark.parametrize(
    "text",
    [
        '<?xml version="1.0"?>\n<gpx version="1.1"><trkpt lat="43.7" lon="7.4"/></gpx>',
        "<kml><coordinates>7.4,43.7,0 7.5,43.7,0</coordinates></kml>",
        '{"type": "LineString", "coordinates": [[7.4, 43.7], [7.5, 43.7]]}',
    ],
)
def test_gps_formats_are_refused(text):
    with pytest.raises(UserError, match="degrees of latitude and longitude"):
        track_from(text)


_TURN = 2j * np.exp(1j * np.linspace(np.pi, 2 * np.pi, 6))
_SIDE = np.r_[np.arange(-30, 30, 1.25) - 2j, 30 + _TURN[:-1]]
_CIRCLE = SHAPES["circle"]


@pytest.mark.parametrize(
    ("text", "line", "scale"),
    [
        (bare_csv(line), line, scale)
        for line, scale in [
            (_CIRCLE + 440_000 + 4_474_000j, 1),
            (_CIRCLE / 20 + 7 + 43j, 10),
            (_CIRCLE / 1000, 1000),
            (_CIRCLE[::20], 1),
            (SHAPES["eight"][::10], 1),
            (np.r_[_SIDE, -_SIDE], 1),
        ]
    ]
    + [(bare_csv(_CIRCLE, "x,y,lat,lon", ",52,-1"), _CIRCLE, 1)],
    ids=["UTM", "small", "kilometres", "coarse", "crossing", "paper clip", "degrees as well"],
)
def test_centre_lines_are_not_taken_for_cones_or_degrees(text, line, scale):
    assert track_from(text, scale=scale).length_m == pytest.approx(scale * abs(chords(line)).sum(), rel=0.01)

"""A lap from the car's camera, with a map inset, as MP4 or GIF."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps

from redline.driving.spec import DEFAULT_PERIOD_S
from redline.driving.tracks.track import Track
from redline.errors import UserError
from redline.formats.arrays import Array

_MAP_PX, _MARGIN_PX = 170, 12
_INK, _CAR = (25, 30, 40), (255, 0, 0)
_FILM_PX = (640, 480)
_GIF_PX = (320, 240)
# Steps between a film's frames, by its format.
STRIDES = {".mp4": 1, ".gif": 2}


def annotated(
    track: Track,
    trace: Array,
    steps: range,
    view: Callable[[np.void], Array],
    period_s: float = DEFAULT_PERIOD_S,
) -> Iterator[Array]:
    corner = track.points[:, :2].min(axis=0), track.points[:, :2].max(axis=0)
    scale = _MAP_PX / (corner[1] - corner[0]).max()

    def on_map(x: Array, y: Array) -> Array:
        return (
            np.column_stack([(x - corner[0][0]) * scale, (corner[1][1] - y) * scale]).astype(np.int32)
            + _MARGIN_PX
        )

    outline = cv2.approxPolyDP(on_map(track.line.real, track.line.imag), 0.7, True)
    places = on_map(trace["x"], trace["y"]).tolist()
    for step in steps:
        frame = _fitted(view(trace[step]))
        cv2.polylines(frame, [outline], True, _INK, 2, cv2.LINE_AA)
        cv2.circle(frame, places[step], 6, _CAR, -1, cv2.LINE_AA)
        for line, text in enumerate((f"{step * period_s:.1f} s", f"{trace[step]['v']:.1f} m/s")):
            cv2.putText(
                frame, text, (500, 36 + 32 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.8, _INK, 2, cv2.LINE_AA
            )
        yield frame


def _fitted(frame: Array) -> Array:
    """Any camera's frame at the film's size, with bars where its shape differs."""
    if frame.shape[1::-1] == _FILM_PX:
        return frame
    return np.array(ImageOps.pad(Image.fromarray(frame), _FILM_PX, Image.Resampling.BILINEAR))


def _in_few_colours(frames: Iterator[Array]) -> Iterator[av.VideoFrame]:
    small = (Image.fromarray(cv2.resize(frame, _GIF_PX, interpolation=cv2.INTER_AREA)) for frame in frames)
    first = next(small)
    model = first.quantize(64, Image.Quantize.MAXCOVERAGE)
    palette = np.full((256, 4), 255, np.uint8)
    colours = np.reshape(model.getpalette() or [], (-1, 3))
    palette[: len(colours), 1:] = colours
    for picture in chain([first], small):
        indices = np.asarray(picture.quantize(palette=model, dither=Image.Dither.NONE))
        yield av.VideoFrame.from_ndarray((indices, palette), format="pal8")


def film_stride(path: Path) -> int:
    if path.suffix.lower() not in STRIDES:
        raise UserError(f"{path}: the name should end in .mp4 or .gif")
    return STRIDES[path.suffix.lower()]


def write_film(path: Path, frames: Iterator[Array], period_s: float = DEFAULT_PERIOD_S) -> None:
    """Frames are encoded as they come, so memory does not grow with the lap."""
    rate, is_gif = Fraction(round(1 / period_s), film_stride(path)), path.suffix.lower() == ".gif"
    pictures: Iterable[av.VideoFrame]
    with path.open("wb") as file, av.open(file, "w", format=path.suffix[1:].lower()) as container:
        if is_gif:
            stream = container.add_stream("gif", rate)
            (stream.width, stream.height), stream.pix_fmt = _GIF_PX, "pal8"
            pictures = _in_few_colours(frames)
        else:
            stream = container.add_stream("h264", rate, {"preset": "superfast"})
            stream.width, stream.height = _FILM_PX
            stream.pix_fmt = "yuv420p"
            planes = (
                cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).astype(np.uint8, copy=False) for frame in frames
            )
            pictures = (av.VideoFrame.from_ndarray(each, format="yuv420p") for each in planes)
        for picture in chain(pictures, [None]):
            container.mux(stream.encode(picture))

"""ROS occupancy maps: a YAML file and the picture that it names. They travel together as a ZIP archive."""

import io
import lzma
import zipfile
import zlib
from pathlib import Path, PureWindowsPath
from typing import Annotated, Literal, NamedTuple

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from redline.errors import UserError
from redline.formats.arrays import Array
from redline.formats.files import read_limited
from redline.spec.limits import MAX_MAP_PIXELS, MAX_TRACK_BYTES

YAML_SUFFIXES = (".yaml", ".yml")
_MAX_YAML_BYTES = 64 * 1024
_Threshold = Annotated[float, Field(ge=0, le=1)]
_Coordinate = Annotated[FiniteFloat, Field(ge=-1e7, le=1e7)]


class _Description(BaseModel):
    """The keys of ROS's map_server. Others are left to the tools that wrote them."""

    image: str = Field(pattern=r"^[^\x00]+$")
    resolution: float = Field(ge=0.001, le=1)
    origin: tuple[_Coordinate, _Coordinate, _Coordinate]
    negate: bool = False
    occupied_thresh: _Threshold = 0.65
    free_thresh: _Threshold = 0.196
    mode: Literal["trinary", "scale"] = "trinary"

    @property
    def image_name(self) -> str:
        return PureWindowsPath(self.image).name


class OccupancyMap(NamedTuple):
    # True where known to be free. Row 0 is the picture's lowest.
    free: Array
    pixel_m: float
    # Of the picture's lower left corner, as x + iy, and its turn about that corner.
    origin: complex
    yaw: float


def _describe(data: bytes) -> _Description:
    try:
        keys = YAML(typ="safe", pure=True).load(data)
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        raise UserError(f"the map is not valid YAML: {' '.join(str(error).split())[:200]}") from None
    if not isinstance(keys, dict):
        raise UserError("a map's YAML should have the keys `image`, `resolution` and `origin`")
    try:
        return _Description.model_validate(keys)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"the map's `{first['loc'][0]}`: {first['msg'].lower()}") from None


def bundle_map(path: Path) -> bytes:
    """A map's YAML file and its picture, as `import_track` takes them."""
    text = read_limited(path, _MAX_YAML_BYTES)
    description = _describe(text)
    picture = read_limited(path.parent / description.image, 4 * MAX_TRACK_BYTES)
    # Only a picture leaves this machine, whatever file the YAML names.
    _open_picture(picture, description.image_name)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("map.yaml", text)
        archive.writestr(description.image_name, picture)
    return buffer.getvalue()


def is_bundle(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def _member(archive: zipfile.ZipFile, names: list[str], what: str, most_bytes: int) -> bytes:
    if len(names) != 1:
        raise UserError(f"a map's archive should hold one {what}, and this has {len(names)}")
    with archive.open(names[0]) as file:
        data = file.read(most_bytes + 1)
    if len(data) > most_bytes:
        raise UserError(f"the map's {what} is over the limit of {most_bytes // 1024:,} KiB")
    return data


def _unbundle(data: bytes) -> tuple[_Description, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # macOS adds a hidden twin of each file.
            names = [name for name in archive.namelist() if not Path(name).name.startswith("._")]
            texts = [name for name in names if name.lower().endswith(YAML_SUFFIXES)]
            description = _describe(_member(archive, texts, "YAML file", _MAX_YAML_BYTES))
            pictures = [name for name in names if Path(name).name == description.image_name]
            what = f"picture named {description.image_name}"
            return description, _member(archive, pictures, what, 4 * MAX_TRACK_BYTES)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, OSError, EOFError, RuntimeError) as error:
        raise UserError(f"cannot read the ZIP archive: {error}") from None


def _open_picture(data: bytes, name: str) -> Image.Image:
    too_large = UserError(f"{name} is over the limit of {MAX_MAP_PIXELS:,} pixels")
    try:
        picture = Image.open(io.BytesIO(data), formats=["PNG", "PPM"])
        if picture.width * picture.height <= MAX_MAP_PIXELS:
            picture.load()
            return picture
    except Image.DecompressionBombError:
        pass
    except (OSError, ValueError, SyntaxError):
        raise UserError(f"{name} is not a whole PNG or PGM picture") from None
    raise too_large


def read_map(data: bytes) -> OccupancyMap:
    description, file = _unbundle(data)
    picture = _open_picture(file, description.image_name)
    if picture.mode.startswith("I"):
        lightness = np.asarray(picture, np.float32) / 65535
        opaque = np.ones(lightness.shape, bool)
    else:
        channels = np.asarray(picture.convert("RGBA"))
        lightness = channels[..., :3].sum(axis=2, dtype=np.float32) / (3 * 255)
        opaque = channels[..., 3] == 255
    occupancy = lightness if description.negate else 1 - lightness
    free = opaque & (occupancy < description.free_thresh) & (occupancy <= description.occupied_thresh)
    x, y, yaw = description.origin
    return OccupancyMap(free[::-1], description.resolution, complex(x, y), yaw)

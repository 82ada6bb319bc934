"""Validates images, and converts them to a size and format that every model API accepts."""

import base64
import io
import math
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from agent import prompts
from agent.conversation.messages import BYTES_PER_PIXEL, ImagePart
from indexer.common.errors import UsageError
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import replace_surrogates

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MAX_PIXELS = 50_000_000
_MAX_SIDE = 1568  # Providers scale a larger image down themselves.
_MAX_ENCODED_BYTES = 1_000_000  # Every later request carries the image again.
_MIN_PIXELS = 200 * 200


def image_from_file(file: Path, name: str) -> ImagePart:
    if not os.path.isfile(file):
        raise UsageError(f"{name} is not a file. Give the path of an image.")
    with file.open("rb") as opened:
        return image_from_bytes(opened.read(MAX_FILE_BYTES + 1), name)


def image_from_base64(data: str, name: str) -> ImagePart:
    try:
        return image_from_bytes(base64.b64decode(data), name)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None


def image_from_bytes(data: bytes, name: str) -> ImagePart:
    """Decode an image. Its format is detected from the content, not from the name."""
    from PIL import Image, ImageOps

    if len(data) > MAX_FILE_BYTES:
        raise UsageError(
            f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for an image. Make it smaller."
        )
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as picture,
        ):
            if picture.width * picture.height > _MAX_PIXELS:
                raise Image.DecompressionBombError
            upright = ImageOps.exif_transpose(picture)
            is_portable = (
                picture.format in ("PNG", "JPEG") and picture.mode != "CMYK" and not picture.getexif()
            )
    except Image.DecompressionBombError:
        raise UsageError(
            f"{name} is over the limit of {_MAX_PIXELS // 10**6} megapixels. Make it smaller."
        ) from None
    except (OSError, SyntaxError, ValueError):
        raise UsageError(
            f"{name} is not a whole PNG, JPEG, GIF, WebP or BMP image. Save it as one."
        ) from None
    if is_portable and max(upright.size) <= _MAX_SIDE and len(data) <= _MAX_ENCODED_BYTES:
        return _image_part(name, data, f"image/{picture.format}".lower(), upright)
    return _encode(name, upright, _MAX_SIDE)


def fit_image(image: ImagePart, limit: int) -> ImagePart:
    """Scale an image down until it takes no more tokens than `limit` bytes of text."""
    from PIL import Image

    pixels = max(limit / BYTES_PER_PIXEL, _MIN_PIXELS)
    if image.width * image.height <= pixels:
        return image
    scale = math.sqrt(pixels / (image.width * image.height))
    with Image.open(io.BytesIO(base64.b64decode(image.data))) as picture:
        return _encode(image.name, picture, int(max(picture.size) * scale))


def _encode(name: str, picture: "Image", max_side: int) -> ImagePart:
    """Encode without metadata: as PNG, which keeps text sharp, or as JPEG if the PNG is too large."""
    from PIL import Image

    if picture.mode.startswith("I"):  # `convert` would clip 16-bit grey instead of scaling it.
        picture = picture.point(lambda level: level / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((max_side, max_side))
    saved = io.BytesIO()
    picture.save(saved, "PNG")
    if saved.tell() <= _MAX_ENCODED_BYTES:
        return _image_part(name, saved.getvalue(), "image/png", picture)
    saved = io.BytesIO()
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    on_white.convert("RGB").save(saved, "JPEG", quality=85)
    return _image_part(name, saved.getvalue(), "image/jpeg", picture)


def _image_part(name: str, data: bytes, media_type: str, picture: "Image") -> ImagePart:
    name = " ".join(replace_surrogates(name).split())
    return ImagePart(
        text=prompts.IMAGE_ATTACHED.format(name=name),
        placeholder=prompts.IMAGE_DROPPED.format(name=name),
        name=name,
        media_type=media_type,
        data=base64.b64encode(data).decode(),
        width=picture.width,
        height=picture.height,
    )

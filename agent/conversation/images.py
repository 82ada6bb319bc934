"""An image, checked and brought to a size and a format that every API takes."""

import base64
import io
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

from agent.conversation.messages import BYTES_PER_PIXEL, ImagePart
from indexer.common.errors import UsageError
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.text import replace_surrogates

if TYPE_CHECKING:
    from PIL.Image import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MOST_PIXELS = 50_000_000
_LONGEST_SIDE = 1568  # Providers scale a larger image down themselves.
_LARGEST_SENT = 1_000_000  # Bytes. Every later request carries the image again.
_LEAST_PIXELS = 200 * 200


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
    """The format is told by the content, and not by the name."""
    import warnings

    from PIL import Image, ImageOps

    if len(data) > MAX_FILE_BYTES:
        raise UsageError(
            f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for an image. Make it smaller."
        )
    too_many_pixels = UsageError(
        f"{name} is over the limit of {_MOST_PIXELS // 10**6} megapixels. Make it smaller."
    )
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(data), formats=_FORMATS) as picture,
        ):
            if picture.width * picture.height > _MOST_PIXELS:
                raise too_many_pixels
            upright = ImageOps.exif_transpose(picture)
            is_plain = picture.format in ("PNG", "JPEG") and picture.mode != "CMYK" and not picture.getexif()
    except Image.DecompressionBombError:
        raise too_many_pixels from None
    except (OSError, SyntaxError, ValueError):
        raise UsageError(
            f"{name} is not a whole PNG, JPEG, GIF, WebP or BMP image. Save it as one."
        ) from None
    if is_plain and max(upright.size) <= _LONGEST_SIDE and len(data) <= _LARGEST_SENT:
        return _part(name, data, f"image/{picture.format}".lower(), upright)
    return _encoded(name, upright, _LONGEST_SIDE)


def fit_image(image: ImagePart, limit: int) -> ImagePart:
    """The image, scaled down if it would take more of the window than `limit` bytes of text do."""
    from PIL import Image

    pixels = max(limit / BYTES_PER_PIXEL, _LEAST_PIXELS)
    if image.width * image.height <= pixels:
        return image
    scale = math.sqrt(pixels / (image.width * image.height))
    with Image.open(io.BytesIO(base64.b64decode(image.data))) as picture:
        return _encoded(image.name, picture, int(max(picture.size) * scale))


def _encoded(name: str, picture: "Image", longest_side: int) -> ImagePart:
    """PNG, which keeps a screenshot's text sharp, or JPEG where that is too large. Neither has the metadata."""
    from PIL import Image

    if picture.mode.startswith("I"):  # Converting 16 bits of grey would clip them, and not scale them.
        picture = picture.point(lambda level: level / 256)
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture.thumbnail((longest_side, longest_side))
    saved = io.BytesIO()
    picture.save(saved, "PNG")
    if saved.tell() <= _LARGEST_SENT:
        return _part(name, saved.getvalue(), "image/png", picture)
    saved = io.BytesIO()
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    on_white.convert("RGB").save(saved, "JPEG", quality=85)
    return _part(name, saved.getvalue(), "image/jpeg", picture)


def _part(name: str, data: bytes, media_type: str, picture: "Image") -> ImagePart:
    name = " ".join(replace_surrogates(name).split())
    return ImagePart(
        text=f"[mc] The image {name} is attached.",
        stand_in=f"[mc] The image {name} was dropped to save room.",
        name=name,
        media_type=media_type,
        data=base64.b64encode(data).decode(),
        width=picture.width,
        height=picture.height,
    )

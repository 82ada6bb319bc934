import base64
import io
import random

import pytest
from PIL import Image

from agent.conversation.images import image_from_bytes
from indexer.common.errors import UsageError
from tests.support.images import png, saved
from tests.support.model import call


def opened(image):
    return Image.open(io.BytesIO(base64.b64decode(image.data)))


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("PNG", "P"), ("JPEG", "RGB"), ("JPEG", "CMYK"), ("GIF", "P"), ("WEBP", "RGBA"), ("BMP", "1")],
)
def test_each_format_is_sent_as_one_that_every_server_takes(kind, mode):
    image = image_from_bytes(saved(Image.new(mode, (40, 30)), kind), "misnamed.png")
    assert image.media_type == f"image/{opened(image).format.lower()}" in ("image/png", "image/jpeg")
    assert opened(image).size == (image.width, image.height) == (40, 30)


def test_a_photo_is_turned_upright_scaled_down_and_loses_its_metadata():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A camera"
    noise = Image.frombytes("RGB", (2000, 1000), random.Random(0).randbytes(6_000_000))
    image = image_from_bytes(saved(noise, "JPEG", exif=exif), "photo.jpg")
    assert opened(image).size == (784, 1568) and not opened(image).getexif()
    assert len(image.data) < 1_400_000


def test_deep_grey_keeps_its_shades_and_transparency_does_not_turn_black():
    grey = image_from_bytes(saved(Image.new("I;16", (2000, 10), 0x4000), "PNG"), "grey.png")
    assert opened(grey).getpixel((0, 0)) == (64, 64, 64)
    noise = Image.frombytes("RGBA", (900, 900), random.Random(0).randbytes(3_240_000))
    noise.paste((0, 0, 0, 0), (0, 0, 64, 64))
    assert opened(image_from_bytes(saved(noise, "PNG"), "clear.png")).getpixel((8, 8)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (lambda: b"", "not a whole PNG"),
        (lambda: b"<svg/>", "not a whole PNG"),
        (lambda: png(400, 300)[:200], "not a whole PNG"),
        (lambda: png() + bytes(20_000_000), "limit of 20 MB"),
        (lambda: saved(Image.new("1", (8000, 8000)), "PNG"), "limit of 50 megapixels"),
        (lambda: saved(Image.new("1", (20_000, 20_000)), "PNG"), "limit of 50 megapixels"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_name(data, told):
    with pytest.raises(UsageError, match=f"^shot.png .*{told}"):
        image_from_bytes(data(), "shot.png")


def test_a_bad_flag_sends_nothing_and_a_bad_mention_or_call_is_said(repo, model):
    repo.write("broken.png", b"not one")
    for name in ("broken.png", "absent.png", "."):
        assert name in repo.mc("ask", "look", "--image", name, status=2).stderr
    assert not model.requests
    model.says([call("read_file", path="broken.png"), call("read_file", path="../outside.png")], "Done.")
    said = repo.mc("ask", "look at @broken.png and @absent.png").stderr
    assert "@broken.png is not attached" in said and "no such image" in said
    assert "not a whole PNG" in model.results()[0] and "outside the repository" in model.results()[1]

import io

from PIL import Image


def saved(picture, kind, **options):
    data = io.BytesIO()
    picture.save(data, kind, **options)
    return data.getvalue()


def png(width=40, height=30):
    return saved(Image.new("RGB", (width, height), "teal"), "PNG")

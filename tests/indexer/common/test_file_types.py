import pytest

from indexer.common.file_types import detect_language


@pytest.mark.parametrize(
    ("path", "text", "language"),
    [
        ("MAIN.PY", "", "python"),
        ("bin/deploy", "#!/usr/bin/env -S python3.12 -u\n", "python"),
        ("bin/run", "#!/bin/sh\n", "bash"),
        ("Makefile", "", "make"),
        ("NOTES", "hello", "text"),
    ],
)
def test_language_detection(path, text, language):
    assert detect_language(path, text) == language

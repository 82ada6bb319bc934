import pytest

from indexer.common.file_types import detect_language, detect_role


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


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/lang/de-DE.json", "locale"),
        ("lang/pt_BR/auth.php", "locale"),
        ("app/src/main/res/values-fr/strings.xml", "locale"),
        ("src/i18n/index.ts", "source"),
        ("src/languages/python.js", "source"),
        ("api/user.pb.go", "generated"),
        ("src/__generated__/types.ts", "generated"),
        ("resources/views/home.blade.php", "markup"),
        ("src/main/java/com/example/App.java", "source"),
    ],
)
def test_translations_generated_code_and_markup_have_their_own_roles(path, role):
    assert detect_role(path) == role

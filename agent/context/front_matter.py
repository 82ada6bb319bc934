"""Parses the YAML front matter of a Markdown file, such as a skill or a rule."""

import re

from indexer.common.errors import McError

_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)(^---[ \t]*(?:\n|\Z)|\Z)", re.S | re.M)
_FIELD = re.compile(r"""^\t*["']?([\w-]+)["']?[ \t]*:(.*?)(?=^\t*["']?[\w-]+["']?[ \t]*:|\Z)""", re.S | re.M)
_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0")


class FrontMatter:
    """A file's fields, and the text after them. Invalid YAML, such as `globs: *.py`, is read as plain text."""

    def __init__(self, text: str) -> None:
        found = _FRONT_MATTER.match(text)
        source = found[1] if found else ""
        self._header = source or text  # Front matter that is not at the top may be anywhere.
        self.body = text[found.end() :] if found and found[2] else text
        fields = _load_yaml(source) or {
            name: _load_yaml(f"field: {value.expandtabs(1)}").get("field", " ".join(value.split()))
            for name, value in _FIELD.findall(source)
        }
        self._fields = {normalize_key(name): value for name, value in fields.items()}

    def text(self, name: str) -> str:
        """Return a field as text. The items of a list are joined with commas."""
        value = self._fields.get(normalize_key(name))
        items = value if isinstance(value, list) else [value]
        return ", ".join(item.strip() for item in items if isinstance(item, str))

    def flag(self, name: str, default: bool) -> bool:
        """Return a boolean field. Raise if it is misplaced or repeated, since it may be a restriction."""
        key = normalize_key(name)
        mention = rf"""^[ \t]*{key}\b|^[^#\n]*\b{key}["']?[ \t]*[:=]"""
        if len(re.findall(mention, normalize_key(self._header), re.M)) > (key in self._fields):
            raise McError(f"Write `{name}: VALUE` once, unindented, between `---` lines that start the file.")
        return parse_boolean(name, self.text(name)) if key in self._fields else default


def normalize_key(name: str) -> str:
    """Make `disabled_tools`, `disabled-tools` and `disabledTools` equal."""
    return re.sub("[-_]", "", name.lower())


def parse_boolean(name: str, value: object) -> bool:
    word = str(value).strip().lower()
    if word not in _TRUE + _FALSE:
        raise McError(f"Its `{name}` must be true or false.")
    return word in _TRUE


def _load_yaml(text: str) -> dict[str, object]:
    import yaml  # Slow to import, and most projects have no skills or rules.

    try:
        fields = yaml.load(text, yaml.BaseLoader)  # Every value stays a string.
    except (yaml.YAMLError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}

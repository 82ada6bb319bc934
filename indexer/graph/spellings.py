"""Other spellings of a name, from templates such as `get{pascal}`."""

import re

_WORD_START = re.compile(r"(?<=[a-z\d])(?=[A-Z])")


def respell(template: str, name: str) -> str:
    """Fill in a template. For `userId` or `user-id`, `{pascal}` is `UserId` and `{snake}` is `user_id`."""
    pascal = "".join(word[:1].upper() + word[1:] for word in name.split("-"))
    kebab = _WORD_START.sub("-", name).lower()
    return template.format(
        name=name,
        pascal=pascal,
        camel=pascal[:1].lower() + pascal[1:],
        kebab=kebab,
        snake=kebab.replace("-", "_"),
        lower=name.lower(),
        upper=name.upper(),
    )


def accessed_fields(templates: tuple[str, ...], accessor: str) -> list[str]:
    """Return the fields that a name could be an accessor of, such as `url` and `Url` for `getUrl`."""
    stems = {accessor.removeprefix(template.partition("{")[0]) for template in templates}
    candidates = sorted(stems | {respell("{camel}", stem) for stem in stems})
    return [field for field in candidates if any(respell(item, field) == accessor for item in templates)]

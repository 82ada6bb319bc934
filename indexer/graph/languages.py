"""The rules of name lookup in each language. The queries describe its syntax, and this table its semantics."""

from typing import Literal, NamedTuple

ModuleSystem = Literal["python", "javascript", "go", "rust", "packages", "global"]


class LanguageRules(NamedTuple):
    family: str  # Code can only use definitions of its own family, such as "jvm".
    module_system: ModuleSystem = "global"
    # Where a bare name can refer to a member of the enclosing type.
    implicit_self: Literal["nowhere", "type body", "everywhere"] = "nowhere"
    separate_method_namespace: bool = False  # A field and a method can share a name.
    constructor: str = ""  # The constructor's name, unless it is named after its type.
    structural_typing: bool = False  # A type implements an interface just by having its methods.
    statically_typed: bool = False  # A compiler checks that a receiver's type has each member that is used.
    monkey_patching: bool = False  # A function assigned to an object replaces its type's method.
    accessors: tuple[str, ...] = ()  # What a compiler may generate for a field. See `spellings.py`.
    accessor_annotations: tuple[str, ...] = ()  # Without one of these, only the first accessor is generated.
    derived_names: str = "{}"  # A regex for a member's name and those that frameworks derive from it.
    name_characters: str = ""  # What a name may have besides letters, digits and underscores.
    keywords_as_members: bool = False  # A method may be called `delete`.
    getters_as_fields: bool = False  # `user.name` can call Java's `getName()`.
    is_component: bool = False  # The file is a component, with code in its markup.


_JAVASCRIPT = LanguageRules(
    "javascript",
    "javascript",
    constructor="constructor",
    monkey_patching=True,
    name_characters="$#",
    keywords_as_members=True,
)
_TYPESCRIPT = _JAVASCRIPT._replace(statically_typed=True)
_COMPONENT = _JAVASCRIPT._replace(is_component=True)
_BEAN_ACCESSORS = ("{name}", "get{pascal}", "is{pascal}", "set{pascal}", "with{pascal}")
_DJANGO_NAMES = r"(\w+__|get_|clean_|validate_)?{}(__\w+|_id|_display)?"
_LOMBOK = ("Data", "Value", "Getter", "Setter", "With")
_JVM = LanguageRules("jvm", implicit_self="everywhere", accessors=_BEAN_ACCESSORS)
_C = LanguageRules("c", implicit_self="everywhere")

LANGUAGE_RULES = {
    "python": LanguageRules(
        "python", "python", implicit_self="type body", constructor="__init__", derived_names=_DJANGO_NAMES
    ),
    "javascript": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "vue": _COMPONENT,
    "svelte": _COMPONENT,
    "astro": _COMPONENT,
    "go": LanguageRules("go", "go", structural_typing=True),
    "rust": LanguageRules("rust", "rust", separate_method_namespace=True),
    "java": _JVM._replace(
        module_system="packages", separate_method_namespace=True, accessor_annotations=_LOMBOK
    ),
    "php": LanguageRules(
        "php", "packages", separate_method_namespace=True, constructor="__construct", keywords_as_members=True
    ),
    "c": _C,
    "cpp": _C,
    "cuda": _C,
    "objc": _C._replace(accessors=("set{pascal}", "_{name}")),
    "dart": LanguageRules("dart", implicit_self="everywhere"),
    "csharp": LanguageRules("csharp", implicit_self="everywhere"),
    "kotlin": _JVM._replace(getters_as_fields=True),
    "scala": _JVM,
    "swift": LanguageRules("swift", implicit_self="everywhere", constructor="init"),
    "ruby": LanguageRules(
        "ruby",
        implicit_self="everywhere",
        constructor="initialize",
        accessors=("@{name}",),
        name_characters="?!",
    ),
    "elixir": LanguageRules("elixir", implicit_self="everywhere", name_characters="?!"),
    "haskell": LanguageRules("haskell", implicit_self="everywhere", name_characters="'"),
    "zig": LanguageRules("zig", implicit_self="everywhere"),
    "lua": LanguageRules("lua"),
    "bash": LanguageRules("bash", name_characters="-"),
}
COMPONENT_LANGUAGES = {language for language, rules in LANGUAGE_RULES.items() if rules.is_component}

# How other code spells a name from a schema, besides as it is: a template, and a regex for its context.
SCHEMA_SPELLINGS = {
    "prisma": {"{camel}": r"(?<=\.){}(?=$|\.(find|create|update|upsert|delete|count|aggregate|group))"},
    "proto": {"{camel}": r"(?<=\.){}(?=\()", "{snake}": r"(?<=\.){}(?=\()"},
    "graphql": {"resolve_{snake}": "{}", "use{pascal}Query": "{}", "use{pascal}Mutation": "{}"},
    "sql": {"{lower}": "{}", "{upper}": "{}"},
}

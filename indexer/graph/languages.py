"""How names work in each language. The queries say what a file's syntax means, and this table says the rest."""

from typing import Literal, NamedTuple

ModuleSystem = Literal["python", "javascript", "go", "rust", "packages", "global"]


class Rules(NamedTuple):
    family: str  # Code uses only the definitions of its own family.
    modules: ModuleSystem = "global"
    # Where a bare name can mean a member of the type around it.
    bare_members: Literal["nowhere", "type body", "everywhere"] = "nowhere"
    methods_apart: bool = False  # A field and a method can share a name.
    constructor: str = ""  # The method that calling a type runs, if not the one that has the type's name.
    structural: bool = False  # A type implements an interface just by having its methods.
    typed: bool = False  # A compiler checks that a receiver's type has each member that is used.
    patching: bool = False  # A function that is added to an object replaces the one that its type has.


_JAVASCRIPT = Rules("javascript", "javascript", constructor="constructor", patching=True)
_TYPESCRIPT = _JAVASCRIPT._replace(typed=True)
_C = Rules("c", bare_members="everywhere")

RULES = {
    "python": Rules("python", "python", bare_members="type body", constructor="__init__"),
    "javascript": _JAVASCRIPT,
    "typescript": _TYPESCRIPT,
    "tsx": _TYPESCRIPT,
    "vue": _JAVASCRIPT,
    "svelte": _JAVASCRIPT,
    "astro": _JAVASCRIPT,
    "go": Rules("go", "go", structural=True),
    "rust": Rules("rust", "rust", methods_apart=True),
    "java": Rules("jvm", "packages", bare_members="everywhere", methods_apart=True),
    "php": Rules("php", "packages", methods_apart=True, constructor="__construct"),
    "c": _C,
    "cpp": _C,
    "cuda": _C,
    "csharp": Rules("csharp", bare_members="everywhere"),
    "kotlin": Rules("jvm", bare_members="everywhere"),
    "scala": Rules("jvm", bare_members="everywhere"),
    "swift": Rules("swift", bare_members="everywhere", constructor="init"),
    "ruby": Rules("ruby", bare_members="everywhere", constructor="initialize"),
    "elixir": Rules("elixir", bare_members="everywhere"),
    "haskell": Rules("haskell", bare_members="everywhere"),
    "zig": Rules("zig", bare_members="everywhere"),
    "lua": Rules("lua"),
    "bash": Rules("bash"),
}

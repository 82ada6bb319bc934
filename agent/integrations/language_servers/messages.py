"""The few messages of a server that mc reads, with only the fields that it needs."""

from typing import NamedTuple

from msgspec import Struct

_ERROR = 1  # Of the severities.


class Problem(NamedTuple):
    """An error in one version of a file."""

    line: int  # From 0, as the column is.
    column: int
    code: str
    message: str


class _Position(Struct):
    line: int
    character: int


class _Range(Struct):
    start: _Position


class _Diagnostic(Struct):
    range: _Range
    message: str
    severity: int | None = None
    code: int | str | None = None


class Pulled(Struct):
    items: list[_Diagnostic] | None = None

    def problems(self) -> list[Problem]:
        return _errors(self.items or [])


class Published(Struct):
    uri: str
    diagnostics: list[_Diagnostic] | None = None
    version: int | None = None

    def problems(self) -> list[Problem]:
        return _errors(self.diagnostics or [])


def _errors(diagnostics: list[_Diagnostic]) -> list[Problem]:
    return [
        Problem(item.range.start.line, item.range.start.character, str(item.code or ""), item.message)
        for item in diagnostics
        if item.severity in (_ERROR, None)
    ]


class _TsPosition(Struct):
    line: int  # From 1, as the offset is.
    offset: int


class _TsDiagnostic(Struct):
    start: _TsPosition
    text: str
    category: str
    code: int = 0


class TsResponse(Struct):
    body: list[_TsDiagnostic] = []

    def problems(self) -> list[Problem]:
        return [
            Problem(item.start.line - 1, item.start.offset - 1, str(item.code), item.text)
            for item in self.body
            if item.category == "error"
        ]


class _Section(Struct):
    section: str | None = None


class WantedSettings(Struct):
    items: list[_Section]


class Status(Struct):
    quiescent: bool

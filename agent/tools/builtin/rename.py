"""The rename_symbol tool. The index says what to replace, and this plans those edits of the files on disk."""

from itertools import accumulate, groupby

from agent.errors import ToolError
from agent.tools.arguments import ToolArguments
from agent.tools.base import EditPlan, EditTool, PlannedEdit, ToolContext, ToolOutcome
from agent.tools.rows import match_row, rows_that_fit
from agent.workspace.files import Files
from agent.workspace.notebooks import cell_sources
from agent.workspace.textfile import Splice, apply_splices
from indexer.common.secrets.masking import MASK
from indexer.common.text import pluralize
from indexer.protocol import PlanRename, RenamedLine, RenamePlan

_FILES_FRACTION = 0.3  # Of the result. The uncertain lines matter more.
_UNCERTAIN_FRACTION = 0.5


class RenameArguments(ToolArguments):
    name: str
    new_name: str
    path: str = ""


class RenameSymbol(EditTool[RenameArguments]):
    name = "rename_symbol"
    description = "Rename a definition and its references. path: its file."
    arguments = RenameArguments
    label = "Rename"
    min_window = 16_000

    async def plan(self, arguments: RenameArguments, context: ToolContext) -> EditPlan:
        rename = await context.index.ask(PlanRename(arguments.name, arguments.new_name, arguments.path))
        edits = []
        for path, lines in groupby(rename["lines"], lambda line: line["path"]):
            await context.files.refresh_buffer(path)
            edits.append(_plan_edit(context.files.resolve(path, writing=True), list(lines), context.files))
        subject = f"{rename['symbol']} to {arguments.new_name} in {pluralize(len(edits), 'file')}"
        return EditPlan(subject, edits, _report(rename, subject, context.max_bytes))


def _plan_edit(path: str, lines: list[RenamedLine], files: Files) -> PlannedEdit:
    file = files.open_for_edit(path, files.read_bytes(path), encoding="")
    if not lines[0]["cell"]:
        return PlannedEdit(path, file, file.spliced(_splices(file.text, lines, files)))
    sources = cell_sources(file.text)
    splices = []
    for cell, in_cell in groupby(lines, lambda line: line["cell"]):
        text = sources[cell].text if cell in sources else ""
        renamed = apply_splices(text, _splices(text, list(in_cell), files))
        splices.append(sources[cell].replace(renamed))
    return PlannedEdit(path, file, file.spliced(splices))


def _splices(text: str, lines: list[RenamedLine], files: Files) -> list[Splice]:
    """Locate the replacements in a text. Their columns count in masked lines, which is what the index has."""
    masked = files.masked_text(text)
    on_disk = masked.masked.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in on_disk)]
    splices = []
    for line in lines:
        row = line["line"] - 1
        current = on_disk[row] if row < len(on_disk) else ""
        last_end = line["replacements"][-1][1]
        # The agent may know of a secret that the index does not, later in the line.
        if current != line["text"] and not (MASK in current and current.startswith(line["text"][:last_end])):
            raise ToolError(
                f"{line['path']}:{line['line']} is not as it was indexed, so nothing was written. "
                "Try again, or rename that use with edit_file first."
            )
        splices += [
            Splice(offsets[row] + start, offsets[row] + end, new) for start, end, new in line["replacements"]
        ]
    return masked.unmask(splices)


def _report(rename: RenamePlan, subject: str, max_bytes: int) -> ToolOutcome:
    by_file = groupby(rename["lines"], lambda line: line["path"])
    changed = [f"{path}:{','.join(str(line['line']) for line in lines)}" for path, lines in by_file]
    rows = [f"Renamed {subject}:", *_first_rows(changed, int(max_bytes * _FILES_FRACTION), "")]
    summary = pluralize(len(rename["lines"]), "line")
    if uncertain := rename["uncertain"]:
        summary += f", {len(uncertain):,} uncertain"
        listed = list(map(match_row, uncertain))
        rows.append(
            f"Not changed: {pluralize(len(uncertain), 'line')} with the old name. Edit those that mean it:"
        )
        rows += _first_rows(listed, int(max_bytes * _UNCERTAIN_FRACTION), " find_symbol lists the old name.")
    return ToolOutcome("\n".join(filter(None, [*rows, rename.get("notice")])), summary)


def _first_rows(rows: list[str], max_bytes: int, advice: str) -> list[str]:
    kept = rows_that_fit(rows, max_bytes)
    return kept + ([f"[{len(rows) - len(kept):,} more.{advice}]"] if len(kept) < len(rows) else [])

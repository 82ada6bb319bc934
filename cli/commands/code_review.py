"""`mc review`."""

from typing import Annotated

import typer

from cli.parsing.parameters import Effort, Json, MaxCost, Model
from cli.terminal.options import AgentOptions


def review(
    base: Annotated[
        str, typer.Argument(metavar="[BASE]", help="A branch or a commit. Default: the last commit.")
    ] = "",
    model: Model = None,
    effort: Effort = None,
    max_cost: MaxCost = None,
    as_json: Json = False,
) -> int:
    """Have the model review a change.

    The change is all that is not committed, or all the work since BASE. The model gets the diff, the
    callers that were not changed, and the tests that reach it. It changes nothing.

    Examples:
      mc review
      mc review main --effort high
      mc review HEAD~1 --json
    """
    from cli.terminal.review import review_once

    options = AgentOptions(model=model, effort=effort, max_cost=max_cost, read_only=True)
    return review_once(base, options, as_json)

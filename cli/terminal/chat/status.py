"""The line under the input: mode, model, window and cost."""

from agent.agent import Agent
from agent.models.spending import dollars
from cli.views.plain import inert

_LONGEST_NAME = 30


def status_line(agent: Agent) -> str:
    session = agent.session
    mode = session.modes.current
    name = " ".join(inert(agent.model_name).split()) or "no model"
    facts = [
        "read-only" if session.toolset.read_only else f"{mode} mode",
        name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}",
    ]
    if connection := agent.connection:
        size = connection.window.size
        facts.append(f"{connection.used_tokens() / size:.0%} of {size / 1000:,.0f}k")
    if session.bill.total:
        facts.append(dollars(session.bill.total) + ("+" if session.bill.is_partial else ""))
    elif session.bill.is_partial:
        facts.append("price unknown")
    return " · ".join(facts)

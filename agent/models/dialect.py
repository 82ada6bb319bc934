"""What one model on one server takes in a request, as far as mc has found out."""

from collections.abc import Iterator

from agent.models.facts.record import Facts
from agent.models.memory import Memory
from agent.models.options import LEAST_OUTPUT, OPTIONS, Options, name_of
from agent.models.presets import Endpoint
from indexer.common.settings import Settings

_USUAL_OUTPUT = 32_000  # Tokens. Some providers hold back credit or rate for all that a reply may take.


class Dialect:
    def __init__(self, endpoint: Endpoint, facts: Facts, settings: Settings) -> None:
        self._label = endpoint.label
        self._window = facts.window
        self._memory = Memory(endpoint)
        self._told: set[str] = set()
        self._known = Options(
            refused=dict.fromkeys([*self._memory.recall(), *facts.lacks], ""),
            most_output=settings.max_output_tokens or min(facts.output_limit or _USUAL_OUTPUT, _USUAL_OUTPUT),
            sends_limit=endpoint.provider.needs_limit or settings.max_output_tokens > 0,
            effort=settings.effort,
        )

    def options_for(self, request_size: int) -> Options:
        """Some servers count the limit on output against the window, so it leaves room for the request."""
        known = self._known
        room = max(self._window - request_size, LEAST_OUTPUT)
        return Options(dict(known.refused), known.most_output, known.sends_limit, known.effort, room)

    def learn(self, options: Options) -> None:
        """A request has passed with these options, which proves that what it gave up was the trouble."""
        self._memory.keep(options.lasting)
        self._known = options

    def untold_losses(self, options: Options) -> Iterator[str]:
        """What the user has yet to hear about the things that this request goes without."""
        untold = [key for key in options.wanted if options.is_refused(key) and key not in self._told]
        self._told.update(untold)
        reasons = {name_of(key): options.refused.get(key, "") for key in untold}
        for name, reason in reasons.items():
            if name in OPTIONS and (loss := OPTIONS[name].loss):
                yield f"{self._label} {loss}." + (f" The server said: {reason}." if reason else "")

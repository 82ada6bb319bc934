"""The ask_user tool, which puts a question to the user and waits for the answer."""

from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.permissions.policy import AskQuestion, Question
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome

_MAX_OPTIONS = 9  # Each is chosen with one digit.
_DISMISSED = "The user did not answer. Use your own judgement, and say what you assumed."


class QuestionArguments(ToolArguments):
    question: str
    options: list[str] = []  # noqa: RUF012


class AskUserTool(Tool[QuestionArguments]):
    name = "ask_user"
    description = "Ask the user to decide, above all while planning."
    arguments = QuestionArguments
    effect = Effect.QUESTION
    label = "Ask"
    min_window = 8000

    def __init__(self, ask: AskQuestion) -> None:
        self._ask = ask

    async def run(self, arguments: QuestionArguments, context: ToolContext) -> ToolOutcome:
        one_line_each = (" ".join(option.split()) for option in arguments.options)
        question = Question(arguments.question.strip(), tuple(dict.fromkeys(filter(None, one_line_each))))
        if not question.text or len(question.options) > _MAX_OPTIONS:
            raise ToolError(f"Give a question, and at most {_MAX_OPTIONS} options.")
        if answer := (await self._ask(question)).strip():
            return ToolOutcome(f"The user answered: {answer}", " ".join(answer.split()))
        return ToolOutcome(_DISMISSED, "not answered")

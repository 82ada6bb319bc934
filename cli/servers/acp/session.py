"""One conversation in an editor: its agent, its prompts and its slash commands."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from acp import schema

from agent.agent import Agent
from agent.conversation.history import Conversation
from agent.conversation.inputs import Inbox, UserPrompt
from agent.errors import ToolError
from agent.events import Done, Emit, Event, Failure, InfoNotice, Notice, Steered
from agent.mcp.config import McpServerConfig
from agent.permissions.modes import MODE_DESCRIPTIONS
from agent.permissions.policy import Policy
from agent.session import Session
from agent.tasks import run_in_daemon_thread, wait_unless_cancelled
from cli.servers.acp.editor import EditorClient
from cli.servers.acp.prompt import parse_prompt
from cli.servers.acp.undo import undo_commands, undo_status
from cli.servers.acp.updates import EventTranslator, replay_updates, usage_update
from cli.slash_commands import SlashCommand, shared_commands, with_skills
from indexer.common.errors import McError, UsageError
from indexer.common.settings import Settings
from indexer.common.text import replace_surrogates


class AcpSession:
    """It is also the `Frontend` of the shared slash commands."""

    def __init__(
        self,
        editor: EditorClient,
        conversation: Conversation,
        settings: Settings,
        mcp_servers: Sequence[Any],
        folder: str,
        auto: bool,
    ) -> None:
        servers = []
        warnings = []
        for given in mcp_servers:
            if server := _parse_mcp_server(given):
                servers.append(server)
            else:
                warnings.append(f"The MCP server `{given.name}` is left out: mc connects over stdio or HTTP.")
        policy = Policy(
            editor.ask_user, allowed_commands=settings.allow_commands, ask_question=editor.ask_question
        )
        session = Session.open(
            conversation,
            settings,
            policy,
            editor_servers=servers,
            folder=folder,
            auto=auto,
            command_folder=folder,
        )
        if editor.has_buffers:
            session.workspace.files.buffers.read = editor.read_buffer
        self.is_warm = False  # Its servers may be running.
        self._editor = editor
        self._agent = Agent(session)
        self._warnings = [*warnings, *session.warnings]  # Held back until the editor knows the session.
        self._translator = EventTranslator(conversation.root)
        self._turn_lock = asyncio.Lock()
        self._cancellations = 0
        # Of the prompt that is running.
        self._turn: asyncio.Task[None] | None = None
        self._prompt = UserPrompt("")
        self._inbox = Inbox(is_for_model=lambda line: not line.startswith("/"))
        self._outcomes: list[Failure | Done] = []

    async def handle_prompt(self, blocks: list[Any]) -> schema.PromptResponse:
        """Run a turn or a slash command. A failure is raised, which is how the protocol reports it."""
        cancellations = self._cancellations
        async with self._turn_lock:
            if self._cancellations != cancellations:  # Cancelled while it waited for the previous turn.
                return schema.PromptResponse(stop_reason="cancelled")
            self.is_warm = True
            self._inbox.lines.clear()
            self._outcomes.clear()
            turn = self._turn = asyncio.create_task(self._run_prompt(blocks))
            try:
                await wait_unless_cancelled(turn)
            finally:
                await self._send_status()
            reason = "cancelled" if turn.cancelled() else _stop_reason(self._outcomes)
        return schema.PromptResponse(stop_reason=reason)

    def steer(self, text: str) -> None:
        """Queue a line for the running turn. It comes back as a user message if the model gets it."""
        self._inbox.lines.append(replace_surrogates(text))

    async def replay(self) -> None:
        for update in replay_updates(self._agent, self._translator):
            self._editor.post(update)
        await self._send_status()

    def announce_commands(self) -> None:
        """Tell the editor which slash commands exist. It sends one back as the text of a prompt."""
        commands = [
            schema.AvailableCommand(
                name=name.removeprefix("/"),
                description=command.description,
                input=schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.usage)),
            )
            for name, command in self._commands().items()
        ]
        self._editor.post(schema.AvailableCommandsUpdate(available_commands=commands))

    def describe(self) -> dict[str, Any]:
        """Return the fields that the responses to `session/new` and `session/load` share."""
        modes = self._agent.modes
        available = [
            schema.SessionMode(id=mode, name=mode.title(), description=MODE_DESCRIPTIONS[mode])
            for mode in modes.offered
        ]
        return {
            "modes": schema.SessionModeState(current_mode_id=modes.current, available_modes=available),
            "config_options": self.config_options(),
            "field_meta": {"root": str(self._agent.root)},
        }

    def config_options(self) -> list[Any]:
        """Return the mode, and the model if one is named."""
        agent = self._agent
        modes = [(mode, mode.title(), MODE_DESCRIPTIONS[mode]) for mode in agent.modes.offered]
        names = dict.fromkeys([agent.model_name, agent.settings.model])
        models = [(name, name, "") for name in names if name]
        options = [_select("mode", agent.modes.current, modes), _select("model", agent.model_name, models)]
        return [option for option in options if option.current_value]

    async def set_option(self, option: str, value: str) -> None:
        if option == "mode":
            self._agent.modes.switch(self._agent.modes.parse(value))
        elif option == "model":
            async with self._turn_lock:
                await self._agent.switch_model(value)
        else:
            raise UsageError("The options are mode and model.")

    @property
    def is_empty(self) -> bool:
        return not self._agent.conversation.messages

    def cancel(self) -> None:
        self._cancellations += 1
        if self._turn:
            self._turn.cancel()

    async def stop_idle_servers(self) -> None:
        """Unless a turn is running, stop the processes that start again on demand. Jobs keep running."""
        session = self._agent.session
        if self._turn_lock.locked() or session.mcp.starting_clients:  # It has not listed its tools yet.
            return
        async with self._turn_lock:
            self.is_warm = False
            session.workspace.close()
            await asyncio.gather(session.language_servers.close(), session.mcp.close())

    async def close(self) -> None:
        self.cancel()
        async with self._turn_lock:
            await self._agent.aclose()

    async def _send_status(self) -> None:
        """Send what any prompt may have changed, after all earlier updates."""
        agent = self._agent
        if usage := agent.context_usage():
            self._editor.post(usage_update(usage, agent.bill))
        self._editor.post(schema.ConfigOptionUpdate(config_options=self.config_options()))
        undo = await run_in_daemon_thread(undo_status, agent)
        title = agent.conversation.title or None
        self._editor.post(schema.SessionInfoUpdate(title=title, field_meta={"undo": undo}))
        await self._editor.flush()

    async def _run_prompt(self, blocks: list[Any]) -> None:
        while self._warnings:
            self._emit(InfoNotice(self._warnings.pop(0)))
        workspace = self._agent.workspace
        await workspace.secrets.refresh()  # The editor's text is compared with the masked text on disk.
        for path in {shown.path for shown in self._agent.conversation.shown.ranges}:
            with suppress(ToolError, OSError):  # The user may have typed in it since the last turn.
                await workspace.files.refresh_buffer(path)
        await self._dispatch(parse_prompt(blocks, workspace.files))
        # What is left are slash commands, and lines that came too late to steer.
        while self._inbox.lines and _stop_reason(self._outcomes) == "end_turn":
            line = self._inbox.lines.pop(0)
            self._emit(Steered(line))
            await self._dispatch(UserPrompt(line, typed=line))

    async def _dispatch(self, prompt: UserPrompt) -> None:
        self._prompt = prompt
        name, *rest = prompt.question.split(maxsplit=1) or [""]
        command = self._commands().get(name) if name.startswith("/") else None
        if command is None:
            await self.run_turn(prompt.question)
        elif pending := command.run("".join(rest)):
            await pending

    def _commands(self) -> dict[str, SlashCommand]:
        built_in = shared_commands(self._agent, self) | undo_commands(self._agent, self.say)
        return with_skills(built_in, self._agent, self)

    def _emit(self, event: Event) -> None:
        if isinstance(event, Failure | Done):
            self._outcomes.append(event)
        for update in self._translator.updates_for(event):
            self._editor.post(update)

    # What slash commands call.

    async def run_turn(self, request: str) -> None:
        await self._agent.run_turn(replace(self._prompt, question=request), self._emit, self._inbox)

    async def choose_model(self) -> None:
        self.say("No model is named. Name one with `/model PROVIDER:NAME`.")

    def say(self, text: str) -> None:
        self._emit(Notice(text))

    def turn_emitter(self) -> Emit:
        return self._emit

    def review_emitter(self) -> AbstractContextManager[Emit]:
        return nullcontext(self._emit)


def _select(
    name: str, current: str, choices: Sequence[tuple[str, str, str]]
) -> schema.SessionConfigOptionSelect:
    options = [
        schema.SessionConfigSelectOption(value=value, name=label, description=description or None)
        for value, label, description in choices
    ]
    return schema.SessionConfigOptionSelect(
        id=name, name=name.title(), category=name, current_value=current, options=options
    )


def _stop_reason(outcomes: list[Failure | Done]) -> schema.StopReason:
    for outcome in outcomes:
        match outcome:
            case Failure(finish_reason="length"):
                return "max_tokens"
            case Failure(finish_reason="refused"):
                return "refusal"
            case Failure(message):
                raise McError(message)
            case Done("max_steps"):
                return "max_turn_requests"
    return "end_turn"


def _parse_mcp_server(given: object) -> McpServerConfig | None:
    match given:
        case schema.McpServerStdio():
            env = {variable.name: variable.value for variable in given.env}
            return McpServerConfig(given.name, command=given.command, args=tuple(given.args), env=env)
        case schema.McpServerHttp() | schema.McpServerSse():
            headers = {header.name: header.value for header in given.headers}
            is_sse = isinstance(given, schema.McpServerSse)
            return McpServerConfig(given.name, "sse" if is_sse else "http", url=given.url, headers=headers)
    return None

"""Which servers would check edits in a repository, for `mc doctor`. Each is started, as being found proves little."""

import asyncio
from pathlib import Path
from typing import NamedTuple

from agent.integrations.language_servers.errors import ServerFailure
from agent.integrations.language_servers.pool import LanguageServers
from agent.integrations.language_servers.table import load_table
from indexer.common.secrets.masking import Masker
from indexer.common.settings import Settings
from indexer.files.tree import WorkingTree

PATIENCE = 15.0  # Seconds for a server to start.


class Survey(NamedTuple):
    text: str
    is_well: bool  # Every language of the repository has a server, and none has failed.


async def survey(root: Path, settings: Settings) -> Survey:
    table = load_table()
    chosen = table.chosen(settings.language_servers)
    if not chosen:
        return Survey("off, by the setting `language_servers`", is_well=True)
    tree = WorkingTree(root)
    tree.refresh()
    present = set(map(table.language_of, tree.files))
    languages = list(dict.fromkeys(server.language for server in chosen if server.language in present))
    if not languages:
        return Survey("no file here is in a language that mc has a server for", is_well=True)
    servers = LanguageServers(root, settings)
    try:
        in_use = await asyncio.gather(*(_in_use(servers, language) for language in languages))
    finally:
        await servers.close()
    sentences = []
    for language, used in zip(languages, in_use, strict=True):
        names = " or ".join(server.name for server in chosen if server.language == language)
        sentences.append(f"{language}: {used}." if used else f"{language}: none, as that needs {names}.")
    text = Masker().mask(" ".join([*sentences, *servers.warnings]))
    return Survey(text, is_well=all(in_use) and not servers.warnings)


async def _in_use(servers: LanguageServers, language: str) -> str:
    while checker := servers.checker_for(language):
        try:
            await asyncio.wait_for(checker.compare([], is_auto=False), PATIENCE)
        except ServerFailure as failure:
            servers.give_up(checker, str(failure))
        except TimeoutError:
            await checker.stop()
            servers.give_up(checker, f"did not start in {PATIENCE:g} seconds")
        else:
            return f"{checker.server.name}, {'in' if checker.is_sandboxed else 'outside'} the sandbox"
    return ""

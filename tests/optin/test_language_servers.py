"""The same edits under each real server, in the sandbox and, once trusted, outside it."""

import shutil
import subprocess
from typing import NamedTuple

import pytest

from agent.permissions.trust import grant_trust
from tests.support.language_servers import edit, errors_in, notices, require
from tests.support.model import call

pytestmark = [pytest.mark.optin, pytest.mark.usefixtures("patient_with_servers")]


class Project(NamedTuple):
    program: str
    files: dict[str, str]  # The first has an old error and a parameter, and the second calls it.
    parameter: tuple[str, str]  # An edit that breaks line 3 of both.
    comment: str
    new_file: tuple[str, str]  # With an error in line 3.
    generated: tuple[str, str, str]  # A file that a command writes, and a line that is right only with it.


PYTHON = Project(
    "basedpyright-langserver",
    {
        "fees.py": '\ndef fee(days: int) -> int:\n    return days\n\nold: int = "s"\n',
        "bill.py": "from fees import fee\n\ntotal = fee(1)\n",
    },
    ("days: int", "days: str"),
    "#",
    ("tax.py", "from fees import fee\n\nfee(None)\n"),
    ("rates.py", "RATE = 1", "from rates import RATE"),
)
PROJECTS = {
    "ty": PYTHON._replace(program="ty"),
    "basedpyright": PYTHON,
    "typescript-language-server": Project(
        "typescript-language-server",
        {
            "src/fees.ts": '\nexport function fee(days: number): number {\n  return days;\n}\nlet old: number = "s";\n',
            "src/bill.ts": 'import { fee } from "./fees";\n\nfee(1);\n',
            "tsconfig.json": '{"compilerOptions": {"strict": true}}',
        },
        ("days: number", "days: string"),
        "//",
        ("src/tax.ts", 'import { fee } from "./fees";\n\nfee(null);\n'),
        ("src/rates.ts", "export const RATE = 1;", 'import { RATE } from "./rates";'),
    ),
    "gopls": Project(
        "gopls",
        {
            "fees/fees.go": 'package fees\nfunc Fee(days int) int {\n\treturn days\n}\nvar old int = "s"\n',
            "bill/bill.go": 'package bill\nimport "shop/fees"\nvar Total = fees.Fee(1)\n',
            "go.mod": "module shop\n\ngo 1.21\n",
        },
        ("days int", "days string"),
        "//",
        ("fees/tax.go", "package fees\n\nvar Tax = Fee(nil)\n"),
        ("bill/rates.go", "package bill; const Rate = 1", "var Other = Rate"),
    ),
}
# These two are run where they are installed. CI does not install them.
OTHERS = {
    "clangd": Project(
        "clangd",
        {
            "fees.h": "\nstatic int fee(int days) {\n  return days * 2;\n}\nstruct gone old;int x = y;\n",
            "bill.c": '#include "fees.h"\n\nint total(void) { return fee(1); }\n',
        },
        ("int days", "char *days"),
        "//",
        ("tax.c", "\n\nint tax(void) { return rate; }\n"),
        ("rates.h", "enum { RATE };", '#include "rates.h"'),
    ),
    "rust-analyzer": Project(
        "rust-analyzer",
        {
            "src/fees.rs": "\npub fn fee(days: i32) -> i32 {\n    days\n}\nfn old() -> i32 { true }\n",
            "src/lib.rs": "mod fees;\nmod tax;\npub fn total() -> i32 { fees::fee(1) }\n",
            "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
        },
        ("days: i32", "days: bool"),
        "//",
        ("src/tax.rs", "\n\nfn tax() -> i32 { true }\n"),
        ("src/rates.rs", "pub const RATE: i32 = 1;", "mod rates;"),
    ),
}


def runs(program):
    return (
        shutil.which(program) and subprocess.run([program, "--version"], capture_output=True).returncode == 0
    )


@pytest.mark.parametrize("is_trusted", [False, True], ids=["sandboxed", "trusted"])
@pytest.mark.parametrize("name", PROJECTS | OTHERS)
def test_new_errors_are_told_and_old_ones_never(repo, model, start_agent, request, name, is_trusted):
    project = (PROJECTS | OTHERS)[name]
    if name in OTHERS and not runs(project.program):
        pytest.skip(f"{name} is not installed")
    require(project.program)
    if is_trusted:
        request.getfixturevalue("user_home")
        grant_trust(repo.root, {})
    else:
        request.getfixturevalue("needs_sandbox")
    for path, text in project.files.items():
        repo.write(path, text)
    repo.commit()
    first, second, *_ = project.files
    right, wrong = project.parameter
    new_path, new_text = project.new_file
    generated_path, generated_text, use = project.generated
    last_line = project.files[second].splitlines()[-1]
    head = project.files[first].splitlines()[1]
    model.says(
        edit(first, right, wrong),
        edit(first, wrong, right),
        edit(first, head, f"{project.comment} Moves the old error.\n{head}"),
        [edit(first, right, wrong), edit(first, wrong, right)],
        call("write_file", path=new_path, content=new_text),
        call("execute_command", command=f"echo '{generated_text}' > {generated_path}"),
        edit(second, last_line, f"{last_line}\n{use}"),
        edit(first, head, f"{head} ((("),
        edit(first, " (((", ""),
        "Done.",
    )
    agent = start_agent(language_servers=(name,))
    assert agent.ask("go").stop_reason == "complete"
    broken, *quiet, created, _, used, garbled, restored = map(errors_in, model.results())
    assert broken == [f"{first}:3", f"{second}:3"], notices(agent)
    assert quiet == [[]] * 4
    assert created == [f"{new_path}:3"]
    assert garbled and (used, restored) == ([], []), model.text()
    changed = repo.git("status", "--porcelain", "--ignored", "-uall").splitlines()
    assert {line[3:] for line in changed} == {first, second, new_path, generated_path}

import json

import pytest

LINE = "df = df.append(row)"


def notebook(*source, **layout):
    warning = {"output_type": "stream", "text": ["FutureWarning: append is deprecated\n", f"  {LINE}\n"]}
    data = {"output_type": "display_data", "data": {"application/json": {"source": [LINE]}}}
    cells = [
        {"cell_type": "markdown", "metadata": {"source": "web"}, "source": "# Größe"},
        {"cell_type": "code", "outputs": [warning, data], "source": list(source)},
    ]
    return json.dumps({"cells": cells, "metadata": {"kernelspec": {"name": "python3"}}}, **layout)


def edit(agent, old, new, **more):
    return agent.use("edit_file", path="n.ipynb", old_text=old, new_text=new, **more)


@pytest.mark.parametrize("layout", [{"indent": 1, "ensure_ascii": False}, {"indent": 2}, {}])
@pytest.mark.parametrize("replace_all", [False, True])
def test_a_line_that_an_output_repeats_changes_in_the_source_alone(repo, agent, layout, replace_all):
    repo.write("n.ipynb", notebook("for row in rows:\n", f"    {LINE}", **layout).replace("\n", "\r\n"))
    assert not edit(agent, LINE, 'print("é")\nadd(row)', replace_all=replace_all).error
    expected = notebook("for row in rows:\n", '    print("é")\n', "    add(row)", **layout)
    assert repo.read("n.ipynb") == expected.replace("\n", "\r\n")


def test_an_error_mentions_cells_and_never_outputs(repo, agent):
    repo.write("n.ipynb", notebook("df = df.add(row)\n", "df = df.add(row)"))
    assert "cell 2, lines 1-1:\ndf = df.add(row)" in edit(agent, LINE, "x").text
    assert "cell 2, line 2: df = df.add(row)" in edit(agent, "add", "x").text


def test_the_json_itself_can_be_edited_even_in_mid_merge(repo, agent):
    repo.write("n.ipynb", notebook(LINE))
    assert not edit(agent, '"name": "python3"', '"name": "ir"').error
    repo.write("n.ipynb", f"<<<<<<< ours\n{notebook(LINE)}\n>>>>>>> theirs\n")
    assert not edit(agent, "<<<<<<< ours\n", "").error
    assert not edit(agent, ">>>>>>> theirs\n", "").error

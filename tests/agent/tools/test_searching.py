"""What the searching tools tell the model besides their hits."""


def test_a_miss_says_why(repo, agent):
    repo.write("settings.py", "def parse_config(): ...\n")
    repo.write("big.txt", "needle\n" * 160_000)
    assert agent.use("grep", pattern="needle").text.startswith("No matches. Skipped 1 file: big.txt")
    assert "Did you mean `parse_config`?" in agent.use("find_symbol", name="prase_config").text
    assert "the code's own words and language" in agent.use("search_code", query="在哪里解析配置").text


def test_a_folder_named_like_a_pattern_is_taken_as_it_stands(repo, agent):
    for folder in ("[id]", "i"):
        repo.write(f"app/{folder}/page.ts", "const refund = 1\n")
    for result in (
        agent.use("grep", pattern="refund", path="app/[id]/*.ts"),
        agent.use("search_code", query="refund", path="app/[id]"),
    ):
        assert "app/[id]/page.ts" in result.text and "app/i/" not in result.text


def test_a_file_with_a_stray_nul_can_be_read_and_edited(repo, agent):
    repo.write("keys.ts", 'const SEPARATOR = "\0"\nconst size = 1\n')
    assert "const size = 1" in agent.use("read_file", path="keys.ts").text
    agent.use("edit_file", path="keys.ts", old_text="size = 1", new_text="size = 2")
    assert repo.read("keys.ts") == 'const SEPARATOR = "\0"\nconst size = 2\n'

from tests.support.repo import functions


def test_a_long_file_is_read_in_pages_that_miss_no_line(repo, agent):
    source, lines, start = functions(40), [], 1
    repo.write("long.py", source)
    while start:
        *rows, last = agent.use("read_file", path="long.py", start_line=start).text.split("\n")
        start = int(last.rpartition("=")[2][:-2]) if "start_line=" in last else 0
        lines += rows + [last] * (not start)
    assert [line.partition("\t")[2] for line in lines] == source.splitlines()

import zlib

import pytest

from indexer.common.git.objects import read_blob_sizes, read_blobs, read_tree


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_each_name_gives_its_blob_or_none(folder, algorithm):
    folder.git("init", "-q", f"--object-format={algorithm}")
    files = {"empty": b"", "src/two words": b"a\n\0b missing\n"}
    for path, data in files.items():
        folder.write(path, data)
    folder.commit()
    ids = [entry.id for entry in read_tree(folder.root, "HEAD").values()]
    missing = "1" * len(ids[0])
    assert list(read_blobs(folder.root, [missing, "HEAD", *ids] * 60)) == [None, None, *files.values()] * 60
    assert read_blob_sizes(folder.root, [missing, *ids]) == dict(zip(ids, [0, 13], strict=True))
    assert list(read_blobs(folder.root, ["HEAD:src", "HEAD:gone"])) == [None, None]


def test_a_blob_whose_content_does_not_match_its_id_is_not_returned(repo):
    repo.write("a.txt", "good")
    repo.commit()
    blob = read_tree(repo.root, "HEAD")["a.txt"].id
    path = f".git/objects/{blob[:2]}/{blob[2:]}"
    (repo.root / path).unlink()
    repo.write(path, zlib.compress(b"blob 4\0evil"))
    assert list(read_blobs(repo.root, [blob])) == [None]

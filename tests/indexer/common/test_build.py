from indexer.common.build import FileStamps, fingerprint


def test_the_fingerprint_follows_the_source_and_reads_no_data_file(tmp_path):
    (tmp_path / "code.py").write_text("rate = 1\n")
    before = fingerprint(str(tmp_path))
    (tmp_path / "model.npz").write_bytes(b"weights")
    assert fingerprint(str(tmp_path)) == before
    (tmp_path / "code.py").write_text("rate = 2\n")
    assert fingerprint(str(tmp_path)) != before


def test_stamps_notice_a_replaced_or_deleted_file(tmp_path):
    file, new = tmp_path / "a.py", tmp_path / "new"
    file.touch()
    new.touch()
    stamps = FileStamps([str(file)])
    assert not stamps.have_changed()
    new.replace(file)
    assert stamps.have_changed()
    file.unlink()
    assert stamps.have_changed()

import os
from pathlib import Path

from dynaeval.storage.files import fingerprint


def test_a_file_replaced_with_its_old_size_and_time_is_noticed():
    Path("tile.tif").write_text("old")
    before, stat = fingerprint("."), Path("tile.tif").stat()
    while Path("tile.tif").stat().st_ctime_ns == stat.st_ctime_ns:  # the file system's clock ticks coarsely
        Path("tile.tif").write_text("new")
    os.utime("tile.tif", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert fingerprint(".") != before


def test_a_runs_own_files_and_litter_do_not_make_its_data_stale():
    Path("tile.tif").touch()
    before = fingerprint(".")
    for name in ("results/tables/main.csv", "cache/replies.jsonl", ".DS_Store", "__MACOSX/tile.tif"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert fingerprint(".") == before

import pytest
from fake_hub import MADE_UP_RELEASES

from dynaeval.storage.files import write_atomically


@pytest.fixture(autouse=True)
def releases(in_scratch_folder):
    for file, text in MADE_UP_RELEASES.items():
        write_atomically(file.local, [text.encode()])

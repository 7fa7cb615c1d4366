import pytest

from handrail import load_policy


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, name='policy.yaml', **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_policy(name, **options)

    return load

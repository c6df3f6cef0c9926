import pytest

from pcgen_tf.ops import library


@pytest.fixture(params=["compiled", "as on a GPU"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(library, "cpu_only", lambda: request.param == "compiled")

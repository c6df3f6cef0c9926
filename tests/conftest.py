import json
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

SHARED = Path(os.environ.get("PCGEN_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "known_values.json").exists():
        pytest.skip(f"needs the real shapes and known values in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def known_pairs(shared):
    """Real clouds a and b, and for each distance the values that outside implementations give."""
    cases = json.loads((shared / "known_values.json").read_text())["pairs"]

    def cloud(case, which):
        with h5py.File(shared / case["file"]) as file:
            return file["data"][case[which], : case["points"]].astype(np.float32)

    a, b = (np.stack([cloud(case, which) for case in cases]) for which in "ab")
    return a, b, {key: [case[key] for case in cases] for key in cases[0]}


@pytest.fixture(params=["compiled", "as on a GPU"])
def either_way(request, monkeypatch):
    """With the kernels that only the CPU has, and with the standard ops that stand in for them."""
    monkeypatch.setattr("pcgen_tf.ops.library.cpu_only", lambda: request.param == "compiled")


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def instruction_set(request):
    # Imported here, since the kernels' own tests run where the package is not installed.
    from pcgen_tf import native

    best = native.call_kernels("pcgen_instruction_set")
    if native.call_kernels("pcgen_use_instruction_set", request.param.encode()):
        pytest.skip(f"this processor has no {request.param}")
    yield
    native.call_kernels("pcgen_use_instruction_set", best.encode())

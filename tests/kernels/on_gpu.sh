#!/usr/bin/env bash
# The kernel suite on a real GPU, plainly and under compute-sanitizer, and the models' steps; then the
# benchmarks, if this is given their arguments. docs/gpu.md lists what the Python must have.
set -euo pipefail
python=${PYTHON:-python3}

"$python" -c 'import cupy; cupy.cuda.Device().synchronize()'
"$python" -m pytest tests/kernels -q -k gpu
"$python" -m pytest tests/xla -q

# The sanitizer counts a launch that is meant to fail as an error, and misbehaves after it.
sanitize() {
  compute-sanitizer --tool "$1" --error-exitcode 1 "$python" -m pytest -q -k gpu \
    tests/kernels/test_{nearest,match,approx_match,farthest,neighborhoods}.py
}
sanitize memcheck
PCGEN_SMALL_SIZES=1 sanitize racecheck

if (($#)); then
  "$python" -m benchmarks.gpu "$@"
  "$python" -m benchmarks.gpu_steps build/full_programs
fi

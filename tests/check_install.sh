#!/usr/bin/env bash
# Installs a wheel, a source archive or a git URL into a new environment, and tries it from outside
# the checkout. Usage: [PYTHON=python3.14] check_install.sh WHAT
set -euo pipefail
configs=$(cd "$(dirname "$0")/../configs" && ls -- *.yaml)
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

"${PYTHON:-python3.14}" -m venv "$place/new env"
"$place/new env/bin/python" -m pip install -q "$1"
cd "$place"
PATH="$place/new env/bin:$PATH"
pcgen info
pcgen demo epochs=2
test -s runs/demo/samples.png -a -s runs/demo/export/sampler.onnx
python -c '
import sys
from pcgen_tf import runs
for name in sys.argv[1].split():
    runs.load_config(name.removesuffix(".yaml"))
' "$configs"
echo "$1 works on $(python --version)."

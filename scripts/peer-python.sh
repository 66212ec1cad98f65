#!/usr/bin/env bash
# Prints the path of a Python with PyTorch and the other programs that tests and benchmarks compare
# with: FTNET_PYTHON, else one installed once into the user's cache.
set -euo pipefail
# shellcheck source=scripts/cache.sh
. "$(dirname "$0")/cache.sh"

if [ -z "${FTNET_PYTHON:-}" ]; then
	install_once "$cache/peer" conda_create "$cache/peer" 'pytorch=*=cpu_generic*' 'libopenblas=*=openmp*' python=3.12 \
		onnx onnxruntime onnxscript safetensors scikit-learn skl2onnx pandas numpy jsonschema ||
		die "could not install the Python peers; set FTNET_PYTHON to a Python that has them"
fi
printf '%s\n' "${FTNET_PYTHON:-$cache/peer/bin/python}"

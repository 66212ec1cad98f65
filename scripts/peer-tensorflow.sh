#!/usr/bin/env bash
# Prints the path of a Python with TensorFlow, which benchmarks compare with: FTNET_TENSORFLOW, else
# one installed once into the user's cache. It takes 2 GB, so no test uses it.
set -euo pipefail
# shellcheck source=scripts/cache.sh
. "$(dirname "$0")/cache.sh"

if [ -z "${FTNET_TENSORFLOW:-}" ]; then
	install_once "$cache/tensorflow" conda_create "$cache/tensorflow" tensorflow-cpu=2.19 python=3.12 ||
		die "could not install TensorFlow; set FTNET_TENSORFLOW to a Python that has it"
fi
printf '%s\n' "${FTNET_TENSORFLOW:-$cache/tensorflow/bin/python}"

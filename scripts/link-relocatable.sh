#!/usr/bin/env bash
# Go's external linker for a relocatable fttrain. It swaps libtorch's run-time path for one beside the
# program. Doing that in CGO_LDFLAGS instead would compile gotch again.
set -euo pipefail

arguments=()
for argument; do
	[[ $argument == -Wl,-rpath,* ]] || arguments+=("$argument")
done
read -ra compiler < <(go env CXX)
# The old kind of run-time path also serves the libraries' own needs.
# shellcheck disable=SC2016
exec "${compiler[@]}" "${arguments[@]}" '-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib/ftnet'

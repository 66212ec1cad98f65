#!/usr/bin/env bash
# Runs a command, from the project's root, with the flags that gotch needs.
set -euo pipefail
# shellcheck source=scripts/cache.sh
. "$(dirname "$0")/cache.sh"

command -v go >/dev/null || die "Go is needed: https://go.dev/dl"
read -r compiler _ < <(go env CXX)
command -v "$compiler" >/dev/null || die "a C++ compiler is needed, and $compiler was not found; install g++, or set CXX"

exports=$("$(dirname "$0")/libtorch.sh")
eval "$exports"
export CGO_ENABLED=1
if [ "$(go list -f '{{.Stale}}' github.com/sugarme/gotch/libtch)" = true ]; then
	say "the first build compiles gotch, which takes about three minutes and 3 GB of memory; later builds take seconds"
fi
exec "$@"

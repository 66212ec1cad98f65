#!/usr/bin/env bash
# Finds or installs libtorch 2.1, and prints the shell exports with which gotch builds against it.
# Go's build cache is keyed on these flags: any change to them costs every user a three-minute build.
set -euo pipefail
# shellcheck source=scripts/cache.sh
. "$(dirname "$0")/cache.sh"

version=2.1.2
archive_url=https://download.pytorch.org/libtorch/cpu/libtorch-cxx11-abi-shared-with-deps-$version%2Bcpu.zip

# check FOLDER says what is wrong with a libtorch, and fails if anything is.
check() {
	local header=$1/include/torch/csrc/api/include/torch/version.h found
	if [ ! -f "$header" ] || [ ! -f "$1/lib/libtorch_cpu.so" ]; then
		say "$1 is not a libtorch: it needs include/torch and lib/libtorch_cpu.so"
		return 1
	fi
	found=$(awk '/define TORCH_VERSION_MAJOR/ {major = $3} /define TORCH_VERSION_MINOR/ {print major "." $3}' "$header")
	if [ "$found" != "${version%.*}" ]; then
		say "$1 is libtorch $found, but gotch needs ${version%.*}"
		return 1
	fi
}

# from_archive FOLDER unpacks LIBTORCH_ARCHIVE, or else PyTorch's own.
from_archive() {
	local draft=$1.draft archive=${LIBTORCH_ARCHIVE:-}
	rm -rf "$1" "$draft" && mkdir "$draft" || return
	if ! command -v unzip >/dev/null; then
		say "unzip is needed to unpack libtorch"
		return 1
	fi
	if [ -z "$archive" ]; then
		if [ "$(uname -m)" != x86_64 ]; then
			say "PyTorch's own libtorch archive is for x86-64 only"
			return 1
		fi
		archive=$draft/libtorch.zip
		say "downloading $archive_url (once)"
		if command -v curl >/dev/null; then
			curl --fail --location --progress-bar --output "$archive" "$archive_url" || return
		else
			wget --output-document "$archive" "$archive_url" || return
		fi
	fi
	unzip -q "$archive" -d "$draft" && check "$draft/libtorch" && mv "$draft/libtorch" "$1" && rm -rf "$draft"
}

install_libtorch() {
	if [ -z "${LIBTORCH_ARCHIVE:-}" ] && conda_tool >/dev/null; then
		# The OpenBLAS build is a third of the size of the MKL one, and faster on AMD processors.
		conda_create "$1" "libtorch=$version=cpu_generic*" 'libopenblas=*=openmp*' && check "$1" && return
		say "that failed; trying PyTorch's own archive"
	fi
	from_archive "$1"
}

# gotch links these whether or not libtorch has CUDA. Empty archives satisfy the linker.
write_stubs() {
	local name
	mkdir -p "$1"
	for name in cuda cudart cublas cudnn caffe2_nvrtc nvrtc-builtins nvrtc nvToolsExt c10_cuda torch_cuda; do
		[ -s "$1/lib$name.a" ] || printf '!<arch>\n' >"$1/lib$name.a"
	done
}

# export_flags NAME FLAG... quotes for Go, which splits at spaces, and then for the shell.
export_flags() {
	local name=$1 flag flags=()
	shift
	for flag; do
		if [[ $flag == *[[:space:]]* ]]; then flags+=("\"$flag\""); else flags+=("$flag"); fi
	done
	printf "export %s='%s'\n" "$name" "${flags[*]}"
}

[ "$(uname -s)" = Linux ] || die "fttrain builds on Linux only (on Windows, use WSL). For ftlint alone: go install ./cmd/ftlint"

if [ -n "${LIBTORCH:-}" ]; then
	check "$LIBTORCH" || die "correct LIBTORCH, or unset it to have libtorch $version installed for you"
	prefix=$(cd "$LIBTORCH" && pwd)
else
	prefix=$cache/libtorch-$version
	if [ -n "${LIBTORCH_ARCHIVE:-}" ] && [ -e "$prefix/.complete" ]; then
		say "LIBTORCH_ARCHIVE is not needed: $prefix is installed. Remove that folder to replace it."
	fi
	install_once "$prefix" install_libtorch "$prefix" ||
		die "could not install libtorch. Set LIBTORCH to a folder with libtorch $version, or LIBTORCH_ARCHIVE to a copy of $archive_url"
fi
stubs=$cache/cuda-stubs
[[ $prefix$stubs != *[,:\'\"]* ]] || die "the linker cannot take a comma, colon or quote in $prefix or $stubs; set LIBTORCH or XDG_CACHE_HOME"
write_stubs "$stubs"

compile=("-I$prefix/include" "-I$prefix/include/torch/csrc/api/include" -w)
if grep -qs 'D_GLIBCXX_USE_CXX11_ABI=0' "$prefix/share/cmake/Torch/TorchConfig.cmake"; then
	compile+=(-D_GLIBCXX_USE_CXX11_ABI=0) # as in PyTorch's wheels
fi
search=("-L$stubs" "-L$prefix/lib")
if [ -e "$prefix/lib/libtorch_cuda.so" ]; then
	# The real libraries come first. No symbol of theirs is used, as they register themselves on loading.
	search=("-L$prefix/lib" "-L$stubs" "-Wl,--no-as-needed")
fi
export_flags CGO_CXXFLAGS "${compile[@]}"
export_flags CGO_LDFLAGS "${search[@]}" "-Wl,-rpath,$prefix/lib" "-Wl,-rpath-link,$prefix/lib"

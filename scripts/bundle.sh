#!/usr/bin/env bash
# bundle.sh FOLDER writes FOLDER/bin/fttrain, and the libraries that it needs to FOLDER/lib/ftnet.
# The folder can then be moved. Run it under with-libtorch.sh, once bin/fttrain is built.
set -euo pipefail
# shellcheck source=scripts/cache.sh
. "$(dirname "$0")/cache.sh"

libraries=$1/lib/ftnet
loaded=$(ldd bin/fttrain | sed -n 's/^.* => \(.*\) (0x.*$/\1/p')
origin=$(dirname "$(grep '/libtorch_cpu\.so$' <<<"$loaded")")
origin=$(realpath "$origin")

rm -rf "$libraries"
mkdir -p "$libraries" "$1/bin"
while read -r library; do
	[ "$(realpath "$(dirname "$library")")" = "$origin" ] || continue # the system's own
	file=$(realpath "$library")
	cp "$file" "$libraries/"
	# ldd lists a file once, but it may be needed under several names, as OpenBLAS is.
	for name in "$origin"/*.so*; do
		if [ "$name" -ef "$file" ] && [ ! -e "$libraries/${name##*/}" ]; then
			ln -s "${file##*/}" "$libraries/${name##*/}"
		fi
	done
done <<<"$loaded"
if [ -e "$origin/libtorch_cuda.so" ]; then
	cp -a --no-clobber "$origin"/lib{cud,cublas,nv,caffe2,torch_cuda}*.so* "$libraries/" || true # loaded on demand, where present
fi

# Each conda package says where it was unpacked, and its licences are there.
for package in "$origin"/../conda-meta/*.json; do
	[ -e "$package" ] || continue
	notices=$libraries/licences/$(basename "$package" .json)
	mkdir -p "$notices"
	sed -n 's/^ *"license": "\(.*\)",\{0,1\}$/\1/p' "$package" >"$notices/SPDX"
	texts=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",\{0,1\}$/\1/p' "$package")/info/licenses
	[ ! -d "$texts" ] || cp -R "$texts/." "$notices"
done

go build -ldflags "-s -w '-extld=\"$PWD/scripts/link-relocatable.sh\"'" -o "$1/bin/fttrain" ./cmd/fttrain

for library in $(ldd "$1/bin/fttrain" | awk '/not found/ {print $1}'); do
	die "the bundle lacks $library"
done

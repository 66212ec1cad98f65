#!/usr/bin/env bash
# Writes the release files to dist/: ftlint for each system, and on Linux an archive of fttrain.
set -euo pipefail
# shellcheck source=scripts/cache.sh
. "$(dirname "$0")/cache.sh"

version=$(sed -n 's/^const Number = "\(.*\)"$/\1/p' internal/version/version.go)
rm -rf dist
mkdir dist

for system in linux darwin windows; do
	for machine in amd64 arm64; do
		program=dist/ftlint-$version-$system-$machine$(GOOS=$system go env GOEXE)
		say "building $program"
		CGO_ENABLED=0 GOOS=$system GOARCH=$machine go build -trimpath -ldflags '-s -w' -o "$program" ./cmd/ftlint
	done
done

if [ "$(go env GOOS)" = linux ]; then
	platform=linux-$(go env GOARCH)
	folder=fttrain-$version-$platform
	say "building dist/$folder.tar.gz"
	scripts/with-libtorch.sh scripts/bundle.sh "dist/$folder"
	cp "dist/ftlint-$version-$platform" "dist/$folder/bin/ftlint"
	mkdir "dist/$folder/configs"
	cp -R configs/*.yaml configs/data "dist/$folder/configs/"
	cp -R README.md CHANGELOG.md docs examples "dist/$folder/"
	rm "dist/$folder"/examples/*.go
	tar --create --gzip --owner=0 --group=0 --file "dist/$folder.tar.gz" --directory dist "$folder"
	rm -rf "dist/$folder"
fi

cd dist
if command -v sha256sum >/dev/null; then sha256sum ft*; else shasum -a 256 ft*; fi >SHA256SUMS

#!/usr/bin/env bash
# release.sh VERSION [OS/ARCH ...]: builds an archive for each platform, and their checksums, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
version=${1:?usage: release.sh VERSION [OS/ARCH ...]}
shift
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

rm -rf dist
for platform; do
  name=actormq-$version-${platform/\//-}
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath \
    -ldflags "-s -w -X actormq/internal/base/release.Version=$version" -o "dist/$name/broker" ./cmd/broker
  cp -R README.md CONTRIBUTING.md docs deploy examples "dist/$name/"
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done
cd dist
shasum -a 256 -- *.tar.gz | tee SHA256SUMS

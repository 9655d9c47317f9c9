#!/usr/bin/env bash
# Runs the checks that need other people's programs, which packages.txt lists. The storage ones need root, to mount.
set -euo pipefail
cd "$(dirname "$0")/.."
mapfile -t packages < <(git grep -l '^//go:build.*interop' -- '*_test.go' | xargs -n1 dirname | sort -u | sed 's|^|./|')
misnamed=$(git grep -l '^//go:build.*interop' -- '*_test.go' | xargs grep -hE '^func Test' | grep -vE '^func (TestInterop|TestMain)' || true)
if [ -n "$misnamed" ]; then
  echo "these would not run, since their names do not start with TestInterop:" >&2
  echo "$misnamed" >&2
  exit 1
fi
go test -count=1 -tags interop -run '^TestInterop' "${packages[@]}"

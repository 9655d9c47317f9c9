#!/usr/bin/env bash
# Runs each fuzz target for a time, one after another: tools/fuzz.sh [TIME] [PATTERN] [more flags of go test].
# The pattern picks targets by "FOLDER NAME", as in "mqtt" or "FuzzConnection".
set -euo pipefail
cd "$(dirname "$0")/.."
time=${1:-10s} pattern=${2:-.}
targets=$(git grep --untracked -o '^func Fuzz[A-Za-z0-9_]*' -- '*_test.go' | sed -E 's|/[^/]*:func | |' | grep -E -- "$pattern") ||
	{ echo "no fuzz target matches $pattern" >&2; exit 1; }
failed=()
while read -r folder name; do
	echo "== $folder $name"
	# By default, shrinking one input that reached new code may take a minute, which is all of a short run.
	go test "./$folder" -run '^$' -fuzz "^$name\$" -fuzztime "$time" -fuzzminimizetime 50x "${@:3}" </dev/null || failed+=("$folder $name")
done <<<"$targets"
if ((${#failed[@]})); then
	printf 'failed: %s\n' "${failed[@]}" >&2
	exit 1
fi

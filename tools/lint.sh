#!/usr/bin/env bash
# Runs the type checkers and the linter, at the versions pinned in this folder.
set -euo pipefail
cd "$(dirname "$0")/.."
go vet -tags interop ./...
go tool -modfile=tools/lint/go.mod golangci-lint run ./...
npm ci --prefix tools --silent
tools/node_modules/.bin/tsc --checkJs -p internal/server/admin/console

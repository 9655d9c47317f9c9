#!/usr/bin/env bash
# Checks deploy/ with helm, promtool and docker-compose, which must be on PATH. It starts no container.
set -euo pipefail
cd "$(dirname "$0")/.."
promtool check config deploy/prometheus/prometheus.yml
promtool test rules deploy/prometheus/alerts_test.yml
ACTORMQ_CLUSTER_SECRET=unused ACTORMQ_ADMIN_PASSWORD=unused docker-compose -f deploy/compose/compose.yaml config --quiet
go test -count=1 -tags interop,helm ./interop/deploy

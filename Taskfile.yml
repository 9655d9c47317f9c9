# With no task installed: go tool -modfile=tools/task/go.mod task NAME
version: "3"

vars:
  VERSION:
    sh: git describe --tags --dirty 2>/dev/null || echo "0.1.0-$(git rev-parse --short HEAD 2>/dev/null || echo dev)"

tasks:
  default:
    silent: true
    cmd: "{{.TASK_EXE}} --list"

  build:
    desc: Build bin/broker
    cmd: go build -o bin/broker ./cmd/broker

  test:
    desc: Run the tests that need only Go
    cmd: go test ./...

  race:
    desc: Run them under the race detector
    cmd: go test -race ./...

  lint:
    desc: Run go vet, golangci-lint and the console's type check (which needs npm)
    cmd: tools/lint.sh

  interop:
    desc: Run the checks with other people's clients (needs what interop/packages.txt lists)
    cmd: interop/run.sh

  sim:
    desc: Run every simulator scenario, as in `task sim SEEDS=1-1000`
    deps: [build]
    cmd: for name in sim/scenario/shipped/*.yaml swarm; do bin/broker sim "$(basename "$name" .yaml)" --seeds {{.SEEDS | default "1-20"}} || exit; done; bin/broker sim swarm --nodes mixed --seeds {{.SEEDS | default "1-20"}}

  fuzz:
    desc: Run every fuzz target for a time, as in `task fuzz TIME=1m ONLY=mqtt`
    cmd: tools/fuzz.sh {{.TIME | default "10s"}} {{.ONLY | default "." | shellQuote}} {{.CLI_ARGS}}

  bench:
    desc: Measure against the installed peers, as in `task bench -- --workloads qos1`
    deps: [build]
    cmd: bin/broker bench {{.CLI_ARGS}}

  release:
    desc: Build static binaries, their archives and checksums into dist/
    cmd: tools/release.sh {{.VERSION}}

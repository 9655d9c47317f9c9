version: "2"
run:
  build-tags: [interop]
  timeout: 10m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - intrange
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      # The layers, from the bottom up. docs/architecture.md says what each is for. Tests may import from any.
      rules:
        base:
          list-mode: lax
          files: ["${config-path}/internal/base/**", "!$test"]
          allow: [actormq/internal/base]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        persistence:
          list-mode: lax
          files: ["${config-path}/persistence/**", "!$test"]
          allow: [actormq/internal/base, actormq/persistence]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        actors:
          list-mode: lax
          files: ["${config-path}/actors/**", "!$test"]
          allow: [actormq/internal/base, actormq/persistence, actormq/actors]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        supervisor:
          list-mode: lax
          files: ["${config-path}/supervisor/**", "!$test"]
          allow: [actormq/internal/base, actormq/persistence, actormq/actors, actormq/supervisor]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        connectors:
          list-mode: lax
          files: ["${config-path}/connectors/**", "!$test"]
          allow: [actormq/internal/base, actormq/persistence, actormq/actors, actormq/supervisor, actormq/connectors]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        server:
          list-mode: lax
          files: ["${config-path}/internal/server/**", "!$test"]
          allow: [actormq/internal/base, actormq/persistence, actormq/actors, actormq/supervisor, actormq/connectors, actormq/internal/server]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        sim:
          list-mode: lax
          files: ["${config-path}/sim/**", "!$test"]
          allow: [actormq/internal/base, actormq/persistence, actormq/actors, actormq/supervisor, actormq/connectors, actormq/internal/server, actormq/sim, actormq/interop]
          deny:
            - {pkg: actormq/, desc: it is in a higher layer}
        protocols:
          list-mode: lax
          files: ["${config-path}/connectors/*/**", "!${config-path}/connectors/conn/conntest/**", "!$test"]
          allow: [actormq/connectors/conn, actormq/connectors/listen, actormq/connectors/openwire/codec]
          deny:
            - {pkg: actormq/connectors, desc: no protocol knows another}
            - {pkg: actormq/persistence, desc: a protocol reaches the store only through the actors}
        core-leaves:
          list-mode: lax
          files: ["${config-path}/actors/internal/{catalog,errs,fifo,memory,policy,record,refusal,routing,slab,trace}/**", "!$test"]
          deny:
            - {pkg: actormq/actors/internal/state, desc: the state is built from the leaves}
            - {pkg: actormq/actors/mail, desc: a leaf is no actor}
        core-delivery:
          list-mode: lax
          files: ["${config-path}/actors/internal/**", "!$test"]
          deny:
            - {pkg: actormq/actors/internal/manage, desc: delivery does not depend on what operators ask}
        core-destinations:
          list-mode: lax
          files: ["${config-path}/actors/internal/{topic,queue,session,system}/**", "!$test"]
          deny:
            - {pkg: actormq/actors/internal/client, desc: they know a connection only as a state.Endpoint}
        mochi:
          list-mode: lax
          files: ["$all", "!${config-path}/connectors/mqtt/**", "!$test"]
          deny:
            - {pkg: github.com/mochi-mqtt, desc: only the MQTT connector knows it}
        badger:
          list-mode: lax
          files: ["$all", "!${config-path}/persistence/badgerstore/**", "!$test"]
          deny:
            - {pkg: github.com/dgraph-io/badger, desc: only the store knows it}
        raft:
          list-mode: lax
          files: ["$all", "!${config-path}/persistence/replicated/**", "!$test"]
          deny:
            - {pkg: go.etcd.io/raft, desc: only the replicated store knows it}
        protoactor:
          list-mode: lax
          files: ["$all", "!${config-path}/actors/mail/**", "!${config-path}/supervisor/**", "!$test"]
          deny:
            - {pkg: github.com/asynkron/protoactor-go, desc: use actors/mail}
    misspell:
      ignore-rules: [mosquitto]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

// Package release names this build.
package release

// Version is set by `task release`, through the linker.
var Version = "0.1.0-dev"

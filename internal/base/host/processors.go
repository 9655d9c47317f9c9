package host

import "runtime"

// Processors is how many threads can really run at once. GOMAXPROCS may be set higher than that.
func Processors() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) }

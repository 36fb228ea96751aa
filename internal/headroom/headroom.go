// Package headroom grows the main goroutine's stack once, before anything else runs. To move a stack, the
// runtime reads the tables of every function on it, and paging those in costs 4% of a short call.
// The package imports nothing, so that it is initialised ahead of the libraries.
package headroom

func init() { reserve(0) } //nolint:gochecknoinits // It has to come before other packages' initialisation.

//go:noinline
func reserve(index int) byte {
	var frame [16 << 10]byte
	return frame[index]
}

package guard

// isFlocked is always false: macOS has no way to look at a lock without trying it.
func isFlocked(string) bool { return false }

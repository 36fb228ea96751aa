package keys

// isFlocked is always false: macOS has no way to look at a lock without trying it.
func isFlocked(string) bool { return false }

// inheritsFlock is always false, for the same reason.
func inheritsFlock(string) bool { return false }

package systemd

// IsPrivateMemory is false, as macOS has no systemd.
func IsPrivateMemory(string) bool { return false }

// Confinement is empty, as macOS has no systemd.
func Confinement() []string { return nil }

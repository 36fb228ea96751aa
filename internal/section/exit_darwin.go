package section

import "guard/internal/pid"

// awaitExit returns at once, and leaves its caller to look for the end.
func awaitExit(pid.Identity) {}

package section

import (
	"time"

	"guard/internal/pid"
)

// awaitExit only pauses, and leaves its caller to look for the end.
func awaitExit(pid.Identity, time.Duration) { time.Sleep(lookEvery) }

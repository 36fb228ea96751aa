package section

import "guard/internal/pid"

// isSubstitution cannot see the descriptors of other processes here.
func isSubstitution(pid.Process) bool { return false }

package section

// outsideSubstitution cannot see the descriptors of other processes here.
func outsideSubstitution(shell int) int { return shell }

package guard

import "os"

// watchReads has no means here.
func watchReads(*os.File) (events *os.File) { return nil }

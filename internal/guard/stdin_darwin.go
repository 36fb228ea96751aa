package guard

import "os"

// bytesWaiting is FIONREAD in <sys/filio.h>, which x/sys does not name.
const bytesWaiting = 0x4004667f

// watchReads has no means here.
func watchReads(*os.File) (events *os.File) { return nil }

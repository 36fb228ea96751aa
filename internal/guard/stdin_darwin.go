package guard

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// pollHangUp asks poll for the end of a pipe's or a socket's writer.
const pollHangUp = unix.POLLHUP

// watchReads has no means here.
func watchReads(*os.File) (events *os.File) { return nil }

// parentsPartIn cannot see another process's descriptors here.
func parentsPartIn(fs.FileInfo) (shares, writes bool) { return true, false }

package proc

import (
	"math"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDescriptorPastTheLimitIsAShortage(t *testing.T) {
	if _, err := duplicate(os.Stdin.Fd(), unix.F_DUPFD_CLOEXEC, math.MaxInt32); !IsShortage(err) {
		t.Errorf("got %v, want a shortage", err)
	}
}

package e2e

import (
	"os"
	"os/signal"
	"syscall"
)

// Under nohup, or as a script's background job, the tests start with signals ignored, and so would all
// that they run. A signal that is caught instead has its default action again in a child.
func init() {
	unheard := make(chan os.Signal, 1)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(unheard, sig)
		}
	}
	// Go cannot tell whether these were ignored, as they are within a shell's $(...).
	signal.Notify(unheard, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
}

package proc

import (
	"errors"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// witness shares guard's process group, and reports the signals that it gets. A signal that it got
// too was sent to the group, by the terminal or by "kill %1", and so has already reached the child.
// Nothing else can tell that from a signal sent to guard alone, which must be forwarded.
type witness struct {
	*companion
	// asked and answered count the questions, so that a late answer is not taken for the next one's.
	asked, answered int
	// line is the part of a report that has been read.
	line []byte
	// seen are reports not yet matched to a signal of guard's own.
	seen   []syscall.Signal
	seenAt time.Time
}

// witnessScript prints the number of each signal. It prints an empty line once its traps are set,
// and another in answer to each line that it reads.
const witnessScript = `for n do trap "echo $n; hit=1" "$n"; done; echo
while hit=; do if read -r line; then echo; elif [ -z "$hit" ]; then exit; fi; done`

const (
	// answerTimeout bounds the wait for the witness, which only a machine that has all but stopped reaches.
	answerTimeout = 5 * time.Second
	// reportLife is how long a report waits for guard's own copy. Two quick signals can reach guard as one,
	// and the report left over must not be matched to a later signal.
	reportLife = time.Second
)

func witnessArguments() []string {
	var numbers []string
	for _, sig := range forwarded() {
		numbers = append(numbers, strconv.Itoa(int(sig)))
	}
	return numbers
}

func (c *Child) startWitness() {
	c.witness = nil
	// Under a shortage guard goes on without one: the worst result is a signal that arrives twice.
	if started, _ := c.startCompanion(companionSetup{name: "guard-witness", script: witnessScript, args: witnessArguments()}); started != nil {
		c.witness = &witness{companion: started, asked: 1}
	}
}

// hasOwnCopy reports whether the child got this signal as guard did, through their group.
func (c *Child) hasOwnCopy(sig syscall.Signal) bool {
	early := c.early > 0
	c.early--
	// A signal from the moment of the fork may have missed the child. It is sent again unless the child handles it:
	// otherwise a first copy has killed the child, and a second does no harm.
	return c.wasSentToGroup(sig) && (!early || pid.Handles(c.Identity.PID, sig))
}

func (c *Child) wasSentToGroup(sig syscall.Signal) bool {
	isTypeable := sig == syscall.SIGINT || sig == syscall.SIGQUIT
	w := c.witness
	if w == nil {
		return isTypeable
	}
	if time.Since(w.seenAt) > reportLife {
		w.seen = nil
	}
	if w.catchUp() {
		return w.take(sig)
	}
	w.dismiss()
	c.startWitness()
	// A witness that died before it had set its traps was killed by this signal, which so went to the group.
	return w.answered == 0 || w.take(sig) || isTypeable
}

func (w *witness) take(sig syscall.Signal) bool {
	i := slices.Index(w.seen, sig)
	if i >= 0 {
		w.seen = slices.Delete(w.seen, i, i+1)
	}
	return i >= 0
}

// catchUp collects reports up to the answer to a fresh question. It is false if the witness is dead.
func (w *witness) catchUp() bool {
	// After Ctrl-Z, guard may have been continued without its group.
	w.signal(syscall.SIGCONT)
	_, _ = unix.Write(w.socket, []byte("\n"))
	for w.asked++; w.answered < w.asked; {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.socket), Events: unix.POLLIN}}, int(answerTimeout.Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready <= 0 {
			break
		}
		var next [1]byte
		if n, _ := unix.Read(w.socket, next[:]); n <= 0 {
			return false
		}
		w.hear(next[0])
	}
	return true
}

func (w *witness) hear(next byte) {
	switch {
	case next != '\n':
		w.line = append(w.line, next)
	case len(w.line) == 0:
		w.answered++
	default:
		number, _ := strconv.Atoi(string(w.line))
		w.seen, w.seenAt, w.line = append(w.seen, syscall.Signal(number)), time.Now(), nil
	}
}

// awaitOwnCopy takes guard's copy of an interrupt that the child got through the group, or returns 0.
// The child's end can overtake that copy, which would then be taken for a new signal and end a hook.
func (c *Child) awaitOwnCopy() syscall.Signal {
	w := c.witness
	if w == nil {
		return 0
	}
	if diedEarly := !w.catchUp() && w.answered == 0; !diedEarly && !slices.ContainsFunc(w.seen, IsInterrupt) {
		return 0
	}
	for late := time.After(reportLife); ; {
		select {
		case received := <-c.setup.Signals.Received():
			if sig := Fatal(received); IsInterrupt(sig) {
				return sig
			}
		case <-late:
			return 0
		}
	}
}

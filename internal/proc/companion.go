package proc

import (
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// companion is a small shell beside the child, which ends when guard's end of its socket closes.
type companion struct {
	identity pid.Identity
	socket   int
}

// startCompanion returns nil if there is no shell. Guard then does without.
func (c *Child) startCompanion(name, script string, ownGroup bool, args ...string) *companion {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(pair[1])
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	far := uintptr(pair[1])
	started, err := syscall.ForkExec(shell, append([]string{"sh", "-c", script, name}, args...),
		&syscall.ProcAttr{Files: []uintptr{far, far, far}, Sys: &syscall.SysProcAttr{Setpgid: ownGroup}})
	if err != nil {
		_ = unix.Close(pair[0])
		return nil
	}
	identity := pid.Of(started)
	c.family.spare(started, identity.Start)
	return &companion{identity: identity, socket: pair[0]}
}

func (c *companion) dismiss() {
	// The line tells a tether that this is an orderly end.
	_, _ = unix.Write(c.socket, []byte("\n"))
	if c.identity.Liveness() == pid.Alive {
		_ = syscall.Kill(c.identity.PID, syscall.SIGKILL)
	}
	_ = unix.Close(c.socket)
	_, _ = syscall.Wait4(c.identity.PID, nil, 0, nil)
}

func (c *Child) dismissCompanions() {
	if c.witness != nil {
		c.witness.dismiss()
	}
	if c.tether != nil {
		c.tether.dismiss()
	}
}

// startTether has the child's whole group killed if guard dies. The kernel's
// parent-death signal reaches only the child itself.
func (c *Child) startTether() {
	c.tether = c.startCompanion("guard-tether", `read -r line || kill -s KILL -- "-$1"`, true, strconv.Itoa(c.Identity.PID))
}

// witness shares guard's process group, and reports the signals that it gets. A signal that it got
// too was sent to the group, by the terminal or by "kill %1", and so has already reached the child.
// Nothing else can tell that from a signal sent to guard alone, which must be forwarded.
type witness struct {
	*companion
	// seen are reports not yet matched to a signal of guard's own.
	seen   []syscall.Signal
	seenAt time.Time
}

// witnessScript prints the number of each signal, and answers each line with an empty one.
const witnessScript = `for n do trap "echo $n; hit=1" "$n"; done
while hit=; do if read -r line; then echo; elif [ -z "$hit" ]; then exit; fi; done`

// witnessPatience bounds both the wait for an answer and the life of an unmatched report.
const witnessPatience = time.Second

func (c *Child) startWitness() {
	var numbers []string
	for _, sig := range slices.Concat(interrupts[:], userSignals[:], rareSignals[:]) {
		numbers = append(numbers, strconv.Itoa(int(sig)))
	}
	c.witness = nil
	if started := c.startCompanion("guard-witness", witnessScript, false, numbers...); started != nil {
		c.witness = &witness{companion: started}
	}
}

func (c *Child) wasSentToGroup(sig syscall.Signal) bool {
	w := c.witness
	if w == nil {
		return sig == syscall.SIGINT || sig == syscall.SIGQUIT
	}
	if time.Since(w.seenAt) > witnessPatience {
		w.seen = nil
	}
	if !w.catchUp() {
		// The signal came before the traps were set, and killed the witness: that is evidence too.
		w.dismiss()
		c.startWitness()
		return true
	}
	i := slices.Index(w.seen, sig)
	if i >= 0 {
		w.seen = slices.Delete(w.seen, i, i+1)
	}
	return i >= 0
}

// catchUp collects reports up to the answer to a fresh question. It is false if the witness is dead.
func (w *witness) catchUp() bool {
	_, _ = unix.Write(w.socket, []byte("\n"))
	var line []byte
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(w.socket), Events: unix.POLLIN}}, int(witnessPatience.Milliseconds()))
		if err != nil {
			continue
		}
		if ready == 0 {
			return true
		}
		var next [1]byte
		if n, _ := unix.Read(w.socket, next[:]); n <= 0 {
			return false
		}
		if next[0] != '\n' {
			line = append(line, next[0])
			continue
		}
		if len(line) == 0 {
			return true
		}
		number, _ := strconv.Atoi(string(line))
		w.seen, w.seenAt, line = append(w.seen, syscall.Signal(number)), time.Now(), nil
	}
}

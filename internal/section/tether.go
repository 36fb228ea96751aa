package section

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"guard/internal/pid"
)

// tetherScript takes a pid and its start time. Where /proc can tell, it spares a later owner of that pid,
// and adds the children that are no older than itself.
const tetherScript = `trap '' HUP INT TERM
read -r line && exit
look() { read -r stat <"/proc/$1/stat" && set -- ${stat##*) } && start=${20}; }
if [ -d /proc/self ]; then
	look $$; since=$start
	look $1 && [ "$start" = "$2" ] || exit
	read -r children <"/proc/$1/task/$1/children"
	for child in $children; do look $child && [ "$start" -ge "$since" ] && commands="$commands $child"; done
fi
kill -s TERM $1 $commands`

// startTether has the script and its commands sent TERM if the keeper dies, since a lease or a lock file goes with the keeper.
func startTether(script pid.Identity) (cut func(), err error) {
	tether := exec.Command("/bin/sh", "-c", tetherScript, "guard-tether", strconv.Itoa(script.PID), strconv.FormatUint(script.Start, 10))
	// In a session of its own, it outlives a kill of the keeper's group.
	tether.Dir, tether.Env, tether.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setsid: true}
	line, err := tether.StdinPipe()
	if err == nil {
		err = tether.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the shell that watches the key's keeper: %w", err)
	}
	return sync.OnceFunc(func() { _, _ = io.WriteString(line, "\n") }), nil
}

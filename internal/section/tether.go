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

// tetherScript takes a pid and its start time. Where /proc can tell, it spares a later owner of that pid.
const tetherScript = `trap '' HUP INT TERM
read -r line && exit
script=$1 start=$2
if [ -d /proc/self ]; then
	read -r stat <"/proc/$script/stat" || exit
	set -- ${stat##*) }
	[ "${20}" = "$start" ] || exit
fi
kill -s TERM "$script"`

// startTether has the script sent TERM if the keeper dies, since a lease or a lock file goes with the keeper.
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

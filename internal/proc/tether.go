package proc

import (
	"strconv"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// tetherScript kills the child's group, if it is told of one, and then all that carry the mark, if it is given one.
// That is the only sign of a descendant on a terminal, where the group is shared. It looks again for late forks.
// With -F, busybox's grep would read only the first variable.
const tetherScript = `read -r group; read -r line && exit
[ -z "$group" ] || kill -s KILL -- "-$group" 2>/dev/null
[ -z "$1" ] || for pass in 1 2 3; do
	for file in $(grep -ls -e "` + pid.MarkVariable + `=[[:alnum:] ]*$1" /proc/[0-9]*/environ); do file=${file%/*}; kill -s KILL "${file##*/}"; done 2>/dev/null
done`

// startTether has the child's descendants killed if guard dies. The kernel's
// parent-death signal reaches only the child itself.
func (c *Child) startTether() (err error) {
	mark := c.setup.Tether
	if !pid.HasTable() {
		// The numbers in /proc are not those that kill takes.
		mark = ""
	}
	c.tether, err = c.startCompanion(companionSetup{name: "guard-tether", script: tetherScript, args: []string{mark}, ownGroup: true})
	return err
}

func (c *Child) tellTether() {
	group := ""
	if c.ownGroup {
		group = strconv.Itoa(c.Identity.PID)
	}
	_, _ = unix.Write(c.tether.socket, []byte(group+"\n"))
}

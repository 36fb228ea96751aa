package proc

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// tetherScript kills the child's group, if it is told of one, and on Linux all that carry the mark. That
// is the only sign of a descendant on a terminal, where the group is shared. It looks again for late forks.
const tetherScript = `read -r group; read -r line && exit
[ -z "$group" ] || kill -s KILL -- "-$group" 2>/dev/null
for pass in 1 2 3; do
	for file in $(grep -lsF -e "$1" /proc/[0-9]*/environ); do file=${file%/*}; kill -s KILL "${file##*/}"; done 2>/dev/null
done`

// startTether has the child's descendants killed if guard dies. The kernel's
// parent-death signal reaches only the child itself.
func (c *Child) startTether() (err error) {
	c.tether, err = c.startCompanion(companionSetup{name: "guard-tether", script: tetherScript, args: []string{c.setup.Tether}, ownGroup: true})
	return err
}

func (c *Child) tellTether() {
	group := ""
	if c.ownGroup {
		group = strconv.Itoa(c.Identity.PID)
	}
	_, _ = unix.Write(c.tether.socket, []byte(group+"\n"))
}

// Guard runs commands under locks, cooldowns and quotas, now or later.
//
// These settings spare each call the runtime's watch on cgroup limits and its naming of memory.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0
package main

import (
	"os"

	"guard/cmd"
)

func main() { os.Exit(cmd.Main()) }

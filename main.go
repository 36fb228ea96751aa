// Guard runs commands under locks, cooldowns and quotas, now or later.
package main

import (
	"os"

	"guard/cmd"
)

func main() { os.Exit(cmd.Main()) }

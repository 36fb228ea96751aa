//go:build !linux

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "torture: this needs Linux, to find and signal its own descendants safely")
	os.Exit(2)
}

// Manpages writes a man page for guard and for each of its commands into a directory,
// and one for the settings file. It runs from the top of the source.
// It is a program of its own so that guard's start-up pays nothing for it.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"guard/cmd"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "manpages:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: manpages DIR")
	}
	if err := os.MkdirAll(args[0], 0o755); err != nil {
		return err
	}
	for _, command := range documented(cmd.Tree()) {
		if err := os.WriteFile(filepath.Join(args[0], pageName(command)+".1"), []byte(render(command)), 0o644); err != nil {
			return err
		}
	}
	example, err := os.ReadFile("packaging/config.example.toml")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(args[0], settingsPage+".5"), []byte(renderSettings(cmd.Tree(), string(example))), 0o644)
}

// documented is guard itself, and the commands that its help lists.
func documented(root *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{root}
	for _, command := range root.Commands() {
		if !command.Hidden {
			commands = append(commands, command)
		}
	}
	return commands
}

func pageName(command *cobra.Command) string {
	return strings.ReplaceAll(command.CommandPath(), " ", "-")
}

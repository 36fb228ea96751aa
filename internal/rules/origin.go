package rules

import (
	"slices"
	"strings"

	"guard/internal/text"
)

// Origin is where a call with no --key came from. The same words may be other work when they come from elsewhere.
type Origin struct {
	// Command continues the hash in the key, whose 32 bits two commands may share. It is empty if nothing is known of the call.
	Command string   `json:"command,omitempty"`
	Host    string   `json:"host,omitempty"`
	Dir     text.Raw `json:"dir,omitempty"`
	// DirMatters is set for a program from PATH, a command string and a call with --dir, whose key says nothing of the directory.
	DirMatters bool `json:"dir_matters,omitempty"`
	// Variables are those that the command names or --env gives it. Values is a digest of their values, and of the paths of --env-file.
	Variables []string `json:"variables,omitempty"`
	Values    string   `json:"values,omitempty"`
}

// IsOtherCommand reports whether two commands have the same derived key only by chance.
func (o Origin) IsOtherCommand(other Origin) bool {
	return o.Command != "" && other.Command != "" && o.Command != other.Command
}

// Elsewhere says how another call's origin differs from this one, as in "a call on the host web1". It is empty if the two are alike.
func (o Origin) Elsewhere(other Origin) string {
	switch {
	case o.Command == "" || other.Command == "":
	case o.IsOtherCommand(other):
		return "a call of another command"
	case o.Host != other.Host:
		return "a call on the host " + other.Host
	case o.Dir != other.Dir && (o.DirMatters || other.DirMatters):
		return "a call in the directory " + string(other.Dir)
	case o.Values != other.Values:
		names := slices.Compact(slices.Sorted(slices.Values(slices.Concat(o.Variables, other.Variables))))
		if len(names) == 0 {
			return "a call with another --env-file"
		}
		return "a call with another --env-file, or another value for $" + strings.Join(names, " or $")
	}
	return ""
}

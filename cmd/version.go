package cmd

import "runtime/debug"

// release is the version of this source. The Makefile reads it from here.
const release = "0.3.0"

// commit is set by the Makefile. Otherwise it comes from the Go toolchain, if that recorded one.
var commit string

func version() string {
	revision := commit
	if revision == "" {
		revision = recordedRevision()
	}
	if revision == "" {
		return release
	}
	return release + " (" + revision + ")"
}

func recordedRevision() (revision string) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	const shortLength = 7
	dirty := ""
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			revision = setting.Value[:min(len(setting.Value), shortLength)]
		case setting.Key == "vcs.modified" && setting.Value == "true":
			dirty = "-dirty"
		}
	}
	return revision + dirty
}

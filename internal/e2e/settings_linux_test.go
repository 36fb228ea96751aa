package e2e

import "testing"

// withSystemFile runs a script with an /etc of its own, where system.toml is guard's file, and with the sandbox for a home.
func (s *sandbox) withSystemFile(script string) result {
	s.t.Helper()
	return s.with("GUARD_CONFIG").inNamespaces(0,
		"mount -t tmpfs -o mode=755 tmpfs /etc && mkdir -m 755 /etc/guard && cp system.toml /etc/guard/config.toml", script)
}

func TestTheUsersFileOutranksTheSystemsAtEachLevel(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("system.toml", `
		defaults.command = "echo system default"
		keys."p*".command = "echo system pattern"
		keys."long*".command = "echo system long"
		keys."s*".command = "echo system only"
		keys.own.command = "echo system own"
		keys.pinned.command = "echo system pinned"`)
	s.write(".config/guard/config.toml", `
		defaults.command = "echo user default"
		keys."p*".command = "echo user pattern"
		keys."l*".command = "echo user short"
		keys.own.command = "echo user own"`)
	s.withSystemFile(`for key in other p1 long1 s1 own pinned; do guard run --key $key; done`).exits(0).silently().
		prints("user default\nuser pattern\nsystem long\nsystem only\nuser own\nsystem pinned\n")
}

func TestANamedFileReplacesBothAndNoOtherPlaceIsRead(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("system.toml", `defaults.on-success = "echo system"`)
	s.write(".config/guard/config.toml", `keys.k.command = "echo user"`)
	s.write("variable.toml", `keys.k.command = "echo variable"`)
	s.write("flag.toml", `keys.k.command = "echo flag"`)
	for _, stray := range []string{"config.toml", "guard.toml", "xdg/guard/config.toml"} {
		s.write(stray, "not TOML")
	}
	s.withSystemFile(`exec 2>&1
		XDG_CONFIG_HOME=$PWD/xdg guard run --key k
		GUARD_CONFIG=variable.toml guard run --key k
		GUARD_CONFIG=variable.toml guard run --config flag.toml --key k
		GUARD_CONFIG= guard run --key k echo none`).exits(0).prints("user\nsystem\nvariable\nflag\nnone\n")
}

func TestNoSettingsFileRedirectsOrStopsTheBackgroundWorker(t *testing.T) {
	t.Parallel()
	for _, content := range []string{"not TOML", `state-dir = "/proc/nowhere"`} {
		s := newSandbox(t)
		s.write("system.toml", content)
		s.withSystemFile(`export GUARD_CONFIG=; job=$(guard schedule -q --at now echo ran) && guard wait --timeout 1m $job && guard logs $job`).
			exits(0).prints("ran\n")
	}
}

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// table describes the standard call, for the key with this number.
func table(number int) string {
	return fmt.Sprintf("[keys.k%d]\ncommand = [\"/bin/true\"]\nlimit = [\"1000/1s\"]\ntimeout = \"60s\"\n\n", number)
}

// shortTable lets 16,000 tables fit the limit of one file.
func shortTable(number int) string {
	return fmt.Sprintf("[keys.k%d]\ncommand = [\"/bin/true\"]\ncooldown = \"1m\"\n\n", number)
}

// settingsFile has a directory of its own, so that no drop-in files lie beside it.
func (b *bench) settingsFile(dir string, tables int, table func(number int) string) string {
	var settings strings.Builder
	for i := range tables {
		settings.WriteString(table(i))
	}
	return writeFile(filepath.Join(b.path(dir), "config.toml"), settings.String())
}

// measureNoSettings lets guard look for the files, as it does for a user who has none.
func measureNoSettings(b *bench) {
	if _, err := os.Lstat("/etc/guard"); err == nil {
		check(errors.New("the call would read this machine's settings in /etc/guard"))
	}
	t := race(3*b.rounds, b.without("GUARD_CONFIG", b.in("unset", standardCall)...), b.call(b.in("flags", standardCall)...))
	b.reportRatio("The call looking for settings in vain, against not looking", t[0], t[1], atMost(1.02))
}

func measureSettingsFile(b *bench) {
	file := b.settingsFile("one-file", 100, table)
	t := race(b.rounds, b.call(b.in("configured", "run --key k50 --config", file)...), b.call(b.in("flags", standardCall)...))
	b.reportRatio("The call from a file of 100 keys, against flags", t[0], t[1], atMost(1.25))
}

func measureDropIns(b *bench) {
	const files = 30
	file := b.settingsFile("drop-ins", 0, table)
	for i := range files {
		writeFile(filepath.Join(filepath.Dir(file), "conf.d", fmt.Sprintf("k%d.toml", i)), table(i))
	}
	t := race(b.rounds, b.call(b.in("dropped-in", "run --key k15 --config", file)...), b.call(b.in("flags", standardCall)...))
	b.reportRatio("From 30 drop-in files, against flags", t[0], t[1], atMost(1.3))
}

func measureManyTables(b *bench) {
	b.output(b.in("checked", standardCall)...)
	checking := func(tables int) turn {
		return b.call(b.in("checked", "check --config", b.settingsFile(fmt.Sprint("tables-", tables), tables, shortTable))...)
	}
	many, few := b.size(16_000), b.size(4000)
	t := race(3, checking(many), checking(few))
	b.reportRatio(fmt.Sprintf("`check` on %s tables, against %s", grouped(many), grouped(few)), t[0], t[1], atMost(5))
}

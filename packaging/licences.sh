#!/bin/sh
# Prints the licences of Go and of the modules that the binary holds. It runs from the top of the source.
set -eu

# show NAME DIR
show() {
	found=
	for text in "$2"/LICEN[SC]E* "$2"/Licen[sc]e* "$2"/COPYING* "$2"/NOTICE*; do
		if [ -f "$text" ]; then
			printf '==== %s: %s\n\n%s\n\n' "$1" "${text##*/}" "$(cat "$text")"
			found=yes
		fi
	done
	[ -n "$found" ] || { echo "licences.sh: $1 has no licence in $2" >&2 && exit 1; }
}

# Distributions move the licence out of GOROOT. golang.org/x/sys has the same one, from the same authors.
show Go "$(go list -m -f '{{.Dir}}' golang.org/x/sys)"
modules=$(go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' .)
printf '%s\n' "$modules" | sort -u | while read -r module dir; do
	show "$module" "$dir"
done

#!/bin/sh
# Usage: install.sh install PREFIX DESTDIR BINARY
#        install.sh uninstall PREFIX DESTDIR
# The one list of installed files, for make install and the tarballs. It runs from the top of the source.
set -eu
umask 022

action=$1 prefix=${2%/} destdir=$3
# Only bash expands the tilde in "make PREFIX=~/.local", and systemd needs an absolute path.
# shellcheck disable=SC2088
case $prefix in
"~" | "~/"*) prefix=$HOME${prefix#"~"} ;;
"" | /*) ;;
*) prefix=$PWD/$prefix ;;
esac
root=$destdir$prefix

# place MODE SOURCE TARGET
place() {
	if [ "$action" = uninstall ]; then
		rm -f "$root/$3"
	else
		mkdir -p "$(dirname "$root/$3")"
		install -m "$1" "$2" "$root/$3"
	fi
}

unit=$(mktemp)
trap 'rm -f "$unit"' EXIT

# place_unit NAME DIR [WANTED-BY] also enables the unit, if a target is named.
place_unit() {
	program=$(printf '%s\n' "$prefix/bin/guard" | sed -e 's/%/%%/g' -e 's/.* .*/"&"/' -e 's/[&|\\]/\\&/g')
	sed "s|/usr/bin/guard|$program|g" "packaging/$1" >"$unit"
	place 644 "$unit" "$2/$1"
	[ $# = 3 ] || return 0
	rm -f "$root/$2/$3.wants/$1"
	if [ "$action" = install ]; then
		mkdir -p "$root/$2/$3.wants"
		ln -s "../$1" "$root/$2/$3.wants/$1"
	fi
}

place 755 "${4:-}" bin/guard
place 644 build/share/guard.bash share/bash-completion/completions/guard
place 644 build/share/guard.zsh share/zsh/site-functions/_guard
place 644 build/share/guard.fish share/fish/vendor_completions.d/guard.fish
place 644 build/share/man/guard.toml.5 share/man/man5/guard.toml.5
place 644 packaging/config.example.toml share/doc/guard-cli/config.example.toml
place 644 build/share/third-party-licences share/doc/guard-cli/third-party-licences
# systemd searches share under ~/.local too, which is not true of lib.
place_unit guard-worker.service share/systemd/user
place_unit guard-resume.service share/systemd/user default.target
place_unit guard-resume.service lib/systemd/system multi-user.target

if [ "$action" = uninstall ]; then
	# By content, since the source may have been cleaned, and another program may have a guard-*.1.
	for page in "$root"/share/man/man1/guard.1 "$root"/share/man/man1/guard-*.1; do
		if grep -qs '^\.TH .*"Guard Manual"$' "$page"; then rm -f "$page"; fi
	done
	echo "Removed guard from $root"
else
	for page in build/share/man/*.1; do
		place 644 "$page" "share/man/man1/${page##*/}"
	done
	echo "Installed $root/bin/guard"
fi

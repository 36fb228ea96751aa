#!/bin/sh
# Usage: dist.sh RELEASE NFPM OS-ARCH...
# Packs what make has built into dist/. It runs from the top of the source.
set -eu
umask 022

release=$1 nfpm=$2
shift 2
stage=build/stage
rm -rf dist "$stage"
mkdir -p dist "$stage/man"

# Whoever unpacks as root would otherwise get files owned by the builder's user id.
case $(tar --version) in
*GNU*) owned_by_root="--owner=0 --group=0 --numeric-owner" ;;
*) owned_by_root="--uid 0 --gid 0 --numeric-owner" ;;
esac

cp build/share/man/*.[15] "$stage/man"
gzip -9n "$stage"/man/*.[15]

# Debian wants a changelog. The history is in git, so this one only names the release.
gzip -9n >"$stage/changelog.gz" <<END
guard-cli ($release) unstable; urgency=medium

  * Release $release. See CHANGELOG.md in the source for what has changed.

 -- $(sed -n 's/^maintainer: //p' packaging/nfpm.yaml)  $(LC_ALL=C date -u '+%a, %d %b %Y %T +0000')
END

for platform; do
	name=guard-$release-$platform
	packaging/install.sh install /usr/local "$stage/$platform" "build/$platform/guard" >/dev/null
	mv "$stage/$platform/usr/local" "$stage/$name"
	case $platform in
	linux-*)
		for format in deb rpm; do
			RELEASE=$release ARCH=${platform#*-} "$nfpm" package --config packaging/nfpm.yaml --packager "$format" --target dist/
		done
		;;
	*) rm -r "${stage:?}/$name/share/systemd" "${stage:?}/$name/lib" ;;
	esac
	# shellcheck disable=SC2086 # the flags are meant to be split
	tar $owned_by_root -C "$stage" -czf "dist/$name.tar.gz" "$name"
done

cd dist
if command -v sha256sum >/dev/null; then
	sha256sum guard* >SHA256SUMS
else
	shasum -a 256 guard* >SHA256SUMS
fi

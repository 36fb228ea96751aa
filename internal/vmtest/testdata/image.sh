#!/bin/sh
# Usage: image.sh DIR
# Builds a Debian guest into DIR, as disk, kernel and initrd. It needs root, and downloads from the mirror that apt uses.
set -eu
here=$(dirname "$0") draft=$1.draft
root=$draft/root
rm -rf "$draft"
mkdir -p "$draft"

release=$(. /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # a field of apt's
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' "Codename: $release" | sed -n 1p)
mmdebstrap --quiet --variant=apt --architectures=amd64 --dpkgopt=force-unsafe-io \
	--include='linux-image-cloud-amd64 tiny-initramfs kmod udev systemd-sysv libpam-systemd dbus dbus-user-session' \
	--include='cron sudo procps openssh-server openssh-client' \
	"$release" "$root" "${mirror:?apt knows no Debian mirror; run apt-get update}"

install -m 755 "$here/agent.sh" "$root/usr/local/sbin/agent"
chroot "$root" sh -eu <<'END'
echo guest >/etc/hostname
echo '127.0.0.1 localhost guest' >/etc/hosts
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
cat >/etc/systemd/system/agent.service <<'UNIT'
[Unit]
After=multi-user.target
[Service]
ExecStart=/usr/local/sbin/agent
[Install]
WantedBy=graphical.target
UNIT
systemctl --quiet enable agent.service
# These would take the one processor at a moment of their own choosing.
systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer getty.target
# Left to itself, mktirfs picks the drivers of the machine that builds the image.
mktirfs -o /boot/guest-initrd -m no -M no --include-modules=virtio_pci,virtio_blk "$(ls /lib/modules)"
END

cp "$root"/boot/vmlinuz-* "$draft/kernel"
cp "$root/boot/guest-initrd" "$draft/initrd"
/sbin/mkfs.ext4 -q -d "$root" "$draft/disk" 1500M >/dev/null
rm -rf "$root"
chmod -R a+rX "$draft"
mv "$draft" "$1"

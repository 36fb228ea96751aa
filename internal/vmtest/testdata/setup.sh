#!/bin/sh
# Runs once in a fresh guest: makes the users, and installs the package as the manual says.
set -eu
install -d -m 777 /scene
mkdir -p /root/.ssh
ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
# The default key exchange takes seconds under emulation.
printf '%s\n' 'BatchMode yes' 'StrictHostKeyChecking no' 'LogLevel ERROR' 'KexAlgorithms curve25519-sha256' >/root/.ssh/config
cp /root/.ssh/id_ed25519.pub /root/.ssh/authorized_keys
for user in ann bob admin; do
	useradd --create-home --shell /bin/bash --password '*' --user-group $user
	install -D -m 644 /root/.ssh/authorized_keys /home/$user/.ssh/authorized_keys
done
echo 'admin ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/admin
rm -f /etc/update-motd.d/*

mkdir -p /etc/systemd/logind.conf.d
printf '[Login]\nUserStopDelaySec=0\n' >/etc/systemd/logind.conf.d/prompt.conf
systemctl restart systemd-logind
loginctl enable-linger ann
systemctl start "user@$(id -u ann)"

apt-get install -y /usr/local/guard.deb
sync

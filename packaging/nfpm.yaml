# Read by dist.sh, which sets RELEASE and ARCH.
name: guard-cli
version: ${RELEASE}
arch: ${ARCH}
platform: linux
section: utils
priority: optional
maintainer: guard maintainers
description: |-
  Run commands under locks, cooldowns and quotas, now or later
  Guard runs a command only when its rules allow it, and can always say why
  it did not. It keeps its state in files on one machine, or in Redis across
  many.
# ruby-guard, an unrelated file watcher, also installs /usr/bin/guard.
conflicts:
  - ruby-guard
recommends:
  - tzdata
rpm:
  # Otherwise the package records the name of the machine that built it.
  buildhost: localhost

contents:
  - src: build/linux-${ARCH}/guard
    dst: /usr/bin/guard
    expand: true
    file_info: {mode: 0755}
  - src: build/stage/man/*.1.gz
    dst: /usr/share/man/man1/
    file_info: &readable {mode: 0644}
  - src: build/stage/man/*.5.gz
    dst: /usr/share/man/man5/
    file_info: *readable
  # Not in /etc, where it would change what guard does.
  - src: packaging/config.example.toml
    dst: /usr/share/doc/guard-cli/config.example.toml
    file_info: *readable
  - src: build/share/third-party-licences
    dst: /usr/share/doc/guard-cli/third-party-licences
    file_info: *readable
  - src: build/share/guard.bash
    dst: /usr/share/bash-completion/completions/guard
    file_info: *readable
  - src: build/share/guard.zsh
    dst: /usr/share/zsh/vendor-completions/_guard
    packager: deb
    file_info: *readable
  - src: build/share/guard.zsh
    dst: /usr/share/zsh/site-functions/_guard
    packager: rpm
    file_info: *readable
  - src: build/share/guard.fish
    dst: /usr/share/fish/vendor_completions.d/guard.fish
    file_info: *readable
  - src: packaging/guard-worker.service
    dst: /usr/lib/systemd/user/guard-worker.service
    file_info: *readable
  # Links that the package owns enable it, so that removing the package needs no script and leaves nothing behind.
  - src: packaging/guard-resume.service
    dst: /usr/lib/systemd/system/guard-resume.service
    file_info: *readable
  - src: ../guard-resume.service
    dst: /usr/lib/systemd/system/multi-user.target.wants/guard-resume.service
    type: symlink
  - src: packaging/guard-resume.service
    dst: /usr/lib/systemd/user/guard-resume.service
    file_info: *readable
  - src: ../guard-resume.service
    dst: /usr/lib/systemd/user/default.target.wants/guard-resume.service
    type: symlink
  - src: build/stage/changelog.gz
    dst: /usr/share/doc/guard-cli/changelog.gz
    packager: deb
    file_info: *readable
  - src: packaging/lintian-overrides
    dst: /usr/share/lintian/overrides/guard-cli
    packager: deb
    file_info: *readable

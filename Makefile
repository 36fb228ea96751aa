PREFIX ?= /usr/local
DESTDIR ?=
FUZZTIME ?= 30s
TEST_FLAGS ?=
BENCH_FLAGS ?=
TORTURE_FLAGS ?=

# Tools are built here rather than named in go.mod, so that they stay out of guard's dependencies.
GOLANGCI_LINT ?= build/tools/v2.15.0/golangci-lint
NFPM ?= build/tools/v2.48.0/nfpm

RELEASE := $(shell sed -n 's/^const release = "\(.*\)"$$/\1/p' cmd/version.go)
# The test for .git keeps a source tarball from borrowing the commit of a repository around it.
# Git refuses root in a user's clone, and the commit of the last build then stands.
COMMIT := $(shell test -e .git && { git describe --always --dirty --abbrev=7 --exclude='*' || cat build/commit; } 2>/dev/null)

# With cgo, pflag's import of net makes the binary dynamic, and slower to start.
GO_BUILD := CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-s -w -X guard/cmd.commit=$(COMMIT)'
# Directories are listed too, so that deleting a file counts as a change.
SOURCES := Makefile go.mod go.sum main.go $(shell find cmd internal ! -name '*_test.go' ! -path '*/testdata/*')
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

# Each need is a Debian package, and a command or a file that shows it is there.
TEST_NEEDS := redis-server:redis-server curl:curl dash:dash gcc:gcc git:git perl:perl zsh:zsh tzdata:/usr/share/zoneinfo/Europe/Berlin
ifeq ($(shell uname -s),Linux)
TEST_NEEDS += libc6-dev:/usr/include/stdlib.h bash-completion:/usr/share/bash-completion/bash_completion
TEST_NEEDS += lua5.4:lua5.4 lua-cjson:/usr/share/doc/lua-cjson procps:ps strace:strace util-linux:flock mount:mount
TEST_NEEDS += at:at btrfs-progs:/sbin/mkfs.btrfs busybox:busybox e2fsprogs:/sbin/mkfs.ext4 faketime:faketime
endif
BENCH_NEEDS := moreutils:chronic parallel:sem nq:nq task-spooler:tsp at:at time:/usr/bin/time redis-server:redis-server
VM_NEEDS := qemu-system-x86:qemu-system-x86_64 mmdebstrap:mmdebstrap e2fsprogs:/sbin/mkfs.ext4

.PHONY: all build test test-vm lint fuzz bench torture install uninstall dist clean always
.DELETE_ON_ERROR:

# This makes all that install copies, so that "make && sudo make install" needs no Go as root.
all: build build/share/complete

# A rename, since a worker may be running the old binary.
build: build/guard
	@cp build/guard build/guard.new && mv -f build/guard.new guard

build/guard: $(SOURCES) build/commit
	$(GO_BUILD) -o $@ .
	@touch $@

build/commit: always
	@mkdir -p build
	@echo '$(COMMIT)' | cmp -s - $@ || echo '$(COMMIT)' >$@

build/share/complete: build/guard packaging/config.example.toml packaging/licences.sh
	rm -rf $(@D)
	CGO_ENABLED=0 go run -trimpath ./internal/tools/manpages $(@D)/man
	packaging/licences.sh >$(@D)/third-party-licences
	build/guard completion bash >$(@D)/guard.bash
	build/guard completion zsh >$(@D)/guard.zsh
	build/guard completion fish >$(@D)/guard.fish
	@touch $@

# One package at a time, so that crowds of processes do not starve the tests of leases.
# Within one, most tests wait for other processes, so more run at once than there may be cores.
test:
	@.ci/install-missing $(TEST_NEEDS)
	@.ci/unpack-promtool build/tools/bin
	PATH="$$PATH:$(CURDIR)/build/tools/bin" CGO_ENABLED=1 GUARD_TEST_REQUIRE_REDIS=1 go test -race -p 1 -parallel 6 -count=1 -timeout 45m $(TEST_FLAGS) ./...

# The deb under a real systemd, in an emulated Debian guest. TEST_FLAGS='-run NAME' chooses tests.
test-vm: build/linux-amd64/guard build/share/complete $(NFPM)
	@.ci/install-missing $(VM_NEEDS)
	packaging/dist.sh $(RELEASE) $(NFPM) linux-amd64
	GUARD_TEST_DEB='$(CURDIR)/dist/guard-cli_$(RELEASE)_amd64.deb' go test -v -count=1 -timeout 3h $(TEST_FLAGS) ./internal/vmtest

lint: $(GOLANGCI_LINT)
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on:" $$unformatted >&2; exit 1; }
	GOOS=linux $(GOLANGCI_LINT) run ./...
	GOOS=darwin $(GOLANGCI_LINT) run ./...

# go test fuzzes only one target at a time.
fuzz:
	@targets=$$(grep -rEo --include='*_test.go' '^func Fuzz[[:alnum:]_]*' cmd internal | sed 's/:func /:/'); \
	test -n "$$targets" || { echo "there are no fuzz targets" >&2; exit 1; }; \
	for target in $$targets; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) "./$${target%/*}" || exit; \
	done

# The benchmark compares with guard 0.2, which only a clone with that commit can build.
BASELINE := aec91be

bench: build
	@.ci/install-missing $(BENCH_NEEDS)
	$(GO_BUILD) -o build/bench/ ./internal/tools/bench/...
	@if test -e .git && git cat-file -e $(BASELINE) 2>/dev/null; then $(MAKE) -s build/bench/baseline; fi
	build/bench/bench -guard ./guard $(BENCH_FLAGS)

# It depends on this file, so that a change of BASELINE builds it anew.
build/bench/baseline: COMMIT := $(BASELINE)
build/bench/baseline: Makefile
	source=$$(mktemp -d) && trap 'rm -rf "$$source"' EXIT && git archive $(BASELINE) | tar -x -C "$$source" && \
		cd "$$source" && $(GO_BUILD) -o '$(CURDIR)/$@' .

torture: build
	@.ci/install-missing redis-server:redis-server
	go run ./internal/tools/torture -guard ./guard $(TORTURE_FLAGS)

install: build/guard build/share/complete
	@packaging/install.sh install '$(PREFIX)' '$(DESTDIR)' build/guard

uninstall:
	@packaging/install.sh uninstall '$(PREFIX)' '$(DESTDIR)'

dist: $(PLATFORMS:%=build/%/guard) build/share/complete $(NFPM)
	packaging/dist.sh $(RELEASE) $(NFPM) $(PLATFORMS)

build/%/guard: $(SOURCES) build/commit
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(GO_BUILD) -o $@ .
	@touch $@

build/tools/%/golangci-lint:
	GOBIN='$(CURDIR)/$(@D)' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

build/tools/%/nfpm:
	GOBIN='$(CURDIR)/$(@D)' go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$*

clean:
	rm -rf guard build dist

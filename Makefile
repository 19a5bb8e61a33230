PREFIX  ?= /usr/local
LINKDIR ?= $(PREFIX)/libexec/kdigest
COMMIT  := $(shell git describe --always --abbrev=12 --exclude='*' --dirty=+changes 2>/dev/null)
# The tag leaves out urfave/cli's Markdown renderer, which slows start-up.
BUILD   = CGO_ENABLED=0 go build -trimpath -tags urfave_cli_no_docs -ldflags=-X=github.com/kdigest/kdigest/internal/cli.commit=$(COMMIT)
LINUX   ?= 6.12
SEED    ?= 1
TREES   ?= 150

.PHONY: kdigest test test-storage lint api cross model-arm64 torture fuzz bench install install-links manual dist clean

kdigest:
	$(BUILD) -o $@ .

# TESTFLAGS=-race adds the race detector, and LONG=1 the slow tests under emulation.
test:
	scripts/setup test
	scripts/test $(TESTFLAGS)
	scripts/test-kernel

# FS=smb runs one file system, and LINUX=6.1 another kernel.
test-storage:
	scripts/setup storage
	scripts/test-storage $(LINUX) '$(FS)'

api:
	go build -C tools -o ../build/apidiff golang.org/x/exp/cmd/apidiff
	scripts/test-api

lint:
	@unformatted=$$(find . -path ./build -prune -o -name '*.go' -exec gofmt -l {} +); [ -z "$$unformatted" ] || { echo "needs gofmt: $$unformatted"; exit 1; }
	go build -C tools -o ../build/staticcheck honnef.co/go/tools/cmd/staticcheck
	go vet ./... && build/staticcheck ./...
	go vet -tags purego ./digest/... && build/staticcheck -tags purego ./digest/...
	GOARCH=arm64 go vet ./digest/... && GOARCH=arm64 build/staticcheck ./digest/...
	cd digest/internal/lanes/_asm && go vet ./... && "$(CURDIR)/build/staticcheck" ./...

# The tests of internal/job/backup use go-fuse, which does not build for 32 bits.
cross:
	for arch in arm64 arm riscv64 s390x; do GOARCH=$$arch $(BUILD) -o build/kdigest-$$arch . && GOARCH=$$arch go vet ./digest/... ./queue/... ./ring $$(go list ./internal/... | grep -v /backup) || exit; done
	GOARCH=arm64 go test -exec qemu-aarch64 ./manifest
	scripts/test-arm64
	GOARCH=arm go test -exec qemu-arm ./digest/... ./manifest

model-arm64:
	scripts/setup model
	digest/internal/lanes/model-arm64

torture:
	scripts/setup test
	go test -C e2e -timeout 0 -run Torture -torture.seed $(SEED) -torture.trees $(TREES)
	scripts/test-kernel -torture.seed $(SEED) -torture.trees $$(($(TREES) / 15 + 1))

fuzz:
	go test ./manifest -fuzz Reader -fuzztime 5m
	go test ./manifest -fuzz ParseDigest -fuzztime 30s
	for target in Deflate64 Zip Tar PaxAndSparse; do go test ./internal/archive -run '^$$' -fuzz Fuzz$$target -fuzztime 1m -fuzzminimizetime 10x || exit; done
	for target in JSON MHL Layouts; do go test ./manifest -run '^$$' -fuzz Fuzz$$target -fuzztime 2m -fuzzminimizetime 10x || exit; done
	go test ./internal/listing/ascmhl -fuzz History -fuzztime 2m

# BENCHFLAGS='-docs docs' rewrites docs/performance.md and the README's figures; '-h' lists the rest.
bench: kdigest
	scripts/setup bench
	CGO_ENABLED=0 go run -tags urfave_cli_no_docs ./bench $(BENCHFLAGS)

manual: kdigest
	mkdir -p build
	./kdigest manual >build/kdigest.1
	for shell in bash zsh fish; do ./kdigest completion $$shell >build/kdigest.$$shell || exit; done

install: manual
	install -D kdigest "$(DESTDIR)$(PREFIX)/bin/kdigest"
	install -Dm644 build/kdigest.1 "$(DESTDIR)$(PREFIX)/share/man/man1/kdigest.1"
	install -Dm644 build/kdigest.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/kdigest"
	install -Dm644 build/kdigest.zsh "$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_kdigest"
	install -Dm644 build/kdigest.fish "$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d/kdigest.fish"

install-links: install
	install -d "$(DESTDIR)$(LINKDIR)"
	for name in md5 sha1 sha224 sha256 sha384 sha512; do ln -sfr "$(DESTDIR)$(PREFIX)/bin/kdigest" "$(DESTDIR)$(LINKDIR)/$${name}sum" || exit; done
	@echo "To use them, put $(LINKDIR) first in PATH."

dist: manual
	go build -C tools -o ../build/nfpm github.com/goreleaser/nfpm/v2/cmd/nfpm
	BUILD='$(BUILD)' scripts/dist

clean:
	rm -rf kdigest build dist

name: kdigest
version: ${VERSION}
arch: ${GOARCH}
section: utils
maintainer: The kdigest authors
license: MIT
description: Hash, check, snapshot and audit files, many at a time
overrides:
  deb: {recommends: [xz-utils]}
  rpm: {recommends: [xz]}
contents:
  - {src: build/packaged, dst: /usr/bin/kdigest, file_info: {mode: 0755}}
  - {src: build/kdigest.1.gz, dst: /usr/share/man/man1/kdigest.1.gz}
  - {src: build/kdigest.bash, dst: /usr/share/bash-completion/completions/kdigest}
  - {src: build/kdigest.fish, dst: /usr/share/fish/vendor_completions.d/kdigest.fish}
  - {src: build/kdigest.zsh, dst: /usr/share/zsh/vendor-completions/_kdigest, packager: deb}
  - {src: build/kdigest.zsh, dst: /usr/share/zsh/site-functions/_kdigest, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/kdigest/copyright}
  - {src: README.md, dst: /usr/share/doc/kdigest/README.md}
  - {src: CHANGELOG.md, dst: /usr/share/doc/kdigest/CHANGELOG.md}
  - {src: docs, dst: /usr/share/doc/kdigest/docs, type: tree}
  - {src: examples/*, dst: /usr/share/doc/kdigest/examples/}

# Each target first installs what it needs and the machine lacks.

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/warren
INSTALL := .tools/install "$(CACHE)"

# Native code is built with the machine's own Rust, or with the page's if it has none.
NATIVE := env PATH="$(CACHE)/python/bin:$(PATH):$(CACHE)/wasm-tools/bin"
# The page's compiler may be another, so it keeps a build folder of its own.
WASM := env PATH="$(CACHE)/wasm-bindgen/bin:$(CACHE)/binaryen/bin:$(CACHE)/wasm-tools/bin:$(CACHE)/trunk/bin:$(PATH)" \
	CARGO_TARGET_DIR="$(CURDIR)/target/page"
# For www/split. Dear inlining keeps rare code out of the functions that the opening page runs, and
# the relocations say which constants each function needs.
SPLITTABLE := RUSTFLAGS="-Cllvm-args=-inline-instr-cost=200 -Cllvm-args=-inline-call-penalty=1000 \
	-Cllvm-args=-inline-threshold=200 -Clink-arg=--emit-relocs"

.PHONY: help play page test test-native test-browser test-rabbitmq lint install release
.PHONY: forget-binary tools-page tools-split tools-test tools-lint
.NOTPARALLEL:

help:
	@echo "make play      serve the playground, rebuilding it as files change"
	@echo "make page      build the static page in dist/"
	@echo "make test      run every test, in Chromium too"
	@echo "make lint      check formatting and run the linters"
	@echo "make install   install the warren command, with the page inside"
	@echo "make release   pack the binary, with the page inside, and the static page"

play: tools-page
	$(WASM) trunk --skip-version-check serve

page: tools-page tools-split
	$(WASM) $(SPLITTABLE) trunk --skip-version-check build --release --dist target/page/whole
	$(WASM) node www/split target/page/wasm32-unknown-unknown/page/warren_www.wasm target/page/whole dist

test: page test-native test-browser

test-native: tools-test
	$(NATIVE) cargo test --locked --workspace --no-fail-fast

# These drive the binary that test-native built.
test-browser: page test-native
	$(NATIVE) npm test --prefix tests/browser

# Tests with "rabbitmq" in their names are ignored elsewhere: they need a broker to spare, at
# RABBITMQ_URL, with its management API on the next port. Some look at all of it, so they take turns.
test-rabbitmq: tools-test
	$(NATIVE) cargo test --locked --workspace --tests -- --ignored --test-threads=1 rabbitmq

lint: tools-page tools-lint
	$(NATIVE) cargo fmt --all --check
	$(NATIVE) cargo clippy --locked --workspace --all-targets -- -D warnings
	$(WASM) cargo clippy --locked --workspace --target wasm32-unknown-unknown -- -D warnings
	$(NATIVE) RUSTDOCFLAGS="-D warnings" cargo doc --locked --no-deps --lib
	"$(CACHE)/biome/node_modules/.bin/biome" lint --error-on-warnings $$(git ls-files '*.js' '*.mjs' '*.ts')
	$(NATIVE) ruff check --no-cache .
	shellcheck .ci/run .tools/*

# The binary embeds dist/ when it is compiled, so an earlier build of it must not be reused.
forget-binary:
	$(NATIVE) cargo clean --release --package warren

install: page forget-binary
	$(NATIVE) cargo install --locked --force --path .

release: page forget-binary
	$(NATIVE) cargo build --locked --release
	.tools/pack target/release/warren target/download

tools-page tools-split tools-test tools-lint:
	@$(INSTALL) $(@:tools-%=%)

# Builds the plugin with rustc alone. Under Cargo, use `crate-type = ["cdylib"]`.
RUSTC ?= rustc
RUSTFLAGS ?= -C opt-level=3

libmy_index.so: $(wildcard *.rs)
	$(RUSTC) --edition 2021 --crate-type cdylib --crate-name plugin $(RUSTFLAGS) -o $@ lib.rs

.PHONY: clean
clean:
	rm -f libmy_index.so

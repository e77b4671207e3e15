# The `dovetail` command.

.PHONY: dist-cli

dist: dist-cli

dist-cli: native
	mkdir -p dist/bin
	strip --strip-debug -o dist/bin/dovetail $(CARGO_OUTPUT)/dovetail

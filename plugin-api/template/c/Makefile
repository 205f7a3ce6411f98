# Builds the plugin against the copy of annb's headers in sdk/.
SDK ?= sdk
CFLAGS ?= -O3 -Wall -Wextra -Wno-unused-parameter

libmy_index.so: $(wildcard *.c *.h)
	$(CC) -std=c99 $(CFLAGS) -I$(SDK) -fPIC -shared -Wl,--version-script=$(SDK)/exports.map \
		-Wl,--no-undefined -o $@ $(filter %.c,$^) $(LDFLAGS) $(LDLIBS) -lm

.PHONY: clean
clean:
	rm -f libmy_index.so

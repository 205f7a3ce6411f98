# Builds the plugin against the annb that pkg-config knows, or else the copy of its headers in sdk/.
SDK_FLAGS ?= $(shell pkg-config --cflags --libs annb 2>/dev/null || \
	echo -Isdk -Wl,--version-script=sdk/exports.map)
CFLAGS ?= -O3 -Wall -Wextra -Wno-unused-parameter

libmy_index.so: $(wildcard *.c *.h)
	$(CC) -std=c99 $(CFLAGS) $(SDK_FLAGS) -fPIC -shared -Wl,--no-undefined \
		-o $@ $(filter %.c,$^) $(LDFLAGS) $(LDLIBS) -lm

.PHONY: clean
clean:
	rm -f libmy_index.so

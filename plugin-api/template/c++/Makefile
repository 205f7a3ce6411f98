# Builds the plugin against the copy of annb's headers in sdk/.
SDK ?= sdk
CXXFLAGS ?= -O3 -Wall -Wextra -Wno-unused-parameter

libmy_index.so: $(wildcard *.cpp *.h *.hpp)
	$(CXX) -std=c++11 $(CXXFLAGS) -I$(SDK) -fPIC -shared -Wl,--version-script=$(SDK)/exports.map \
		-Wl,--no-undefined -o $@ $(filter %.cpp,$^) $(LDFLAGS) $(LDLIBS)

.PHONY: clean
clean:
	rm -f libmy_index.so

# `make bench` measures every speed target beside its peer. BENCH='hnsw overhead' picks some.

BENCH := overhead hnsw workloads exact importing engines report python_overhead
BENCH_PYTHON := PYTHONDONTWRITEBYTECODE=1 $(PYTHON)

bench:
	@test/packages build test engines peers bench
	@$(MAKE) peers
	@$(MAKE) build/hnswlib
	@$(MAKE) engines
	$(BENCH_PYTHON) test/bench/real_data.py
	@status=0; for name in $(BENCH); do \
		printf '\n== %s\n' $$name; $(BENCH_PYTHON) test/bench/$$name.py || status=1; \
	done; exit $$status

# Debian 12 has hnswlib 0.6.2, which is older than the peer that people use, and has no filters.
build/hnswlib:
	build/peers/bin/pip download -q --no-deps --no-binary hnswlib -d build hnswlib==0.8.0
	tar -xzf build/hnswlib-0.8.0.tar.gz -C build
	mv build/hnswlib-0.8.0 $@

normalized:
  settings: &both
    # The log is written and never synced, as on every engine. Nothing forks to save or rewrite it.
    appendonly: true
    appendfsync: 'no'
    auto-aof-rewrite-percentage: 0
    save: ''
    maxclients: 256
    maxmemory: {memory: 1}
    maxmemory-policy: noeviction
  args: {efConstruction: 200, quantization: NOQUANT}
  query_args: {filter_ef: 0}
  asymmetries:
  - &memory Redis holds the whole set in memory. It has no buffers, so it may use all of the budget.
  - &isolation Redis has no transactions here. A batch is a pipeline, and each row shows at once.
  - &thread Redis starts a thread for each search.
  - &size Redis's index size is the server's own estimate, and its size on disk is that of its log.
  - Each engine has its own effort in building a graph. Redis defaults to 200.
  - A filtered search in Redis gives up after 100 times k candidates, and so may give too few rows.

tuned:
  settings: *both
  args: {quantization: Q8}
  query_args: {filter_ef: 1000000}
  asymmetries: [*memory, *isolation, *thread, *size]

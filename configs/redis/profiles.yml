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
  query_args: {filter_ef: 0, thread: always}
  asymmetries:
  - &memory Redis holds the whole set in memory. It has no buffers, so it may use all of the budget.
  - &isolation Redis has no transactions here. A batch is a pipeline, and each row shows at once.
  - Redis starts a thread for each search.
  - &size Redis's index size includes the filter columns, and its size on disk is that of its log.
  - Each engine has its own effort in building a graph. Redis defaults to 200.
  - A filtered search in Redis gives up after 100 times k candidates, and so may give too few rows.

tuned:
  settings: *both
  args: {quantization: Q8}
  query_args: {filter_ef: 1000000, thread: when_shared}
  asymmetries:
  - *memory
  - *isolation
  - *size
  - Redis starts a thread for a search only where several clients share several cores.
  - Redis builds on one core here. With CAS and several connections, it could use more.
  - Redis does not rank quantized vectors again, which caps its recall whatever the ef.

float:
  any: &entries
  - name: annoy
    module: annoy
    constructor: Annoy
    family: tree
    effort: search_k
    base_args: ['@metric']
    disabled: false
    run_groups:
      forest:
        args:
          trees: [25, 100, 400]
        query_args:
          search_k: [100, 200, 400, 1000, 2000, 4000, 10000, 20000, 40000, 100000, 400000]
bit:
  hamming: *entries

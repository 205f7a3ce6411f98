float:
  euclidean: &entries
  - name: kdtree
    module: kdtree
    constructor: KDTree
    family: tree
    effort: exactness
    base_args: ['@metric']
    disabled: false
    run_groups:
      tree:
        args:
          leaf_size: [16, 64, 256]
        query_args:
          exactness: [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 1.0]
  angular: *entries

# The wheel uses no AVX on x86-64: for a fair figure, name an environment with a build from source.
# QG needs such a build.
float:
  euclidean: &entries
  - name: ngt-onng
    module: ngt
    constructor: ONNG
    family: graph
    effort: epsilon
    base_args: ['@metric']
    disabled: false
    run_groups:
      dense:
        args:
          edges: 100
          outdegree: 10
          indegree: 120
        query_args:
          epsilon: &epsilons [-0.4, -0.2, -0.1, -0.05, -0.02, 0.0, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2]
      sparse:
        args:
          edges: 40
          outdegree: 10
          indegree: 40
        query_args:
          epsilon: *epsilons
  - name: ngt-qg
    module: ngt
    constructor: QG
    family: graph
    effort: epsilon
    base_args: ['@metric']
    disabled: false
    run_groups:
      forest:
        args:
          edges: [20, 40]
        query_args:
          epsilon: *epsilons
          k_factor: [1.5, 3, 7]
  angular: *entries

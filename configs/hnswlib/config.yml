float:
  any: &definitions
  - name: hnswlib
    plugin: hnswlib
    disabled: false
    run_groups:
      graph:
        arg_groups: [{M: [8, 16, 32], efConstruction: 200}]
        query_args: [[10, 14, 20, 32, 56, 100, 200, 400, 800, 1600]]
uint8:
  any: *definitions
int8:
  any: *definitions

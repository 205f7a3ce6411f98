float:
  any: &definitions
  - name: ivf
    plugin: ivf
    disabled: false
    run_groups:
      lists:
        arg_groups: [{nlist: [0, 256, 4096]}]
        query_args: [[1, 2, 4, 7, 12, 20, 32, 56, 100, 180, 320, 600, 1200]]
uint8:
  any: *definitions
int8:
  any: *definitions

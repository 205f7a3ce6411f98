float:
  any:
  - name: redis
    plugin: redis
    server_image: redis:8.6.1-trixie
    disabled: false
    run_groups:
      graph:
        args: {M: [8, 16, 32]}
        query_args: {ef: [10, 20, 40, 80, 160, 320]}

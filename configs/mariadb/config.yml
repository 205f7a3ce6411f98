float:
  any:
  - name: mariadb
    plugin: mariadb
    server_image: mariadb:11.8.3-noble
    disabled: false
    run_groups:
      graph:
        args: {M: [8, 16, 32]}
        query_args: {ef: [10, 20, 40, 80, 160, 320]}

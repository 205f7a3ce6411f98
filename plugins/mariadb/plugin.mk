mariadb_HEADER := mysql.h
mariadb_PACKAGE := libmariadb-dev
mariadb_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libmariadb 2>/dev/null))
mariadb_LIBRARIES := -lmariadb
mariadb_OPTIONAL := yes

pgvector_HEADER := libpq-fe.h
pgvector_PACKAGE := libpq-dev
pgvector_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libpq 2>/dev/null))
pgvector_LIBRARIES := -lpq
pgvector_OPTIONAL := yes

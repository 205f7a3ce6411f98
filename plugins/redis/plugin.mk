redis_HEADER := hiredis/hiredis.h
redis_PACKAGE := libhiredis-dev
redis_LIBRARIES := -lhiredis

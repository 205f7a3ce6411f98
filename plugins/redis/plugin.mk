redis_HEADER := hiredis/hiredis.h
redis_PACKAGE := libhiredis-dev
redis_LIBRARIES := -lhiredis
redis_OPTIONAL := yes

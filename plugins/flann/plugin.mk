flann_HEADER := flann/flann.h
flann_PACKAGE := libflann-dev
flann_LIBRARIES := -lflann
flann_OPTIONAL := yes

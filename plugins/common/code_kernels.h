/* Exact integer comparisons of one code with scattered rows of codes. */
#ifndef COMMON_CODE_KERNELS_H
#define COMMON_CODE_KERNELS_H

#include "common/isa.h"

/* Kernels work on groups of this many rows, and may write results up to the end of a group. */
enum { CODE_GROUP = 4 };

/* Row r is the `stride` bytes at codes + r * stride. The stride is whole cache lines, at most
 * 32,768 bytes, and both `codes` and `query` are aligned to a line. */
typedef void (*code_kernel)(const uint8_t *query, const uint8_t *codes, size_t stride,
                            const uint32_t *rows, size_t count, int32_t *results);

typedef struct {
    code_kernel signed_products;
    code_kernel unsigned_products;
    code_kernel differing_bits;
} code_kernels;

ISA_DECLARE(code_kernels, code_kernels);

#endif

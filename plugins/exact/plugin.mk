# A fused multiply-add rounds differently from the plain scan that defines the answer.
exact_FLAGS := -ffp-contract=off -fno-math-errno

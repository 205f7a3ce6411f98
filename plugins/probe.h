/* Lets plugins.mk ask the compiler for a header without parsing it. */
#if !__has_include(HEADER)
#error missing
#endif

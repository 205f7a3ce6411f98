/* Marks an object that is compiled for the build machine's CPU, so that packaging/install knows it
 * in whatever it is linked into, stripped or not. */
#ident "annb: compiled for one CPU"

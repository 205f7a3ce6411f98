/* Gives a type to an unquoted YAML scalar, which libyaml leaves as text. */
#ifndef ANNB_CONFIG_SCALAR_H
#define ANNB_CONFIG_SCALAR_H

#include "base/value.h"

/* As PyYAML does, except that 1e-3 is a number and 010 is ten. */
ann_value annb_scalar_resolve(const char *text);

#endif

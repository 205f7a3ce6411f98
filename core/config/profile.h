/* Profiles: how a budget becomes an engine's settings and default arguments. */
#ifndef ANNB_CONFIG_PROFILE_H
#define ANNB_CONFIG_PROFILE_H

#include "config/yaml.h"

typedef enum { ANNB_NORMALIZED, ANNB_TUNED, ANNB_NO_PROFILE } annb_profile;

/* By annb_profile, so the last is NULL. */
extern const char *const annb_profile_names[];

/* Gives the profile's map from a profiles.yml. Its `args` and `query_args` replace the defaults
 * and sweeps among a plugin's `parameters`. A variant, which is a definition that names its own
 * family, need not have every parameter that the profile sets. */
bool annb_profile_load(const char *path, annb_profile profile, bool is_variant,
                       ann_value *parameters, ann_value *data, GError **error);

/* Its `settings`, with shares of the budget worked out. */
ann_value annb_profile_settings(const ann_value *data, uint64_t memory_bytes, uint32_t cpus);

#endif

/* A config that runs one point. */
#ifndef ANNB_RUNNER_TUNE_RECIPE_H
#define ANNB_RUNNER_TUNE_RECIPE_H

#include "runner/builds.h"

/* YAML that may be saved anywhere. */
char *annb_recipe_write(const annb_build *build, const ann_value *setting,
                        const annb_dataset *dataset);

#endif

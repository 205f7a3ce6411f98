/* A results folder as a Markdown document: the report's text, then every record. */
#ifndef ANNB_REPORT_MARKDOWN_H
#define ANNB_REPORT_MARKDOWN_H

#include <stdio.h>

#include "results/archive.h"

void annb_markdown_print(const annb_archive *archive, FILE *output);

#endif

/* A value for each field. */
#pragma once

#include "fields/fields.h"
#include "stats/estimator.h"

/* Indexed by FieldId; NAN is unknown. */
typedef struct Figures {
    double values[FIELD_COUNT];
} Figures;

/* Sets the fields that follow from an estimate and the headroom, and makes the rest unknown. */
void figures_from_estimate(Figures *figures, const Estimate *estimate, double headroom_bytes);

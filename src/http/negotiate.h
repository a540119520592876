/* Accept and Accept-Encoding. A header may be NULL. */
#pragma once

#include <stdbool.h>

#include "render/exposition.h"

MetricsFormat negotiate_format(const char *accept);
bool negotiate_gzip(const char *accept_encoding);

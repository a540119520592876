/* Reading a recording in any format. */
#pragma once

#include "cli/replay/series.h"

/* Start from a name and options, and call recording_clear() even if this fails. It leaves at least one
 * series, each with a value and oldest first, and logs what it had to assume. Bad input gives -EBADMSG. */
int recording_read(Recording *recording, int fd, Error *error);

/* The readers of the formats. With `any_label`, every column of text tells series apart. */
int table_read(Recording *recording, const char *text, bool any_label, Error *error);
int prometheus_read(Recording *recording, const char *text, Error *error);

#include "model/site.h"

#include "base/own-code.h"

bool line_is_library(const char *module, const SourceLine *line)
{
    return code_is_library(module, line->function, line->file);
}

const SourceLine *location_line(const Location *location, size_t index)
{
    static const SourceLine unknown = { "", "", 0 };

    return location->symbol ? &location->symbol->lines[index] : &unknown;
}

int stack_find_own_line(const Profile *profile, const Stack *stack)
{
    const Location *location;
    int index = 0, site = -1;

    STACK_FOREACH (location, profile, stack) {
        const Module *module = &profile->modules.items[location->module];

        for (size_t i = 0; i < (location->symbol ? location->symbol->count : 1); i++, index++) {
            const SourceLine *line = location_line(location, i);

            if (!line_is_library(module->path, line) &&
                site_consider(&site, index, line->file[0], !module->named))
                return site;
        }
    }
    return site;
}

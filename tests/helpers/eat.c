/* memmon eat, from the same sources but with no sanitizer, which could not start under an address-space
 * limit. Only main() is its own. */

#include <stdio.h>

#include "cli/command.h"

int main(int argc, char **argv)
{
    Error error;

    if (command_run(&eat_command, argc, argv, &error) >= 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", error.message);
    return EXIT_FAILURE;
}

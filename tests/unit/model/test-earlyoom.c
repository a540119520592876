#include <stdio.h>

#include "harness.h"
#include "model/earlyoom.h"

/* Of a host with 1,024,000 bytes, half of them available, for something that may use `usable` bytes of swap.
 */
static Headroom room_under(const char *command, double swap_total, double swap_free, double usable)
{
    Meminfo memory = { 1024000, 512000, swap_total, .swap_free_bytes = swap_free };
    char arguments[100];
    size_t length = (size_t)snprintf(arguments, sizeof arguments, "earlyoom %s", command) + 1;

    for (char *blank = arguments; (blank = strchr(blank, ' ')); blank++)
        *blank = '\0';
    Earlyoom earlyoom = earlyoom_from_arguments(arguments, length);
    return earlyoom_headroom(&earlyoom, &memory,
                             (Headroom){ LIMIT_HOST, NULL, 1024000 + swap_total, 512000 + usable, usable });
}

TEST(the_options_set_how_much_memory_is_kept_free)
{
    static const struct {
        const char *command;
        double kept;
    } cases[] = {
        { "-r 3600", 102400 },      { "-m 25", 256000 },     { "-nm25,5", 256000 },
        { "-m 5,25", 256000 },      { "-M 200", 204800 },    { "-M 200 -m 25", 204800 },
        { "--avoid -m50", 102400 }, { "-m 25 --dryrun", 0 }, { "-S 100 -m", 102400 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Headroom room = room_under(cases[i].command, 0, 0, 0);

        assert_that(room.limit_bytes == 1024000 - cases[i].kept &&
                        room.headroom_bytes == 512000 - cases[i].kept,
                    "%s", cases[i].command);
    }
}

TEST(swap_must_run_low_too)
{
    ck_assert(room_under("-m 25 -s 50", 4096, 4096, 4096).headroom_bytes == 256000 + 2048);
    ck_assert(room_under("-m 25 -S 1", 4096, 4096, 4096).headroom_bytes == 256000 + 3072);
    ck_assert(room_under("-m 25 -s 100", 4096, 4096, 0).headroom_bytes == 256000);
    ck_assert(room_under("-m 25 -s 50", 4096, 4096, 0).headroom_bytes == 512000);
}

TEST(earlyoom_never_adds_room)
{
    for (int round = 0; round < 2000; round++) {
        double total = (double)random_range(0, 9000), left = random_uniform(0, total),
               usable = random_uniform(0, left);
        char command[64];

        random_text(command, sizeof command, "--  mMsS0159,.e");
        Headroom room = room_under(command, total, left, usable);
        assert_that(room.headroom_bytes >= 0 && room.headroom_bytes <= 512000 + usable, "%s", command);
    }
}

#include "harness.h"

#include "base/units.h"
#include "cli/output/plot.h"

static const char *draw(const Plot *plot, int width, double limit_bytes, Buffer *text)
{
    plot_draw(plot, &(PlotFrame){ width, limit_bytes, "start", "end", .key = PLOT_FORECAST_KEY }, text);
    return buffer_text(text);
}

TEST(one_spike_and_one_alert_show_in_a_series_of_any_length)
{
    for (int round = 0; round < 50; round++) {
        CLEANUP(buffer_done) Buffer text = { 0 };
        int64_t count = random_range(2, 20000), spike = random_range(0, count - 1);
        double interval = pow(10, random_uniform(-3, 5));
        int width = (int)random_range(60, 160);
        Plot plot = { 0 };

        for (int64_t i = 0; i < count; i++)
            plot_add(&plot, 1e9 + i * interval, i == spike ? GIB : MIB,
                     i == spike ? PLOT_CRITICAL : PLOT_PLAIN);

        const char *top = draw(&plot, width, NAN, &text), *axis = strstr(top, "0 B +");
        ck_assert(skip_prefix(top, "   1.0 GiB |") && strcspn(top, ":#") < strcspn(top, "\n"));
        ck_assert(strcspn(axis, "C") < strcspn(axis, "\n"));
        for (const char *line = top; *line; line += strcspn(line, "\n") + 1)
            ck_assert_int_le(strcspn(line, "\n"), width);
    }
}

TEST(a_gap_is_blank_and_sparse_samples_are_not)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    Plot plot = { 0 };

    for (int i = 0; i <= 20; i++)
        plot_add(&plot, i < 10 ? i : i + 20, MIB, PLOT_PLAIN);
    assert_contains(draw(&plot, 80, NAN, &text), "|###############");
    assert_contains(text.data, "#          ");
}

TEST(a_limit_is_drawn_unless_it_would_flatten_the_series)
{
    CLEANUP(buffer_done) Buffer near = { 0 }, far = { 0 };
    Plot plot = { 0 };

    plot_add(&plot, 0, MIB, PLOT_PLAIN);
    plot_add(&plot, 1, MIB, PLOT_PLAIN);
    ck_assert(skip_prefix(draw(&plot, 80, 2 * MIB, &near), "   2.0 MiB |-----"));
    ck_assert(skip_prefix(draw(&plot, 80, GIB, &far), "   1.0 MiB |#####"));
}

#include "harness.h"

#include "fields/fields.h"

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix) && streq(text + strlen(text) - strlen(suffix), suffix);
}

TEST(every_field_is_complete_and_found_by_its_name)
{
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        const Field *field = &fields[id];

        ck_assert_msg(field->name && field->title && field->help && field->subjects, "field %d", (int)id);
        ck_assert_int_eq(field_from_name(field->name), id);
        for (FieldId earlier = 0; earlier < id; earlier++)
            assert_that(!streq(fields[earlier].title, field->title), "two are titled \"%s\"", field->title);
    }
    ck_assert_int_eq(field_from_name("consumption"), -1);
    ck_assert_int_eq(field_from_name(""), -1);
}

TEST(names_and_help_can_be_exported_unescaped)
{
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        const Field *field = &fields[id];

        ck_assert_uint_eq(strspn(field->name, "abcdefghijklmnopqrstuvwxyz_"), strlen(field->name));
        ck_assert_msg(!strpbrk(field->help, "\\\"\n") && ends_with(field->help, "."), "%s", field->name);
    }
}

TEST(a_name_ends_in_its_unit)
{
    for (FieldId id = 0; id < FIELD_COUNT; id++) {
        const Field *field = &fields[id];
        bool seconds = ends_with(field->name, "_seconds") || ends_with(field->name, "_seconds_total");

        ck_assert_msg(ends_with(field->name, "_bytes") == (field->unit == UNIT_BYTES) &&
                          ends_with(field->name, "_bytes_per_second") ==
                              (field->unit == UNIT_BYTES_PER_SECOND) &&
                          seconds == (field->unit == UNIT_SECONDS),
                      "%s", field->name);
    }
}

TEST(bytes_are_whole_and_times_and_rates_are_not)
{
    ck_assert_uint_eq(field_decimals(FIELD_AVERAGE), 0);
    ck_assert_uint_eq(field_decimals(FIELD_OBSERVED), 3);
    ck_assert_uint_eq(field_decimals(FIELD_DEMAND), 3);
}

TEST(a_field_applies_only_to_its_subjects)
{
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++) {
        ck_assert(field_applies(FIELD_PADDED, kind));
        ck_assert_int_eq(field_applies(FIELD_PEAK_RESIDENT, kind), kind == SUBJECT_PROCESS);
    }
}

TEST(every_subject_is_found_by_its_singular_name)
{
    for (SubjectKind kind = 0; kind < SUBJECT_KIND_COUNT; kind++)
        ck_assert_int_eq(subject_kind_from_name(subject_names[kind].singular), kind);
    ck_assert_int_eq(subject_kind_from_name("processes"), -1);
}

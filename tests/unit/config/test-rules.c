#include "config/parse.h"

static const ProcessFacts java = {
    .pid = 42,
    .uid = 1000,
    .start_unix_time = 86400.5,
    .comm = "java",
    .user = "ann",
    .unit = "shop.service",
    .cgroup = "/system.slice/shop.service",
    .exe = "/opt/bin/java",
    .cmdline = "/opt/bin/java -jar shop.jar",
    .cgroups = "/a\n/b\n",
};

/* NULL expects no match. */
static void assert_named(const char *rules, const char *expected)
{
    CLEANUP(buffer_done) Buffer text = { 0 };
    CLEANUP(buffer_done) Buffer name = { 0 };
    bool gave_up = false;

    buffer_printf(&text, "process_names: [%s]", rules);
    CLEANUP(settings_freep) Settings *settings = good_settings(buffer_text(&text));
    Verdict verdict = rules_apply(settings->rules, &java, &name, &gave_up);
    ck_assert_msg(expected ? streq(buffer_text(&name), expected) : verdict != VERDICT_MATCHED,
                  "%s gave \"%s\"", rules, buffer_text(&name));
}

TEST(selectors_must_all_match_and_the_first_rule_wins)
{
    assert_named("{comm: [a, java]}", "java");
    assert_named("{exe: [/usr/bin/java]}", NULL);
    assert_named("{comm: java, cmdline: [jar, war]}", NULL);
    assert_named("{comm: []}", NULL);
    assert_named("{name: x, user: 1000, unit: 'sh*', cgroup: /system.slice/}, {name: y, exe: java}", "x");
    assert_named("{cgroup: /system}", NULL);
    assert_named("{user: ann, exclude: true}, {exe: java}", NULL);
}

TEST(variables_read_as_go_prints_them)
{
    assert_named("{comm: java, name: '{{.ExeFull}} {{- .PID -}} :{{ .Username }}'}", "/opt/bin/java42:ann");
    assert_named("{comm: java, name: '{{.StartTime}}'}", "1970-01-02 00:00:00.5 +0000 UTC");
    assert_named("{comm: java, name: '{{.Cgroups}}{{index .Cgroups 1}}'}", "[/a /b]/b");
    assert_named(
        "{cmdline: '-jar (?P<j>\\w+)', name: '{{.Matches.j}} {{index .Matches \"j\"}} {{.Matches}}'}",
        "shop shop map[:-jar shop j:shop]");
}

TEST(what_is_not_supported_is_refused_by_name)
{
    assert_settings_refused("process_names: [{comm: a, name: '{{if .Comm}}x{{end}}'}]", "\"if\"");
    assert_settings_refused("process_names: [{comm: a, name: '{{.Comm | printf \"%s\"}}'}]", "\"| printf\"");
    assert_settings_refused("process_names: [{comm: a, name: '{{.comm}}'}]", "unknown variable \".comm\"");
    assert_settings_refused("process_names:\n- comm: a\n  name: '{{.Matches.x}}'",
                            ":3: name uses .Matches.x");
    assert_settings_refused("process_names:\n- name: {{.Comm}}", "quote text");
    assert_settings_refused("process_names:\n- name: a", ":2: this rule has no selector");
    assert_settings_refused("process_names:\n- cmdline: ['(']", ":2: cmdline: bad regular expression");
    assert_settings_refused("process_names:\n- cgroup: ['^/a']", "shell pattern");
}

TEST(an_expression_that_is_quadratic_in_a_long_command_line_is_given_up)
{
    CLEANUP(settings_freep) Settings *settings = good_settings("process_names: [{cmdline: 'a\\w+[-+]'}]");
    CLEANUP(buffer_done) Buffer name = { 0 };
    static char cmdline[100000];
    ProcessFacts facts = java;
    bool gave_up = false;

    facts.cmdline = memset(cmdline, 'a', sizeof cmdline - 1);
    ck_assert_int_eq(rules_apply(settings->rules, &facts, &name, &gave_up), VERDICT_UNMATCHED);
    ck_assert(gave_up);
}

TEST(any_template_is_refused_or_leaves_no_action_in_the_name)
{
    static const char *const pieces[] = { "{{",       "}}",       "{{- ",   " -}}", ".Comm",
                                          ".Matches", ".Cgroups", "index ", "\"",   " ",
                                          "0",        ".",        "x",      "|",    "-" };

    for (int round = 0; round < 20000; round++) {
        CLEANUP(buffer_done) Buffer source = { 0 };
        CLEANUP(buffer_done) Buffer name = { 0 };
        CLEANUP(template_done) Template template = { 0 };
        Error error = { "" };

        for (int64_t left = random_range(1, 7); left > 0; left--)
            buffer_append_text(&source, pieces[random_range(0, ARRAY_SIZE(pieces) - 1)]);
        if (key_parse_template(NULL, buffer_text(&source), &template, &error) == 0)
            template_expand(&template, &java, &(Captures){ 0 }, &name);
        else
            assert_that(error.message[0], "%s was refused with no cause", source.data);
        assert_that(!strstr(buffer_text(&name), "{{"), "%s gave %s", source.data, name.data);
    }
}

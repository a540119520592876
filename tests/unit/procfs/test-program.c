#include "harness.h"

#include "procfs/program.h"

/* Arguments are separated by "|". */
static const char *program_of(const char *line)
{
    static char program[PROGRAM_SIZE];
    char arguments[512];
    size_t length = strlen(line);

    for (size_t i = 0; i <= length; i++)
        arguments[i] = (char)(line[i] == '|' ? '\0' : line[i]);
    return program_from_arguments(arguments, length, program) ? program : "";
}

TEST(the_program_is_the_script_module_class_or_jar_and_never_another_argument)
{
    static const char *const cases[][2] = {
        { "/usr/bin/python3.11|-u|/srv/app.py|--token|secret", "app.py" },
        { "python3|-W|ignore|-Xdev|-Bm|http.server|80", "http.server" },
        { "python3|-mcelery", "celery" },
        { "python3|/venv/bin/gunicorn|web:app", "gunicorn" },
        { "python3|-uc|print('a.py')|b.py", "" },
        { "python3|-|secret", "" },
        { "python3|/dev/fd/63", "" },
        { "python3", "" },
        { "python3 worker for secret", "" },
        { "gunicorn: worker|secret", "" },
        { "node|--max-old-space-size=99|-r|dotenv/config|server", "server" },
        { "node|--new-option|secret|app.js", "" },
        { "node|--new-flag|app.js", "app.js" },
        { "node|--eval=1|secret.js", "" },
        { "node|-p|secret.js", "" },
        { "ruby3.1|-I|lib|-rjson|bin/rails|s", "rails" },
        { "ruby|-ne|secret", "" },
        { "perl|-w|-Mstrict|/opt/job.pl", "job.pl" },
        { "perl|-lne|secret", "" },
        { "php8.2|-d|a=b|artisan|queue:work", "artisan" },
        { "php|-f|job.php", "job.php" },
        { "php|-r|secret", "" },
        { "php|--|secret", "" },
        { "java|-Dpassword=secret|-cp|a.jar:b.jar|--add-opens|a/b=c|kafka.Kafka|secret", "kafka.Kafka" },
        { "/jdk/bin/java|-jar|-Xmx1g|/opt/shop.jar|secret", "shop.jar" },
        { "java|-p|mods|-m|shop/org.shop.Main", "org.shop.Main" },
        { "java|--module=shop", "shop" },
        { "java|@options|org.shop.Main", "org.shop.Main" },
        { "java|@options|-jar|shop.jar", "shop.jar" },
        { "java|@everything|secret", "" },
        { "java|@everything|-m|secret", "" },
        { "java|-cp", "" },
        { "", "" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_that(streq(program_of(cases[i][0]), cases[i][1]), "%s gives \"%s\"", cases[i][0],
                    program_of(cases[i][0]));
}

TEST(no_options_before_inline_code_or_after_a_script_change_the_answer)
{
    static const char *const options[] = { "|-u",  "|-W|x.py", "|-Xa",
                                           "|-OO", "|-BX|y",   "|--check-hash-based-pycs|z" };

    for (int i = 0; i < 1000; i++) {
        char line[256] = "python3", *end = strchr(line, '\0');

        for (int n = i % 5; n > 0; n--)
            end = stpcpy(end, options[(int)random_uniform(0, 5.99)]);
        stpcpy(end, "|-c|secret.py|secret.py");
        ck_assert_str_eq(program_of(line), "");
        stpcpy(end, "|app.py|-m|secret");
        ck_assert_str_eq(program_of(line), "app.py");
    }
}

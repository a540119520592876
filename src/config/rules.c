#include "config/rules.h"

#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"

/* The kernel cuts a process's name here. */
enum {
    COMM_MAX_BYTES = 15
};

static int parse_comm(const Key *key, const char *text, void *target, Error *error)
{
    /* Not an error, since process-exporter accepts such a file. */
    if (strlen(text) > COMM_MAX_BYTES)
        log_warning("comm \"%.80s\" can never match, since the kernel keeps only %d bytes of a name: write "
                    "\"%.*s\"%s",
                    text, COMM_MAX_BYTES, COMM_MAX_BYTES, text,
                    strchr(text, ' ') ? ", or several as [a, b]" : "");
    return key_parse_string(key, text, target, error);
}

const Key rule_keys[] = {
    { "name", offsetof(Rule, name), key_parse_template, .optional = true },
    STRING_LIST_KEY("comm", Rule, comm, parse_comm),
    STRING_LIST_KEY("exe", Rule, exe, key_parse_string),
    { "cmdline", offsetof(Rule, cmdline), key_parse_regex, .max_items = MAX_PATTERNS,
      .begin = key_begin_regexes },
    STRING_LIST_KEY("user", Rule, user, key_parse_string),
    STRING_LIST_KEY("unit", Rule, unit, key_parse_string),
    STRING_LIST_KEY("cgroup", Rule, cgroup, key_parse_cgroup_pattern),
    { "exclude", offsetof(Rule, exclude), .parse = key_parse_bool },
    { 0 },
};

Rules *rules_new(void)
{
    Rules *rules = calloc(1, sizeof *rules);

    return rules ? rules_ref(rules) : NULL;
}

Rules *rules_ref(Rules *rules)
{
    rules->references++;
    return rules;
}

void rules_unref(Rules *rules)
{
    if (!rules || --rules->references > 0)
        return;
    for (size_t i = 0; i < rules->count; i++) {
        Rule *rule = &rules->items[i];
        template_done(&rule->name);
        string_list_done(&rule->comm);
        string_list_done(&rule->exe);
        regex_list_done(&rule->cmdline);
        string_list_done(&rule->user);
        string_list_done(&rule->unit);
        string_list_done(&rule->cgroup);
    }
    free(rules->items);
    free(rules);
}

void rules_begin(void *rules_pointer)
{
    (*(Rules **)rules_pointer)->given = true;
}

void *rules_add(void *rules_pointer)
{
    Rules *rules = *(Rules **)rules_pointer;

    if (array_reserve(&rules->items, &rules->capacity, rules->count + 1, sizeof(Rule)) < 0)
        return NULL;
    rules->items[rules->count] = (Rule){ 0 };
    return &rules->items[rules->count++];
}

int rule_check(void *target, Error *error)
{
    Rule *rule = target;
    Captures captures = { 0 };

    if (!rule->comm.given && !rule->exe.given && !rule->cmdline.given && !rule->user.given &&
        !rule->unit.given && !rule->cgroup.given)
        return error_set(error, -EINVAL,
                         "this rule has no selector: give comm, exe, cmdline, user, unit or cgroup");
    if (rule->exclude)
        return rule->name.count > 0 ? error_set(error, -EINVAL, "a rule with \"exclude\" takes no name") : 0;
    if (regex_list_names(&rule->cmdline, &captures) < 0)
        return error_set(error, -E2BIG, "this rule has more than %d named captures", MAX_CAPTURES);
    if (rule->name.count == 0)
        return key_parse_template(NULL, "{{.ExeBase}}", &rule->name, error);
    return template_check_captures(&rule->name, &captures, error);
}

RuleNeeds rules_needs(const Rules *rules)
{
    RuleNeeds needs = { 0 };

    for (size_t i = 0; i < rules->count; i++) {
        const Rule *rule = &rules->items[i];
        needs.cmdline |= rule->exe.given || rule->cmdline.given ||
                         template_uses(&rule->name, VARIABLE_EXE_BASE) ||
                         template_uses(&rule->name, VARIABLE_EXE_FULL);
        needs.user |= rule->user.given || template_uses(&rule->name, VARIABLE_USERNAME);
        needs.cgroups |= template_uses(&rule->name, VARIABLE_CGROUPS);
    }
    return needs;
}

/* An entry with a slash must equal argv[0]; one without, its last component. */
static bool exe_matches(const StringList *entries, const char *exe)
{
    return exe[0] &&
           (string_list_contains(entries, exe) || string_list_contains(entries, path_last_component(exe)));
}

static bool user_matches(const StringList *entries, const ProcessFacts *facts)
{
    char number[16];

    snprintf(number, sizeof number, "%u", facts->uid);
    return string_list_contains(entries, facts->user) || string_list_contains(entries, number);
}

static bool plain_selectors_match(const Rule *rule, const ProcessFacts *facts)
{
    return (!rule->comm.given || string_list_contains(&rule->comm, facts->comm)) &&
           (!rule->exe.given || exe_matches(&rule->exe, facts->exe)) &&
           (!rule->user.given || user_matches(&rule->user, facts)) &&
           (!rule->unit.given || (facts->unit[0] && string_list_matches(&rule->unit, facts->unit))) &&
           (!rule->cgroup.given || (facts->cgroup[0] && string_list_matches(&rule->cgroup, facts->cgroup)));
}

Verdict rules_apply(const Rules *rules, const ProcessFacts *facts, Buffer *name, bool *gave_up)
{
    for (size_t i = 0; i < rules->count; i++) {
        const Rule *rule = &rules->items[i];
        Captures captures;

        if (!plain_selectors_match(rule, facts))
            continue;
        captures.count = 0;
        int r = regex_list_match(&rule->cmdline, facts->cmdline, &captures);
        if (r == -ENOMEM)
            return VERDICT_UNKNOWN;
        *gave_up |= r == -ETIME;
        if (r <= 0)
            continue;
        if (rule->exclude)
            return VERDICT_EXCLUDED;
        template_expand(&rule->name, facts, &captures, name);
        return name->failed ? VERDICT_UNKNOWN : VERDICT_MATCHED;
    }
    return VERDICT_UNMATCHED;
}

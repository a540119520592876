/* Turns the JVM's signatures, in modified UTF-8, into the names that a Java programmer knows, in UTF-8. A
 * long name is cut between characters. */
#pragma once

#include <stddef.h>

#include "wire/jvm.h"

/* Start from { 0 }, or call name_clear(). */
typedef struct Name {
    size_t length;
    char text[TABLE_NAME_SIZE];
} Name;

void name_clear(Name *name);
void name_add_text(Name *name, const char *modified_utf8);

/* "[Ljava/lang/String;" adds "java.lang.String[]". The addresses and serial numbers of classes that the JVM
 * generates are left out, or else there would be no end to their names. */
void name_add_type(Name *name, const char *signature);

#include <stdlib.h>
#include <string.h>
struct record { char tag[8]; char *name; int status; };
void fill(char *name);
void keep(struct record *record);

static struct record *cleared(struct record *record) {
    free(record->name);
    record->name = NULL;
    return record;
}
static char *new_name(void) {
    char *name = malloc(1);
    if (name == NULL) return NULL;
    fill(name);
    return name;
}
static void set(char *to, const char *tag, int n) { if (n) { memcpy(to, tag, n); to[n] = 0; } }
static void may_keep(struct record *record, int n) { if (n) keep(record); }

// `cleared` frees the field and returns a pointer, but is no `realloc`.
void reset(struct record *record, const char *tag, int n) {
    cleared(record);
    set(record->tag, tag, n);
    may_keep(record, n);
    record->name = new_name();
    if (!record->name) record->status = 1;
}

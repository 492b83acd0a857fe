#include <stdlib.h>
#include <string.h>
int measure(void);
/* It fails with -1, and else returns a length of which nothing is known. */
static int quote(char **out, const char *text) {
    char *copy = strdup(text);
    if (!copy) return -1;
    *out = copy;
    return measure();
}
void frees_on_success(const char *text) {
    char *quoted;
    if (quote(&quoted, text) == -1) return;
    free(quoted);
}
int never_frees(const char *text) { // expect: memory-leak
    char *quoted;
    if (quote(&quoted, text) == -1) return 0;
    return quoted[0];
}

#include <stdlib.h>
#include <string.h>

char *first_word(void) {
    char *copy = strdup("a,b");
    return copy ? strtok(copy, ",") : NULL;
}
int counted(const char *text) {
    char *copy = strdup(text);
    if (!copy) return -1;
    int count = 0;
    for (char *word = strtok(copy, ","); word; word = strtok(NULL, ",")) count += *word != '#';
    free(copy);
    return count;
}
int counted_and_dropped(const char *text) { // expect: memory-leak
    char *copy = strdup(text);
    if (!copy) return -1;
    int count = 0;
    for (char *word = strtok(copy, ","); word; word = strtok(NULL, ",")) count += *word != '#';
    return count;
}

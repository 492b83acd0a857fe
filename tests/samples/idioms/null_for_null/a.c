#include <stdlib.h>
#include <string.h>
struct node { int key; struct node *next; };
static struct node *find(struct node *list, int key) {
    while (list && list->key != key) list = list->next;
    return list;
}
static char *copy(const char *text) {
    if (!text) return NULL;
    char *made = strdup(text);
    if (!made) abort();
    return made;
}
/* Callers know that the key is there, and that the text is not null. */
int known_key(struct node *list) { return find(list, 0)->key; }
char *known_text(const char *text) {
    char *made = copy(text);
    made[0] = '#';
    return made;
}

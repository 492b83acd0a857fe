#include <stdio.h>
struct item { int size; struct item *next; };
void raise_error(const char *);

int goes_on(struct item *item) { // expect: null-dereference
    if (!item) fputs("no item", stderr);
    return item->size;
}
int handler_may_not_return(struct item *item) {
    if (!item) raise_error("no item");
    return item->size;
}
int search_cannot_fail(struct item *item, int size) {
    while (item && item->size != size) item = item->next;
    return item->size;
}
int guarded_again(struct item *item, int wanted) {
    if (!item) fputs("no item", stderr);
    return wanted ? item->size : 0;
}

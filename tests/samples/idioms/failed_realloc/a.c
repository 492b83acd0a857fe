#include <stdlib.h>
struct buffer { char *bytes; size_t size; };
int grow_in_place(struct buffer *b, size_t size) { // expect: memory-leak
    b->bytes = realloc(b->bytes, size);
    return b->bytes ? 0 : -1;
}
int grow(struct buffer *b, size_t size) {
    char *larger = realloc(b->bytes, size);
    if (size > 0 && !larger) return -1;
    b->bytes = larger;
    return 0;
}

#include <stdlib.h>
void *grow(void *old, size_t size);
#define STEP(n) static void step##n(void) { free(grow(NULL, n)); }
STEP(1) STEP(2) STEP(3) STEP(4) STEP(5) STEP(6) STEP(7) STEP(8) STEP(9) STEP(10) STEP(11) STEP(12) STEP(13)

void die(void) {
    step1(); step2(); step3(); step4(); step5(); step6(); step7();
    step8(); step9(); step10(); step11(); step12(); step13();
    exit(1);
}
void *grow(void *old, size_t size) {
    void *new = realloc(old, size);
    if (!new) die();
    return new;
}
struct buffer { char *bytes; };
void enlarge(struct buffer *buffer) { buffer->bytes = grow(buffer->bytes, 64); }

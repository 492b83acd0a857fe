// One half of the README's example. To regenerate config.ll:
// clang -g -S -emit-llvm -fno-discard-value-names -fdebug-compilation-dir=. config.c

// Returns -1, and leaves `port` alone, if the text is no number.
int parse_port(const char *text, int *port) {
    if (*text < '0' || *text > '9')
        return -1;
    *port = 8000 + (*text - '0');
    return 0;
}

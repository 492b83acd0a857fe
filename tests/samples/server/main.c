// The other half of the README's example. To regenerate main.ll:
// clang -g -S -emit-llvm -fno-discard-value-names -fdebug-compilation-dir=. main.c

int parse_port(const char *text, int *port);
int listen_on(int port);

int serve(const char *text) {
    int port;
    parse_port(text, &port);
    return listen_on(port);
}

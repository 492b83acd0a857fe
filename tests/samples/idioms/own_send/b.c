void *outbox;
void send(void *message) { outbox = message; }

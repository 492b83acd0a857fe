// A program for tests/against_llvm.py, with what csmith never writes: heap objects, vectors and setjmp.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int lanes __attribute__((vector_size(16)));
struct node { int value; struct node *previous; };
struct padded { char tag; double weight; };

static int boxed(int n) {
  struct node *box = calloc(1, sizeof *box);
  if (!box) abort();
  for (int i = 0; i < n; i++) box->value += i;
  int sum = box->value;
  free(box);
  return sum;
}

static int chained(int n) {
  struct node *last = NULL;
  for (int i = 1; i <= n; i++) {
    struct node *next = malloc(sizeof *next);
    next->value = i;
    if (last) next->value += 2 * last->value;
    free(last);
    last = next;
  }
  int value = last->value;
  free(last);
  return value;
}

static int punned(float x, int pick) {
  union { lanes all; float real[4]; short half[8]; } u;
  memset(&u, pick, sizeof u);
  u.real[1] = x;
  u.all += 1;
  memmove(&u.half[1], &u.half[2], 6);
  int low = u.half[2], high = u.half[7];
  *(pick & 1 ? &low : &high) += 100;
  return low * 3 + high;
}

static int padding(void) {
  unsigned char bytes[sizeof(struct padded)];
  struct padded first, second;
  memset(&first, 0x5a, sizeof first);
  memcpy(&second, &first, sizeof second);
  memcpy(bytes, &second, sizeof bytes);
  return bytes[3];
}

static jmp_buf landing;

static int jumped(int before) {
  volatile int trips = 0;
  if (setjmp(landing) < 3) longjmp(landing, ++trips);
  return before + trips;
}

int main(void) {
  for (int n = 1; n < 5; n++)
    printf("%d %d %d %d %d\n", boxed(n), chained(n), punned(n / 3.0f, n), padding(), jumped(n));
}

//! A small program for each code. A test checks each whole one, and expects its code on the line with `<-`.

pub fn of(code: &str) -> Option<&'static str> {
    let example = match code {
        "syntax" => {
            "\
define i32 @f(i32 %x) {
  %y = add i32 %x 1  ; <- a comma is missing
  ret i32 %y
}"
        }
        "undefined-value" => {
            "\
define i32 @f() {
  ret i32 %x  ; <- nothing defines %x
}"
        }
        "undefined-block" => {
            "\
define void @f() {
  br label %next  ; <- there is no such block
}"
        }
        "redefinition" => {
            "\
define i32 @f(i32 %x) {
  %y = add i32 %x, 1
  %y = add i32 %x, 2  ; <- the second %y
  ret i32 %y
}"
        }
        "not-dominated" => {
            "\
define i32 @f(i1 %c) {
  br i1 %c, label %then, label %end
then:
  %x = add i32 1, 2
  br label %end
end:
  ret i32 %x  ; <- the branch can skip %then
}"
        }
        "invalid" => {
            "\
define i32 @f(i64 %x) {
  %y = zext i64 %x to i32  ; <- zext must widen
  ret i32 %y
}"
        }
        "undefined-callee" => {
            "\
source_filename = \"a.c\"
define void @f() {
  call void @g()  ; <- no `declare void @g()`
  ret void
}"
        }
        "leak" => {
            "\
sil [ossa] @f : $@convention(thin) (@guaranteed Builtin.NativeObject) -> () {
bb0(%0 : @guaranteed $Builtin.NativeObject):
  %1 = copy_value %0 : $Builtin.NativeObject  // <- never destroyed
  %2 = tuple ()
  return %2 : $()
}"
        }
        "double-consume" => {
            "\
sil [ossa] @f : $@convention(thin) (@owned Builtin.NativeObject) -> () {
bb0(%0 : @owned $Builtin.NativeObject):
  destroy_value %0 : $Builtin.NativeObject
  destroy_value %0 : $Builtin.NativeObject  // <- the second time
  %1 = tuple ()
  return %1 : $()
}"
        }
        "use-after-consume" => {
            "\
sil [ossa] @f : $@convention(thin) (@owned Builtin.NativeObject) -> @owned Builtin.NativeObject {
bb0(%0 : @owned $Builtin.NativeObject):
  destroy_value %0 : $Builtin.NativeObject
  %1 = copy_value %0 : $Builtin.NativeObject  // <- %0 is gone
  return %1 : $Builtin.NativeObject
}"
        }
        "outside-borrow" => {
            "\
sil [ossa] @f : $@convention(thin) (@guaranteed Builtin.NativeObject) -> @owned Builtin.NativeObject {
bb0(%0 : @guaranteed $Builtin.NativeObject):
  %1 = begin_borrow %0 : $Builtin.NativeObject
  end_borrow %1 : $Builtin.NativeObject
  %2 = copy_value %1 : $Builtin.NativeObject  // <- the scope has ended
  return %2 : $Builtin.NativeObject
}"
        }
        "stack-nesting" => {
            "\
sil @f : $@convention(thin) () -> () {
bb0:
  %0 = alloc_stack $Builtin.Int64
  %1 = alloc_stack $Builtin.Int64
  dealloc_stack %0 : $*Builtin.Int64  // <- %1 must go first
  dealloc_stack %1 : $*Builtin.Int64
  %2 = tuple ()
  return %2 : $()
}"
        }
        "uninit-read" => {
            "\
int next(void) {
  int count;
  return count + 1;  // <- nothing has set `count`
}"
        }
        "maybe-uninit-read" => {
            "\
int sign(int x) {
  int result;
  if (x > 0) result = 1;
  return result;  // <- unset if x <= 0
}"
        }
        "dead-store" => {
            "\
int limit(int x) {
  int most = x * 2;  // <- overwritten before any read
  most = 10;
  return most;
}"
        }
        "use-after-free" => {
            "\
int take(int *p) {
  free(p);
  return *p;  // <- read it before the free
}"
        }
        "double-free" => {
            "\
void finish(char *text, int failed) {
  if (failed) free(text);
  free(text);  // <- the second time, if `failed`
}"
        }
        "memory-leak" => {
            "\
char *line(FILE *in) {
  char *text = malloc(80);  // <- lost if `fgets` fails
  if (!text) return NULL;
  if (!fgets(text, 80, in)) return NULL;
  return text;
}"
        }
        "dangling-pointer" => {
            "\
char *name(void) {
  char text[8] = \"irdb\";
  return text;  // <- `text` ends with the call
}"
        }
        "null-dereference" => {
            "\
int first(int *p) {
  if (!p) puts(\"no items\");
  return *p;  // <- also reached when `p` is null
}"
        }
        "unchecked-allocation" => {
            "\
int *zero(void) {
  int *p = malloc(sizeof *p);
  *p = 0;  // <- `malloc` can return null
  return p;
}"
        }
        "resource-leak" => {
            "\
int is_empty(const char *path) {
  FILE *in = fopen(path, \"r\");  // <- never closed
  if (!in) return 1;
  return fgetc(in) == EOF;
}"
        }
        "gave-up" => {
            "\
int run(struct vm *vm) {  // <- too many paths to follow them all
  for (;;) switch (*vm->next++) {
    // Hundreds of cases, which allocate and free.
  }
}"
        }
        "unused-ignore" => {
            "\
void finish(char *text) {
  free(text);  // irdb: ignore[double-free] <- the other free is gone
}"
        }
        "more-heap" => "- let mut names = [\"\"; 8];\n+ let mut names = Vec::with_capacity(8);",
        "more-copy" => "- draw(&frame);\n+ draw_owned(frame.clone());",
        "more-stack" | "more-frame" => "- char line[80];\n+ char line[4096];",
        "more-retain" => "- use(model)\n+ queue.async { use(model) }",
        "more-panic" => "- let first = items.first()?;\n+ let first = &items[0];",
        _ => return None,
    };
    Some(example)
}

; One cost of each kind, and a copy that was inlined twice.
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @take(ptr byval([64 x i8]))
declare noalias ptr @malloc(i64)
declare ptr @swift_retain(ptr returned)

define void @by_value(ptr %from) {
  %spare = alloca i64
  call void @take(ptr byval([64 x i8]) %from)
  ret void
}

define ptr @make() {
  %cell = call ptr @malloc(i64 24)
  ret ptr %cell
}

define ptr @keep(ptr %object) {
  %same = call ptr @swift_retain(ptr %object)
  ret ptr %object
}

define void @spin(ptr %to, ptr %from, i64 %size, i1 %again) {
entry:
  br label %loop
loop:
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 32, i1 false)
  br i1 %again, label %loop, label %done, !prof !0
done:
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %size, i1 false)
  ret void
}

define void @inlined(ptr %to) !dbg !3 {
  %slot = alloca [16 x i8]
    #dbg_declare(ptr %slot, !10, !DIExpression(), !8)
  call void @take(ptr byval([16 x i8]) %slot), !dbg !9
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %slot, i64 16, i1 false), !dbg !6
  ret void
}

!0 = !{!"branch_weights", i32 9, i32 1}
!1 = !DIFile(filename: "src/app.c", directory: ".")
!2 = !DIFile(filename: "lib.h", directory: ".")
!3 = distinct !DISubprogram(name: "inlined", file: !1, line: 10)
!4 = distinct !DISubprogram(name: "outer", file: !2, line: 20)
!5 = distinct !DISubprogram(name: "inner", file: !2, line: 30)
!6 = !DILocation(line: 31, column: 3, scope: !5, inlinedAt: !7)
!7 = !DILocation(line: 21, column: 3, scope: !4, inlinedAt: !11)
!8 = !DILocation(line: 20, column: 9, scope: !4, inlinedAt: !11)
!9 = !DILocation(line: 11, column: 5, scope: !3)
!10 = !DILocalVariable(name: "theirs", scope: !4, file: !2, line: 20)
!11 = !DILocation(line: 12, column: 5, scope: !3)

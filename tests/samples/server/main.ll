; ModuleID = 'main.c'
source_filename = "main.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @serve(ptr noundef %text) #0 !dbg !10 {
entry:
  %text.addr = alloca ptr, align 8
  %port = alloca i32, align 4
  store ptr %text, ptr %text.addr, align 8
    #dbg_declare(ptr %text.addr, !18, !DIExpression(), !19)
    #dbg_declare(ptr %port, !20, !DIExpression(), !21)
  %0 = load ptr, ptr %text.addr, align 8, !dbg !22
  %call = call i32 @parse_port(ptr noundef %0, ptr noundef %port), !dbg !23
  %1 = load i32, ptr %port, align 4, !dbg !24
  %call1 = call i32 @listen_on(i32 noundef %1), !dbg !25
  ret i32 %call1, !dbg !26
}

declare i32 @parse_port(ptr noundef, ptr noundef) #1

declare i32 @listen_on(i32 noundef) #1

attributes #0 = { noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }
attributes #1 = { "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !7, !8}
!llvm.ident = !{!9}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: false, runtimeVersion: 0, emissionKind: FullDebug, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "main.c", directory: ".", checksumkind: CSK_MD5, checksum: "7d829415899e542db6fa062bc465bde8")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 1, !"wchar_size", i32 4}
!5 = !{i32 8, !"PIC Level", i32 2}
!6 = !{i32 7, !"PIE Level", i32 2}
!7 = !{i32 7, !"uwtable", i32 2}
!8 = !{i32 7, !"frame-pointer", i32 2}
!9 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!10 = distinct !DISubprogram(name: "serve", scope: !1, file: !1, line: 7, type: !11, scopeLine: 7, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !17)
!11 = !DISubroutineType(types: !12)
!12 = !{!13, !14}
!13 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!14 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !15, size: 64)
!15 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !16)
!16 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!17 = !{}
!18 = !DILocalVariable(name: "text", arg: 1, scope: !10, file: !1, line: 7, type: !14)
!19 = !DILocation(line: 7, column: 23, scope: !10)
!20 = !DILocalVariable(name: "port", scope: !10, file: !1, line: 8, type: !13)
!21 = !DILocation(line: 8, column: 9, scope: !10)
!22 = !DILocation(line: 9, column: 16, scope: !10)
!23 = !DILocation(line: 9, column: 5, scope: !10)
!24 = !DILocation(line: 10, column: 22, scope: !10)
!25 = !DILocation(line: 10, column: 12, scope: !10)
!26 = !DILocation(line: 10, column: 5, scope: !10)

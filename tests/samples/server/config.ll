; ModuleID = 'config.c'
source_filename = "config.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; Function Attrs: noinline nounwind optnone uwtable
define dso_local i32 @parse_port(ptr noundef %text, ptr noundef %port) #0 !dbg !10 {
entry:
  %retval = alloca i32, align 4
  %text.addr = alloca ptr, align 8
  %port.addr = alloca ptr, align 8
  store ptr %text, ptr %text.addr, align 8
    #dbg_declare(ptr %text.addr, !19, !DIExpression(), !20)
  store ptr %port, ptr %port.addr, align 8
    #dbg_declare(ptr %port.addr, !21, !DIExpression(), !22)
  %0 = load ptr, ptr %text.addr, align 8, !dbg !23
  %1 = load i8, ptr %0, align 1, !dbg !25
  %conv = sext i8 %1 to i32, !dbg !25
  %cmp = icmp slt i32 %conv, 48, !dbg !26
  br i1 %cmp, label %if.then, label %lor.lhs.false, !dbg !27

lor.lhs.false:                                    ; preds = %entry
  %2 = load ptr, ptr %text.addr, align 8, !dbg !28
  %3 = load i8, ptr %2, align 1, !dbg !29
  %conv2 = sext i8 %3 to i32, !dbg !29
  %cmp3 = icmp sgt i32 %conv2, 57, !dbg !30
  br i1 %cmp3, label %if.then, label %if.end, !dbg !27

if.then:                                          ; preds = %lor.lhs.false, %entry
  store i32 -1, ptr %retval, align 4, !dbg !31
  br label %return, !dbg !31

if.end:                                           ; preds = %lor.lhs.false
  %4 = load ptr, ptr %text.addr, align 8, !dbg !32
  %5 = load i8, ptr %4, align 1, !dbg !33
  %conv5 = sext i8 %5 to i32, !dbg !33
  %sub = sub nsw i32 %conv5, 48, !dbg !34
  %add = add nsw i32 8000, %sub, !dbg !35
  %6 = load ptr, ptr %port.addr, align 8, !dbg !36
  store i32 %add, ptr %6, align 4, !dbg !37
  store i32 0, ptr %retval, align 4, !dbg !38
  br label %return, !dbg !38

return:                                           ; preds = %if.end, %if.then
  %7 = load i32, ptr %retval, align 4, !dbg !39
  ret i32 %7, !dbg !39
}

attributes #0 = { noinline nounwind optnone uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !7, !8}
!llvm.ident = !{!9}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: false, runtimeVersion: 0, emissionKind: FullDebug, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "config.c", directory: ".", checksumkind: CSK_MD5, checksum: "4db2b91ea5cd5dd3360972a216b96f86")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 1, !"wchar_size", i32 4}
!5 = !{i32 8, !"PIC Level", i32 2}
!6 = !{i32 7, !"PIE Level", i32 2}
!7 = !{i32 7, !"uwtable", i32 2}
!8 = !{i32 7, !"frame-pointer", i32 2}
!9 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!10 = distinct !DISubprogram(name: "parse_port", scope: !1, file: !1, line: 5, type: !11, scopeLine: 5, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !0, retainedNodes: !18)
!11 = !DISubroutineType(types: !12)
!12 = !{!13, !14, !17}
!13 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!14 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !15, size: 64)
!15 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !16)
!16 = !DIBasicType(name: "char", size: 8, encoding: DW_ATE_signed_char)
!17 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !13, size: 64)
!18 = !{}
!19 = !DILocalVariable(name: "text", arg: 1, scope: !10, file: !1, line: 5, type: !14)
!20 = !DILocation(line: 5, column: 28, scope: !10)
!21 = !DILocalVariable(name: "port", arg: 2, scope: !10, file: !1, line: 5, type: !17)
!22 = !DILocation(line: 5, column: 39, scope: !10)
!23 = !DILocation(line: 6, column: 10, scope: !24)
!24 = distinct !DILexicalBlock(scope: !10, file: !1, line: 6, column: 9)
!25 = !DILocation(line: 6, column: 9, scope: !24)
!26 = !DILocation(line: 6, column: 15, scope: !24)
!27 = !DILocation(line: 6, column: 21, scope: !24)
!28 = !DILocation(line: 6, column: 25, scope: !24)
!29 = !DILocation(line: 6, column: 24, scope: !24)
!30 = !DILocation(line: 6, column: 30, scope: !24)
!31 = !DILocation(line: 7, column: 9, scope: !24)
!32 = !DILocation(line: 8, column: 22, scope: !10)
!33 = !DILocation(line: 8, column: 21, scope: !10)
!34 = !DILocation(line: 8, column: 27, scope: !10)
!35 = !DILocation(line: 8, column: 18, scope: !10)
!36 = !DILocation(line: 8, column: 6, scope: !10)
!37 = !DILocation(line: 8, column: 11, scope: !10)
!38 = !DILocation(line: 9, column: 5, scope: !10)
!39 = !DILocation(line: 10, column: 1, scope: !10)

; ModuleID = 'packet.c'
source_filename = "packet.c"
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

%struct.header = type { i32, i32, i32 }

@last_seen = internal global ptr null, align 8, !dbg !0

; Function Attrs: noinline nounwind uwtable
define dso_local i32 @parse(ptr noundef %bytes) #0 !dbg !21 {
entry:
  %bytes.addr = alloca ptr, align 8
  %header = alloca %struct.header, align 4
  store ptr %bytes, ptr %bytes.addr, align 8
    #dbg_declare(ptr %bytes.addr, !28, !DIExpression(), !29)
    #dbg_declare(ptr %header, !30, !DIExpression(), !31)
  %0 = load ptr, ptr %bytes.addr, align 8, !dbg !32
  %arrayidx = getelementptr inbounds i8, ptr %0, i64 0, !dbg !32
  %1 = load i8, ptr %arrayidx, align 1, !dbg !32
  %conv = zext i8 %1 to i32, !dbg !32
  %kind = getelementptr inbounds nuw %struct.header, ptr %header, i32 0, i32 0, !dbg !33
  store i32 %conv, ptr %kind, align 4, !dbg !34
  %kind1 = getelementptr inbounds nuw %struct.header, ptr %header, i32 0, i32 0, !dbg !35
  %2 = load i32, ptr %kind1, align 4, !dbg !35
  %cmp = icmp eq i32 %2, 1, !dbg !37
  br i1 %cmp, label %if.then, label %if.end, !dbg !37

if.then:                                          ; preds = %entry
  %3 = load ptr, ptr %bytes.addr, align 8, !dbg !38
  %arrayidx3 = getelementptr inbounds i8, ptr %3, i64 1, !dbg !38
  %4 = load i8, ptr %arrayidx3, align 1, !dbg !38
  %conv4 = zext i8 %4 to i32, !dbg !38
  %length = getelementptr inbounds nuw %struct.header, ptr %header, i32 0, i32 1, !dbg !39
  store i32 %conv4, ptr %length, align 4, !dbg !40
  br label %if.end, !dbg !41

if.end:                                           ; preds = %if.then, %entry
  %length5 = getelementptr inbounds nuw %struct.header, ptr %header, i32 0, i32 1, !dbg !42
  %5 = load i32, ptr %length5, align 4, !dbg !42
  %checksum = getelementptr inbounds nuw %struct.header, ptr %header, i32 0, i32 2, !dbg !43
  %6 = load i32, ptr %checksum, align 4, !dbg !43
  %xor = xor i32 %5, %6, !dbg !44
  ret i32 %xor, !dbg !45
}

; Function Attrs: noinline nounwind uwtable
define dso_local i32 @reply(i32 noundef %length) #0 !dbg !46 {
entry:
  %length.addr = alloca i32, align 4
  %sized = alloca %struct.header, align 4
  %traced = alloca %struct.header, align 4
  store i32 %length, ptr %length.addr, align 4
    #dbg_declare(ptr %length.addr, !49, !DIExpression(), !50)
    #dbg_declare(ptr %sized, !51, !DIExpression(), !52)
  %kind = getelementptr inbounds nuw %struct.header, ptr %sized, i32 0, i32 0, !dbg !53
  store i32 1, ptr %kind, align 4, !dbg !53
  %length1 = getelementptr inbounds nuw %struct.header, ptr %sized, i32 0, i32 1, !dbg !53
  %0 = load i32, ptr %length.addr, align 4, !dbg !54
  store i32 %0, ptr %length1, align 4, !dbg !53
  %checksum = getelementptr inbounds nuw %struct.header, ptr %sized, i32 0, i32 2, !dbg !53
  store i32 0, ptr %checksum, align 4, !dbg !53
    #dbg_declare(ptr %traced, !55, !DIExpression(), !56)
  %kind2 = getelementptr inbounds nuw %struct.header, ptr %traced, i32 0, i32 0, !dbg !57
  store i32 2, ptr %kind2, align 4, !dbg !57
  %length3 = getelementptr inbounds nuw %struct.header, ptr %traced, i32 0, i32 1, !dbg !57
  %1 = load i32, ptr %length.addr, align 4, !dbg !58
  store i32 %1, ptr %length3, align 4, !dbg !57
  %checksum4 = getelementptr inbounds nuw %struct.header, ptr %traced, i32 0, i32 2, !dbg !57
  store i32 0, ptr %checksum4, align 4, !dbg !57
  call void @trace(ptr noundef %traced), !dbg !59
  %call = call i32 @total(ptr noundef %sized), !dbg !60
  ret i32 %call, !dbg !61
}

; Function Attrs: noinline nounwind uwtable
define internal void @trace(ptr noundef %header) #0 !dbg !62 {
entry:
  %header.addr = alloca ptr, align 8
  store ptr %header, ptr %header.addr, align 8
    #dbg_declare(ptr %header.addr, !65, !DIExpression(), !66)
  %0 = load ptr, ptr %header.addr, align 8, !dbg !67
  call void @remember(ptr noundef %0), !dbg !68
  ret void, !dbg !69
}

; Function Attrs: noinline nounwind uwtable
define internal i32 @total(ptr noundef %header) #0 !dbg !70 {
entry:
  %header.addr = alloca ptr, align 8
  store ptr %header, ptr %header.addr, align 8
    #dbg_declare(ptr %header.addr, !73, !DIExpression(), !74)
  %0 = load ptr, ptr %header.addr, align 8, !dbg !75
  %length = getelementptr inbounds nuw %struct.header, ptr %0, i32 0, i32 1, !dbg !76
  %1 = load i32, ptr %length, align 4, !dbg !76
  %add = add nsw i32 %1, 4, !dbg !77
  ret i32 %add, !dbg !78
}

; Function Attrs: noinline nounwind uwtable
define dso_local i32 @sum(ptr noundef %bytes, i32 noundef %count) #0 !dbg !79 {
entry:
  %bytes.addr = alloca ptr, align 8
  %count.addr = alloca i32, align 4
  %result = alloca i32, align 4
  %i = alloca i32, align 4
  store ptr %bytes, ptr %bytes.addr, align 8
    #dbg_declare(ptr %bytes.addr, !82, !DIExpression(), !83)
  store i32 %count, ptr %count.addr, align 4
    #dbg_declare(ptr %count.addr, !84, !DIExpression(), !85)
    #dbg_declare(ptr %result, !86, !DIExpression(), !87)
  store i32 0, ptr %result, align 4, !dbg !87
    #dbg_declare(ptr %i, !88, !DIExpression(), !90)
  store i32 0, ptr %i, align 4, !dbg !90
  br label %for.cond, !dbg !91

for.cond:                                         ; preds = %for.inc, %entry
  %0 = load i32, ptr %i, align 4, !dbg !92
  %1 = load i32, ptr %count.addr, align 4, !dbg !94
  %cmp = icmp slt i32 %0, %1, !dbg !95
  br i1 %cmp, label %for.body, label %for.end, !dbg !96

for.body:                                         ; preds = %for.cond
  %2 = load ptr, ptr %bytes.addr, align 8, !dbg !97
  %3 = load i32, ptr %i, align 4, !dbg !100
  %idxprom = sext i32 %3 to i64, !dbg !97
  %arrayidx = getelementptr inbounds i8, ptr %2, i64 %idxprom, !dbg !97
  %4 = load i8, ptr %arrayidx, align 1, !dbg !97
  %conv = zext i8 %4 to i32, !dbg !97
  %cmp1 = icmp eq i32 %conv, 0, !dbg !101
  br i1 %cmp1, label %if.then, label %if.end, !dbg !101

if.then:                                          ; preds = %for.body
  br label %for.end, !dbg !102

if.end:                                           ; preds = %for.body
  %5 = load ptr, ptr %bytes.addr, align 8, !dbg !103
  %6 = load i32, ptr %i, align 4, !dbg !104
  %idxprom3 = sext i32 %6 to i64, !dbg !103
  %arrayidx4 = getelementptr inbounds i8, ptr %5, i64 %idxprom3, !dbg !103
  %7 = load i8, ptr %arrayidx4, align 1, !dbg !103
  %conv5 = zext i8 %7 to i32, !dbg !103
  %8 = load i32, ptr %result, align 4, !dbg !105
  %add = add nsw i32 %8, %conv5, !dbg !105
  store i32 %add, ptr %result, align 4, !dbg !105
  br label %for.inc, !dbg !106

for.inc:                                          ; preds = %if.end
  %9 = load i32, ptr %i, align 4, !dbg !107
  %inc = add nsw i32 %9, 1, !dbg !107
  store i32 %inc, ptr %i, align 4, !dbg !107
  br label %for.cond, !dbg !108, !llvm.loop !109

for.end:                                          ; preds = %if.then, %for.cond
  %10 = load i32, ptr %result, align 4, !dbg !112
  ret i32 %10, !dbg !113
}

; Function Attrs: noinline nounwind uwtable
define internal void @remember(ptr noundef %header) #0 !dbg !114 {
entry:
  %header.addr = alloca ptr, align 8
  store ptr %header, ptr %header.addr, align 8
    #dbg_declare(ptr %header.addr, !115, !DIExpression(), !116)
  %0 = load ptr, ptr %header.addr, align 8, !dbg !117
  store ptr %0, ptr @last_seen, align 8, !dbg !118
  ret void, !dbg !119
}

attributes #0 = { noinline nounwind uwtable "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="x86-64" "target-features"="+cmov,+cx8,+fxsr,+mmx,+sse,+sse2,+x87" "tune-cpu"="generic" }

!llvm.dbg.cu = !{!2}
!llvm.module.flags = !{!13, !14, !15, !16, !17, !18, !19}
!llvm.ident = !{!20}

!0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression())
!1 = distinct !DIGlobalVariable(name: "last_seen", scope: !2, file: !3, line: 10, type: !5, isLocal: true, isDefinition: true)
!2 = distinct !DICompileUnit(language: DW_LANG_C11, file: !3, producer: "Debian clang version 22.1.8 (1~deb12u1)", isOptimized: false, runtimeVersion: 0, emissionKind: FullDebug, globals: !4, splitDebugInlining: false, nameTableKind: None)
!3 = !DIFile(filename: "packet.c", directory: ".", checksumkind: CSK_MD5, checksum: "a5eb7045116a957b5005dfe7bf7e9e77")
!4 = !{!0}
!5 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !6, size: 64)
!6 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !7)
!7 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "header", file: !3, line: 4, size: 96, elements: !8)
!8 = !{!9, !11, !12}
!9 = !DIDerivedType(tag: DW_TAG_member, name: "kind", scope: !7, file: !3, line: 5, baseType: !10, size: 32)
!10 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!11 = !DIDerivedType(tag: DW_TAG_member, name: "length", scope: !7, file: !3, line: 6, baseType: !10, size: 32, offset: 32)
!12 = !DIDerivedType(tag: DW_TAG_member, name: "checksum", scope: !7, file: !3, line: 7, baseType: !10, size: 32, offset: 64)
!13 = !{i32 7, !"Dwarf Version", i32 5}
!14 = !{i32 2, !"Debug Info Version", i32 3}
!15 = !{i32 1, !"wchar_size", i32 4}
!16 = !{i32 8, !"PIC Level", i32 2}
!17 = !{i32 7, !"PIE Level", i32 2}
!18 = !{i32 7, !"uwtable", i32 2}
!19 = !{i32 7, !"frame-pointer", i32 2}
!20 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!21 = distinct !DISubprogram(name: "parse", scope: !3, file: !3, line: 19, type: !22, scopeLine: 19, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !2, retainedNodes: !27)
!22 = !DISubroutineType(types: !23)
!23 = !{!10, !24}
!24 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !25, size: 64)
!25 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !26)
!26 = !DIBasicType(name: "unsigned char", size: 8, encoding: DW_ATE_unsigned_char)
!27 = !{}
!28 = !DILocalVariable(name: "bytes", arg: 1, scope: !21, file: !3, line: 19, type: !24)
!29 = !DILocation(line: 19, column: 32, scope: !21)
!30 = !DILocalVariable(name: "header", scope: !21, file: !3, line: 20, type: !7)
!31 = !DILocation(line: 20, column: 19, scope: !21)
!32 = !DILocation(line: 21, column: 19, scope: !21)
!33 = !DILocation(line: 21, column: 12, scope: !21)
!34 = !DILocation(line: 21, column: 17, scope: !21)
!35 = !DILocation(line: 22, column: 16, scope: !36)
!36 = distinct !DILexicalBlock(scope: !21, file: !3, line: 22, column: 9)
!37 = !DILocation(line: 22, column: 21, scope: !36)
!38 = !DILocation(line: 23, column: 25, scope: !36)
!39 = !DILocation(line: 23, column: 16, scope: !36)
!40 = !DILocation(line: 23, column: 23, scope: !36)
!41 = !DILocation(line: 23, column: 9, scope: !36)
!42 = !DILocation(line: 24, column: 19, scope: !21)
!43 = !DILocation(line: 24, column: 35, scope: !21)
!44 = !DILocation(line: 24, column: 26, scope: !21)
!45 = !DILocation(line: 24, column: 5, scope: !21)
!46 = distinct !DISubprogram(name: "reply", scope: !3, file: !3, line: 28, type: !47, scopeLine: 28, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !2, retainedNodes: !27)
!47 = !DISubroutineType(types: !48)
!48 = !{!10, !10}
!49 = !DILocalVariable(name: "length", arg: 1, scope: !46, file: !3, line: 28, type: !10)
!50 = !DILocation(line: 28, column: 15, scope: !46)
!51 = !DILocalVariable(name: "sized", scope: !46, file: !3, line: 29, type: !7)
!52 = !DILocation(line: 29, column: 19, scope: !46)
!53 = !DILocation(line: 29, column: 27, scope: !46)
!54 = !DILocation(line: 29, column: 31, scope: !46)
!55 = !DILocalVariable(name: "traced", scope: !46, file: !3, line: 30, type: !7)
!56 = !DILocation(line: 30, column: 19, scope: !46)
!57 = !DILocation(line: 30, column: 28, scope: !46)
!58 = !DILocation(line: 30, column: 32, scope: !46)
!59 = !DILocation(line: 31, column: 5, scope: !46)
!60 = !DILocation(line: 32, column: 12, scope: !46)
!61 = !DILocation(line: 32, column: 5, scope: !46)
!62 = distinct !DISubprogram(name: "trace", scope: !3, file: !3, line: 14, type: !63, scopeLine: 14, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !2, retainedNodes: !27)
!63 = !DISubroutineType(types: !64)
!64 = !{null, !5}
!65 = !DILocalVariable(name: "header", arg: 1, scope: !62, file: !3, line: 14, type: !5)
!66 = !DILocation(line: 14, column: 40, scope: !62)
!67 = !DILocation(line: 14, column: 59, scope: !62)
!68 = !DILocation(line: 14, column: 50, scope: !62)
!69 = !DILocation(line: 14, column: 68, scope: !62)
!70 = distinct !DISubprogram(name: "total", scope: !3, file: !3, line: 16, type: !71, scopeLine: 16, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !2, retainedNodes: !27)
!71 = !DISubroutineType(types: !72)
!72 = !{!10, !5}
!73 = !DILocalVariable(name: "header", arg: 1, scope: !70, file: !3, line: 16, type: !5)
!74 = !DILocation(line: 16, column: 39, scope: !70)
!75 = !DILocation(line: 16, column: 56, scope: !70)
!76 = !DILocation(line: 16, column: 64, scope: !70)
!77 = !DILocation(line: 16, column: 71, scope: !70)
!78 = !DILocation(line: 16, column: 49, scope: !70)
!79 = distinct !DISubprogram(name: "sum", scope: !3, file: !3, line: 35, type: !80, scopeLine: 35, flags: DIFlagPrototyped, spFlags: DISPFlagDefinition, unit: !2, retainedNodes: !27)
!80 = !DISubroutineType(types: !81)
!81 = !{!10, !24, !10}
!82 = !DILocalVariable(name: "bytes", arg: 1, scope: !79, file: !3, line: 35, type: !24)
!83 = !DILocation(line: 35, column: 30, scope: !79)
!84 = !DILocalVariable(name: "count", arg: 2, scope: !79, file: !3, line: 35, type: !10)
!85 = !DILocation(line: 35, column: 41, scope: !79)
!86 = !DILocalVariable(name: "result", scope: !79, file: !3, line: 36, type: !10)
!87 = !DILocation(line: 36, column: 9, scope: !79)
!88 = !DILocalVariable(name: "i", scope: !89, file: !3, line: 37, type: !10)
!89 = distinct !DILexicalBlock(scope: !79, file: !3, line: 37, column: 5)
!90 = !DILocation(line: 37, column: 14, scope: !89)
!91 = !DILocation(line: 37, column: 10, scope: !89)
!92 = !DILocation(line: 37, column: 21, scope: !93)
!93 = distinct !DILexicalBlock(scope: !89, file: !3, line: 37, column: 5)
!94 = !DILocation(line: 37, column: 25, scope: !93)
!95 = !DILocation(line: 37, column: 23, scope: !93)
!96 = !DILocation(line: 37, column: 5, scope: !89)
!97 = !DILocation(line: 38, column: 13, scope: !98)
!98 = distinct !DILexicalBlock(scope: !99, file: !3, line: 38, column: 13)
!99 = distinct !DILexicalBlock(scope: !93, file: !3, line: 37, column: 37)
!100 = !DILocation(line: 38, column: 19, scope: !98)
!101 = !DILocation(line: 38, column: 22, scope: !98)
!102 = !DILocation(line: 39, column: 13, scope: !98)
!103 = !DILocation(line: 40, column: 19, scope: !99)
!104 = !DILocation(line: 40, column: 25, scope: !99)
!105 = !DILocation(line: 40, column: 16, scope: !99)
!106 = !DILocation(line: 41, column: 5, scope: !99)
!107 = !DILocation(line: 37, column: 33, scope: !93)
!108 = !DILocation(line: 37, column: 5, scope: !93)
!109 = distinct !{!109, !96, !110, !111}
!110 = !DILocation(line: 41, column: 5, scope: !89)
!111 = !{!"llvm.loop.mustprogress"}
!112 = !DILocation(line: 42, column: 12, scope: !79)
!113 = !DILocation(line: 42, column: 5, scope: !79)
!114 = distinct !DISubprogram(name: "remember", scope: !3, file: !3, line: 12, type: !63, scopeLine: 12, flags: DIFlagPrototyped, spFlags: DISPFlagLocalToUnit | DISPFlagDefinition, unit: !2, retainedNodes: !27)
!115 = !DILocalVariable(name: "header", arg: 1, scope: !114, file: !3, line: 12, type: !5)
!116 = !DILocation(line: 12, column: 43, scope: !114)
!117 = !DILocation(line: 12, column: 65, scope: !114)
!118 = !DILocation(line: 12, column: 63, scope: !114)
!119 = !DILocation(line: 12, column: 73, scope: !114)

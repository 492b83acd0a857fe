; Hand-written, valid IR that uses every instruction. Tests space it anew and make slips in it.
target datalayout = "e-m:e-i64:64-i128:128-f80:128-n8:16:32:64-S128"

%pair = type { i32, ptr }
%packed = type <{ i8, i64 }>
%word = type i64

@table = global [2 x %pair] zeroinitializer
@text = constant [3 x i8] c"hi\00"

declare i32 @print(ptr, ...)
declare void @work()
declare i32 @personality(...)

define i32 @integers(i32 %a, i32 %b, i1 %c) {
  %sum = add nuw nsw i32 %a, -1
  %quotient = udiv exact i32 %sum, %b
  %both = or disjoint i32 %quotient, 8
  %wide = zext nneg i32 %both to %word
  %signed = sext i32 %b to i128
  %narrow = trunc nuw i64 %wide to i16
  %less = icmp samesign ult i16 %narrow, 7
  %either = xor i1 %less, true
  %chosen = select i1 %either, i32 %a, i32 %both
  %fixed = freeze i32 %chosen
  ret i32 %fixed
}

define double @floats(float %x, i32 %n) {
  %negative = fneg fast float %x
  %scaled = fmul nnan float %negative, 2.5e+00
  %wide = fpext float %scaled to double
  %count = sitofp i32 %n to double
  %rest = frem double %wide, 0x3FF8000000000000
  %small = fptrunc double %rest to half
  %one = fadd half %small, 0xH3C00
  %whole = fptoui half %one to i8
  %bits = bitcast double %count to i64
  %ordered = fcmp ord double %rest, -1.0
  %result = select nsz i1 %ordered, double %rest, double %count
  ret double %result
}

define <2 x i32> @vectors(<4 x i32> %v, <vscale x 2 x i64> %long, ptr %base) {
  %lane = extractelement <4 x i32> %v, i64 1
  %set = insertelement <4 x i32> %v, i32 %lane, i32 0
  %twice = shl <4 x i32> %set, splat (i32 1)
  %half = shufflevector <4 x i32> %twice, <4 x i32> poison, <2 x i32> <i32 0, i32 poison>
  %mask = icmp sgt <2 x i32> %half, <i32 3, i32 4>
  %picked = select <2 x i1> %mask, <2 x i32> %half, <2 x i32> zeroinitializer
  %pointers = getelementptr i8, ptr %base, <2 x i32> %picked
  %numbers = ptrtoint <2 x ptr> %pointers to <2 x i64>
  %same = bitcast <vscale x 2 x i64> %long to <vscale x 4 x i32>
  %result = trunc <2 x i64> %numbers to <2 x i32>
  ret <2 x i32> %result
}

define %pair @memory(ptr %p, i64 %n) {
  %slot = alloca %pair, align 8
  %many = alloca [4 x i16], i64 %n
  %other = alloca %packed
  store %pair { i32 1, ptr @text }, ptr %slot
  store %packed <{ i8 1, i64 2 }>, ptr %other
  store [4 x i16] [i16 1, i16 2, i16 3, i16 4], ptr %many
  %field = getelementptr inbounds [2 x %pair], ptr @table, i64 0, i64 %n, i32 1
  %far = addrspacecast ptr %field to ptr addrspace(1)
  %loaded = load volatile ptr, ptr addrspace(1) %far, align 8
  store atomic i64 %n, ptr %p release, align 8
  %old = atomicrmw add ptr %p, i64 1 syncscope("singlethread") monotonic
  %swap = cmpxchg weak ptr %p, i64 %old, i64 0 acq_rel acquire
  %seen = extractvalue { i64, i1 } %swap, 0
  %back = inttoptr i64 %seen to ptr
  fence seq_cst
  %next = va_arg ptr %back, i32
  %whole = load %pair, ptr %slot
  %result = insertvalue %pair %whole, ptr %loaded, 1
  ret %pair %result
}

define i32 @branches(i32 %0, ptr %1) {
  switch i32 %0, label %5 [
    i32 1, label %3
    i32 2, label %3
    i32 3, label %8
  ]
3:
  %4 = phi i32 [ 1, %2 ], [ 1, %2 ], [ %6, %5 ]
  indirectbr ptr %1, [label %5, label %8]
5:
  %6 = call i32 (ptr, ...) @print(ptr @text, i32 %0)
  %7 = icmp eq i32 %6, 0
  br i1 %7, label %3, label %8
8:
  %9 = phi i32 [ %4, %3 ], [ %6, %5 ], [ 0, %2 ]
  %10 = musttail call i32 @branches(i32 %9, ptr blockaddress(@branches, %5))
  ret i32 %10
}

define i32 @landing() personality ptr @personality {
entry:
  %got = callbr i32 asm "", "=r,!i"() to label %try [label %done]
try:
  invoke void @work() to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
  resume { ptr, i32 } %caught
done:
  ret i32 %got
}

define void @funclets() personality ptr @personality {
entry:
  invoke void @work() to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup
handler:
  %catch = catchpad within %switch [ptr null, i32 64]
  call void @work() [ "funclet"(token %catch) ]
  catchret from %catch to label %done
cleanup:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind label %last
last:
  %final = cleanuppad within none []
  unreachable
done:
  ret void
}

//! Which words start what.

/// Instructions, grouped by the grammar and effects that they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
    Alloca,
    AtomicRmw,
    Binary,
    Br,
    Call,
    CallBr,
    CatchPad,
    CatchRet,
    CatchSwitch,
    CleanupPad,
    CleanupRet,
    CmpXchg,
    Compare,
    /// Casts that keep an address.
    PointerCast,
    Convert,
    ExtractElement,
    ExtractValue,
    Fence,
    Freeze,
    GetElementPtr,
    IndirectBr,
    InsertElement,
    InsertValue,
    Invoke,
    LandingPad,
    Load,
    Negate,
    Phi,
    Resume,
    Ret,
    Select,
    ShuffleVector,
    Store,
    Switch,
    /// `tail`, `musttail` and `notail`.
    TailCall,
    Unreachable,
    VaArg,
}

#[inline]
pub fn opcode(word: &[u8]) -> Option<Opcode> {
    Some(match word {
        b"load" => Opcode::Load,
        b"store" => Opcode::Store,
        b"call" => Opcode::Call,
        b"br" => Opcode::Br,
        b"getelementptr" => Opcode::GetElementPtr,
        b"alloca" => Opcode::Alloca,
        b"icmp" | b"fcmp" => Opcode::Compare,
        b"add" | b"sub" | b"mul" | b"udiv" | b"sdiv" | b"urem" | b"srem" | b"shl" | b"lshr"
        | b"ashr" | b"and" | b"or" | b"xor" | b"fadd" | b"fsub" | b"fmul" | b"fdiv" | b"frem" => {
            Opcode::Binary
        }
        b"trunc" | b"zext" | b"sext" | b"fptrunc" | b"fpext" | b"fptoui" | b"fptosi"
        | b"uitofp" | b"sitofp" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" => Opcode::Convert,
        b"bitcast" | b"addrspacecast" => Opcode::PointerCast,
        b"phi" => Opcode::Phi,
        b"ret" => Opcode::Ret,
        b"select" => Opcode::Select,
        b"switch" => Opcode::Switch,
        b"invoke" => Opcode::Invoke,
        b"tail" | b"musttail" | b"notail" => Opcode::TailCall,
        b"extractvalue" => Opcode::ExtractValue,
        b"insertvalue" => Opcode::InsertValue,
        b"landingpad" => Opcode::LandingPad,
        b"resume" => Opcode::Resume,
        b"unreachable" => Opcode::Unreachable,
        b"extractelement" => Opcode::ExtractElement,
        b"insertelement" => Opcode::InsertElement,
        b"shufflevector" => Opcode::ShuffleVector,
        b"fneg" => Opcode::Negate,
        b"freeze" => Opcode::Freeze,
        b"fence" => Opcode::Fence,
        b"cmpxchg" => Opcode::CmpXchg,
        b"atomicrmw" => Opcode::AtomicRmw,
        b"va_arg" => Opcode::VaArg,
        b"indirectbr" => Opcode::IndirectBr,
        b"callbr" => Opcode::CallBr,
        b"catchswitch" => Opcode::CatchSwitch,
        b"catchret" => Opcode::CatchRet,
        b"cleanupret" => Opcode::CleanupRet,
        b"catchpad" => Opcode::CatchPad,
        b"cleanuppad" => Opcode::CleanupPad,
        _ => return None,
    })
}

#[inline]
pub fn starts_type(word: &[u8]) -> bool {
    match word {
        [b'i', b'0'..=b'9', ..] => true,
        b"ptr" | b"void" | b"float" | b"double" | b"half" | b"bfloat" | b"fp128" | b"x86_fp80"
        | b"ppc_fp128" => true,
        _ => {
            matches!(word, b"label" | b"metadata" | b"token" | b"x86_mmx" | b"x86_amx" | b"target")
        }
    }
}

#[inline]
pub fn starts_constant(word: &[u8]) -> bool {
    match word {
        b"true" | b"false" | b"null" | b"undef" | b"poison" | b"zeroinitializer" | b"none"
        | b"c" | b"asm" => true,
        b"blockaddress" | b"dso_local_equivalent" | b"no_cfi" | b"splat" | b"ptrauth" => true,
        [b'u' | b's' | b'f', b'0', b'x', ..] => true,
        _ => opcode(word).is_some(),
    }
}

/// Flags between an opcode and its first type.
#[inline]
pub fn is_flag(word: &[u8]) -> bool {
    matches!(
        word,
        b"nsw" | b"nuw" | b"inbounds" | b"nusw" | b"exact" | b"disjoint" | b"nneg" | b"samesign"
    ) || is_fast_math_flag(word)
}

#[inline]
pub fn is_fast_math_flag(word: &[u8]) -> bool {
    matches!(
        word,
        b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn" | b"reassoc"
    )
}

/// Whether the instruction with this opcode may carry this flag.
pub fn takes_flag(opcode: &[u8], flag: &[u8]) -> bool {
    match (opcode, flag) {
        (b"add" | b"sub" | b"mul" | b"shl" | b"trunc", b"nsw" | b"nuw")
        | (b"getelementptr", b"inbounds" | b"nuw" | b"nusw")
        | (b"udiv" | b"sdiv" | b"lshr" | b"ashr", b"exact")
        | (b"or", b"disjoint")
        | (b"zext" | b"uitofp", b"nneg")
        | (b"icmp", b"samesign") => true,
        (b"fadd" | b"fsub" | b"fmul" | b"fdiv" | b"frem" | b"fneg" | b"fcmp", _)
        | (b"fptrunc" | b"fpext" | b"phi" | b"select" | b"call", _) => is_fast_math_flag(flag),
        _ => false,
    }
}

/// Words that start a top-level item.
pub fn starts_item(word: &[u8]) -> bool {
    matches!(
        word,
        b"define" | b"declare" | b"attributes" | b"target" | b"source_filename" | b"module"
    ) || matches!(word, b"uselistorder" | b"uselistorder_bb" | b"deplibs")
}

/// Function attributes that may start a line. Any other word there is taken for a new statement.
pub fn is_function_attribute(word: &[u8]) -> bool {
    const KNOWN: &str = "addrspace align alignstack allockind allocsize alwaysinline argmemonly \
        builtin cold comdat convergent coro_elide_safe coro_only_destroy_when_complete \
        disable_sanitizer_instrumentation fn_ret_thunk_extern gc hot hybrid_patchable \
        inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint jumptable \
        local_unnamed_addr memory minsize mustprogress naked nobuiltin nocallback nocf_check \
        nocreateundeforpoison nodivergencesource noduplicate nofree noimplicitfloat noinline \
        nomerge nonlazybind noprofile norecurse noredzone noreturn nosanitize_bounds \
        nosanitize_coverage nosync nounwind null_pointer_is_valid optdebug optforfuzzing \
        optnone optsize partition personality preallocated prefix presplitcoroutine prologue \
        readnone readonly returns_twice safestack section shadowcallstack skipprofile \
        speculatable speculative_load_hardening ssp sspreq sspstrong strictfp unnamed_addr \
        uwtable vscale_range willreturn writeonly";
    word.starts_with(b"sanitize_") || KNOWN.split(' ').any(|known| known.as_bytes() == word)
}

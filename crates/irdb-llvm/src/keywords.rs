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
    CatchRet,
    CatchSwitch,
    CleanupRet,
    CmpXchg,
    Compare,
    /// Casts that keep an address.
    PointerCast,
    Convert,
    ExtractValue,
    Fence,
    Freeze,
    /// `catchpad` and `cleanuppad`.
    FuncletPad,
    GetElementPtr,
    IndirectBr,
    InsertValue,
    Invoke,
    LandingPad,
    Load,
    Negate,
    Phi,
    Resume,
    Ret,
    Select,
    Store,
    Switch,
    /// `tail`, `musttail` and `notail`.
    TailCall,
    Unreachable,
    VaArg,
    /// Instructions on vector elements, with their number of operands.
    Vector(u8),
}

#[inline]
pub fn opcode(word: &[u8]) -> Option<Opcode> {
    use Opcode::*;
    Some(match word {
        b"load" => Load,
        b"store" => Store,
        b"call" => Call,
        b"br" => Br,
        b"getelementptr" => GetElementPtr,
        b"alloca" => Alloca,
        b"icmp" | b"fcmp" => Compare,
        b"add" | b"sub" | b"mul" | b"udiv" | b"sdiv" | b"urem" | b"srem" | b"shl" | b"lshr"
        | b"ashr" | b"and" | b"or" | b"xor" | b"fadd" | b"fsub" | b"fmul" | b"fdiv" | b"frem" => {
            Binary
        }
        b"trunc" | b"zext" | b"sext" | b"fptrunc" | b"fpext" | b"fptoui" | b"fptosi"
        | b"uitofp" | b"sitofp" | b"ptrtoint" | b"ptrtoaddr" | b"inttoptr" => Convert,
        b"bitcast" | b"addrspacecast" => PointerCast,
        b"phi" => Phi,
        b"ret" => Ret,
        b"select" => Select,
        b"switch" => Switch,
        b"invoke" => Invoke,
        b"tail" | b"musttail" | b"notail" => TailCall,
        b"extractvalue" => ExtractValue,
        b"insertvalue" => InsertValue,
        b"landingpad" => LandingPad,
        b"resume" => Resume,
        b"unreachable" => Unreachable,
        b"extractelement" => Vector(2),
        b"insertelement" | b"shufflevector" => Vector(3),
        b"fneg" => Negate,
        b"freeze" => Freeze,
        b"fence" => Fence,
        b"cmpxchg" => CmpXchg,
        b"atomicrmw" => AtomicRmw,
        b"va_arg" => VaArg,
        b"indirectbr" => IndirectBr,
        b"callbr" => CallBr,
        b"catchswitch" => CatchSwitch,
        b"catchret" => CatchRet,
        b"cleanupret" => CleanupRet,
        b"catchpad" | b"cleanuppad" => FuncletPad,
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
    ) || matches!(
        word,
        b"fast" | b"nnan" | b"ninf" | b"nsz" | b"arcp" | b"contract" | b"afn" | b"reassoc"
    )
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
    const KNOWN: &str = "align alignstack allockind allocsize alwaysinline argmemonly builtin cold comdat convergent gc \
        hot inaccessiblemem_or_argmemonly inaccessiblememonly inlinehint local_unnamed_addr memory minsize \
        mustprogress naked nobuiltin nocallback noduplicate nofree noimplicitfloat noinline nomerge nonlazybind \
        norecurse noredzone noreturn nosync nounwind optnone optsize personality prefix prologue readnone readonly \
        returns_twice section speculatable ssp sspreq sspstrong strictfp unnamed_addr uwtable willreturn writeonly";
    KNOWN.split(' ').any(|known| known.as_bytes() == word)
}

//! What a random function is made of.

use proptest::collection::vec;
use proptest::prelude::{Just, Strategy, any, prop_oneof};
use proptest::sample::select;
use proptest::{option, strategy::BoxedStrategy};

/// The bytes in every object.
pub const SIZE: usize = 16;

#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub text: &'static str,
    /// The bytes that a store of it covers.
    pub size: usize,
}

const fn ty(text: &'static str, size: usize) -> Type {
    Type { text, size }
}

pub const BIT: Type = ty("i1", 1);
pub const BYTE: Type = ty("i8", 1);
pub const WORD: Type = ty("i32", 4);
pub const WHOLE: Type = ty("i128", SIZE);
pub const TYPES: &[Type] = &[
    BIT,
    BYTE,
    WORD,
    WHOLE,
    ty("i16", 2),
    ty("i24", 3),
    ty("i64", 8),
    ty("float", 4),
    ty("double", 8),
    ty("ptr", 8),
    ty("ptr addrspace(\"G\")", 8),
    ty("<4 x i8>", 4),
    ty("<4 x i16>", 8),
    ty("<4 x i24>", 12),
    ty("<2 x float>", 8),
    ty("<2 x ptr>", 16),
    ty("[3 x i16]", 6),
    ty("[2 x i24]", 8),
    ty("{ i8, i32 }", 8),
    ty("{ i32, i64 }", 16),
    ty("{ <2 x i16>, ptr }", 16),
    ty("{ i16, [2 x { i8, i16 }], float }", 16),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Object {
    A,
    B,
    C,
    Heap,
    /// The caller's memory.
    Outside,
}

const SLOTS: &[Object] = &[Object::A, Object::B, Object::C];
const OBJECTS: &[Object] = &[Object::A, Object::B, Object::C, Object::Heap, Object::Outside];

#[derive(Clone, Copy, Debug)]
pub enum Base {
    Direct(Object),
    Select(Object, Object),
    /// The block's phi, which has an object for each predecessor.
    Phi,
    /// The slot whose address another slot has.
    Held,
}

#[derive(Clone, Copy, Debug)]
pub enum Offset {
    Bytes(usize),
    /// Of the second element of `<4 x i24>`.
    Lane,
    /// Of the second member of `{ i32, i64 }`.
    Member,
    /// An index that is a select of two constants.
    Either(usize, usize),
    /// An index that is a widened bit.
    Bit,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub base: Base,
    pub offset: Offset,
}

/// A call that looks harmless, and yet reads and writes through its argument, and keeps it.
#[derive(Clone, Copy, Debug)]
pub enum Impostor {
    NoBuiltinDelete,
    DefinedRetain,
    AliasedRelease,
    MistypedFree,
    /// This one does not keep it: the bundle overrides `memory(none)`, but not `nocapture`.
    UnknownBundle,
}

#[derive(Clone, Debug)]
pub enum Step {
    See {
        ty: Type,
        from: Place,
        is_atomic: bool,
    },
    Store {
        ty: Type,
        to: Place,
        is_atomic: bool,
    },
    Constant {
        ty: Type,
        to: Place,
        number: i64,
    },
    Move {
        ty: Type,
        to: Place,
        from: Place,
    },
    Copy {
        len: usize,
        to: Place,
        from: Place,
    },
    Fill {
        len: usize,
        to: Place,
        byte: Option<i8>,
    },
    Renew(Object),
    Point(Object),
    Lend(Impostor, Object),
    /// Lets other code read all that it has kept.
    Peek,
    MayJumpBack,
    /// Reads a slot, writes it through a select, and may jump back.
    Retry,
    /// Makes an object, and reads it after a possible jump back.
    Temporary,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub steps: Vec<Step>,
    /// Where it may go besides the next block.
    pub jump: Option<usize>,
    /// What its phi picks from.
    pub arms: [Object; 2],
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Little,
    Big,
    /// A triple, from which LLVM would take the layout.
    LittleTriple,
    BigTriple,
}

#[derive(Clone, Copy, Debug)]
pub enum Allocator {
    Malloc,
    Calloc,
    Aligned,
    /// `aligned_alloc` with an alignment that it refuses.
    Misaligned,
    /// Both of these keep the address.
    NoBuiltin,
    Alias,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub blocks: Vec<Block>,
    pub layout: Layout,
    pub allocator: Allocator,
    /// The block that starts with `setjmp`.
    pub setjmp: Option<usize>,
    /// Whether the objects' names need quotes, so that new values are not named after them.
    pub has_odd_names: bool,
}

fn places() -> BoxedStrategy<Place> {
    let base = prop_oneof![
        10 => select(OBJECTS).prop_map(Base::Direct),
        2 => (select(SLOTS), select(OBJECTS)).prop_map(|(a, b)| Base::Select(a, b)),
        1 => (select(OBJECTS), select(SLOTS)).prop_map(|(a, b)| Base::Select(a, b)),
        1 => Just(Base::Phi),
        2 => Just(Base::Held),
    ];
    let offset = prop_oneof![
        8 => (0..4usize).prop_map(|word| Offset::Bytes(word * 4)),
        8 => (0..SIZE).prop_map(Offset::Bytes),
        1 => Just(Offset::Lane),
        1 => Just(Offset::Member),
        1 => (0..SIZE, 0..SIZE).prop_map(|(a, b)| Offset::Either(a, b)),
        1 => Just(Offset::Bit),
    ];
    (base, offset).prop_map(|(base, offset)| Place { base, offset }).boxed()
}

fn steps() -> impl Strategy<Value = Step> {
    use Impostor::{AliasedRelease, DefinedRetain, MistypedFree, NoBuiltinDelete, UnknownBundle};
    let impostor =
        select(&[NoBuiltinDelete, DefinedRetain, AliasedRelease, MistypedFree, UnknownBundle][..]);
    let access = || (select(TYPES), places(), proptest::bool::weighted(0.2));
    let number = prop_oneof![-1..2i64, any::<i64>()];
    let byte = option::of(prop_oneof![-1..2i8, any::<i8>()]);
    prop_oneof![
        10 => access().prop_map(|(ty, from, is_atomic)| Step::See { ty, from, is_atomic }),
        10 => access().prop_map(|(ty, to, is_atomic)| Step::Store { ty, to, is_atomic }),
        6 => (select(TYPES), places(), number)
            .prop_map(|(ty, to, number)| Step::Constant { ty, to, number }),
        4 => (select(TYPES), places(), places()).prop_map(|(ty, to, from)| Step::Move { ty, to, from }),
        8 => (0..=SIZE, places(), places()).prop_map(|(len, to, from)| Step::Copy { len, to, from }),
        4 => (0..=SIZE, places(), byte).prop_map(|(len, to, byte)| Step::Fill { len, to, byte }),
        2 => select(SLOTS).prop_map(Step::Renew),
        2 => select(SLOTS).prop_map(Step::Point),
        1 => (impostor, select(OBJECTS)).prop_map(|(how, object)| Step::Lend(how, object)),
        3 => Just(Step::Peek),
        3 => Just(Step::MayJumpBack),
        2 => Just(Step::Retry),
        1 => Just(Step::Temporary),
    ]
}

pub fn programs() -> impl Strategy<Value = Program> {
    let block = (vec(steps(), 0..8), option::of(0..60usize), [select(OBJECTS), select(OBJECTS)])
        .prop_map(|(steps, jump, arms)| Block { steps, jump, arms });
    let layout = prop_oneof![
        4 => Just(Layout::Little),
        4 => Just(Layout::Big),
        1 => select(&[Layout::LittleTriple, Layout::BigTriple][..]),
    ];
    let allocator = {
        use Allocator::{Alias, Aligned, Calloc, Malloc, Misaligned, NoBuiltin};
        select(&[Malloc, Malloc, Calloc, Calloc, Aligned, Misaligned, NoBuiltin, Alias][..])
    };
    let setjmp = option::weighted(0.25, 0..3usize);
    (vec(block, 1..6), layout, allocator, setjmp, any::<bool>()).prop_map(
        |(blocks, layout, allocator, setjmp, has_odd_names)| Program {
            blocks,
            layout,
            allocator,
            setjmp,
            has_odd_names,
        },
    )
}

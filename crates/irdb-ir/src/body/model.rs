//! What a function is taken to do, going by its name. The built-in models are in `irdb-models`.

use crate::{Contents, Region, Type};

/// What one function does. It is built up from [`Model::UNKNOWN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Model {
    pub trust: Trust,
    /// Never empty. The last entry also stands for any further arguments.
    pub arguments: &'static [ArgumentUse],
    /// The argument that it frees, whatever `arguments` says of that one.
    pub frees: Option<u8>,
    pub result: LibraryResult,
    /// Set if it may allocate, even if only for itself. `result` says who must free the memory.
    pub allocator: Option<Allocator>,
    pub callback: Option<Callback>,
    pub control: Control,
}

/// How far a model is trusted, and so who may read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// For costs and the call graph. A wrong model makes a wrong row in a ranking.
    Guessed,
    /// For findings too. A program can replace such a function, so its own definition wins.
    Likely,
    /// The user's word, or a standard's about a template. It is read as a likely model is, and wins
    /// over a definition.
    Stated,
    /// For rewrites and escapes too: a call with these parameters is lowered to the operation.
    Certain { operation: Operation, params: &'static [Parameter] },
}

/// What a compiler may take a call for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// It returns the memory that [`Model::allocator`] describes.
    Allocate,
    Free,
    Retain,
    Release,
    /// Tells the collector that its first argument now refers to the others, of any number.
    WriteBarrier,
    CompareBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Integer,
    Pointer,
}

impl Parameter {
    pub fn accepts(self, ty: &Type) -> bool {
        match self {
            Parameter::Integer => matches!(ty, Type::Int(_)),
            Parameter::Pointer => ty.is_pointer(),
        }
    }
}

/// What a function does with what one argument points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgumentUse {
    /// All that the call's attributes allow. No other use keeps the pointer.
    Unknown,
    /// It keeps the pointer or the descriptor, and may release it.
    Keeps,
    /// It may read it, or the argument is a number. The pointer may be null.
    Looks,
    /// The argument follows a format, which may print a string or only an address.
    Prints,
    /// It needs a valid object, such as a stream.
    Needs,
    /// It reads a string, and so at least one byte.
    ReadsText,
    /// It may copy it elsewhere, with any pointers in it.
    Copies,
    /// It may write it. The pointer may be null.
    Writes,
    WritesText,
    /// It reads a string, and writes behind it.
    Extends,
    /// It writes it only if it succeeds, as `stat` does.
    Fills,
    /// If it succeeds, it leaves a heap object there that the caller must free.
    Receives,
    /// The same, with the two descriptors of a pipe.
    ReceivesDescriptors,
    /// As `getline`: it allocates or reallocates the buffer that the argument points to.
    Grows,
    /// As `va_start`.
    StartsFurtherArguments,
    /// It writes a `std::string`, whose old characters stay where they are.
    SetsString,
    /// It destroys a `std::string`, or may move its characters.
    ChangesString,
    /// It adds to a `std::vector`, which may move the elements.
    GrowsVector,
    /// It makes room in a `std::vector`, so that the elements stay where they are as it grows.
    ReservesVector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LibraryResult {
    /// Nothing, a number, or a pointer that the caller need not free.
    Plain,
    Constant(i8),
    /// Null, or a heap object that the caller must free.
    Fresh,
    /// The same, but never null.
    FreshOrThrows,
    /// Null, or a `FILE` or `DIR` that the caller must close.
    Stream,
    /// -1, or a descriptor that the caller must close.
    Descriptor,
    /// The first argument.
    First,
    /// Null, or a pointer into the first argument.
    WithinFirst,
    /// As `realpath`: fresh if this argument is null, and else null or that argument.
    BufferOrFresh(u8),
    /// The characters of the `std::string` that is the first argument, or a view of them.
    Characters,
    /// The address of `errno`.
    ErrorNumber,
    /// A number that is the same as long as what the arguments point to is.
    Repeatable,
    /// A count, or -1 if it fails.
    NegativeOnFailure,
    /// 0, or -1 if it fails.
    ZeroOrMinusOne,
    /// 0, or any other number if it fails.
    ZeroOnSuccess,
    /// As `realloc`: null, or a heap object that takes the place of the first argument.
    Reallocated,
    /// It is `memcpy`, which returns its first argument.
    Copy,
    /// It is `memset`, which does too.
    Fill,
}

/// The memory that a function allocates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocator {
    pub region: Region,
    pub contents: Contents,
    /// The arguments whose product is the size. Without a first, the size is not known.
    pub size: [Option<u8>; 2],
    /// The argument that gives the alignment.
    pub alignment: Option<usize>,
    /// Whether the size must be a multiple of the alignment.
    pub needs_aligned_size: bool,
}

impl Allocator {
    /// Some amount of the heap.
    pub const ANY: Allocator = Allocator {
        region: Region::Heap,
        contents: Contents::Unknown,
        size: [None, None],
        alignment: None,
        needs_aligned_size: false,
    };

    /// As many bytes as the nth argument says.
    pub const fn sized(nth: u8) -> Allocator {
        Allocator { size: [Some(nth), None], ..Allocator::ANY }
    }

    /// As many bytes as the product of two arguments.
    pub const fn array(count: u8, size: u8) -> Allocator {
        Allocator { size: [Some(count), Some(size)], ..Allocator::ANY }
    }

    pub const fn holding(self, contents: Contents) -> Allocator {
        Allocator { contents, ..self }
    }
}

/// The program's own code that a function calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callback {
    /// The function that an argument points to.
    Function { argument: u8 },
    /// The method at this offset in the vtable that an argument points to. Without an argument,
    /// the vtable is passed in memory.
    Method { argument: Option<u8>, offset: i32, name: &'static str },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Ordinary,
    /// It ends the program, or its thread, with the status that it is given first.
    Exits,
    /// As `setjmp`. This only makes rewrites more careful, so they heed it whatever the trust.
    ReturnsTwice,
}

impl Model {
    /// It says no more than having no model does.
    pub const UNKNOWN: Model = Model {
        trust: Trust::Guessed,
        arguments: &[ArgumentUse::Unknown],
        frees: None,
        result: LibraryResult::Plain,
        allocator: None,
        callback: None,
        control: Control::Ordinary,
    };

    pub const fn likely(arguments: &'static [ArgumentUse], result: LibraryResult) -> Model {
        Model { trust: Trust::Likely, arguments, result, ..Model::UNKNOWN }
    }

    pub const fn certain(self, operation: Operation, params: &'static [Parameter]) -> Model {
        Model { trust: Trust::Certain { operation, params }, ..self }
    }

    pub const fn allocating(self, allocator: Allocator) -> Model {
        Model { allocator: Some(allocator), ..self }
    }

    pub const fn freeing(self, argument: u8) -> Model {
        Model { frees: Some(argument), ..self }
    }

    pub const fn calling(self, argument: u8) -> Model {
        Model { callback: Some(Callback::Function { argument }), ..self }
    }

    pub fn argument(&self, nth: usize) -> ArgumentUse {
        self.arguments[nth.min(self.arguments.len() - 1)]
    }
}

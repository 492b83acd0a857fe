//! The interpreter's types and values, and how it reads them.

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Int(u32),
    Float(u32),
    /// In the given address space.
    Pointer(u32),
    Vector(Vec<Type>),
    Array(Vec<Type>),
    Struct(Vec<Type>),
}

impl Type {
    pub fn members(&self) -> &[Type] {
        match self {
            Type::Vector(members) | Type::Array(members) | Type::Struct(members) => members,
            _ => &[],
        }
    }

    pub fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) | Type::Float(bits) => *bits,
            Type::Pointer(_) => 64,
            _ => self.members().iter().map(Type::bits).sum(),
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Type::Array(members) | Type::Struct(members) => {
                members.iter().map(Type::align).max().unwrap()
            }
            _ => (self.bits().div_ceil(8) as usize).next_power_of_two(),
        }
    }

    /// The offset and bits of each scalar, and the bytes that a store covers.
    pub fn layout(&self) -> (Vec<(usize, u32)>, usize) {
        if self.members().is_empty() {
            return (vec![(0, self.bits())], self.bits().div_ceil(8) as usize);
        }
        // A vector's elements are packed, whatever their own alignment.
        if let Type::Vector(lanes) = self {
            let bits = lanes[0].bits();
            let offsets = (0..lanes.len()).map(|nth| (nth * bits as usize / 8, bits));
            return (offsets.collect(), self.bits() as usize / 8);
        }
        let (mut scalars, mut end) = (Vec::new(), 0usize);
        for member in self.members() {
            let (start, (inner, size)) = (end.next_multiple_of(member.align()), member.layout());
            scalars.extend(inner.into_iter().map(|(offset, bits)| (start + offset, bits)));
            end = start + size.next_multiple_of(member.align());
        }
        (scalars, end.next_multiple_of(self.align()))
    }

    /// Where the nth member's scalars lie in a value.
    pub fn scalars_of(&self, nth: usize) -> std::ops::Range<usize> {
        let count = |ty: &Type| ty.layout().0.len();
        let start = self.members()[..nth].iter().map(count).sum();
        start..start + count(&self.members()[nth])
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    bits: u128,
    undefined: u128,
}

impl Scalar {
    pub const UNDEFINED: Scalar = Scalar { bits: 0, undefined: u128::MAX };
    pub const UNDEFINED_BYTE: Scalar = Scalar { bits: 0, undefined: 0xFF };

    pub fn new(bits: u128) -> Self {
        Scalar { bits, undefined: 0 }
    }

    pub fn map(self, change: impl Fn(u128) -> u128) -> Self {
        Scalar { bits: change(self.bits), undefined: change(self.undefined) }
    }

    pub fn low(self, bits: u32) -> Self {
        self.map(|all| all & (u128::MAX >> (128 - bits)))
    }

    pub fn or(self, other: Self) -> Self {
        Scalar { bits: self.bits | other.bits, undefined: self.undefined | other.undefined }
    }

    pub fn number(self) -> usize {
        assert_eq!(self.undefined, 0, "an address or a condition is undefined");
        self.bits as usize
    }

    /// Adds to an address. One that is undefined stays so.
    pub fn plus(self, number: usize) -> Self {
        Scalar { bits: self.bits + number as u128, ..self }
    }

    pub fn flipped(self) -> Self {
        Scalar { bits: self.bits ^ 1, ..self }
    }

    /// Whether every bit that `original` defines is the same here.
    pub fn refines(self, original: Self) -> bool {
        ((self.bits ^ original.bits) | self.undefined) & !original.undefined == 0
    }
}

pub type Value = Vec<Scalar>;

pub struct Words<'a> {
    pub rest: std::iter::Peekable<std::str::SplitWhitespace<'a>>,
    /// What `addrspace("G")` stands for.
    pub globals_space: u32,
}

impl<'a> Words<'a> {
    pub fn next(&mut self) -> &'a str {
        self.rest.next().unwrap()
    }

    pub fn eat(&mut self, word: &str) -> bool {
        self.rest.next_if_eq(&word).is_some()
    }

    pub fn ty(&mut self) -> Type {
        match self.next() {
            "ptr" if self.eat("addrspace") => {
                let [_, space, _] = [self.next(), self.next(), self.next()];
                Type::Pointer(space.parse().unwrap_or(self.globals_space))
            }
            "ptr" => Type::Pointer(0),
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            "{" => {
                let mut members = Vec::new();
                while !self.eat("}") {
                    members.push(self.ty());
                }
                Type::Struct(members)
            }
            open @ ("<" | "[") => {
                let count = self.next().parse().unwrap();
                assert!(self.eat("x"));
                let elements = vec![self.ty(); count];
                self.next();
                if open == "<" { Type::Vector(elements) } else { Type::Array(elements) }
            }
            integer => Type::Int(integer[1..].parse().unwrap()),
        }
    }
}

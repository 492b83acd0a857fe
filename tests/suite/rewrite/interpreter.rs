//! Runs the part of LLVM IR that the generator and the passes write, tracking which bits are undefined.
//!
//! It shares no code with irdb. It panics on poison, on a type mismatch and on what it does not know.

use std::collections::HashMap;

#[derive(Clone, Debug, PartialEq)]
enum Type {
    Int(u32),
    Float(u32),
    Pointer,
    Vector(Vec<Type>),
    Array(Vec<Type>),
    Struct(Vec<Type>),
}

impl Type {
    fn members(&self) -> &[Type] {
        match self {
            Type::Vector(members) | Type::Array(members) | Type::Struct(members) => members,
            _ => &[],
        }
    }

    fn bits(&self) -> u32 {
        match self {
            Type::Int(bits) | Type::Float(bits) => *bits,
            Type::Pointer => 64,
            _ => self.members().iter().map(Type::bits).sum(),
        }
    }

    fn align(&self) -> usize {
        match self {
            Type::Array(members) | Type::Struct(members) => {
                members.iter().map(Type::align).max().unwrap()
            }
            _ => (self.bits().div_ceil(8) as usize).next_power_of_two(),
        }
    }

    /// The offset and bits of each scalar, and the bytes that a store covers.
    fn layout(&self) -> (Vec<(usize, u32)>, usize) {
        if self.members().is_empty() {
            return (vec![(0, self.bits())], self.bits().div_ceil(8) as usize);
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
    fn scalars_of(&self, nth: usize) -> std::ops::Range<usize> {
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
    const UNDEFINED: Scalar = Scalar { bits: 0, undefined: u128::MAX };

    fn new(bits: u128) -> Self {
        Scalar { bits, undefined: 0 }
    }

    fn map(self, change: impl Fn(u128) -> u128) -> Self {
        Scalar { bits: change(self.bits), undefined: change(self.undefined) }
    }

    fn low(self, bits: u32) -> Self {
        self.map(|all| all & (u128::MAX >> (128 - bits)))
    }

    fn or(self, other: Self) -> Self {
        Scalar { bits: self.bits | other.bits, undefined: self.undefined | other.undefined }
    }

    fn number(self) -> usize {
        assert_eq!(self.undefined, 0, "an address or a condition is undefined");
        self.bits as usize
    }

    /// Whether every bit that `original` defines is the same here.
    pub fn refines(self, original: Self) -> bool {
        ((self.bits ^ original.bits) | self.undefined) & !original.undefined == 0
    }
}

type Value = Vec<Scalar>;

struct Words<'a>(std::iter::Peekable<std::str::SplitWhitespace<'a>>);

impl<'a> Words<'a> {
    fn next(&mut self) -> &'a str {
        self.0.next().unwrap()
    }

    fn eat(&mut self, word: &str) -> bool {
        self.0.next_if_eq(&word).is_some()
    }

    fn ty(&mut self) -> Type {
        match self.next() {
            "ptr" => Type::Pointer,
            "float" => Type::Float(32),
            "double" => Type::Float(64),
            "{" => {
                Type::Struct(std::iter::from_fn(|| (!self.eat("}")).then(|| self.ty())).collect())
            }
            open @ ("<" | "[") => {
                let (count, _, element, _) =
                    (self.next().parse().unwrap(), self.next(), self.ty(), self.next());
                (if open == "<" { Type::Vector } else { Type::Array })(vec![element; count])
            }
            integer => Type::Int(integer[1..].parse().unwrap()),
        }
    }
}

struct Machine<'a> {
    big_endian: bool,
    random: u64,
    memory: Vec<Scalar>,
    values: HashMap<&'a str, (Type, Value)>,
    seen: Vec<Scalar>,
}

/// What `@f(ptr %outside)` passes to the `@see` functions within `blocks` blocks, then the bytes at `%outside`.
pub fn run(text: &str, outside: usize, blocks: usize, seed: u64) -> Vec<Scalar> {
    let spaced = "[]<>{}()"
        .chars()
        .fold(text.replace(',', " "), |text, mark| text.replace(mark, &format!(" {mark} ")));
    let lines: Vec<_> =
        spaced.lines().map(str::trim).skip_while(|line| !line.starts_with("define")).collect();
    let mut machine = Machine {
        big_endian: text.contains("datalayout = \"E"),
        random: seed,
        memory: (0..outside).map(|nth| Scalar::new(nth as u128 * 37 + 11).low(8)).collect(),
        values: HashMap::from([("%outside", (Type::Pointer, vec![Scalar::new(0)]))]),
        seen: Vec::new(),
    };
    let (mut from, mut block) = ("", Some("%b0"));
    let mut entered = 0;
    while let Some(label) = block {
        entered += usize::from(!label.contains("sroa"));
        if entered > blocks {
            break;
        }
        let start =
            lines.iter().position(|line| line.strip_suffix(':') == Some(&label[1..])).unwrap();
        block = machine.block(&lines[start + 1..], from);
        from = label;
    }
    [&machine.seen, &machine.memory[..outside]].concat()
}

impl<'a> Machine<'a> {
    fn block(&mut self, lines: &[&'a str], from: &str) -> Option<&'a str> {
        // Phis all read before any of them writes.
        let mut phis = Vec::new();
        for line in lines {
            let mut words = Words(line.split_whitespace().peekable());
            let result = line.starts_with('%').then(|| (words.next(), words.next()).0);
            if words.eat("phi") {
                let ty = words.ty();
                let inputs: Vec<_> = words.0.collect();
                let input = inputs.chunks(4).find(|input| input[2] == from).unwrap()[1];
                phis.push((result.unwrap(), (ty.clone(), self.value(&ty, input))));
                continue;
            }
            self.values.extend(phis.drain(..));
            match words.next() {
                "ret" => return None,
                "br" => {
                    let first = words.0.peek() == Some(&"label") || self.number(&mut words) == 1;
                    return words.0.nth(if first { 1 } else { 3 });
                }
                opcode => {
                    let value = self.instruction(opcode, &mut words);
                    self.values.extend(result.zip(value));
                }
            }
        }
        panic!("a block has no end")
    }

    fn instruction(&mut self, opcode: &str, words: &mut Words<'a>) -> Option<(Type, Value)> {
        match opcode {
            "call" => return self.call(words),
            "alloca" => return Some(self.allocate(words.ty().layout().1, Scalar::UNDEFINED)),
            "load" => {
                let (ty, address) = (words.ty(), self.number(words));
                return Some((ty.clone(), self.decode(&ty, &self.memory[address..])));
            }
            "getelementptr" => {
                words.eat("inbounds");
                assert_eq!(words.ty(), Type::Int(8));
                let (base, offset) = (self.typed(words).1[0], self.number(words));
                return Some((
                    Type::Pointer,
                    vec![Scalar { bits: base.bits + offset as u128, ..base }],
                ));
            }
            "icmp" => assert!(words.eat("eq")),
            _ => {}
        }
        let (ty, mut value) = self.typed(words);
        Some(match opcode {
            "store" => {
                let (address, bytes) = (self.number(words), self.encode(&ty, &value));
                self.memory[address..][..bytes.len()].copy_from_slice(&bytes);
                return None;
            }
            "select" => {
                let (first, second) = (self.typed(words), self.typed(words));
                if value[0].number() == 1 { first } else { second }
            }
            "icmp" | "or" | "shl" | "lshr" => {
                let (left, right) = (value[0], self.value(&ty, words.next())[0]);
                let result = match opcode {
                    "icmp" => {
                        return Some((
                            Type::Int(1),
                            vec![Scalar::new((left.number() == right.number()).into())],
                        ));
                    }
                    "or" => left.or(right),
                    _ if right.number() >= ty.bits() as usize => panic!("a shift gives poison"),
                    "shl" => left.map(|bits| bits << right.number()),
                    _ => left.map(|bits| bits >> right.number()),
                };
                (ty.clone(), vec![result.low(ty.bits())])
            }
            "zext" | "trunc" | "bitcast" | "ptrtoint" | "inttoptr" => {
                let (_, to) = (words.next(), words.ty());
                if matches!(opcode, "zext" | "trunc") {
                    assert!(
                        matches!((&ty, &to), (Type::Int(old), Type::Int(new)) if (old < new) == (opcode == "zext"))
                    );
                    return Some((to.clone(), vec![value[0].low(to.bits())]));
                }
                assert_eq!(ty.bits(), to.bits());
                (to.clone(), self.decode(&to, &self.encode(&ty, &value)))
            }
            "extractvalue" | "extractelement" => {
                let nth = words.0.by_ref().last().unwrap().parse::<usize>().unwrap();
                (ty.members()[nth].clone(), value[ty.scalars_of(nth)].to_vec())
            }
            "insertvalue" | "insertelement" => {
                let (member, nth) =
                    (self.typed(words), words.0.by_ref().last().unwrap().parse::<usize>().unwrap());
                assert_eq!(member.0, ty.members()[nth]);
                value[ty.scalars_of(nth)].copy_from_slice(&member.1);
                (ty, value)
            }
            _ => panic!("unknown instruction {opcode}"),
        })
    }

    fn call(&mut self, words: &mut Words<'a>) -> Option<(Type, Value)> {
        let result = (!words.eat("void")).then(|| words.ty());
        let callee = (words.next(), words.next()).0;
        let arguments: Vec<_> =
            std::iter::from_fn(|| (!words.eat(")")).then(|| self.typed(words).1)).collect();
        let number = |nth: usize| arguments[nth][0].number();
        match callee.trim_start_matches("@llvm.").split('.').next().unwrap() {
            "memcpy" | "memmove" => {
                self.memory.copy_within(number(1)..number(1) + number(2), number(0))
            }
            "memset" => self.memory[number(0)..][..number(2)].fill(arguments[1][0]),
            "lifetime" => self.memory[number(1)..][..number(0)].fill(Scalar::UNDEFINED),
            "@malloc" => return Some(self.allocate(number(0), Scalar::UNDEFINED)),
            "@calloc" => return Some(self.allocate(number(0) * number(1), Scalar::new(0))),
            "@see" => self.seen.extend(&arguments[0]),
            "@any" => {
                let ty = result.unwrap();
                let value =
                    ty.layout().0.iter().map(|&(_, bits)| self.random().low(bits)).collect();
                return Some((ty, value));
            }
            _ => panic!("unknown callee {callee}"),
        }
        None
    }

    fn random(&mut self) -> Scalar {
        self.random =
            self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        Scalar::new(u128::from(self.random).pow(2).rotate_right(40))
    }

    fn allocate(&mut self, size: usize, byte: Scalar) -> (Type, Value) {
        let start = self.memory.len();
        self.memory.resize(start + size, byte);
        (Type::Pointer, vec![Scalar::new(start as u128)])
    }

    fn value(&self, ty: &Type, word: &str) -> Value {
        let scalar = match word {
            _ if word.starts_with('%') => {
                assert_eq!(self.values[word].0, *ty, "the type of {word}");
                return self.values[word].1.clone();
            }
            "undef" | "poison" => Scalar::UNDEFINED,
            "zeroinitializer" | "null" | "false" => Scalar::new(0),
            "true" => Scalar::new(1),
            _ => {
                assert!(matches!(ty, Type::Int(_)), "{word} is no {ty:?}");
                Scalar::new(word.parse::<i128>().unwrap() as u128)
            }
        };
        ty.layout().0.iter().map(|&(_, bits)| scalar.low(bits)).collect()
    }

    fn typed(&self, words: &mut Words<'a>) -> (Type, Value) {
        let ty = words.ty();
        (ty.clone(), self.value(&ty, words.next()))
    }

    fn number(&self, words: &mut Words<'a>) -> usize {
        self.typed(words).1[0].number()
    }

    /// Each byte of a scalar: its place in memory, and its shift in the value.
    fn places(&self, offset: usize, bits: u32) -> impl Iterator<Item = (usize, usize)> {
        let len = bits.div_ceil(8) as usize;
        (0..len)
            .map(move |nth| (offset + nth, 8 * if self.big_endian { len - 1 - nth } else { nth }))
    }

    fn encode(&self, ty: &Type, value: &[Scalar]) -> Vec<Scalar> {
        let (scalars, size) = ty.layout();
        let mut bytes = vec![Scalar::UNDEFINED; size];
        for ((offset, bits), scalar) in scalars.into_iter().zip(value) {
            // LLVM does not say what a store of `i1` puts in the rest of its byte.
            let scalar = scalar.or(Scalar::UNDEFINED.map(|all| all.unbounded_shl(bits)));
            self.places(offset, bits)
                .for_each(|(place, shift)| bytes[place] = scalar.map(|all| all >> shift).low(8));
        }
        bytes
    }

    fn decode(&self, ty: &Type, bytes: &[Scalar]) -> Value {
        let scalar = |(offset, bits)| {
            let placed = self
                .places(offset, bits)
                .map(|(place, shift)| bytes[place].low(8).map(|byte| byte << shift));
            placed.fold(Scalar::new(0), Scalar::or).low(bits)
        };
        ty.layout().0.into_iter().map(scalar).collect()
    }
}

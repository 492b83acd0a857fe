//! Runs the part of LLVM IR that the generator and the passes write, tracking which bits are undefined.
//!
//! It shares no code with irdb. It panics on an undefined address or condition, on a type mismatch
//! and on what it does not know. A jump back to `setjmp` restores SSA values, and leaves memory.

use std::collections::HashMap;

use super::types::{Scalar, Type, Value, Words};

const POINTER: Type = Type::Pointer(0);
/// The caller's memory lies here, so that no object is at null.
const OUTSIDE: usize = 1;
const MAX_JUMPS_BACK: usize = 2;

type Values<'a> = HashMap<&'a str, (Type, Value)>;

/// What `setjmp` saves.
#[derive(Clone)]
struct Landing<'a> {
    line: usize,
    block: &'a str,
    values: Values<'a>,
}

struct Machine<'a> {
    big_endian: bool,
    globals_space: u32,
    /// The bytes in each object that other code may look at.
    object_size: usize,
    random: u64,
    memory: Vec<Scalar>,
    lines: Vec<&'a str>,
    /// The line to run next, and the label of its block.
    line: usize,
    block: &'a str,
    values: Values<'a>,
    /// The addresses that other code has kept.
    kept: Vec<usize>,
    landing: Option<Landing<'a>>,
    jumps_back: usize,
    seen: Vec<Scalar>,
}

/// What other code sees while `@f(ptr %outside)` runs through at most `blocks` of its original
/// blocks, then the bytes at `%outside`.
pub fn run(text: &str, object_size: usize, blocks: usize, seed: u64) -> Vec<Scalar> {
    let mut spaced = text[text.find("define void @f").unwrap()..].replace(',', " ");
    for mark in "[]<>{}()".chars() {
        spaced = spaced.replace(mark, &format!(" {mark} "));
    }
    let outside = (POINTER, vec![Scalar::new(OUTSIDE as u128)]);
    let mut machine = Machine {
        big_endian: text.contains("datalayout = \"E") || text.contains("powerpc64"),
        globals_space: text.contains("-G1").into(),
        object_size,
        random: seed,
        memory: (0..=object_size).map(|nth| Scalar::new(nth as u128 * 37 + 11).low(8)).collect(),
        lines: spaced.lines().map(str::trim).collect(),
        line: 0,
        block: "",
        values: HashMap::from([("%outside", outside)]),
        kept: Vec::new(),
        landing: None,
        jumps_back: 0,
        seen: Vec::new(),
    };
    let (mut next, mut entered) = (Some("%b0"), 0);
    while let Some(label) = next {
        entered += usize::from(!label.contains("sroa"));
        if entered > blocks {
            break;
        }
        machine.enter(label);
        next = machine.run_block();
    }
    [&machine.seen, &machine.memory[OUTSIDE..][..object_size]].concat()
}

impl<'a> Machine<'a> {
    /// The name of the next line's result, and the words from its opcode on.
    fn read_line(&self) -> (Option<&'a str>, Words<'a>) {
        let line = self.lines[self.line];
        let rest = line.split_whitespace().peekable();
        let mut words = Words { rest, globals_space: self.globals_space };
        if !line.starts_with('%') {
            return (None, words);
        }
        let name = words.next();
        assert!(words.eat("="));
        (Some(name), words)
    }

    /// Goes to a block and runs its phis, which all read before any of them writes.
    fn enter(&mut self, label: &'a str) {
        let is_label = |line: &&str| line.strip_suffix(':') == Some(&label[1..]);
        self.line = self.lines.iter().position(is_label).unwrap() + 1;
        let mut phis = Vec::new();
        while let (Some(name), mut words) = self.read_line()
            && words.eat("phi")
        {
            let ty = words.ty();
            let inputs: Vec<_> = words.rest.collect();
            let input = inputs.chunks(4).find(|input| input[2] == self.block).unwrap()[1];
            phis.push((name, (ty.clone(), self.value(&ty, input))));
            self.line += 1;
        }
        self.values.extend(phis);
        self.block = label;
    }

    /// Returns the next block.
    fn run_block(&mut self) -> Option<&'a str> {
        loop {
            let (result, mut words) = self.read_line();
            self.line += 1;
            match words.next() {
                "ret" => return None,
                "br" => {
                    let first = words.rest.peek() == Some(&"label") || self.number(&mut words) == 1;
                    return words.rest.nth(if first { 1 } else { 3 });
                }
                opcode => {
                    let value = self.instruction(opcode, &mut words);
                    self.values.extend(result.zip(value));
                }
            }
        }
    }

    fn element_pointer(&self, words: &mut Words<'a>) -> Scalar {
        words.eat("inbounds");
        let (ty, base) = (words.ty(), self.typed(words).1[0]);
        let (scalars, size) = ty.layout();
        let mut offset = self.number(words) * size;
        if words.rest.peek().is_some() {
            offset += scalars[ty.scalars_of(self.number(words)).start].0;
        }
        base.plus(offset)
    }

    fn instruction(&mut self, opcode: &str, words: &mut Words<'a>) -> Option<(Type, Value)> {
        words.eat("atomic");
        match opcode {
            "call" => return self.call(words),
            "alloca" => return Some(self.allocate(words.ty().layout().1, Scalar::UNDEFINED_BYTE)),
            "load" => {
                let (ty, address) = (words.ty(), self.number(words));
                return Some((ty.clone(), self.decode(&ty, &self.memory[address..])));
            }
            "getelementptr" => {
                return Some((POINTER, vec![self.element_pointer(words)]));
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
                let nth = words.rest.by_ref().last().unwrap().parse::<usize>().unwrap();
                (ty.members()[nth].clone(), value[ty.scalars_of(nth)].to_vec())
            }
            "insertvalue" | "insertelement" => {
                let (member, nth) = (
                    self.typed(words),
                    words.rest.by_ref().last().unwrap().parse::<usize>().unwrap(),
                );
                assert_eq!(member.0, ty.members()[nth]);
                value[ty.scalars_of(nth)].copy_from_slice(&member.1);
                (ty, value)
            }
            _ => panic!("unknown instruction {opcode}"),
        })
    }

    fn call(&mut self, words: &mut Words<'a>) -> Option<(Type, Value)> {
        let result = if words.eat("void") { None } else { Some(words.ty()) };
        let callee = words.next();
        assert!(words.eat("("));
        let mut arguments = Vec::new();
        while !words.eat(")") {
            arguments.push(self.typed(words).1);
        }
        let number = |nth: usize| arguments[nth][0].number();
        match callee.trim_start_matches("@llvm.").split('.').next().unwrap() {
            "memcpy" | "memmove" => {
                self.memory.copy_within(number(1)..number(1) + number(2), number(0))
            }
            "memset" => self.memory[number(0)..][..number(2)].fill(arguments[1][0]),
            "lifetime" => self.memory[number(1)..][..number(0)].fill(Scalar::UNDEFINED_BYTE),
            "@valloc" | "@malloc" if callee == "@valloc" || words.eat("nobuiltin") => {
                self.kept.push(self.memory.len());
                return Some(self.allocate(number(0), Scalar::UNDEFINED_BYTE));
            }
            "@aligned_alloc" if !number(0).is_power_of_two() => {
                return Some((POINTER, vec![Scalar::new(0)]));
            }
            "@aligned_alloc" => return Some(self.allocate(number(1), Scalar::UNDEFINED_BYTE)),
            "@_ZdlPv" | "@free" | "@swift_retain" | "@swift_release" => {
                self.tamper(number(0));
                self.kept.push(number(0));
                return result.map(|ty| (ty, arguments[0].clone()));
            }
            "@pure" if words.eat("[") => self.tamper(number(0)),
            "@peek" => {
                for &address in &self.kept {
                    self.seen.extend(&self.memory[address..][..self.object_size]);
                }
            }
            "@setjmp" => {
                let values = self.values.clone();
                self.landing = Some(Landing { line: self.line, block: self.block, values });
            }
            "@may_jump_back" => self.may_jump_back(),
            "@malloc" => return Some(self.allocate(number(0), Scalar::UNDEFINED_BYTE)),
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

    /// Reads an object, and changes its first byte.
    fn tamper(&mut self, address: usize) {
        self.seen.extend(&self.memory[address..][..self.object_size]);
        self.memory[address] = self.memory[address].flipped();
    }

    fn may_jump_back(&mut self) {
        if self.jumps_back < MAX_JUMPS_BACK
            && let Some(Landing { line, block, values }) = self.landing.clone()
        {
            self.jumps_back += 1;
            (self.line, self.block, self.values) = (line, block, values);
        }
    }

    fn random(&mut self) -> Scalar {
        self.random =
            self.random.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        Scalar::new(u128::from(self.random).pow(2).rotate_right(40))
    }

    fn allocate(&mut self, size: usize, byte: Scalar) -> (Type, Value) {
        let start = self.memory.len();
        self.memory.resize(start + size, byte);
        (POINTER, vec![Scalar::new(start as u128)])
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
        let mut bytes = vec![Scalar::UNDEFINED_BYTE; size];
        for ((offset, bits), scalar) in scalars.into_iter().zip(value) {
            // LLVM does not say what a store of `i1` puts in the rest of its byte.
            let scalar = scalar.or(Scalar::UNDEFINED.map(|all| all.unbounded_shl(bits)));
            for (place, shift) in self.places(offset, bits) {
                bytes[place] = scalar.map(|all| all >> shift).low(8);
            }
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

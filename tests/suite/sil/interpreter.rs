//! Runs generated SIL, without operand types, and counts references.

use std::collections::HashMap;

#[derive(Clone, Copy, Debug)]
enum Value<'t> {
    Trivial,
    /// A name, and each parameter's convention.
    Function(&'t str, &'t str),
    Object(usize),
    Pair(usize, usize),
    /// A noncopyable struct around an object. Its deinit is an event.
    Unique(usize),
    Slot(usize),
}

struct Object<'t> {
    count: usize,
    /// Closures have none, since a pass may delete them.
    serial: Option<usize>,
    callee: Value<'t>,
    captures: Vec<Value<'t>>,
    on_stack: bool,
}

/// A call or a deinit. Objects go by their serial numbers.
#[derive(Debug)]
pub struct Event {
    pub what: String,
    /// The objects that are alive once it has consumed its arguments.
    pub alive: Vec<usize>,
    /// Those that a variable or a dependence holds, by the `// alive:` mark before it.
    pub promised: Vec<usize>,
}

#[derive(Default)]
struct Machine<'t> {
    objects: Vec<Object<'t>>,
    slots: Vec<Option<Value<'t>>>,
    stack: Vec<usize>,
    made: usize,
    trace: Vec<Event>,
    promised: Vec<usize>,
}

type Outcome<T = ()> = Result<T, &'static str>;

fn conventions(callee: Value<'_>) -> Vec<&str> {
    let Value::Function(_, parameters) = callee else { return Vec::new() };
    parameters.split(", ").filter_map(|parameter| parameter.split_whitespace().next()).collect()
}

impl<'t> Machine<'t> {
    fn add(
        &mut self,
        serial: Option<usize>,
        callee: Value<'t>,
        captures: Vec<Value<'t>>,
        on_stack: bool,
    ) -> Value<'t> {
        self.objects.push(Object { count: 1, serial, callee, captures, on_stack });
        Value::Object(self.objects.len() - 1)
    }

    fn make(&mut self) -> Value<'t> {
        self.made += 1;
        self.add(Some(self.made), Value::Trivial, Vec::new(), false)
    }

    /// The live object that a value is, or that a slot holds.
    fn object(&mut self, value: Value<'t>) -> Outcome<&mut Object<'t>> {
        match value {
            Value::Slot(slot) => self.object(self.slots[slot].ok_or("read of an empty slot")?),
            Value::Pair(_, second) if self.objects[second].count == 0 => Err("use after free"),
            Value::Object(id) | Value::Pair(id, _) | Value::Unique(id) => {
                Some(&mut self.objects[id])
                    .filter(|object| object.count > 0)
                    .ok_or("use after free")
            }
            _ => Err("not an object"),
        }
    }

    fn slot(&mut self, value: Value<'t>) -> Outcome<&mut Option<Value<'t>>> {
        if let Value::Slot(slot) = value {
            Ok(&mut self.slots[slot])
        } else {
            Err("not an address")
        }
    }

    fn take(&mut self, slot: Value<'t>) -> Outcome<Value<'t>> {
        self.slot(slot)?.take().ok_or("take from an empty slot")
    }

    fn fill(&mut self, slot: Value<'t>, value: Value<'t>) -> Outcome {
        self.slot(slot)?.replace(value).map_or(Ok(()), |_| Err("overwrite of a full slot"))
    }

    fn record(&mut self, what: String) {
        let alive = self.objects.iter().filter(|object| object.count > 0);
        let alive = alive.filter_map(|object| object.serial).collect();
        self.trace.push(Event { what, alive, promised: std::mem::take(&mut self.promised) });
    }

    /// Notes the objects that a variable holds, for the next event.
    fn promise(&mut self, value: Value<'t>) {
        let ids = match value {
            Value::Object(id) | Value::Unique(id) => vec![id],
            Value::Pair(first, second) => vec![first, second],
            _ => Vec::new(),
        };
        for id in ids {
            self.promised.extend(self.objects[id].serial);
            for capture in self.objects[id].captures.clone() {
                self.promise(capture);
            }
        }
    }

    fn retain(&mut self, value: Value<'t>) -> Outcome {
        if let Value::Pair(_, second) = value {
            self.retain(Value::Object(second))?;
        }
        self.object(value)?.count += 1;
        Ok(())
    }

    fn release(&mut self, value: Value<'t>) -> Outcome {
        match value {
            Value::Pair(first, second) => {
                self.release(Value::Object(first))?;
                return self.release(Value::Object(second));
            }
            Value::Unique(id) => self.record(format!("deinit {:?}", self.objects[id].serial)),
            _ => {}
        }
        let object = self.object(value).map_err(|_| "double free")?;
        object.count -= 1;
        if object.count == 0 && !object.on_stack {
            for capture in std::mem::take(&mut object.captures) {
                if let Value::Object(_) = capture {
                    self.release(capture)?;
                }
            }
        }
        Ok(())
    }

    fn call(&mut self, callee: Value<'t>, mut arguments: Vec<Value<'t>>) -> Outcome<Value<'t>> {
        let (own, mut function) = (arguments.len(), callee);
        if let Value::Object(_) = callee {
            let closure = self.object(callee)?;
            function = closure.callee;
            arguments.extend(&closure.captures);
        }
        let Value::Function(name, _) = function else { return Err("not a function") };
        let mut seen = Vec::new();
        for &argument in &arguments {
            seen.push(if let Value::Trivial = argument {
                None
            } else {
                self.object(argument)?.serial
            });
        }
        // A closure copies the captures that its callee consumes, so only the call's own arguments go.
        for (nth, (&argument, convention)) in
            arguments.iter().zip(conventions(function)).enumerate()
        {
            match convention {
                "@owned" if nth < own => self.release(argument)?,
                "@in" if nth < own => self.take(argument).and_then(|held| self.release(held))?,
                "@inout_aliasable" => {
                    let (old, new) = (self.take(argument)?, self.make());
                    self.release(old)?;
                    self.fill(argument, new)?;
                }
                _ => {}
            }
        }
        self.record(format!("{name}{seen:?}"));
        Ok(if name == "@make" { self.make() } else { Value::Trivial })
    }

    /// Runs anything but a branch.
    fn step(&mut self, line: &'t str, operands: &[Value<'t>]) -> Outcome<Value<'t>> {
        let first = operands.first().copied().unwrap_or(Value::Trivial);
        match line.split(' ').next().unwrap() {
            "function_ref" => {
                let parameters = line.split_once(") (").unwrap().1.split(')').next().unwrap();
                return Ok(Value::Function(line.split(' ').nth(1).unwrap(), parameters));
            }
            "copy_value" | "strong_copy_unmanaged_value" => self.retain(first)?,
            "begin_borrow"
            | "end_borrow"
            | "borrowed"
            | "move_value"
            | "mark_dependence"
            | "enum"
            | "unchecked_enum_data"
            | "ref_to_unmanaged" => _ = self.object(first)?,
            "struct" => {
                return match *operands {
                    [Value::Object(only)] => Ok(Value::Unique(only)),
                    [Value::Object(first), Value::Object(second)] => Ok(Value::Pair(first, second)),
                    _ => Err("not a struct of objects"),
                };
            }
            "destroy_value" => self.release(first)?,
            "alloc_stack" => {
                self.stack.push(self.slots.len());
                self.slots.push(None);
                return Ok(Value::Slot(self.slots.len() - 1));
            }
            "dealloc_stack" => match (first, self.stack.pop()) {
                (Value::Slot(slot), Some(top)) if slot == top && self.slots[slot].is_none() => {}
                _ => return Err("a slot is freed full or out of order"),
            },
            "store" => self.fill(operands[1], first)?,
            "destroy_addr" => self.take(first).and_then(|held| self.release(held))?,
            "copy_addr" => {
                let held = self.take(first)?;
                if !line.contains("[take]") {
                    self.object(held)?.count += 1;
                    self.fill(first, held)?;
                }
                self.fill(operands[1], held)?;
            }
            "partial_apply" => {
                let (on_stack, mut captures) =
                    (line.contains("[on_stack]"), operands[1..].to_vec());
                for (capture, convention) in
                    captures.iter_mut().rev().zip(conventions(first).into_iter().rev())
                {
                    if !on_stack && matches!(convention, "@in" | "@in_guaranteed") {
                        *capture = self.take(*capture)?;
                    }
                }
                return Ok(self.add(None, first, captures, on_stack));
            }
            "apply" | "try_apply" => {
                let result = self.call(first, operands[1..].to_vec())?;
                if line.contains(": $@callee_owned") {
                    self.release(first)?;
                }
                return Ok(result);
            }
            "tuple" | "integer_literal" => {}
            _ => return Err("unknown instruction"),
        }
        Ok(first)
    }
}

/// The bits of `path` decide the branches. Marks name the values of a program that has not been rewritten.
pub fn run(text: &str, mut path: u64, reads_marks: bool) -> Result<Vec<Event>, String> {
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let names = |text| str::split(text, [' ', ',', '(', ')', ':']);
    let locals = |text| names(text).filter(|name| name.starts_with('%'));
    let (mut machine, mut values) = (Machine::default(), HashMap::new());
    let lent = machine.make();
    let (mut block, mut arguments) = ("bb0", vec![lent, machine.make(), Value::Trivial]);
    loop {
        let start = lines.iter().position(|line| names(line).next() == Some(block)).unwrap();
        values.extend(locals(lines[start]).zip(arguments.drain(..)));
        for &whole in &lines[start + 1..] {
            if whole.starts_with("//") {
                for name in locals(whole).filter(|_| reads_marks) {
                    machine.promise(values[name]);
                }
                continue;
            }
            let (result, line) = whole.split_once(" = ").unwrap_or(("", whole));
            let operands: Vec<_> = locals(line).map(|name| values[name]).collect();
            let targets: Vec<_> = names(line).filter(|name| name.starts_with("bb")).collect();
            let fault = |why| format!("{why} at `{whole}`");
            match names(line).next().unwrap() {
                "return" => {
                    machine.release(lent).map_err(fault)?;
                    let is_clean = machine.stack.is_empty()
                        && machine.objects.iter().all(|object| object.count == 0);
                    return if is_clean { Ok(machine.trace) } else { Err(fault("leak")) };
                }
                "unreachable" => return Ok(machine.trace),
                "br" => arguments = operands,
                "cond_br" => {}
                _ => _ = values.insert(result, machine.step(line, &operands).map_err(fault)?),
            }
            if let [first, ..] = targets[..] {
                block = if path & 1 == 1 { first } else { targets[targets.len() - 1] };
                path >>= targets.len() - 1;
                if line.starts_with("try_apply") {
                    arguments = vec![if block == first { Value::Trivial } else { machine.make() }];
                }
                break;
            }
        }
    }
}

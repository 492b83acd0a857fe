//! Random valid ownership programs, run before and after the passes.

use irdb::{Pass, RewriteOptions};

use super::{interpreter, rewritten, without_operand_types};

#[derive(Clone)]
struct Live {
    name: String,
    ty: String,
    /// What ends it; `None` for what is only lent.
    end: Option<&'static str>,
    /// What must outlive it.
    needs: Vec<String>,
    /// Whether it must outlive the branch or loop that is being written.
    is_pinned: bool,
}

const DESTROY: Option<&str> = Some("destroy_value");

#[derive(Default)]
struct Writer {
    state: u64,
    text: String,
    names: usize,
    live: Vec<Live>,
}

impl Writer {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn say(&mut self, line: String) {
        self.text += &format!("{}{line}\n", if line.starts_with("bb") { "" } else { "  " });
    }

    fn define(&mut self, instruction: String) -> String {
        let name = self.fresh("%v");
        self.say(format!("{name} = {instruction}"));
        name
    }

    fn keep(&mut self, name: String, ty: &str, end: Option<&'static str>, needs: Vec<String>) {
        self.live.push(Live { name, ty: ty.into(), end, needs, is_pinned: false });
    }

    fn can_end(&self, value: &Live) -> bool {
        value.end.is_some()
            && !value.is_pinned
            && !self.live.iter().any(|other| other.needs.contains(&value.name))
    }

    fn pick(&mut self, wanted: impl Fn(&Self, &Live) -> bool) -> Option<Live> {
        let found: Vec<_> = self.live.iter().filter(|value| wanted(self, value)).cloned().collect();
        (!found.is_empty()).then(|| found[self.below(found.len())].clone())
    }

    fn object(&mut self) -> Live {
        self.pick(|_, value| value.ty == "C").unwrap()
    }

    /// Something to consume: the value itself, or a copy.
    fn give(&mut self, value: &Live) -> String {
        if value.end == DESTROY && self.can_end(value) && self.below(2) == 0 {
            self.live.retain(|other| other.name != value.name);
            return value.name.clone();
        }
        self.define(format!("copy_value {} : ${}", value.name, value.ty))
    }

    fn give_object(&mut self) -> String {
        let object = self.object();
        self.give(&object)
    }

    fn end(&mut self, value: &Live) {
        self.live.retain(|other| other.name != value.name);
        self.say(format!("{} {} : ${}", value.end.unwrap(), value.name, value.ty));
    }

    fn call(&mut self, name: &str, arguments: &str, signature: &str) -> String {
        let callee = self.define(format!("function_ref @{name} : $@convention(thin) {signature}"));
        self.define(format!("apply {callee}({arguments}) : $@convention(thin) {signature}"))
    }

    fn closure(&mut self) {
        let (on_stack, result) =
            (self.below(4) == 0, ["()", "()", "@error any Error"][self.below(3)]);
        let (mut parameters, mut captures, mut needs, mut slots) =
            (vec!["@guaranteed C"], vec![], vec![], vec![]);
        for _ in 0..self.below(4) {
            let choices = [
                "@guaranteed C",
                "Builtin.Int1",
                "@inout_aliasable C",
                "@owned C",
                "@in C",
                "@in_guaranteed C",
            ];
            let parameter = choices[self.below(if on_stack { 3 } else { 6 })];
            parameters.push(parameter);
            captures.push(match parameter {
                "Builtin.Int1" => "%flag".into(),
                "@inout_aliasable C" => "%variable".into(),
                "@in C" | "@in_guaranteed C" => {
                    let (object, slot) = (self.give_object(), self.define("alloc_stack $C".into()));
                    self.say(format!("store {object} to [init] {slot} : $*C"));
                    slots.push(slot.clone());
                    slot
                }
                _ if on_stack => {
                    needs.push(self.object().name);
                    needs[needs.len() - 1].clone()
                }
                _ => self.give_object(),
            });
        }
        let (flags, convention) = match self.below(2) {
            _ if on_stack => ("[callee_guaranteed] [on_stack] ", "@noescape @callee_guaranteed"),
            0 => ("[callee_guaranteed] ", "@callee_guaranteed"),
            _ => ("", "@callee_owned"),
        };
        let (name, ty) = (
            self.fresh("@body"),
            format!("$@convention(thin) ({}) -> {result}", parameters.join(", ")),
        );
        let callee = self.define(format!("function_ref {name} : {ty}"));
        let closure =
            self.define(format!("partial_apply {flags}{callee}({}) : {ty}", captures.join(", ")));
        slots.iter().rev().for_each(|slot| self.say(format!("dealloc_stack {slot} : $*C")));
        self.keep(closure, &format!("{convention} (@guaranteed C) -> {result}"), DESTROY, needs);
    }

    fn call_closure(&mut self) -> Option<()> {
        let closure = self.pick(|_, value| value.ty.contains("->"))?;
        let callee =
            if closure.ty.contains("@callee_owned") { self.give(&closure) } else { closure.name };
        let call = format!("apply {callee}({}) : ${}", self.object().name, closure.ty);
        if closure.ty.contains("@error") {
            let [normal, failed, after, unit, error] =
                ["bb", "bb", "bb", "%v", "%v"].map(|prefix| self.fresh(prefix));
            self.say(format!("try_{call}, normal {normal}, error {failed}"));
            self.say(format!("{normal}({unit} : $()):\n  br {after}"));
            self.say(format!(
                "{failed}({error} : @owned $any Error):\n  destroy_value {error} : $any Error"
            ));
            self.say(format!("br {after}\n{after}:"));
        } else {
            self.define(call);
        }
        Some(())
    }

    /// Ends everything that is not pinned, and gives an object to pass on.
    fn steps(&mut self, count: usize, depth: usize) -> String {
        (0..count).for_each(|_| _ = self.step(depth));
        let result = self.give_object();
        while let Some(value) = self.pick(Self::can_end) {
            self.end(&value);
        }
        result
    }

    fn branch(&mut self, depth: usize) {
        let [left, right, join, phi] = ["bb", "bb", "bb", "%v"].map(|prefix| self.fresh(prefix));
        let mut outer = self.live.clone();
        for (nth, value) in outer.iter().enumerate() {
            self.live[nth].is_pinned = !self.can_end(value) || self.below(3) > 0;
        }
        let inner = self.live.clone();
        self.say(format!("cond_br %flag, {left}, {right}"));
        for arm in [left, right] {
            self.live = inner.clone();
            self.say(format!("{arm}:"));
            let count = self.below(5);
            let result = self.steps(count, depth + 1);
            self.say(format!("br {join}({result} : $C)"));
        }
        self.say(format!("{join}({phi} : @owned $C):"));
        outer.retain(|value| self.live.iter().any(|other| other.name == value.name));
        self.live = outer;
        self.keep(phi, "C", DESTROY, vec![]);
    }

    fn repeat(&mut self, depth: usize) {
        let [head, body, exit, phi] = ["bb", "bb", "bb", "%v"].map(|prefix| self.fresh(prefix));
        let first = self.give_object();
        self.say(format!("br {head}({first} : $C)\n{head}({phi} : @owned $C):"));
        self.say(format!("cond_br %flag, {body}, {exit}\n{body}:"));
        let outer = self.live.clone();
        self.live.iter_mut().for_each(|value| value.is_pinned = true);
        self.keep(phi.clone(), "C", DESTROY, vec![]);
        let next = self.steps(4, depth + 1);
        self.say(format!("br {head}({next} : $C)\n{exit}:"));
        self.live = outer;
        self.keep(phi, "C", DESTROY, vec![]);
    }

    fn step(&mut self, depth: usize) -> Option<()> {
        let any = self.pick(|_, value| !value.ty.contains("@noescape"))?;
        match self.below(16) {
            0 => {
                let made = self.call("make", "", "() -> @owned C");
                self.keep(made, "C", DESTROY, vec![]);
            }
            1 | 2 => {
                let copy = self.define(format!("copy_value {} : ${}", any.name, any.ty));
                self.keep(copy, &any.ty, DESTROY, vec![]);
            }
            3 => {
                let borrow = self.define(format!("begin_borrow {} : ${}", any.name, any.ty));
                self.keep(borrow, &any.ty, Some("end_borrow"), vec![any.name]);
            }
            4 => {
                let (given, flag) = (self.give(&any), ["", "[lexical] "][self.below(2)]);
                let moved = self.define(format!("move_value {flag}{given} : ${}", any.ty));
                self.keep(moved, &any.ty, DESTROY, vec![]);
            }
            5 => {
                let given = self.give_object();
                let some =
                    self.define(format!("enum $Optional<C>, #Optional.some!enumelt, {given} : $C"));
                let back = self.define(format!(
                    "unchecked_enum_data {some} : $Optional<C>, #Optional.some!enumelt"
                ));
                self.keep(back, "C", DESTROY, vec![]);
            }
            6 => _ = self.call("look", &any.name, &format!("(@guaranteed {}) -> ()", any.ty)),
            7 => {
                let arguments = format!("{}, {}", self.give_object(), self.object().name);
                self.call("both", &arguments, "(@owned C, @guaranteed C) -> ()");
            }
            8 | 9 => self.pick(Self::can_end).map(|value| self.end(&value))?,
            10 => self.closure(),
            11 if depth < 2 => self.branch(depth),
            12 if depth < 2 => self.repeat(depth),
            _ => self.call_closure()?,
        }
        Some(())
    }
}

fn program(seed: u64) -> String {
    let mut out = Writer { state: seed, ..Writer::default() };
    out.text +=
        "sil [ossa] @f : $@convention(thin) (@guaranteed C, @owned C, Builtin.Int1) -> () {\n";
    out.text += "bb0(%lent : @guaranteed $C, %given : @owned $C, %flag : $Builtin.Int1):\n";
    out.text += "  %variable = alloc_stack $C\n  %first = copy_value %lent : $C\n";
    out.text += "  store %first to [init] %variable : $*C\n";
    out.keep("%lent".into(), "C", None, vec![]);
    out.keep("%given".into(), "C", DESTROY, vec![]);
    let last = out.steps(4 + seed as usize % 20, 0);
    out.say(format!(
        "destroy_value {last} : $C\n  destroy_addr %variable : $*C\n  dealloc_stack %variable : $*C"
    ));
    out.text + "  %unit = tuple ()\n  return %unit : $()\n}\n"
}

#[test]
fn rewritten_functions_make_the_same_calls_and_free_everything_once() {
    const CASES: u64 = 60;
    let alone = [Pass::JoinLifetimes, Pass::DropCopies, Pass::CombinePartialApply];
    let mut runs = Vec::from(alone.map(|pass| RewriteOptions::new([pass])));
    runs.push(RewriteOptions::new([Pass::CombinePartialApply]));
    runs[3].keep_closures = true;
    runs.push(RewriteOptions::new(alone.into_iter().rev()));
    let mut changed = [0; 5];
    for seed in 0..CASES {
        let before =
            if seed % 2 == 0 { program(seed) } else { without_operand_types(&program(seed)) };
        let traces = |text: &str| {
            let text = without_operand_types(text);
            [0, 0x5b6d, 0xffff, 0x9d37_e6a7].map(|path| interpreter::run(&text, path))
        };
        let expected = traces(&before);
        assert!(expected.iter().all(Result::is_ok), "seed {seed}: {expected:?} in\n{before}");
        for (options, changed) in runs.iter().zip(&mut changed) {
            let after = rewritten(options, &before);
            assert_eq!(
                traces(&after),
                expected,
                "seed {seed}: {options:?} turn\n{before}\ninto\n{after}"
            );
            *changed += u64::from(after != before);
        }
    }
    assert!(changed.iter().all(|&count| count * 5 > CASES), "only {changed:?} of {CASES} changed");
}

//! Writes random valid ownership programs.

/// A small random number generator.
#[derive(Default)]
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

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
    /// Whether it is a variable or has escaped, so that its objects must be alive at every call.
    is_observed: bool,
}

const DESTROY: Option<&str> = Some("destroy_value");
const END_BORROW: Option<&str> = Some("end_borrow");
/// For a pointer, which needs no instruction to end.
const FORGET: Option<&str> = Some("");
const UNMANAGED: &str = "@sil_unmanaged C";

#[derive(Default)]
struct Writer {
    random: Random,
    text: String,
    names: usize,
    live: Vec<Live>,
}

impl Writer {
    fn below(&mut self, bound: usize) -> usize {
        self.random.below(bound)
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
        self.live.push(Live {
            name,
            ty: ty.into(),
            end,
            needs,
            is_pinned: false,
            is_observed: false,
        });
    }

    fn mark_last(&mut self, is_observed: bool) {
        self.live.last_mut().unwrap().is_observed = is_observed;
    }

    fn can_end(&self, value: &Live) -> bool {
        value.end.is_some()
            && !value.is_pinned
            && !self.live.iter().any(|other| other.needs.contains(&value.name))
    }

    fn pick(&mut self, wanted: impl Fn(&Self, &Live) -> bool) -> Option<Live> {
        let found: Vec<_> = self.live.iter().filter(|value| wanted(self, value)).cloned().collect();
        if found.is_empty() { None } else { Some(found[self.below(found.len())].clone()) }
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
        if value.end != FORGET {
            self.say(format!("{} {} : ${}", value.end.unwrap(), value.name, value.ty));
        }
    }

    fn call(&mut self, name: &str, arguments: &str, signature: &str) -> String {
        let callee = self.define(format!("function_ref @{name} : $@convention(thin) {signature}"));
        self.promise(&[]);
        self.define(format!("apply {callee}({arguments}) : $@convention(thin) {signature}"))
    }

    /// Lists what must be alive at the next call: the variables, and what its callee needs.
    fn promise(&mut self, needs: &[String]) {
        let variables = self.live.iter().filter(|value| value.is_observed).map(|value| &value.name);
        let alive: String = variables.chain(needs).map(|name| format!(" {name}")).collect();
        self.say(format!("// alive:{alive}"));
    }

    /// A new object of which a copy has been given away, so that a join would gladly end it there.
    fn temporary(&mut self) -> String {
        let made = self.call("make", "", "() -> @owned C");
        let copy = self.define(format!("copy_value {made} : $C"));
        self.call("take", &copy, "(@owned C) -> ()");
        made
    }

    fn capture(&mut self) -> String {
        if self.below(2) == 0 { self.temporary() } else { self.give_object() }
    }

    /// Makes a closure depend on a new object, or on one that it may have captured.
    fn depend(&mut self) {
        self.closure();
        let mut closure = self.live.pop().unwrap();
        let base = match closure.needs.first() {
            Some(capture) if self.random.below(2) == 0 => capture.clone(),
            _ => self.owned_temporary(),
        };
        let marked = format!("mark_dependence {} : ${} on {base} : $C", closure.name, closure.ty);
        closure.name = self.define(marked);
        closure.needs.push(base);
        self.live.push(closure.clone());
        self.apply(closure);
    }

    fn owned_temporary(&mut self) -> String {
        let made = self.temporary();
        self.keep(made.clone(), "C", DESTROY, vec![]);
        made
    }

    fn flag(&mut self) -> &'static str {
        ["", "", "[lexical] ", "[lexical] ", "[pointer_escape] "][self.below(5)]
    }

    fn borrow(&mut self, value: &Live) -> Live {
        let flag = self.flag();
        let borrow = self.define(format!("begin_borrow {flag}{} : ${}", value.name, value.ty));
        self.keep(borrow, &value.ty, END_BORROW, vec![value.name.clone()]);
        self.mark_last(!flag.is_empty());
        self.last()
    }

    fn move_value(&mut self, value: &Live) {
        let (given, flag) = (self.give(value), self.flag());
        let moved = self.define(format!("move_value {flag}{given} : ${}", value.ty));
        self.keep(moved, &value.ty, DESTROY, vec![]);
        self.mark_last(!flag.is_empty());
    }

    fn last(&self) -> Live {
        self.live.last().unwrap().clone()
    }

    /// Names a new closure, perhaps through a borrow, for the length of one call.
    fn closure_variable(&mut self) {
        self.closure();
        let mut names = vec![self.last()];
        if self.below(3) > 0 {
            names.push(self.borrow(&self.last()));
        }
        if !names[0].ty.contains("@noescape") {
            self.move_value(&self.last());
            names.push(self.last());
        }
        self.call("barrier", "", "() -> ()");
        for name in names.iter().rev() {
            if self.live.iter().any(|value| value.name == name.name) {
                self.end(name);
            }
        }
    }

    /// Names a new object, and gives away a copy of it before the name's end.
    fn object_variable(&mut self) {
        self.make();
        self.move_value(&self.last());
        let variable = self.last();
        let copy = self.define(format!("copy_value {} : $C", variable.name));
        self.call("take", &copy, "(@owned C) -> ()");
        self.end(&variable);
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
                    let (object, slot) = (self.capture(), self.define("alloc_stack $C".into()));
                    self.say(format!("store {object} to [init] {slot} : $*C"));
                    slots.push(slot.clone());
                    slot
                }
                _ if on_stack => {
                    let is_new = self.below(2) == 0;
                    needs.push(if is_new { self.owned_temporary() } else { self.object().name });
                    needs[needs.len() - 1].clone()
                }
                _ => self.capture(),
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
        for slot in slots.iter().rev() {
            self.say(format!("dealloc_stack {slot} : $*C"));
        }
        self.keep(closure, &format!("{convention} (@guaranteed C) -> {result}"), DESTROY, needs);
    }

    fn call_closure(&mut self) {
        if let Some(closure) = self.pick(|_, value| value.ty.contains("->")) {
            self.apply(closure);
        }
    }

    fn apply(&mut self, closure: Live) {
        let callee =
            if closure.ty.contains("@callee_owned") { self.give(&closure) } else { closure.name };
        self.promise(&closure.needs);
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
    }

    /// Ends everything that is not pinned, and gives an object to pass on.
    fn steps(&mut self, count: usize, depth: usize) -> String {
        for _ in 0..count {
            self.step(depth);
        }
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
        let (inner, is_lexical) = (self.live.clone(), self.below(3) == 0);
        self.say(format!("cond_br %flag, {left}, {right}"));
        for arm in [left, right] {
            self.live = inner.clone();
            self.say(format!("{arm}:"));
            let count = self.below(5);
            let mut result = self.steps(count, depth + 1);
            if is_lexical {
                // An object that nothing else holds shows whether the variable does.
                self.say(format!("destroy_value {result} : $C"));
                let made = self.call("make", "", "() -> @owned C");
                result = self.define(format!("move_value [lexical] {made} : $C"));
            }
            self.say(format!("br {join}({result} : $C)"));
        }
        self.say(format!("{join}({phi} : @owned $C):"));
        outer.retain(|value| self.live.iter().any(|other| other.name == value.name));
        self.live = outer;
        self.keep(phi, "C", DESTROY, vec![]);
        self.mark_last(is_lexical);
        if is_lexical {
            self.take_copy_of_variable(true);
        }
    }

    fn pin_all(&mut self, is_pinned: bool) {
        for value in &mut self.live {
            value.is_pinned = is_pinned;
        }
    }

    /// A way out on which anything may be left open.
    fn dead_end(&mut self) {
        let [dead, next] = ["bb", "bb"].map(|prefix| self.fresh(prefix));
        let outer = self.live.clone();
        self.say(format!("cond_br %flag, {dead}, {next}\n{dead}:"));
        self.pin_all(false);
        for _ in 0..self.below(6) {
            self.step(usize::MAX);
        }
        self.take_copy_of_variable(false);
        self.call("barrier", "", "() -> ()");
        self.say(format!("unreachable\n{next}:"));
        self.live = outer;
    }

    /// Passes a value on together with a borrow of it.
    fn reborrow(&mut self) {
        let [next, owner, lent] = ["bb", "%v", "%v"].map(|prefix| self.fresh(prefix));
        let given = self.give_object();
        let borrow = self.define(format!("begin_borrow {given} : $C"));
        self.say(format!("br {next}({given} : $C, {borrow} : $C)"));
        self.say(format!("{next}({owner} : @owned $C, {lent} : @guaranteed $C):"));
        self.keep(owner.clone(), "C", DESTROY, vec![]);
        // It is ended at once after a call, since only its end shows that it is a reborrow.
        let copy = self.define(format!("copy_value {owner} : $C"));
        let moved = self.define(format!("move_value {copy} : $C"));
        self.keep(moved, "C", DESTROY, vec![]);
        self.call("look", &lent, "(@guaranteed C) -> ()");
        self.say(format!("end_borrow {lent} : $C"));
    }

    fn make(&mut self) {
        let made = self.call("make", "", "() -> @owned C");
        self.keep(made, "C", DESTROY, vec![]);
    }

    fn take(&mut self) {
        let given = self.give_object();
        self.call("take", &given, "(@owned C) -> ()");
    }

    /// Gives away a copy of a variable, which must live on until its own end.
    fn take_copy_of_variable(&mut self, is_ended: bool) {
        let Some(variable) = self.pick(|_, value| value.ty == "C" && value.is_observed) else {
            return;
        };
        // The variable may be a borrow, whose owner is what a join would end.
        let owner = variable.needs.first().unwrap_or(&variable.name);
        let copy = self.define(format!("copy_value {owner} : $C"));
        self.call("take", &copy, "(@owned C) -> ()");
        if is_ended && self.can_end(&variable) {
            self.end(&variable);
        }
    }

    /// Makes a pointer from a copy, which only the original keeps valid.
    fn point(&mut self) {
        if self.below(2) == 0 {
            self.make();
        }
        let object = self.object();
        let copy = self.define(format!("copy_value {} : $C", object.name));
        let pointer = self.define(format!("ref_to_unmanaged {copy} : $C to ${UNMANAGED}"));
        self.say(format!("destroy_value {copy} : $C"));
        self.keep(pointer, UNMANAGED, FORGET, vec![object.name]);
        if self.below(2) == 0 {
            self.follow_pointer();
        }
    }

    fn follow_pointer(&mut self) {
        let Some(pointer) = self.pick(|_, value| value.ty == UNMANAGED) else { return };
        let again =
            self.define(format!("strong_copy_unmanaged_value {} : ${UNMANAGED}", pointer.name));
        if self.can_end(&pointer) {
            self.end(&pointer);
        }
        self.keep(again, "C", DESTROY, vec![]);
    }

    fn wrap(&mut self) {
        let first = self.give_object();
        if self.below(3) == 0 {
            let unique = self.define(format!("struct $Unique ({first} : $C)"));
            self.keep(unique, "Unique", DESTROY, vec![]);
        } else {
            let second = self.give_object();
            let pair = self.define(format!("struct $Pair ({first} : $C, {second} : $C)"));
            self.keep(pair, "Pair", DESTROY, vec![]);
        }
    }

    fn repeat(&mut self, depth: usize) {
        let [head, body, exit, phi] = ["bb", "bb", "bb", "%v"].map(|prefix| self.fresh(prefix));
        let first = self.give_object();
        self.say(format!("br {head}({first} : $C)\n{head}({phi} : @owned $C):"));
        self.say(format!("cond_br %flag, {body}, {exit}\n{body}:"));
        let outer = self.live.clone();
        self.pin_all(true);
        self.keep(phi.clone(), "C", DESTROY, vec![]);
        let next = self.steps(4, depth + 1);
        self.say(format!("br {head}({next} : $C)\n{exit}:"));
        self.live = outer;
        self.keep(phi, "C", DESTROY, vec![]);
    }

    fn step(&mut self, depth: usize) {
        let is_copyable = |ty: &str| !ty.contains("@noescape") && ty != "Unique" && ty != UNMANAGED;
        let any = self.pick(|_, value| is_copyable(&value.ty)).unwrap();
        match self.below(32) {
            0 => self.make(),
            1 | 2 => {
                let copy = self.define(format!("copy_value {} : ${}", any.name, any.ty));
                self.keep(copy, &any.ty, DESTROY, vec![]);
            }
            3 => _ = self.borrow(&any),
            4 => self.move_value(&any),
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
            8 | 9 => {
                if let Some(value) = self.pick(Self::can_end) {
                    self.end(&value);
                }
            }
            10 => self.closure(),
            11 if depth < 2 => self.branch(depth),
            12 if depth < 2 => self.repeat(depth),
            13 if depth < 2 => self.dead_end(),
            14 => self.reborrow(),
            15 => self.point(),
            16 => self.follow_pointer(),
            17 | 18 => self.wrap(),
            19 | 20 => self.take(),
            21 => _ = self.call("barrier", "", "() -> ()"),
            22 => self.depend(),
            23 => self.object_variable(),
            24..=27 => self.closure_variable(),
            _ => self.call_closure(),
        }
    }
}

pub fn program(seed: u64) -> String {
    let mut out = Writer { random: Random(seed), ..Writer::default() };
    out.text +=
        "sil [ossa] @f : $@convention(thin) (@guaranteed C, @owned C, Builtin.Int1) -> () {\n";
    out.text += "bb0(%lent : @guaranteed $C, %given : @owned $C, %flag : $Builtin.Int1):\n";
    out.text += "  %variable = alloc_stack $C\n  %first = copy_value %lent : $C\n";
    out.text += "  store %first to [init] %variable : $*C\n";
    out.keep("%lent".into(), "C", None, vec![]);
    out.keep("%given".into(), "C", DESTROY, vec![]);
    out.mark_last(true);
    let last = out.steps(4 + seed as usize % 28, 0);
    out.say(format!(
        "destroy_value {last} : $C\n  destroy_addr %variable : $*C\n  dealloc_stack %variable : $*C"
    ));
    out.text + "  %unit = tuple ()\n  return %unit : $()\n}\n"
}

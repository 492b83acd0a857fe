//! Public values print, parse and serialize.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use irdb::facts::{CostKind, Written};
use irdb::{Code, InstructionKind, Language, NameKind, Pass, Position, Retention, Severity};

use crate::support::{Fixture, SAMPLE};

fn check_word<T>(value: T, word: &str)
where
    T: Debug + Display + FromStr<Err: Debug> + PartialEq,
{
    assert_eq!(value.to_string(), word);
    assert_eq!(word.parse::<T>().unwrap(), value);
    assert!("no such word".parse::<T>().is_err());
}

#[test]
fn plain_values_parse_as_they_print() {
    check_word(Code::UninitRead, "uninit-read");
    check_word(CostKind::Heap, "heap");
    check_word(InstructionKind::PointerCast, "pointer-cast");
    check_word(Language::Sil, "SIL");
    check_word(NameKind::AttributeGroup, "attribute-group");
    check_word(Pass::Sroa, "sroa");
    check_word(Position::new(12, 3), "12:3");
    check_word(Retention::Keep, "keep");
    check_word(Severity::Warning, "warning");
    check_word(Written::Sometimes, "sometimes");
}

#[test]
fn facts_come_back_from_json() {
    macro_rules! check {
        ($value:expr) => {
            let mut values = vec![$value.unwrap()];
            values.push(serde_json::from_value(serde_json::json!(values[0])).unwrap());
            assert_eq!(values[0], values[1]);
        };
    }
    let fixture = Fixture::sound(SAMPLE);
    let reader = fixture.db.read();
    for function in fixture.functions() {
        check!(reader.loops(function));
        check!(reader.def_use(function));
        check!(reader.memory_def_use(function));
        check!(reader.escapes(function));
        check!(reader.sroa_candidates(function));
        check!(reader.costs(function));
        check!(reader.function_spans(function));
        let json = serde_json::to_string(&reader.liveness(function).unwrap()).unwrap();
        assert_eq!(reader.liveness(function).unwrap(), serde_json::from_str(&json).unwrap());
    }
}

//! Lints of one's own, and how their findings come out.

use expect_test::expect;
use irdb::render::{Format, Writer};
use irdb::{Callee, Code, Finding, Function, Lint, Report, Severity};
use serde_json::Value;

use super::queries::FlagsCalls;
use crate::support::Fixture;

struct CallsWeak;

impl Lint for CallsWeak {
    fn code(&self) -> Code {
        Code::lint("calls-weak", Severity::Warning, "The linker may replace the callee.")
    }

    fn check(&self, function: Function<'_>, report: &mut Report) {
        for call in function.instructions() {
            if let Some(Callee::Defined(callee)) = call.callee()
                && callee.linkage() == irdb::Linkage::Weak
            {
                report.add(call, format!("`{callee}` is weak")).related(callee, "defined here");
            }
        }
    }
}

fn fixture() -> Fixture {
    let mut fixture = Fixture::sound(
        r#"
        define i8 @f() !dbg !1 {
          %x = alloca i8
          call void @hook(), !dbg !2
          %v = load i8, ptr %x
          ret i8 %v
        }
        define weak void @hook() {
          ret void
        }
        !0 = !DIFile(filename: "main.c", directory: "")
        !1 = distinct !DISubprogram(name: "f", file: !0, line: 3)
        !2 = !DILocation(line: 4, column: 5, scope: !1)
        "#,
    );
    fixture.db.add_lint(CallsWeak);
    fixture
}

#[test]
fn findings_join_the_built_in_ones_and_follow_edits() {
    let mut fixture = fixture();
    fixture.db.add_lint(FlagsCalls);
    expect![[r#"
        3:3 Warning calls-weak: `hook` is weak <main.c:4>
          7: defined here
        3:3 Note call: calls hook <main.c:4>
        4:3 Warning uninit-read: this reads `%x` before anything is written there
          2: allocated here
    "#]]
    .assert_eq(&fixture.findings(Severity::Note));
    fixture.replace("define weak", "\n\ndefine weak");
    expect![[r#"
        3:3 Warning calls-weak: `hook` is weak <main.c:4>
          9: defined here
        4:3 Warning uninit-read: this reads `%x` before anything is written there
          2: allocated here
    "#]]
    .assert_eq(&fixture.findings(Severity::Warning));
    fixture.replace("define weak", "define");
    assert!(!fixture.findings(Severity::Note).contains("calls-weak"));
}

fn render(fixture: &Fixture, format: Format) -> String {
    let reader = fixture.db.read();
    let function = fixture.function("f");
    let mut findings = reader.findings(function, Severity::Warning).unwrap();
    findings.retain(|finding| finding.code == CallsWeak.code());
    let mut writer = Writer::new(Vec::new(), format);
    writer.write(&reader, function, &findings).unwrap();
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn findings_render_in_each_format() {
    let fixture = fixture();
    expect![[r#"
        warning[calls-weak]: `hook` is weak
         --> test.ll:3:3
          |
        3 |   call void @hook(), !dbg !2
          |   ^^^^^^^^^^^^^^^^^^^^^^^^^^
          |
         ::: test.ll:7:1
          |
        7 | define weak void @hook() {
          | ------------------------ defined here
          |
          = note: in `f`
          = note: source: main.c:4:5

    "#]]
    .assert_eq(&render(&fixture, Format::Text));
    expect![[r#"
        {"file":"test.ll","function":"f","demangled":"f","line":3,"column":3,"end_line":3,"end_column":29,"code":"calls-weak","severity":"warning","message":"`hook` is weak","related":[{"line":7,"column":1,"end_line":7,"end_column":25,"message":"defined here","file":"test.ll"}],"source":{"file":"main.c","line":4,"column":5,"function":"f"}}
    "#]].assert_eq(&render(&fixture, Format::Json));

    let sarif: Value = serde_json::from_str(&render(&fixture, Format::Sarif)).unwrap();
    let run = &sarif["runs"][0];
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    let rule = rules.iter().find(|rule| rule["id"] == "calls-weak").unwrap();
    assert_eq!(rule["shortDescription"]["text"], "The linker may replace the callee.");
    assert_eq!(run["results"][0]["ruleId"], "calls-weak");
}

#[test]
fn findings_come_back_from_json() {
    let fixture = fixture();
    let findings = fixture.db.read().findings(fixture.function("f"), Severity::Note).unwrap();
    let json = serde_json::to_string(&findings).unwrap();
    assert_eq!(serde_json::from_str::<Vec<Finding>>(&json).unwrap(), findings);
}

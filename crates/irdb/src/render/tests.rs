use super::{Format, Writer};
use crate::{Database, Error, Finding, FunctionId, Position, Severity, Span};

fn uninit_read() -> (Database, FunctionId, Vec<Finding>) {
    let text = "define i32 @f() {\n  %x = alloca i32\n  %v = load i32, ptr %x\n  ret i32 %v\n}\n";
    let mut db = Database::new();
    let file = db.add_text("a b.ll", text).unwrap();
    let function = db.snapshot().functions(file).unwrap()[0];
    let findings = db.snapshot().findings(function, Severity::Warning).unwrap();
    (db, function, findings)
}

fn written(db: &Database, function: FunctionId, findings: &[Finding], format: Format) -> String {
    let mut writer = Writer::new(Vec::new(), format);
    writer.write(&db.snapshot(), function, findings).unwrap();
    String::from_utf8(writer.finish().unwrap()).unwrap()
}

#[test]
fn formats_read_back_from_their_names() {
    for &format in Format::ALL {
        assert_eq!(format.to_string().parse::<Format>().unwrap(), format);
    }
    assert!("xml".parse::<Format>().is_err());
}

#[test]
fn every_format_gives_the_findings_own_severity() {
    let (db, function, mut findings) = uninit_read();
    findings[0].severity = Severity::Error;
    let output = |format| written(&db, function, &findings, format);
    assert!(output(Format::Text).starts_with("error[uninit-read]"));
    assert!(output(Format::Json).contains(r#""severity":"error""#));
    assert!(output(Format::Sarif).contains(r#""level":"error""#));
}

#[test]
fn a_place_that_is_not_in_the_text_is_still_reported() {
    let (db, function, mut findings) = uninit_read();
    let places = [
        Span::new(Position::new(0, 0), Position::new(0, 0)),
        Span::new(Position::new(3, 9), Position::new(3, 2)),
        Span::new(Position::new(3, 900), Position::new(2, 1)),
        Span::new(Position::new(900, 4), Position::new(901, 1)),
    ];
    for place in places {
        findings[0].span = place;
        findings[0].message = "odd\x1b[2J".into();
        let text = written(&db, function, &findings, Format::Text);
        assert!(text.starts_with(r"warning[uninit-read]: odd\u{1b}[2J"), "{text}");
    }
}

#[test]
fn a_finding_in_another_format_is_refused() {
    let (db, function, findings) = uninit_read();
    let renderer = Writer::new(Vec::new(), Format::Text).renderer();
    let rendered = renderer.render(&db.snapshot(), function, &findings).unwrap().remove(0);
    let mut json = Writer::new(Vec::new(), Format::Json);
    assert!(matches!(json.emit(rendered), Err(Error::Unsupported(_))));
}

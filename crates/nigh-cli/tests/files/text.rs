//! Lines, their fields, and JSON Lines.

use crate::shell::Shell;

pub(crate) fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

/// The same lines as different programs save them.
pub(crate) fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let (windows, marked) = (text.replace('\n', "\r\n"), format!("\u{FEFF}{text}"));
    vec![
        text.into(),
        text.trim_end().into(),
        text.replace('\n', "\r").into(),
        text.replacen('\n', "\r\n", 2).into(),
        text.replace('\n', "\n\n \t\n").into(),
        format!("\n\n{text}").into(),
        utf16(&format!("\u{FEFF}{windows}"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        windows.into(),
        marked.into(),
    ]
}

#[track_caller]
fn assert_every_form_gives(text: &str, script: &str, answer: &str) {
    let shell = Shell::new();
    for form in saved_forms(text) {
        let run = shell.write("data", &form).run(script);
        assert_eq!((run.code, &*run.stdout), (Some(0), answer), "{}: {run:?}", form.escape_ascii());
    }
}

#[test]
fn lines_and_fields_are_read_however_they_are_saved() {
    assert_every_form_gives("Zoë\nann\nZoë\n", "nigh top data", "Zoë\t2\t2\t2\nann\t1\t1\t1\n");
    let log = "a  GET 5\n b\tPUT 1\nc GET   7\n";
    assert_every_form_gives(
        log,
        "nigh top -f 2 --weight 3 data",
        "GET\t12\t12\t12\nPUT\t1\t1\t1\n",
    );
    let numbers = "1e3\n -2.5\n+7 \n";
    let statistics = "count\t3\nmin\t-2.5\np50\t7\nmax\t1000\n";
    assert_every_form_gives(numbers, "nigh quantiles -q 0.5 data", statistics);
}

#[test]
fn an_item_is_its_bytes() {
    let shell = Shell::with("t", b"a\nA\na \n\xe9\n\xc3\xa9\ne\xcc\x81\na\0\na\rb\n");
    assert_eq!(shell.output("nigh distinct t"), "8\t8\t8\n");
    shell.write("one", "a").write("two", "b");
    assert_eq!(shell.output("echo c | nigh dedup one - two"), "a\nc\nb\n");
}

#[test]
fn empty_lines_and_absent_fields_are_counted() {
    let shell = Shell::with("t", "a:b\n\n  \nc\nd::e\n");
    assert_eq!(shell.noted("nigh distinct t", "skipped 2 empty values"), "3\t3\t3\n");
    assert_eq!(shell.noted("nigh top -d : -f 2 t", "skipped 4 empty values"), "b\t1\t1\t1\n");
    assert_eq!(shell.output("nigh top --skip 4 t"), "d::e\t1\t1\t1\n");
    shell.write("t.tsv", "New York\t5\n").noted("nigh top -f 2 t.tsv", "-c picks a column");
}

#[test]
fn unmarked_encodings_are_named_by_a_flag() {
    let shell = Shell::with("t", b"Zo\xeb\n");
    assert_eq!(shell.output("nigh dedup --encoding windows-1252 t"), "Zoë\n");
    for (name, bytes_of) in
        [("utf-16le", u16::to_le_bytes as fn(_) -> _), ("utf-16be", u16::to_be_bytes)]
    {
        shell.write("t", utf16("Zoë\n", bytes_of));
        shell.refuses("nigh distinct t", &["t, line 1", "--encoding", name]);
        assert_eq!(shell.output(&format!("nigh dedup --encoding {name} t")), "Zoë\n");
    }
}

#[test]
fn json_fields_are_read_however_they_are_written() {
    let rows = r#"{"user": {"id": "Zoë", "tags": [{"id": 1}]}, "n": 1, "id": "x"}
{"n":"2","user":{"id":"Zo\u00eb"}}
{"User": {"ID": "Zoë"}, "\u006e": 4.0}
{"user.id": 7, "n": 1e1}
"#;
    let script = "nigh top -c user.id --weight n data";
    assert_every_form_gives(rows, script, "7\t10\t10\t10\nZoë\t7\t7\t7\n");
}

#[test]
fn json_rows_may_lack_a_field() {
    let rows = "{\"a\": null}\n{\"a\": \"\"}\n{\"b\": {\"c\": 1}}\n{\"A\": 1, \"a\": true}\n";
    let shell = Shell::with("t.jsonl", rows);
    assert_eq!(shell.noted("nigh top -c a t.jsonl", "skipped 3 empty values"), "true\t1\t1\t1\n");
    shell.refuses("nigh top -c z t.jsonl", &["t.jsonl", "no row has a field \"z\"", "\"a\""]);
    shell.refuses("nigh top -c b t.jsonl", &["line 3", "not a single value"]);
}

#[test]
fn what_is_not_json_lines_is_refused() {
    let shell = Shell::with("t.jsonl", "{\"a\": 1}\n{\"a\": 2\n{\"a\": 3} {\"a\": 4}\n");
    shell.refuses(
        "nigh top -c a t.jsonl",
        &["t.jsonl, line 2", "not a JSON object", "--skip-invalid"],
    );
    let kept = shell.noted("nigh top -c a --skip-invalid t.jsonl", "skipped 2 invalid rows");
    assert_eq!(kept, "1\t1\t1\t1\n");
    shell.write("t.json", "[\n{\"a\": 1}\n]\n").refuses("nigh top t.json", &["JSON array", "-c"]);
}

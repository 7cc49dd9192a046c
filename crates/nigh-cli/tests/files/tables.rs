//! CSV and TSV as people save them: the clean file's answer, or a refusal that names the flag.

use std::collections::BTreeMap;
use std::fmt::Write;

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::shell::Shell;
use crate::text::saved_forms;

const CLEAN: &str = "user,day,page_ms\nZoë,mon,1200\nann,mon,15\nZoë,tue,3\nann,mon,2\n";
const QUESTION: &str = "nigh top -c user --by day --weight page_ms t.csv";
const ANSWER: &str = "mon\tZoë\t1200\t1200\t1200\nmon\tann\t17\t17\t17\ntue\tZoë\t3\t3\t3\n";

fn each_line(change: impl Fn(&str) -> String) -> String {
    CLEAN.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn ordinary_files_give_the_clean_answer() {
    let shell = Shell::new();
    let tables = [
        CLEAN.to_owned(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace("user,day,page_ms", " USER ,Day,Page ms "),
        CLEAN.replace("1200", "1.2e3").replace("15", "15.0"),
        CLEAN.replace("1200", "1\u{A0}200"),
        CLEAN.replace("15\n", "15\n,,\n") + ",,\n,,\n",
        CLEAN.replace("15\n", "15\n\u{FEFF}user,day,page_ms\n"),
        each_line(|line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(|line| format!("{line},")),
        each_line(|line| format!(",{line}")),
        each_line(|line| format!("{line},5\" nail")),
        each_line(|line| format!("\"a,\n\"\"b\"\"\",{line}")),
        each_line(|line| Vec::from_iter(line.rsplit(',')).join(",")),
        format!("sep=:\n{}", CLEAN.replace(',', ":")),
        format!("Visits, by day\n{CLEAN}"),
        format!("Visits,,\n,,\n{CLEAN}"),
        format!("{CLEAN}Total,,1220\n"),
    ];
    for table in tables {
        // `sep=` counts only on the very first line.
        let forms = saved_forms(&table).into_iter().filter(|form| !form.starts_with(b"\n\nsep="));
        for form in forms {
            let run = shell.write("t.csv", &form).run(QUESTION);
            assert_eq!(run.stdout, ANSWER, "{}: {run:?}", form.escape_ascii());
        }
    }
}

/// The table is refused with all of `message`, and read as the clean one with `flag`.
#[track_caller]
fn assert_settled(table: &str, message: &[&str], flag: &str) {
    let shell = Shell::with("t.csv", table);
    shell.refuses(QUESTION, &[message, &[flag]].concat());
    let run = shell.run(&format!("{QUESTION} {flag}"));
    assert_eq!(run.stdout, ANSWER, "{run:?}");
}

#[test]
fn ambiguous_files_are_refused_with_the_line_and_the_flag() {
    assert_settled(&format!("by,whom,when\n\n{CLEAN}"), &["t.csv, line 3", "title"], "--skip 2");
    assert_settled(&CLEAN.replace("1200", "\"1,200\""), &["line 2", "1,200"], "--decimal point");
    let continental = CLEAN.replace(',', ";");
    assert_settled(&continental.replace("15", "15,0"), &["line 3", "15,0"], "--decimal comma");
    assert_settled(&continental.replace("1200", "1.200"), &["line 2", "1.200"], "--decimal comma");
    assert_settled(&CLEAN.replace("15", "15,x"), &["line 3", "3 columns", "has 4"], "--ragged");
    assert_settled(&format!("{CLEAN}bob,mon\n"), &["line 6", "has 2"], "--ragged");
    for word in ["n/a", "NaN", "inf", "12 ms", "#DIV/0!"] {
        let table = format!("{CLEAN}bob,mon,{word}\n");
        assert_settled(&table, &["line 6", word, "not a number"], "--skip-invalid");
    }
    let inches =
        each_line(|line| format!("{line},{}", if line.ends_with("15") { "\"5" } else { "x" }));
    assert_settled(&inches, &["line 3", "quotation mark"], "--no-quotes");
    assert_settled(&format!("{CLEAN}Total,7,1220\n,,\n"), &["line 6", "totals"], "--totals skip");
}

#[test]
fn only_a_last_row_that_would_count_is_taken_for_totals() {
    let shell = Shell::new();
    let rows = |table: String, flags: &str| {
        let printed =
            shell.write("t.csv", table).output(&format!("nigh quantiles -c n t.csv {flags}"));
        printed.lines().next().unwrap().to_owned()
    };
    assert_eq!(rows("firm,n\nBP,1\nTotal,2\n".into(), "--totals keep"), "count\t2");
    assert_eq!(rows("firm,n\nTotal,1\nBP,2\n".into(), ""), "count\t2");
    shell
        .write("t.csv", "firm,n\nTotal,1\nBP,2\nTotal,3\n")
        .refuses("nigh top -c n t.csv", &["line 4"]);
    assert_eq!(rows("firm,n,land\nBP,1,UK\nTotal,2,FR\n".into(), ""), "count\t2");
    // The row ends its chunk, whether or not it ends the table.
    let (start, gap) = ("firm,n\nBP,1\nTotal,1\n", "\n".repeat(2 << 20));
    assert_eq!(rows(format!("{start}{gap}Eni,1\n"), ""), "count\t3");
    shell.write("t.csv", format!("{start}{gap}")).refuses("nigh top -c n t.csv", &["line 3"]);
}

#[test]
fn a_title_that_spells_the_column_is_not_taken_for_the_header() {
    for title in ["User", "User,,", "user,ann,"] {
        let shell = Shell::with("t.csv", format!("{title}\n{CLEAN}"));
        shell.refuses("nigh distinct -c user t.csv", &["line 2", "--skip 1"]);
    }
    let shell = Shell::with("t.csv", ",user,role\n0,ann,user\n1,bob,admin\n");
    assert_eq!(shell.output("nigh distinct -c user t.csv"), "2\t2\t2\n");
}

#[test]
fn an_unknown_column_lists_the_real_ones() {
    let shell = Shell::with("t.csv", CLEAN);
    for column in ["name", "4"] {
        let script = format!("nigh top -c {column} t.csv");
        shell.refuses(&script, &["t.csv, line 1", r#""user", "day", "page_ms""#]);
    }
    shell.write("t.csv", "id,ID,Id,id\n1,2,3,4\n").refuses("nigh top -c id t.csv", &["1 and 4"]);
    assert_eq!(shell.output("nigh top -c ID t.csv"), "2\t1\t1\t1\n");
    shell
        .write("t.csv", b"pr\xe9nom,n\na,1\n")
        .refuses("nigh top -c prénom t.csv", &["--encoding"]);
}

#[test]
fn a_numbered_column_says_what_became_of_the_first_row() {
    let shell = Shell::with("t.csv", CLEAN);
    assert_eq!(shell.noted("nigh distinct -c 1 t.csv", "took line 1 for the header"), "2\t2\t2\n");
    assert_eq!(shell.output("nigh distinct -c 1 --header t.csv"), "2\t2\t2\n");
    assert_eq!(shell.output("nigh distinct -c 1 --no-header t.csv"), "3\t3\t3\n");
    shell.refuses("tail -n +2 t.csv | nigh distinct -c 1", &["line 1", "--no-header"]);
}

#[test]
fn each_file_has_its_own_form() {
    let shell = Shell::with("a.csv", "x,y\n1,a\n2,\n");
    shell.write("b.tsv", "Y\tX\nb\t1\n").write("c.jsonl", "{\"y\": \"a\"}").write("d.csv", "");
    let printed = shell.noted("nigh top -c y a.csv b.tsv c.jsonl d.csv", "skipped 1 empty value");
    assert_eq!(printed, "a\t2\t2\t2\nb\t1\t1\t1\n");
    shell.write("e.json", "x y\n1 {c}\n");
    assert_eq!(shell.output("nigh top -c y --format csv -d ' ' e.json"), "{c}\t1\t1\t1\n");
    shell.write("mac.csv", "x,y\r\"1\n2\",a\r3,a\r");
    assert_eq!(shell.output("nigh top -c y mac.csv"), "a\t2\t2\t2\n");
}

#[test]
fn cells_are_read_across_chunks_when_every_line_is_a_row() {
    assert_cells_are_read(&REGULAR_CELLS, &["\n", "\r\n"]);
}

#[test]
fn awkward_cells_are_read_across_chunks() {
    let cells = [
        (" \" padded \" ", " padded "),
        ("\"say \"\"hi\"\",\n\"\"bye\"\"\"", "say \"hi\",\n\"bye\""),
        ("\"\n,\r\n\n\"", "\n,\r\n\n"),
        ("5\" nail", "5\" nail"),
        ("6\"", "6\""),
    ];
    assert_cells_are_read(
        &[&REGULAR_CELLS[..], &cells].concat(),
        &["\n", "\r\n", "\r\n\n", "\n\r\n"],
    );
}

#[test]
fn faults_that_cancel_out_are_still_found() {
    let shell = Shell::new();
    for rows in ["1\n2,3,4\n", "5\" nail,6\" nail,x\n", "\"1,2\"\n"] {
        shell.write("t.csv", format!("a,b\n0,0\n{rows}"));
        shell.refuses("nigh top -c a t.csv", &["line 3", "--ragged"]);
    }
}

#[test]
fn an_empty_line_in_a_single_column_is_an_empty_cell() {
    for table in ["a\n1\n\n1\r\n\r\n", "a\n1\n\n \"1\"\r\n\r\n"] {
        let printed = Shell::with("t.csv", table).noted("nigh top -c a t.csv", "skipped 2 empty");
        assert_eq!(printed, "1\t2\t2\t2\n");
    }
}

/// Each cell as it is written, and what it holds.
const REGULAR_CELLS: [(&str, &str); 7] = [
    ("plain", "plain"),
    (" plain ", "plain"),
    ("\"plain\"", "plain"),
    ("\"a,b\"", "a,b"),
    ("\"x,\"", "x,"),
    ("\"\"\"\"", "\""),
    ("\"\"\",\"\"\"", "\",\""),
];

fn assert_cells_are_read(cells: &[(&str, &str)], endings: &[&str]) {
    let mut random = StdRng::seed_from_u64(3);
    let (mut table, mut exact) = ("a,b\n".to_owned(), BTreeMap::<_, u64>::new());
    for _ in 0..200_000 {
        let [(a, group), (b, item)] = [(); 2].map(|()| *cells.choose(&mut random).unwrap());
        let ending = endings.choose(&mut random).unwrap();
        write!(table, "{a},{b}{ending}").unwrap();
        *exact.entry((group, item)).or_default() += 1;
    }
    let shell = Shell::with("t.csv", &table);
    let rows = shell.json("nigh top -c b --by a t.csv");
    let found = rows.iter().map(|row| {
        let [group, item] = ["group", "item"].map(|key| row[key].as_str().unwrap());
        ((group, item), row["count"].as_u64().unwrap())
    });
    assert_eq!(BTreeMap::from_iter(found), exact);

    let line = format!("line {}:", table.matches('\n').count() + 1);
    shell.write("t.csv", table + "1,2,3\n").refuses("nigh top -c b t.csv", &[&line]);
}

#[test]
fn a_header_does_not_count_as_a_whole_row_unnoticed() {
    let shell = Shell::with("t.csv", "user\na\nb\n");
    assert_eq!(shell.noted("nigh distinct t.csv", "--skip 1"), "3\t3\t3\n");
    assert_eq!(shell.output("nigh distinct --skip 1 t.csv"), "2\t2\t2\n");
    assert_eq!(shell.output("nigh distinct --no-header t.csv"), "3\t3\t3\n");
}

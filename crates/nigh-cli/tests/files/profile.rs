use serde_json::{Value, json};

use crate::shell::{Shell, count, real};

#[test]
fn each_column_has_its_type_and_counts_in_every_format() {
    let csv = "id,ms,zip,ok,at,none\n1,1.5,01234,true,2026-01-02,\n2,,01234,false,2026-01-03,\n3,4,9,true,2026-01-02,\n";
    let json = r#"{"id":1,"ms":1.5,"zip":"01234","ok":true,"at":"2026-01-02","none":null}
{"id":2,"zip":"01234","ok":false,"at":"2026-01-03"}
{"id":3,"ms":4,"zip":"9","ok":true,"at":"2026-01-02"}"#;
    let shell = Shell::with("t.csv", csv);
    let rows = shell.write("t.jsonl", json).json("nigh profile t.csv");
    assert_eq!(rows, shell.json("nigh profile t.jsonl"));
    let all = |key: &str| Value::from_iter(rows.iter().map(|row| row[key].clone()));
    assert_eq!(all("column"), json!(["id", "ms", "zip", "ok", "at", "none"]));
    assert_eq!(all("type"), json!(["integer", "number", "text", "boolean", "time", "empty"]));
    assert_eq!(
        (all("nulls"), all("distinct")),
        (json!([0, 1, 0, 0, 0, 3]), json!([3, 2, 2, 2, 2, 0]))
    );
    assert_eq!(all("max"), json!([3, 4, null, null, null, null]));
    assert_eq!(rows[2]["top"], json!([{"item": "01234", "count": 2}, {"item": "9", "count": 1}]));
    assert_eq!(shell.json("nigh profile -c ms t.csv"), [rows[1].clone()]);
}

#[test]
fn a_long_table_is_within_the_errors_on_any_number_of_threads() {
    let shell = Shell::new();
    shell.output("{ echo n,mixed,,n; seq 400000 | awk '{ print $1 \",\" ($1 % 10 ? $1 : \"x\") \",1,2\" }'; } > t.csv");
    let rows = shell.json("nigh profile t.csv");
    assert_eq!(rows, shell.json("nigh profile --threads 1 t.csv"));
    assert!(
        count(&rows[0]["distinct"]).abs_diff(400_000) < 12_000
            && (real(&rows[0]["p50"]) - 2e5).abs() < 4e3
    );
    assert_eq!(
        (&rows[0]["top"], &rows[1]["top"]),
        (&json!([]), &json!([{"item": "x", "count": 40_000}]))
    );
    assert_eq!(
        [&rows[1]["type"], &rows[2]["column"], &rows[3]["column"]],
        ["text", "(3)", "n (4)"]
    );
    shell.refuses("seq -s , -f c%.0f 1001 | nigh profile", &["1000 columns", "-c"]);
}

#[test]
fn empty_rows_are_no_rows_and_a_header_of_two_rows_is_refused() {
    let shell = Shell::with("t.csv", "id,ms,n\n1,2,3\n,,\n \n");
    assert!(shell.noted("nigh profile t.csv", "2 empty rows").starts_with("id\tinteger\t1\t0"));
    shell
        .write("t.csv", "Who,,Cost\nid,ms,n\n1,2,3\n")
        .refuses("nigh profile t.csv", &["--skip 1"]);
}

#[test]
fn infinities_are_in_the_quantiles_and_nans_are_counted() {
    let shell = Shell::with(
        "t.csv",
        "up,down,odd\n1,-inf,NaN\n1,-Infinity,1\n2,-inf,nan\n2,-inf,\n3,1,5\n3,2,5\ninf,3,5\n",
    );
    for flags in ["", "--decimal comma"] {
        let rows = shell.json(&format!("nigh profile t.csv {flags}"));
        let all = |key: &str| Value::from_iter(rows.iter().map(|row| row[key].clone()));
        assert_eq!(
            [all("min"), all("p50"), all("max")],
            [json!([1, "-inf", 1]), json!([2, "-inf", 5]), json!(["inf", 3, 5])]
        );
        assert_eq!([all("nan"), all("nulls")], [json!([0, 0, 2]), json!([0, 0, 1])]);
    }
    assert_eq!(shell.output("nigh profile t.csv | cut -f 11,13"), "inf\t0\n3\t0\n5\t2\n");
    assert!(shell.on_terminal("nigh profile t.csv").lines().next().unwrap().ends_with("nan"));
}

#[test]
fn no_column_has_more_distinct_values_than_values() {
    let shell = Shell::new();
    shell.output("seq 20000 | awk 'BEGIN { print \"a,b,c,d,e,f\" } { print $1 \",b\" $1 \",c\" $1 \",d\" $1 \",e\" $1 \",f\" $1 }' > t.csv");
    let counts =
        Vec::from_iter(shell.json("nigh profile t.csv").iter().map(|row| count(&row["distinct"])));
    assert!(
        counts.contains(&20_000) && counts.iter().all(|it| (19_400..=20_000).contains(it)),
        "{counts:?}"
    );
}

#[test]
fn integers_that_a_float_would_round_have_their_exact_minimum_and_maximum() {
    let [low, high] = ["-9223372036854775807", "1234567890123456789"];
    let csv = format!(
        "n,g,w\n1234567890123456788,a,1\n{high},a,1\n{low},b,1\n7,b,1\n1234567890123456790,a,0\n"
    );
    let shell = Shell::with("w.csv", csv);
    shell.output("head -5 w.csv > t.csv; nigh profile t.csv --save p; nigh merge p p -o p");
    assert_eq!(
        shell.output("nigh profile --load p | head -1 | cut -f 6,11"),
        format!("{low}\t{high}\n")
    );
    for input in ["t.csv", "w.csv --weight w"] {
        assert_eq!(
            shell.output(&format!("nigh quantiles -c n {input} | grep ^m")),
            format!("min\t{low}\nmax\t{high}\n")
        );
    }
    let ends = shell.json("nigh quantiles -c n --by g -q 0,1 t.csv --save digests");
    let ends = Vec::from_iter(ends.iter().map(|row| row["value"].to_string()));
    assert_eq!(ends, ["1234567890123456788", high, low, "7"]);
    shell.noted("nigh quantiles --load digests", "rounded");
}

#[test]
fn a_few_such_integers_have_exact_quantiles() {
    let shell = Shell::new();
    shell.output("seq 1234567890123456780 1234567890123456789 > t; sed s/^/-/ t > minus");
    let median = |file| shell.output(&format!("nigh quantiles -q .5 {file} | grep p50"));
    assert_eq!(median("t"), "p50\t1234567890123456784\n");
    assert_eq!(median("minus t"), "p50\t-1234567890123456780\n");
    assert_eq!(shell.output("nigh profile --no-header t | cut -f 8"), "1234567890123456784\n");
    shell.refuses("nigh quantiles --histogram t", &["subtract 1234567890123456780"]);
    shell.noted("seq 1234567890123450000 1234567890123456789 | nigh quantiles", "rounded");
}

#[test]
fn numbers_are_not_taken_for_text_for_want_of_a_flag() {
    for (cell, flag, max) in [("2,5", "--decimal comma", "2.5"), ("n/a", "--null", "2")] {
        let shell = Shell::with("t.csv", format!("a;n\nx;1\nx;{cell}\nx;2\n"));
        shell.refuses("nigh profile t.csv", &["\"n\"", cell, flag]);
        let script = "nigh profile -c n --decimal comma --null n/a t.csv | cut -f 11";
        assert_eq!(shell.output(script).trim(), max);
    }
    let shell = Shell::with("t.csv", "land,kg\n,kg\nNA,1\n1,2\nDE,3\n");
    shell.refuses("nigh profile t.csv", &["line 2", "units"]);
    assert_eq!(shell.output("nigh profile --header t.csv | cut -f 2"), "text\ntext\n");
}

#[test]
fn the_quantiles_of_integers_are_integers() {
    let row = &Shell::new().json("seq 1 7 90000 | nigh profile --no-header")[0];
    assert!(["p25", "p50", "p75", "p99"].iter().all(|q| real(&row[q]).fract() == 0.0), "{row}");
}

//! Files that have a wrong reading which looks right.

use crate::shell::Shell;

#[test]
fn whole_rows_are_compared_and_a_stray_quote_leaves_lines() {
    let rows = "id,note\n1,\"a\nsame\nb\"\n2,\"c\nsame\nd\"\n";
    let shell = Shell::with("q.csv", format!("{rows}1,\"a\nsame\nb\"\n"));
    for script in ["nigh dedup q.csv", "cat q.csv | nigh dedup"] {
        assert_eq!(shell.output(script), rows);
    }
    assert_eq!(shell.output("nigh distinct --skip 1 q.csv"), "2\t2\t2\n");
    let log = "started, \"oops\nsame\nsame\nsaid \"hi\" there\n";
    for name in ["app.log", "app.csv"] {
        let printed = shell.write(name, log).output(&format!("nigh dedup {name}"));
        assert_eq!(printed, log.replacen("same\n", "", 1));
    }
    shell.output("seq 99999 | sed 's/.*/&,\"x\\nsame\\ny\"/' > big.csv; nigh dedup big.csv big.csv | cmp - big.csv");
}

#[test]
fn marks_that_would_swallow_whole_rows_are_refused() {
    let shell = Shell::new();
    for rows in [
        "a\tO\n\"\tO\nb\tX\n\"\tO\n",
        "a\tO\n\"The\tO\n\nb\tX\nend\"\tO\n",
        "a,O\n\",O\nb,X\n\",O\n",
    ] {
        shell
            .write("t", rows)
            .refuses("nigh top -c 2 --no-header t", &["line 2", "--no-quotes", "--quotes"]);
        let top = |flag| shell.output(&format!("nigh top -c 2 --no-header {flag} t"));
        assert_eq!(
            (top("--no-quotes"), top("--quotes")),
            ("O\t3\t3\t3\nX\t1\t1\t1\n".into(), "O\t2\t2\t2\n".into())
        );
    }
    assert_eq!(
        shell.write("t", "n,note\n1,\"a\nb, c\"\n").output("nigh top -c n t"),
        "1\t1\t1\t1\n"
    );
}

#[test]
fn a_decimal_comma_is_no_separator() {
    let shell = Shell::new();
    for separator in [";", "\t", "|"] {
        shell.write("t.csv", "a;1,5\nb;2,5\n".replace(';', separator));
        let printed = shell.output("nigh quantiles -q 0 -c 2 --no-header --decimal comma t.csv");
        assert_eq!(printed, "count\t2\nmin\t1.5\np0\t1.5\nmax\t2.5\n");
        assert_eq!(shell.output("nigh top -c 1 --no-header t.csv"), "a\t1\t1\t1\nb\t1\t1\t1\n");
        shell.write("t.csv", "a;x,y\nb;z,w\n".replace(';', separator));
        shell.refuses("nigh top -c 2 --no-header t.csv", &["two possible separators", "-d"]);
    }
    shell
        .write("t.csv", "1,5\n2,5\n")
        .refuses("nigh quantiles -c 1 --no-header --decimal comma t.csv", &["-d"]);
    assert_eq!(
        shell.write("t.csv", "1,\"a;b\"\n2,\"a;b\"\n").output("nigh top -c 2 --no-header t.csv"),
        "a;b\t2\t2\t2\n"
    );
}

#[test]
fn a_number_may_be_the_name_of_a_column() {
    let shell = Shell::with("t.csv", "team,2021,2022\na,1,7\nb,2,7\n");
    assert_eq!(shell.output("nigh top -c 2022 t.csv"), "7\t2\t2\t2\n");
    shell
        .write("t.csv", "team,3,2\na,1,7\n")
        .refuses("nigh top -c 2 --by team t.csv", &["name:2", "position:2"]);
    let top = |column| shell.output(&format!("nigh top -c {column} --by team t.csv"));
    assert_eq!([top("name:2"), top("position:2")], ["a\t7\t1\t1\t1\n", "a\t1\t1\t1\t1\n"]);
}

#[test]
fn a_filter_loses_no_row_without_a_key() {
    let shell = Shell::with("t.csv", "id,n\n1,a\n,b\n1,c\n,d\n");
    shell
        .write("t.jsonl", "{\"id\":1}\n{\"id\":null}\n{}\n")
        .output("echo 1 | nigh build bloom -o f.nigh");
    let printed = |script: &str| shell.noted(script, "2 rows had no value");
    assert_eq!(printed("nigh dedup -c id t.csv"), "id,n\n1,a\n,b\n,d\n");
    assert_eq!(printed("nigh dedup -c id --window 1h t.csv"), "id,n\n1,a\n,b\n,d\n");
    assert_eq!(printed("nigh query f.nigh --missing -c id t.csv"), "id,n\n,b\n,d\n");
    assert_eq!(printed("nigh query f.nigh --matching -c id t.csv"), "id,n\n1,a\n1,c\n");
    assert_eq!(printed("nigh query f.nigh --missing -c id t.jsonl"), "{\"id\":null}\n{}\n");
}

#[test]
fn an_unclosed_quote_costs_only_its_own_row() {
    let shell = Shell::new();
    for rows in ["a,1\nb,2\nc,\"cut o", "a,1\nc,\"stray\nb,2\n"] {
        shell
            .write("t.csv", format!("id,n\n{rows}"))
            .refuses("nigh distinct -c id t.csv", &["--skip-invalid"]);
        assert_eq!(
            shell.noted("nigh distinct -c id --skip-invalid t.csv", "skipped 1 invalid row"),
            "2\t2\t2\n"
        );
    }
}

#[test]
fn a_label_is_data_unless_its_row_is_the_last() {
    let shell = Shell::with("t.csv", "name,age\nAnn,31\nBob,40\nSum,28\n");
    shell.refuses("nigh distinct -c name t.csv", &["line 4", "--totals keep"]);
    assert_eq!(shell.output("nigh distinct -c name --totals keep t.csv"), "3\t3\t3\n");
    shell.write("t.csv", "firm,n\nBP,1.5\nTotal,2\nSubtotal,3.5\nEni,4\nTotal,7.5\n");
    let printed =
        shell.noted("nigh quantiles -q 0 -c n --totals skip t.csv", "skipped 2 totals rows");
    assert_eq!(printed, "count\t3\nmin\t1.5\np0\t1.5\nmax\t4\n");
    // These take many chunks.
    shell.output("{ echo name,n; yes a,2 | head -500000; echo Sum,7; } > rows");
    for script in ["nigh distinct -c name rows", "cat rows | nigh distinct -c name"] {
        shell.refuses(script, &["line 500002", "--totals skip"]);
        let printed = shell.noted(&format!("{script} --totals skip"), "skipped 1 totals row");
        assert_eq!(printed, "1\t1\t1\n");
    }
}

#[test]
fn a_row_that_equals_the_header_can_be_counted() {
    let shell = Shell::with("t.csv", "word,tag\nword,tag\nthe,det\n");
    assert_eq!(shell.noted("nigh distinct -c word t.csv", "--keep-headers"), "1\t1\t1\n");
    assert_eq!(shell.output("nigh distinct -c word --keep-headers t.csv"), "2\t2\t2\n");
}

#[test]
fn rows_without_any_value_are_an_error_and_an_empty_input_is_not() {
    let shell = Shell::with("t.csv", "a,b\n1,\n2,\n");
    for script in
        ["distinct -c b", "top -f 9", "quantiles --skip-invalid", "build bloom -o f.nigh -c b"]
    {
        shell.refuses(&format!("nigh {script} t.csv"), &["no row has a value"]);
    }
    for script in
        ["nigh distinct < /dev/null", "echo | nigh distinct", "head -1 t.csv | nigh distinct -c b"]
    {
        assert_eq!(shell.run(script).stdout, "0\t0\t0\n", "{script}");
    }
}

#[test]
fn nulls_spaces_last_fields_nul_bytes_and_fractions_have_their_flags() {
    let shell = Shell::with("t.csv", "id,price\nNA,1\n a,0.07\na,19.99\n");
    assert_eq!(shell.noted("nigh top -c id --null NA t.csv", "skipped 1 empty"), "a\t2\t2\t2\n");
    assert_eq!(shell.output("nigh distinct -c id --keep-spaces t.csv"), "3\t3\t3\n");
    shell.refuses("nigh top -c id --weight price t.csv", &["line 3", "--weight-scale 100"]);
    assert_eq!(
        shell.output("nigh top -k 1 -c id --weight price --weight-scale 100 t.csv"),
        "a\t2006\t2006\t2006\n"
    );
    assert_eq!(
        shell.output("printf 'a b 3\\nb 4\\n' | nigh top -f -2 --weight -1"),
        "b\t7\t7\t7\n"
    );
    shell.write("names", "a\nb\0c\0a\nb\0").write("found", "./a\0./b\0./c\0");
    assert_eq!(shell.output("nigh dedup -z names"), "a\nb\0c\0");
    shell.refuses("nigh distinct found", &["-z"]);
}

#[test]
fn keys_as_pandas_writes_them_need_a_reading_once_the_sketch_is_kept() {
    let shell = Shell::with("t.csv", "id,ok,n\n1.0,True,1.0\n,False,1.5\n-20.0,True,2.0\n");
    shell.output("printf '1\\n-20\\n1\\ttrue\\n' | nigh build bloom -o f.nigh");
    for command in [
        "query f.nigh -c id",
        "query f.nigh --missing -c id > /dev/null",
        "build bloom -o g.nigh -c n -c ok",
        "dedup --state g.nigh -c id > /dev/null",
        "distinct --save g.nigh -c id",
    ] {
        shell.refuses(&format!("nigh {command} t.csv"), &["line 2", "--keys typed", "--keys text"]);
    }
    shell.refuses("echo a 7.0 | nigh query f.nigh -f 2", &["--keys typed"]);
    let found = |flags: &str| shell.run(&format!("nigh query f.nigh {flags} t.csv")).stdout;
    assert_eq!(found("-c id --keys typed"), "1\ttrue\n-20\ttrue\n");
    assert_eq!(found("-c id --keys text"), "1.0\tfalse\n-20.0\tfalse\n");
    assert_eq!(found("-c id -c ok --keys typed"), "1\ttrue\ttrue\n-20\ttrue\tfalse\n");
    assert_eq!(found("-c n"), "1.0\tfalse\n1.5\tfalse\n2.0\tfalse\n");
    assert_eq!(shell.output("nigh top -k 1 -c ok t.csv"), "True\t2\t2\t2\n");
    for id in ["9007199254740992.0", "1.2345678901234568e+17", "1.23457E+18", "1,2E+11", "1e+16"] {
        shell.write("ids", format!("7\n{id}\n"));
        for command in ["query f.nigh --keys typed", "build bloom -o g.nigh", "dedup --state s"] {
            shell.refuses(&format!("nigh {command} ids > /dev/null"), &["line 2", "--keys text"]);
        }
        assert_eq!(
            shell.output("rm -f s; nigh dedup --state s --keys text ids"),
            format!("7\n{id}\n")
        );
    }
    shell.output("printf '1e10\\n1.5e\\n' | nigh build bloom -o g.nigh");
    // Only the first keys decide, however many nulls come before them.
    shell.output("{ echo id,n; yes ,1 | head -300000; echo 1.0,1; } > late.csv");
    shell.refuses("nigh build bloom -o g.nigh -c id late.csv", &["line 300002", "--keys typed"]);
    shell.output(
        "{ echo id; echo 1.5; yes 1.0 | head -300000; } | nigh build bloom -o g.nigh -c id",
    );
}

#[test]
fn trimming_the_keys_of_a_kept_sketch_is_reported() {
    let shell = Shell::with("t.csv", "id,n\nann , 1\n\" bob\", 2\n eve,3\nkim, 4\n");
    let note = "trimmed the spaces around 2 keys; --keep-spaces";
    shell.noted("nigh build bloom -o f.nigh -c id t.csv", note);
    assert_eq!(
        shell.noted("nigh query f.nigh -c id t.csv | cut -f 1", note),
        "ann\n bob\neve\nkim\n"
    );
    let kept = shell.output("nigh query f.nigh -c id --keep-spaces t.csv");
    assert_eq!(kept, "ann \tfalse\n bob\ttrue\n eve\tfalse\nkim\ttrue\n");
    shell.output("printf 'n\\tid\\n1\\tann\\n' | nigh query f.nigh -c id");
}

#[test]
fn a_point_that_may_separate_thousands_needs_its_mark() {
    let shell = Shell::new();
    for rows in ["a;1.382\nb;2.000\n", "a\t1.382\nb\t838\n", "a|1.382\nb|838\n"] {
        shell.write("t", rows).refuses("nigh quantiles -c 2 --no-header t", &["--decimal comma"]);
        let printed = shell.output("nigh quantiles -c 2 --no-header --decimal comma t");
        assert!(printed.contains("\t1382\n"), "{printed}");
    }
    for rows in ["a\t1.382\nb\t2.000\n", "a\t1.382\nb\t1838\n"] {
        assert!(
            shell
                .write("t", rows)
                .output("nigh quantiles -c 2 --no-header t")
                .contains("min\t1.382")
        );
    }
}

#[test]
fn a_header_of_two_rows_is_not_counted_as_data() {
    let shell = Shell::with("t.csv", "who,,size,\nfirst,last,w,h\nann,lee,1,2\n");
    shell.refuses("nigh distinct -c 1 t.csv", &["--skip 1", "--header"]);
    assert_eq!(shell.output("nigh distinct -c 1 --skip 1 --header t.csv"), "1\t1\t1\n");
}

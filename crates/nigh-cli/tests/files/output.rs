//! Terminals, pipes, help and completions.

use serde_json::json;

use crate::shell::Shell;

#[test]
fn a_terminal_gets_an_aligned_table_with_bars() {
    let shell = Shell::with("t.txt", "東京 2000\nOslo 200\nZoë 1\n");
    let bar = |width| "█".repeat(width);
    let expected = [
        "item  count    low   high".to_owned(),
        format!("東京  2,000  2,000  2,000  {}", bar(30)),
        format!("Oslo    200    200    200  {}", bar(3)),
        format!("Zoë       1      1      1  {}\n", bar(1)),
    ];
    assert_eq!(shell.on_terminal("nigh top -f 1 --weight 2 t.txt"), expected.join("\n"));
    assert_eq!(
        shell.on_terminal("head -2 t.txt | nigh quantiles -q p50 -f 2 --by 1"),
        "group  count   min   p50   max\nOslo       1   200   200   200\n東京       1  2000  2000  2000\n"
    );
}

#[test]
fn a_table_fits_the_terminal() {
    let shell = Shell::with("t", format!("{}\nb\n", "東".repeat(40)));
    let shown = shell.on_terminal("stty cols 30 rows 9; nigh top t");
    let rows = [
        "item          count  low  high",
        "b                 1    1     1",
        "東東東東東…       1    1     1\n",
    ];
    assert_eq!(shown, rows.join("\n"));
}

#[test]
fn users_text_stays_text() {
    let shell =
        Shell::with("t.csv", b"item,n\n\"a\x1b[2J\tb\nc\\\xc2\x9b\xe2\x80\xae\xff\",x\x07\n");
    let escaped = r"a\x1b[2J\tb\nc\\\xc2\x9b\xe2\x80\xae\xff";
    assert_eq!(shell.output("nigh top -c item t.csv"), format!("{escaped}\t1\t1\t1\n"));
    let item = &shell.json("nigh top -c item t.csv")[0]["item"];
    assert_eq!(item, &json!("a\x1b[2J\tb\nc\\\u{9b}\u{202e}\\xff"));
    for script in [
        "nigh top -c item t.csv",
        "nigh top -c item --json t.csv",
        "nigh distinct -c n --by item t.csv",
        "nigh dedup t.csv",
        "! nigh quantiles -c n t.csv",
        "! nigh top $'\\e[2J'",
    ] {
        let shown = shell.on_terminal(script);
        let acts = |c: char| c == '\u{202e}' || (c.is_control() && !c.is_ascii_whitespace());
        assert!(shown.contains('\\') && !shown.contains(acts), "{script}: {shown:?}");
    }
    shell.output("nigh dedup t.csv | cmp - t.csv");
}

#[test]
fn a_closed_pipe_is_quiet() {
    let shell = Shell::new();
    shell.output("seq 90000 > n.txt; nigh build bloom -o f.nigh n.txt");
    for command in [
        "dedup n.txt",
        "query f.nigh n.txt",
        "query f.nigh --matching n.txt",
        "top -k 90000 --json n.txt",
        "distinct -f 1 --by 1 n.txt",
    ] {
        let script = format!("set -o pipefail; nigh {command} | head -c 1 | wc -c");
        assert_eq!(shell.output(&script), "1\n");
    }
    // It also stops reading.
    assert_eq!(shell.output("yes | nigh query f.nigh | head -1 | cut -f 1"), "y\n");
    shell.refuses("nigh distinct n.txt > /dev/full", &["cannot write to standard output"]);
}

#[test]
fn a_long_run_shows_progress_on_a_terminal_only() {
    let shell = Shell::new();
    // The pause starts only once the pipe's reader is running.
    let slow = "{ yes | head -300000; sleep 1.5; yes | head -900000; } | nigh distinct";
    assert!(shell.on_terminal(slow).contains("MiB read"));
    assert_eq!(shell.output(slow), "1\t1\t1\n");
}

#[test]
fn every_example_in_the_help_of_the_file_commands_runs() {
    let shell = Shell::new();
    let log = "203.0.113.9 - - [01/Apr/2026:10:00:00 +0000] \"GET /a HTTP/1.1\" 200 512\n";
    let table =
        "day,user,page,country,bytes,latency_ms,email,sku,quantity,id\nmon,a,/,DE,5,1.5,e,s,2,7\n";
    for name in ["visits", "requests", "contacts", "users", "stock", "signups"] {
        shell.write(&format!("{name}.csv"), table);
    }
    for name in ["access.log", "app.log", "urls.txt", "today.txt", "addresses.txt"] {
        shell.write(name, log);
    }
    shell.write("events.jsonl", r#"{"user": {"id": 7}}"#);
    shell.output(
        "set -e; gzip -k access.log; mkdir days
         for name in tuesday days/1; do nigh build hyperloglog -o $name.nigh urls.txt; done
         for name in customers subscribers; do nigh build bloom -o $name.nigh urls.txt; done
         for name in buyers staff; do nigh build theta -o $name.nigh urls.txt; done
         nigh profile users.csv --save last-week.nigh
         nigh convert staff.nigh --format datasketches -o from-druid.bin",
    );
    for command in
        "distinct top quantiles profile dedup build query merge intersect subtract compare convert inspect plan".split(' ')
    {
        let help = shell.output(&format!("nigh {command} --help"));
        let (_, examples) = help.split_once("Examples:\n").unwrap();
        assert!(examples.lines().count() >= 2, "{help}");
        for example in examples.lines() {
            let run = shell.run(&example.replace("tail -f", "tail"));
            assert!(matches!(run.code, Some(0 | 1)) && run.stderr.is_empty(), "{example}: {run:?}");
        }
    }
}

#[test]
fn completions_complete() {
    let shell = Shell::new();
    let script = "source <(nigh completions bash); COMP_WORDS=(nigh top --wei); COMP_CWORD=2
        _nigh nigh --wei top; echo $COMPREPLY";
    assert_eq!(shell.output(script), "--weight\n");
    for name in ["zsh", "fish"] {
        assert!(shell.output(&format!("nigh completions {name}")).contains("max-groups"));
    }
}

#[test]
fn a_usage_error_escapes_its_argument() {
    for arguments in ["top --bucket $A", "top --$A", "$A", "top --regex \"($A\"", "top --format $A"]
    {
        let run =
            Shell::new().on_terminal(&format!("A=$'\\e]0;x\\a\\e[2J'; nigh {arguments}; echo $?"));
        assert!(run.contains(r"\x1b]0;x\x07") && !run.contains(['\x1b', '\x07']), "{run:?}");
        assert!(run.ends_with("\n2\n"), "{run:?}");
    }
}

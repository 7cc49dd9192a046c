use serde_json::{Value, json};

use crate::shell::{Shell, real};

fn table(header: &str, rows: std::ops::Range<u64>, row: impl Fn(u64) -> String) -> String {
    format!("{header}\n{}", String::from_iter(rows.map(|number| row(number) + "\n")))
}

fn saved(before: String, after: String) -> Shell {
    let shell = Shell::with("a.csv", before);
    shell.write("b.csv", after).output("nigh profile a.csv --save a; nigh profile b.csv --save b");
    shell
}

#[test]
fn columns_are_listed_by_how_far_they_moved_and_why() {
    let before = table("same,ms,land,email,user,zip,old,at,qty", 0..1000, |n| {
        let land = ["DE", "FR", "NG", "NG", "NG"][n as usize % 5];
        format!("{},{n},{land},e{n},u{n},{n},x,2026-01-01,{}", n % 7, n % 2)
    });
    let after = table("same,ms,land,email,user,zip,new,at,qty", 0..1000, |n| {
        let (land, email) = (["DE", "PL", "NG", "NG", "NG"][n as usize % 5], format!("e{n}"));
        let email = if n < 400 { "" } else { &email };
        format!("{},{},{land},{email},u{},z{n},x,2026-01-02,{}.0", n % 7, n + 300, n % 500, n % 2)
    });
    let shell = saved(before, after);
    let rows = shell.json("nigh compare a b");
    let brief =
        |it: &Value| json!([it["column"], (real(&it["drift"]) * 100.0).round(), it["cause"]]);
    let expected = json!([
        ["zip", 100.0, "retyped"],
        ["old", 100.0, "dropped"],
        ["new", 100.0, "added"],
        ["user", 50.0, "distinct"],
        ["email", 40.0, "nulls"],
        ["ms", 30.0, "numbers"],
        ["land", 20.0, "values"],
        ["same", 0.0, null],
        ["at", 0.0, null],
        ["qty", 0.0, null],
    ]);
    assert_eq!(Value::from_iter(rows.iter().map(brief)), expected);
    assert_eq!([&rows[0]["type_before"], &rows[0]["type_after"]], ["integer", "text"]);
    assert_eq!([&rows[4]["nulls_before"], &rows[4]["nulls_after"]].map(real), [0.0, 0.4]);
    let changes = |row: &Value| json!([row["came"], row["went"]]);
    assert_eq!(
        changes(&rows[6]),
        json!([[{"item": "PL", "count": 200}], [{"item": "FR", "count": 200}]])
    );
    assert!(rows[7..].iter().all(|row| changes(row) == json!([[], []])));
    assert!(shell.on_terminal("stty cols 160; nigh compare a b").contains("0.0% → 40.0%"));

    let check = "nigh compare a b --ignore zip --ignore old --ignore new --ignore user --max-drift";
    shell.output(&format!("{check} 40%; nigh compare a a --max-drift 0"));
    let run = shell.run(&format!("{check} 0.25"));
    assert_eq!((run.code, run.stdout.lines().count()), (Some(1), 6));
    assert!(run.stderr.contains("\"email\" and 1 more"), "{run:?}");
    shell.refuses("nigh compare a b --ignore typo", &["neither profile", "typo"]);
    shell.refuses("nigh compare a b --max-drift 5", &["below 1"]);
}

#[test]
fn a_day_has_not_drifted_from_a_week_of_the_same_source() {
    let row = |n: u64| {
        let random = |seed| nigh::hash(n.to_le_bytes(), seed);
        let (page, user) = (1_000_000 / (1 + random(1) % 1_000_000), random(2) % 30_000);
        format!("i{:x},/{page},u{user},c{},{}", random(3), random(4) % 300, random(5) % 50)
    };
    let header = "id,page,user,city,age";
    let shell = saved(table(header, 0..70_000, row), table(header, 70_000..80_000, row));
    shell.output("nigh compare a b --max-drift 0.02; nigh compare b a --max-drift 0.02");
}

#[test]
fn profiles_merge_and_load_as_the_whole_table() {
    let shell = saved("n,x\n1,a\n2,\n2,a\n".into(), "n,y\n2.5,b\ninf,b\n".into());
    shell.write("all.csv", "n,x,y\n1,a,\n2,,\n2,a,\n2.5,,b\ninf,,b\n");
    let whole = shell.json("nigh profile all.csv");
    shell.output("nigh merge a <(cat b) -o both; cp a c; nigh profile --load c b.csv --save c");
    assert_eq!(
        [shell.json("nigh profile --load both"), shell.json("nigh profile --load c")],
        [whole.clone(), whole]
    );
    let described = &shell.json("nigh inspect both")[0];
    assert_eq!(
        json!([described["kind"], described["rows"], described["columns"]]),
        json!(["profile", 5, 3])
    );

    shell.output("seq 9 | nigh quantiles --save digest; head -c 99 a > cut");
    shell.refuses("nigh merge a digest -o x", &["digest holds no profile"]);
    shell.refuses("nigh merge digest a -o x", &["profile of a table"]);
    shell.refuses("nigh profile --load digest", &["digest holds no profile"]);
    shell.refuses("nigh distinct --load a", &["profile of a table"]);
    shell.refuses("nigh compare a digest", &["a holds a profile, and digest a t-digest"]);
    shell.refuses("nigh compare a cut", &["cannot read cut"]);
    shell.refuses("nigh profile a.csv --save a.csv", &["one of the inputs"]);
}

#[test]
fn two_digests_of_any_layout_have_their_distance() {
    let shell = Shell::new();
    shell.output("seq 100 | nigh quantiles --save a; seq 26 125 | nigh build t-digest -o b");
    shell.output("seq 26 125 | nigh build t-digest --layout redis -o redis");
    assert_eq!(shell.noted("nigh compare a redis | cut -f 1", "blurs"), "0.25\n");
    let row = &shell.json("nigh compare a b")[0];
    assert_eq!(
        [&row["ks"], &row["count_after"], &row["p50_before"]].map(real),
        [0.25, 100.0, 50.0]
    );
    let codes =
        ["0.25", "0.2"].map(|most| shell.run(&format!("nigh compare a b --max-drift {most}")).code);
    assert_eq!(codes, [Some(0), Some(1)]);
    shell.output("nigh build t-digest -o none < /dev/null; seq 9 | nigh build theta -o t");
    shell.refuses("nigh compare a none", &["empty t-digest"]);
    shell.refuses("nigh compare t t --max-drift 0.1", &["--max-drift is for"]);
}

#[test]
fn integers_that_share_a_float_have_their_true_distance() {
    let ids = |rows| table("id", rows, |n| (1_234_567_890_123_456_780 + n).to_string());
    for (before, after, distance) in
        [(0..10, 20..30, 1.0), (0..10, 3..13, 0.3), (0..10, 0..10, 0.0), (0..5000, 5000..9000, 1.0)]
    {
        let shell = saved(ids(before), ids(after));
        assert_eq!(real(&shell.json("nigh compare a b")[0]["ks"]), distance);
    }
    let shell = saved(ids(0..10), ids(20..30));
    shell.output("nigh quantiles -c id a.csv --save c; nigh quantiles -c id b.csv --save d");
    shell.refuses("nigh compare c d", &["2^53", "profiles"]);
}

#[test]
fn booleans_and_durations_are_compared_by_their_values() {
    let rows = |[yes, no]: [&str; 2], seconds: u64| {
        table("ok,took", 0..100, |n| {
            format!("{},0 days 00:00:0{seconds}.5", [yes, no][n as usize % 2])
        })
    };
    for (words, drift) in
        [(["True", "False"], "0"), (["TRUE", "FALSE"], "0"), (["True", "TRUE"], "0.5")]
    {
        let shell = saved(rows(["true", "false"], 1), rows(words, 9));
        assert_eq!(
            shell.output("nigh compare a b | cut -f 1,2"),
            format!("took\t1\nok\t{drift}\n")
        );
    }
}

#[test]
fn numbers_drift_behind_dirty_cells_currencies_and_units() {
    let rows = |start: u64| {
        table("dirty,usd,eur,share,took,word", start..start + 1000, |n| {
            let dirty = if n % 500 == 7 { "oops".into() } else { n.to_string() };
            let took = if n < 1000 { format!("{n}ms") } else { format!("1.{:03}s", n - 1000) };
            let word = if n % 4 == 0 { n.to_string() } else { "x".into() };
            format!(
                "{dirty},\"${},{:03}.50\",\"{n},5 €\",{n}%,{took},{word}",
                1 + n / 1000,
                n % 1000
            )
        })
    };
    let shell = saved(rows(0), rows(500));
    let printed = shell.output("nigh compare a b | cut -f 1-4,10 | sort");
    let moved = |name| format!("{name}\t0.5\tnumbers\ttext\t0.5\n");
    assert_eq!(
        printed,
        ["dirty", "eur", "share", "took", "usd"].map(moved).concat() + "word\t0\t\ttext\t\n"
    );
    shell.refuses("nigh compare a.csv b.csv", &["nigh profile --save"]);
}

#[test]
fn times_with_two_readings_or_no_year_do_not_drift() {
    let rows =
        |day| format!("eu,us,syslog\n{day}/01/2026,1/{day}/2026 3:04 PM,Jan {day} 10:00:00\n");
    let printed = saved(rows(12), rows(19)).output("nigh compare a b | cut -f 2,4");
    assert_eq!(printed, "0\ttime\n".repeat(3));
}

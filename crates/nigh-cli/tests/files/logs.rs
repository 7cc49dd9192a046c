//! Logs by field name, units, and JSON's arrays.

use crate::shell::Shell;

const ACCESS: &str = r#"203.0.113.9 - - [01/Apr/2026:10:59:00 +0200] "GET /a?b=\"c\" HTTP/1.1" 200 512 "-" "say \"hi\" \\"
2001:db8::1 - ann lee [01/Apr/2026:09:00:00 +0000] "POST /a HTTP/2.0" 304 - "http://x/" "say \x22hi\x22 \x5C" 0.3
host:80 203.0.113.9 - - [01/Apr/2026:09:30:00 +0000] "\x16\x03\x01" 400 7
"#;

#[test]
fn an_access_log_has_named_fields() {
    let shell = Shell::with("access.log", ACCESS);
    let top = |flags: &str| shell.run(&format!("nigh top {flags} access.log | cut -f 1,2")).stdout;
    assert_eq!(top("--format combined -c ip --weight bytes"), "203.0.113.9\t519\n");
    assert_eq!(top("-c agent"), "say \"hi\" \\\\\t2\n");
    assert_eq!(top("--format combined -c page"), "/a\t2\n");
    assert_eq!(top("-c path"), "/a\t1\n/a?b=\"c\"\t1\n");
    assert_eq!(
        top("-c method") + &top("-c user") + &top("-c referer"),
        "GET\t1\nPOST\t1\nann lee\t1\nhttp://x/\t1\n"
    );
    let hours = shell.output("nigh distinct -c status --time time --bucket 1h access.log");
    assert_eq!(hours, "2026-04-01T08:00:00Z\t1\t1\t1\n2026-04-01T09:00:00Z\t2\t2\t2\n");
    shell.refuses("nigh top --format combined -c url access.log", &["\"path\""]);
    shell.refuses(
        "head -c 150 access.log | nigh top -c ip",
        &["line 2", "access log", "--skip-invalid"],
    );
}

#[test]
fn logfmt_and_patterns_have_named_fields_and_units() {
    let log = "level=info msg=\"took=9h \\\"x\\\"\" took=1.5s size=2KiB\nlevel=warn took=900us size=1kB\nlevel=warn took=1m2s size=7\n";
    let (shell, answer) =
        (Shell::with("app.log", log), "count\t3\nmin\t0.9\np50\t1500\nmax\t62000\n");
    assert_eq!(
        shell.output("nigh quantiles -q .5 --format logfmt -c took --unit ms app.log"),
        answer
    );
    assert_eq!(
        shell.output(r"nigh quantiles -q .5 --regex ' took=(?<t>\S+) s' -c t --unit ms app.log"),
        answer
    );
    let sizes = shell.output("nigh top -c level --weight size --unit B app.log | cut -f 1,2");
    assert_eq!(sizes, "info\t2048\nwarn\t1007\n");
    shell.refuses("nigh quantiles -c took app.log", &["line 1", "--unit ms"]);
    shell.refuses("nigh quantiles -c size --unit ms app.log", &["line 1", "2KiB", "units"]);
    shell.refuses("nigh top -c lvl app.log", &["\"level\", \"msg\""]);
    shell.refuses("nigh top --regex '(?<l>info)' -c l app.log", &["line 2", "--skip-invalid"]);
    shell.refuses("nigh top --regex 'info' -c l app.log", &["name a group"]);
    shell.refuses(r"nigh top --regex '(?<l>(\w{99}){999})' -c l app.log", &["size limit"]);
}

#[test]
fn a_json_array_is_read_as_its_objects_and_an_array_field_as_its_elements() {
    let rows = [
        r#"{"tags": ["a", "}\""], "items": [{"sku": "x", "n": 2}, {"sku": "y", "n": 3}]}"#,
        r#"{"tags": ["a"], "items": []}"#,
    ];
    let shell = Shell::new();
    for text in [
        format!("[{}]", rows.join(",")),
        format!("[\n{}\n]\n", rows.join(",\n").replace(", ", ",\n  ")),
        rows.join("\n"),
    ] {
        shell.write("data", &text);
        assert_eq!(shell.output("nigh top -c tags data"), "a\t2\t2\t2\n}\"\t1\t1\t1\n");
        let weighted =
            shell.noted("nigh top -c items.sku --weight items.n data", "skipped 1 empty");
        assert_eq!(weighted, "y\t3\t3\t3\nx\t2\t2\t2\n");
    }
    shell.output(
        r#"{ echo -n [; seq -s , -f '{"id":%.0f}' 1200000 | tr -d '\n'; echo -n ]; } > long"#,
    );
    assert!(shell.output("nigh quantiles -c id long").starts_with("count\t1200000\n"));
    for cut in [1, 4] {
        shell.refuses(&format!("head -c -{cut} long | nigh distinct -c id"), &["cut off"]);
    }
    shell.refuses(r#"echo '[{"a":1}, 2]' | nigh top -c a"#, &["not a JSON object"]);
}

#[test]
fn the_client_is_found_behind_a_prefix_and_in_a_list_of_proxies() {
    let rest = r#"[03/Jan/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl [en]""#;
    let top = "nigh top -c ip -c user -c path t | cut -f 1-3";
    for prefix in [
        "",
        "2026-01-03T10:00:00.123456789Z stdout F ",
        "2026-01-03T10:00:00.123456789Z ",
        "web-1  | ",
        "\x1b[36mweb_1  |\x1b[0m ",
        "\x1b[36mweb-1  | \x1b[0m",
        "web-1  | 2026-01-03T10:00:00Z ",
        "Jan 03 10:00:00 host nginx[812]: ",
        "Jan  3 10:00:00 10.0.0.5 nginx: ",
        "<190>1 2026-01-03T10:00:00Z web.example nginx 812 - - ",
        "[pod/web-7d9/nginx] ",
        "web-7d9 nginx ",
        "example.org:443 ",
        "access.log:",
    ] {
        for (written, client) in [
            ("203.0.113.9", "203.0.113.9"),
            ("2001:db8::1", "2001:db8::1"),
            ("203.0.113.9, 10.0.0.1, 10.0.0.2", "203.0.113.9"),
            ("203.0.113.9,10.0.0.1", "203.0.113.9"),
        ] {
            let lines =
                ["ann", "ann lee"].map(|user| format!("{prefix}{written} - {user} {rest}\n"));
            let printed = Shell::with("t", lines.concat()).output(top);
            assert_eq!(printed, format!("{client}\tann\t/a\n{client}\tann lee\t/a\n"), "{lines:?}");
        }
    }
    for head in ["pc.example - ann", "pc.example id ann", "web-1 | pc.example - ann"] {
        assert_eq!(Shell::with("t", format!("{head} {rest}")).output(top), "pc.example\tann\t/a\n");
    }
    for head in ["web-1 | - ann", "2026-01-03T10:00:00Z stdout F - ann", "203.0.113.9"] {
        let shell = Shell::with("t", format!("{head} {rest}"));
        shell.refuses("nigh top --format combined -c ip t", &["not a line of an access log"]);
    }
}

#[test]
fn a_json_number_has_a_point_under_any_decimal_mark() {
    let shell = Shell::with("t.jsonl", "{\"n\":1.234}\n{\"n\":\"1.000,5\"}\n");
    let printed = shell.output("nigh quantiles -q 0 -c n --decimal comma t.jsonl");
    assert_eq!(printed, "count\t2\nmin\t1.234\np0\t1.234\nmax\t1000.5\n");
    assert_eq!(shell.json("nigh profile --decimal comma t.jsonl")[0]["min"], 1.234);
    shell.refuses("echo 1M | nigh quantiles --unit s", &["units"]);
}

#[test]
fn a_long_field_beside_a_long_array_takes_no_more_than_their_sum() {
    let (long, array) = ("x".repeat(200_000), ["1"; 100_000].join(","));
    let shell = Shell::with("t.jsonl", format!(r#"{{"a":[{array}],"b":"{long}","c":"y"}}"#));
    shell.write("name.jsonl", format!(r#"{{"c":"y","{long}":[{array}]}}"#));
    let capped = |command: &str| format!("ulimit -v 2000000; nigh {command} --threads 1");
    for flags in ["-c a -c b", "-c b --by a", "-c c --by a,b", "-c b --weight a"] {
        shell.refuses(&capped(&format!("top {flags} t.jsonl")), &["line 1", "256 times"]);
    }
    for flags in ["-c a --by b", "-c a --by b,c", "-c a -c c"] {
        assert!(shell.output(&capped(&format!("top {flags} t.jsonl"))).ends_with("\t100000\n"));
    }
    assert_eq!(shell.output(&capped("top -c c name.jsonl")), "y\t1\t1\t1\n");
    shell.refuses(&capped("profile name.jsonl"), &["limit of 1024 bytes"]);
}

const REQUEST: &str =
    r#"- - [03/Jan/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "a b" 0.25 "x y""#;

#[test]
fn a_client_has_no_port_and_is_not_picked_from_two_addresses() {
    let top = "nigh top --format combined -c ip t | cut -f 1";
    for (head, client) in [
        ("1.2.3.9:5511", "1.2.3.9\n"),
        ("[::1]:5511", "::1\n"),
        ("1.2.3.9:5511, 10.1.1.1", "1.2.3.9\n"),
        ("10.1.1.1:443 1.2.3.9", "1.2.3.9\n"),
    ] {
        assert_eq!(Shell::with("t", format!("{head} {REQUEST}")).output(top), client);
    }
    for head in ["1.2.3.4 10.1.1.1", "web | 1.2.3.4, ::1 10.1.1.1", "\"1.2.3.4\" a.org 10.1.1.1"] {
        let shell = Shell::with("t", format!("{head} {REQUEST}"));
        shell.refuses("nigh top --format combined -c ip --skip-invalid t", &["10.1.1.1", "-f"]);
        assert_eq!(shell.output("nigh top -c path t | cut -f 1"), "/a\n");
    }
}

#[test]
fn a_line_is_read_out_of_json_and_repeats_with_its_extra_values() {
    let line = format!("1.2.3.4 {REQUEST}");
    let repeated = |count, line: &str| {
        format!("Jan  3 10:00:00 h a: message repeated {count} times: [ {line}]")
    };
    let docker = serde_json::json!({"log": format!("{line}\n"), "stream": "stdout"});
    let journal = serde_json::json!({"_PID": "1", "MESSAGE": line});
    let shell = Shell::with("t", format!("{docker}\n{journal}\n{}\n", repeated(5, &line)));
    let printed =
        shell.output("nigh top --format combined -c ip -c extra1 -c extra2 t | cut -f 1-4");
    assert_eq!(printed, "1.2.3.4\t0.25\tx y\t7\n");
    shell.write("t", repeated(3, "level=warn"));
    for flags in ["--format logfmt", "--regex '=(?<level>[a-z]+)'"] {
        assert_eq!(shell.output(&format!("nigh top {flags} -c level t | cut -f 1,2")), "warn\t3\n");
    }
    shell
        .write("t", repeated(2_000_000_000, &line))
        .refuses("nigh top -c ip t", &["repeated over"]);
}

#[test]
fn durations_are_read_as_pandas_and_databases_write_them() {
    for (text, seconds) in [
        ("0 days 00:00:01.500000", "1.5"),
        ("-1 days +23:59:59", "-1"),
        ("1 day, 0:00:01", "86401"),
        ("2 days", "172800"),
        ("01:00:00.25", "3600.25"),
    ] {
        let printed = Shell::with("t", text).output("nigh quantiles --unit s t | grep max");
        assert_eq!(printed, format!("max\t{seconds}\n"));
    }
}

fn with_extras(extras: &[&str]) -> Shell {
    let line = r#"1.2.3.4 - - [03/Jan/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "c""#;
    Shell::with("t", String::from_iter(extras.iter().map(|it| format!("{line} {it}\n"))))
}

#[test]
fn extra_values_keep_their_places_after_a_list_of_upstreams() {
    let shell =
        with_extras(&["0.1 7", "0.1, 0.2 7", "0.1 : -, 0.3 7", "\"a b\" 7", "k=\"a, b c\" 7"]);
    assert_eq!(shell.output("nigh top -c extra2 t"), "7\t5\t5\t5\n");
    shell.refuses("nigh quantiles -c extra1 t", &["line 2", "0.1, 0.2"]);
}

#[test]
fn extra_values_go_by_their_keys_and_are_in_a_profile() {
    let shell = with_extras(&["", "3 rt=0.5 urt=\"0.4\"", "4 urt=\"-\" rt=2 status=x"]);
    assert_eq!(shell.noted("nigh quantiles -c rt t | grep ^m", "1 empty"), "min\t0.5\nmax\t2\n");
    assert_eq!(
        shell.output("nigh profile t | tail -n +11 | cut -f 1,4,11"),
        "extra1\t1\t4\nrt\t1\t2\nurt\t2\t0.4\nextra4\t2\t\n"
    );
}

#[test]
fn banners_are_no_rows_and_two_requests_are_not_one() {
    let (shell, line) = (Shell::new(), format!("1.2.3.4 {REQUEST}"));
    for banner in [
        "-- Boot 5f0c --",
        "-- Logs begin at Mon 2026-01-05. --",
        "Attaching to web-1",
        "==> a <==",
    ] {
        shell.write("t", format!("{banner}\n{line}\n{banner}\n{line}\n"));
        for flags in ["", "--regex '(?<ip>[0-9.]+) - -'"] {
            assert_eq!(shell.output(&format!("nigh top {flags} -c ip t")), "1.2.3.4\t2\t2\t2\n");
        }
    }
    shell.write("t", line.repeat(2)).refuses("nigh top -c ip t", &["second request"]);
    shell.write("t", serde_json::json!({"log": line}).to_string());
    shell.refuses("nigh top -c ip t", &["--format combined"]);
}

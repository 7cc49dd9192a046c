//! Times as they are written, and buckets of them.

use crate::shell::Shell;

fn bucket(time: &str, flags: &str) -> String {
    let shell = Shell::with("t.tsv", format!("at\tid\n{time}\ta\n"));
    let run = shell.run(&format!("nigh distinct -c id --time at {flags} t.tsv | cut -f 1"));
    run.stdout.trim().to_owned() + &run.stderr
}

#[test]
fn every_clear_spelling_gives_the_same_time() {
    for time in [
        "2026-01-02T15:04:05Z",
        "2026-01-02t16:04:05.999+01:00",
        "2026-01-02 15:04:05,123",
        "2026-01-02 15:04:05+00",
        "2026-01-02 15:04:05 UTC",
        "2026-01-02 10:04:05 -0500",
        "[02/Jan/2026:08:04:05 -0700]",
        "2026/01/02 15:04:05",
        "02.01.2026 15:04:05",
        "Fri, 02 Jan 2026 15:04:05 GMT",
        "Jan 2, 2026 3:04:05 PM",
        "1767366245",
        "1767366245.5",
        "1767366245000",
        "1767366245000000",
        "1767366245000000000",
    ] {
        assert_eq!(bucket(time, "--bucket 1s"), "2026-01-02T15:04:05Z", "{time}");
    }
}

#[test]
fn an_ambiguous_time_needs_its_format() {
    for (time, format) in [
        ("02/01/2026", "%d/%m/%Y"),
        ("1/2/26", "%m/%d/%y"),
        ("02.01.26", "%d.%m.%y"),
        ("20260102", "%Y%m%d"),
    ] {
        assert!(
            bucket(time, "--bucket 1d").contains("line 2")
                && bucket(time, "--bucket 1d").contains("--time-format"),
            "{time}"
        );
        assert_eq!(
            bucket(time, &format!("--bucket 1d --time-format {format}")),
            "2026-01-02T00:00:00Z"
        );
    }
    assert!(
        bucket("90000", "--bucket 1d")
            .starts_with("1970-01-02T00:00:00Znigh: took small numbers for seconds")
    );
    assert!(bucket("46035.41667", "--bucket 1d").contains("spreadsheet"));
    assert_eq!(bucket("90000", "--bucket 1s --time-format ms"), "1970-01-01T00:01:30Z");
}

#[test]
fn a_zone_places_local_times_and_the_start_of_a_day() {
    let in_berlin = |time, span| bucket(time, &format!("--bucket {span} --timezone Europe/Berlin"));
    assert_eq!(in_berlin("2026-03-29T22:30:00Z", "1d"), "2026-03-30T00:00:00+02:00");
    assert_eq!(in_berlin("2026-03-29 12:00", "1d"), "2026-03-29T00:00:00+01:00");
    assert_eq!(in_berlin("2026-10-25T01:30:00Z", "1h"), "2026-10-25T02:00:00+01:00");
    assert_eq!(
        bucket("2026-01-02T00:10:00Z", "--bucket 1h --timezone -03:30"),
        "2026-01-01T20:00:00-03:30"
    );
}

#[test]
fn a_time_in_fields_goes_on_past_its_spaces() {
    for line in
        ["a 2026-01-02 16:04:05 +0100 x", "a [02/Jan/2026:08:04:05 -0700] x", "a 1767366245 10:00"]
    {
        let printed = Shell::with("t", line).output("nigh distinct -f 1 --time 2 --bucket 1m t");
        assert_eq!(printed, "2026-01-02T15:04:00Z\t1\t1\t1\n", "{line}");
    }
}

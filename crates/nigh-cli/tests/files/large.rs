//! Sketch files that are large, or that describe a large sketch.

use crate::shell::{Shell, count};

const BUILD: &str = "nigh build bloom --error 1% --capacity";

/// Runs `command` with no more than this much memory of its own; mapped files do not count.
fn within(megabytes: u64, command: &str) -> String {
    format!("ulimit -d {}; {command}", megabytes << 10)
}

#[test]
fn a_filter_is_built_without_a_second_copy_and_queried_in_its_file() {
    let shell = Shell::new();
    // At 1e-9 an item sets enough bits that the file is not compressed.
    shell.output("seq 4000000 > items");
    shell.output(&within(36, "nigh build bloom --error 1e-9 --capacity 4M --threads 1 -o f items"));
    assert!(shell.read("f").len() > 21_000_000);
    assert_eq!(shell.output(&within(8, "printf '7\\nx\\n' | nigh query f")), "7\ttrue\nx\tfalse\n");
    assert!(shell.output(&within(8, "nigh inspect f")).contains("kind\tbloom"));
    shell.refuses(&within(8, "nigh merge f -o g"), &["not enough memory"]);
}

#[test]
fn a_tiny_file_of_a_huge_filter_is_described_and_queried_but_loaded_only_on_request() {
    let shell = Shell::new();
    shell.output(&format!("echo ada | {BUILD} 400M -o f"));
    assert!(shell.read("f").len() < 200);
    let summary = &shell.json("nigh inspect f")[0];
    assert!(count(&summary["bytes"]) > 500_000_000 && count(&summary["items"]) == 1, "{summary}");
    assert_eq!(shell.output("printf 'ada\\nben\\n' | nigh query f"), "ada\ttrue\nben\tfalse\n");
    shell.refuses("nigh merge f -o g", &["cannot read f", "--max-sketch-size 485mb"]);
    shell.refuses("nigh merge f -o g --max-sketch-size 400mb", &["exceeds --max-sketch-size"]);
    shell.output("nigh merge f -o g --max-sketch-size 485mb && cmp f g");
}

#[test]
fn dedup_reopens_a_state_as_large_as_its_capacity_asks() {
    let shell = Shell::new();
    let dedup = "nigh dedup --state seen --capacity 100M";
    assert_eq!(shell.output(&format!("echo a | {dedup}; printf 'a\\nb\\n' | {dedup}")), "a\nb\n");
    shell.refuses("echo c | nigh dedup --state seen", &["--max-sketch-size"]);
}

#[test]
fn a_sketch_may_come_through_a_pipe_but_not_with_bytes_after_it() {
    let shell = Shell::new();
    shell.output(&format!("echo ada | {BUILD} 100 -o f"));
    assert_eq!(shell.output("echo ada | nigh query <(cat f)"), "ada\ttrue\n");
    shell.output("nigh merge <(cat f) -o /dev/stdout | cmp - f");
    for command in ["nigh inspect", "nigh merge -o g"] {
        shell.refuses(&format!("{command} <(cat f f)"), &["bytes after the sketch"]);
        shell.refuses(&format!("{command} /dev/zero"), &["not a nigh sketch"]);
    }
}

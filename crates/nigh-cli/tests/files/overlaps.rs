//! Set algebra on Theta sketches.

use crate::shell::{Shell, count, real};

#[test]
fn retention_is_counted_from_results_that_are_combined_again() {
    let shell = Shell::new();
    shell.output(
        "seq 100000 | nigh build theta -o a; seq 98001 198000 | nigh build theta -o b
         seq 99501 300000 | nigh build theta --error 0.5% -o c
         nigh intersect a b -o both; nigh merge a b c -o all",
    );
    for (script, truth) in [
        ("nigh intersect a b", 2000),
        ("nigh distinct --load both", 2000),
        ("nigh subtract both c", 1500),
        ("nigh subtract all a b", 102_000),
        ("seq 200000 | nigh distinct --load a -", 200_000),
    ] {
        let row = &shell.json(script)[0];
        let (low, high) = (count(&row["low"]), count(&row["high"]));
        assert!(low <= truth && truth <= high && high - low < truth, "{script}: {row}");
    }
    let rows = shell.json("nigh compare a b");
    let truths = [1e5, 1e5, 198e3, 2e3, 98e3, 98e3, 2.0 / 198.0];
    assert_eq!((rows.len(), &rows[6]["measure"]), (7, &"jaccard".into()));
    for (row, truth) in rows.iter().zip(truths) {
        assert!(
            (real(&row["estimate"]) - truth).abs() <= real(&row["high"]) - real(&row["low"]),
            "{row}"
        );
    }
}

#[test]
fn an_empty_coarse_file_does_not_coarsen_a_merge() {
    let shell = Shell::new();
    shell.output("nigh build theta --error 25% -o none; seq 50000 | nigh build theta -o some");
    shell.output("nigh merge none some -o merged; cmp some merged");
}

#[test]
fn every_command_reads_what_is_converted_for_datasketches() {
    let shell = Shell::new();
    shell.output("seq 9000 | nigh build theta -o a; nigh convert a --format datasketches -o a.bin");
    shell.output("nigh convert a.bin --items text -o back; cmp a back; head -c 99 a.bin > cut.bin");
    assert_eq!(shell.json("nigh inspect a.bin")[0]["kind"], "theta");
    shell.refuses("nigh compare a a.bin", &["--items"]);
    assert_eq!(shell.json("nigh compare a a.bin --items text")[6]["estimate"], 1.0);
    shell.refuses("nigh distinct a.bin", &["DataSketches image", "--load"]);
    shell.refuses("nigh inspect cut.bin", &["cut.bin", "cut off"]);
    shell.refuses("nigh merge a cut.bin -o m", &["cut.bin", "cut off"]);
}

#[test]
fn other_kinds_are_refused_with_the_one_to_build() {
    let shell = Shell::new();
    shell.output("seq 9 | nigh build hyperloglog -o h; seq 9 | nigh build theta -o t");
    for script in ["subtract h t", "compare t h"] {
        shell.refuses(&format!("nigh {script}"), &["h holds a hyperloglog", "build theta"]);
    }
    shell.refuses("nigh convert h --format datasketches -o x", &["layout datasketches"]);
    shell.refuses("nigh subtract t h", &["differ in kind"]);
    shell.refuses("nigh build theta --seed 1 -o x", &["--seed"]);
    shell.refuses("nigh build theta --layout redis -o x", &["Redis has no theta"]);
}

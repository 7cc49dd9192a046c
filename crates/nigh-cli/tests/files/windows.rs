//! `--window` and `--every`, and Ctrl-C.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::shell::{Shell, count};

/// A whole hour, in seconds.
const START: u64 = 1_767_366_000;

fn log(rows: impl IntoIterator<Item = (u64, impl std::fmt::Display)>) -> String {
    rows.into_iter().map(|(time, item)| format!("{} {item}\n", START + time)).collect()
}

#[test]
fn each_step_counts_exactly_the_rows_of_its_window() {
    let mut random = StdRng::seed_from_u64(5);
    // Rows come up to 20 seconds late, and there is a gap of five windows.
    let time = |row: u64| 20 + row / 100 + if row > 40_000 { 300 } else { 0 };
    let rows = Vec::from_iter((0..90_000).map(|row| {
        (time(row) - random.random_range(0..20), row / 30 + random.random_range(0..99))
    }));
    let shell = Shell::with("t", log(rows.iter().copied()));
    let steps = shell.json("nigh distinct -f 2 --time 1 --window 1m --every 30s t");
    assert_eq!(steps.len(), 41);
    for (step, at) in steps[..40].iter().zip((30..).step_by(30)) {
        let so_far = rows.iter().take_while(|(time, _)| *time < at);
        let exact: HashSet<_> =
            so_far.filter(|(time, _)| time + 60 >= at).map(|(_, item)| item).collect();
        assert_eq!(count(&step["estimate"]), exact.len() as u64, "{step}");
    }
    assert_eq!(steps[0]["time"], "2026-01-02T15:00:30Z");
}

#[test]
fn every_summary_forgets_also_by_group_and_across_runs() {
    let shell = Shell::with("1", log([(0, "x 900"), (100, "y 1"), (110, "z 2"), (1, "y 7")]));
    let noted = |command: &str| {
        shell.noted(&format!("nigh {command} --time 1 --window 1m 1"), "1 late row")
    };
    assert_eq!(noted("top -f 2 --weight 3 --save top.nigh"), "z\t2\t2\t2\ny\t1\t1\t1\n");
    assert_eq!(noted("quantiles -q 1 -f 3"), "count\t2\nmin\t1\np100\t2\nmax\t2\n");
    assert_eq!(noted("distinct -f 3 --by 2"), "y\t1\t1\t1\nz\t1\t1\t1\n");
    shell.write("2", log([(168, "z 5")]));
    assert_eq!(shell.output("nigh top -f 2 --weight 3 --time 1 --load top.nigh 2"), "z\t7\t7\t7\n");
    assert_eq!(shell.json("nigh inspect top.nigh")[0]["dropped"], 1);
    shell.refuses("nigh top -f 2 --load top.nigh 2", &["--time"]);
    shell.refuses("nigh top --load top.nigh --window 2m", &["--window"]);
    noted("build count-min -f 2 -o counts.nigh");
    assert_eq!(shell.output("printf 'x\\ny\\n' | nigh query counts.nigh"), "x\t0\ny\t1\n");
    shell.refuses("nigh build cuckoo --window 1m -o c.nigh 1", &["cannot have a window"]);
    shell.refuses("nigh top --window 0s 1", &["span"]);
    shell.refuses("nigh top --window 1m --panes 1001 1", &["panes"]);
}

#[test]
fn dedup_prints_an_item_again_once_it_has_left_the_window() {
    let shell = Shell::with("t", log([(0, "a"), (50, "a"), (100, "a"), (170, "a")]));
    let dedup =
        |flags: &str| shell.output(&format!("nigh dedup -f 2 --time 1 --window 1m {flags}"));
    assert_eq!(dedup("--state seen.nigh t"), log([(0, "a"), (170, "a")]));
    assert_eq!(dedup("--no-refresh t"), log([(0, "a"), (100, "a"), (170, "a")]));
    shell.write("later", log([(200, "a"), (201, "b")]));
    assert_eq!(dedup("--state seen.nigh later"), log([(201, "b")]));
}

#[test]
fn a_time_far_ahead_of_its_neighbours_stops_the_run() {
    let shell = Shell::new();
    let with_jump = |place: u64, jump: u64| {
        log((0..30).map(|row| (if row == place { jump } else { row }, row)))
    };
    let script = "nigh distinct -f 2 --time 1 --window 1m t";
    for (place, jump) in [(4, 86_400 * 365), (0, 86_400 * 365), (4, 7200)] {
        shell
            .write("t", with_jump(place, jump))
            .refuses(script, &[&format!("line {}", place + 1), "--max-gap"]);
        assert_eq!(shell.noted(&format!("{script} --max-gap 366d"), "late rows"), "1\t1\t1\n");
    }
}

#[test]
fn a_live_view_prints_while_the_input_is_quiet() {
    let shell = Shell::new();
    let mut view = shell.start("top --window 1h --every 50ms");
    assert!(
        view.ask("ann\n").ends_with("Z\tann\t1\t1\t1") && view.ask("").ends_with("\tann\t1\t1\t1")
    );
    let shown = shell.on_terminal("{ echo a; sleep 0.3; } | nigh top --window 1h --every 50ms");
    let last = shown.rsplit_once("\x1b[H\x1b[2J").unwrap().1;
    assert!(last.contains("Z\nitem  count  low  high\na "), "{shown:?}");
}

#[test]
fn ctrl_c_prints_the_answer_so_far_and_saves_nothing() {
    // The writer gets past the pipe's buffer only once nigh is reading.
    let script = "mkfifo in; nigh distinct --json --save s.nigh in & exec 3> in
        yes a | head -100000 >&3; printf cut >&3; kill -INT $!; wait $!; echo $?; ls";
    let printed = Shell::new().noted(script, "partial");
    assert_eq!(printed, "[\n{\"estimate\":1,\"low\":1,\"high\":1,\"partial\":true}\n]\n130\nin\n");
}

#[test]
fn dedup_stops_at_a_row_that_is_too_late_to_judge() {
    let shell = Shell::with("t", log([(300, "a"), (290, "a"), (100, "b"), (90, "b")]));
    let (script, first) = ("nigh dedup -f 2 --time 1 --window 1m t", log([(300, "a")]));
    let run = shell.run(script);
    assert_eq!((run.code, run.stdout), (Some(2), first.clone()));
    assert!(run.stderr.contains("line 3") && run.stderr.contains("--allow-late"));
    let allowed = shell.noted(&format!("{script} --allow-late"), "2 late rows");
    assert_eq!(allowed, first + &log([(100, "b"), (90, "b")]));
}

#[test]
fn dedup_takes_a_busy_day_after_two_quiet_ones_with_many_panes() {
    let quiet = (0..48).map(|hour| (3600 * hour, hour));
    let shell =
        Shell::with("t", log(quiet.chain((0..43_200).map(|id| (172_800 + 2 * id, 48 + id)))));
    let kept = shell.output("nigh dedup -f 2 --time 1 --window 24h --panes 96 t");
    assert_eq!(kept.lines().count(), 48 + 43_200);
}

#[test]
fn dedup_reads_its_own_state_however_large_its_capacity() {
    let dedup = "nigh dedup --capacity 100M --window 1h --state s";
    assert_eq!(
        Shell::new().output(&format!("echo a | {dedup}; printf 'a\\nb\\n' | {dedup}")),
        "a\nb\n"
    );
}

#[test]
fn a_wrong_time_just_before_the_end_stops_the_run() {
    let shell = Shell::with("t", log([(0, "a"), (1, "b"), (86_400, "c"), (3, "d"), (4, "e")]));
    let script = "nigh distinct -f 2 --time 1 --window 1h";
    for flags in ["", "--by 2"] {
        shell.refuses(&format!("{script} {flags} t"), &["line 3", "--max-gap"]);
    }
    assert_eq!(shell.noted(&format!("{script} --max-gap 7d t"), "2 late rows"), "1\t1\t1\n");
    assert_eq!(shell.output(&format!("head -3 t | {script}")), "1\t1\t1\n");
}

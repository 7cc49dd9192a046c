//! Folders, and the columns in their paths.

use crate::shell::Shell;

fn table() -> Shell {
    let shell = Shell::new();
    shell.output(
        "mkdir -p t/day=2026-01-0{2,1}/land=S%C3%A3o t/day=__HIVE_DEFAULT_PARTITION__ t/_temporary
         printf 'user,ms\\nann,1\\nbob,2\\n' > t/day=2026-01-02/land=S%C3%A3o/0.csv
         printf 'user,ms\\neve,3\\n' | gzip > t/day=2026-01-01/land=S%C3%A3o/0.csv.gz
         echo junk | tee t/_SUCCESS t/.hidden t/_temporary/0.csv > /dev/null",
    );
    shell
}

#[test]
fn files_are_read_in_order_with_their_partitions_and_without_hidden_ones() {
    let shell = table();
    assert_eq!(shell.output("nigh dedup -c user t"), "user,ms\neve,3\nann,1\nbob,2\n");
    let by_day = "2026-01-01\tSão\t1\t1\t1\n2026-01-02\tSão\t2\t2\t2\n";
    assert_eq!(shell.output("nigh distinct -c user --by day,land t"), by_day);
    assert_eq!(shell.output("nigh distinct -c user --by Day,land t/day*/*/*"), by_day);
    let columns = shell.json("nigh profile t").into_iter().map(|row| row["column"].clone());
    assert_eq!(Vec::from_iter(columns), ["user", "ms", "day", "land"]);
    shell.write("t/day=__HIVE_DEFAULT_PARTITION__/0.csv", "user,ms\nkim,4\n");
    assert_eq!(shell.noted("nigh top -k 1 -c day t", "skipped 1 empty"), "2026-01-02\t2\t2\t2\n");
}

#[test]
fn files_whose_columns_differ_are_both_named() {
    let (shell, both) = (table(), ["t/z.csv", "0.csv.gz"]);
    shell.write("t/z.csv", "ms,name\n1,kim\n").refuses("nigh distinct -c user t", &both);
    shell.refuses("nigh distinct -c 1 --header t", &both);
    let run = shell.run("nigh distinct -c ms t");
    assert!(
        run.stdout == "3\t3\t3\n" && both.iter().all(|name| run.stderr.contains(name)),
        "{run:?}"
    );
}

#[test]
fn a_folder_without_rows_to_trust_is_refused() {
    let shell = table();
    shell.refuses("mkdir empty; nigh distinct empty", &["empty", "no files"]);
    shell.refuses("mkdir t/_delta_log; nigh distinct -c user t", &["Delta Lake"]);
}

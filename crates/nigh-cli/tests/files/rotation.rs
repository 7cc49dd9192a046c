//! The files of rotated logs: their order, and their copies.

use crate::shell::Shell;

/// Each file has the next half hour of the night on which Berlin's clocks are put back.
fn night(names: [&str; 6]) -> Shell {
    let shell = Shell::new();
    shell.output("mkdir d");
    for (name, start) in names.into_iter().zip(["01:3", "02:0", "02:3", "02:0", "02:3", "03:0"]) {
        let rows = [0, 9].map(|minute| format!("2026-10-25T{start}{minute}:00 {name}\n"));
        shell.write(&format!("d/{name}"), rows.concat());
    }
    shell.output("python3 -m zipfile -c d.zip d");
    shell
}

#[test]
fn a_log_with_times_is_read_from_its_oldest_file() {
    for names in [
        ["a.log.11", "a.log.10", "a.log.9", "a.log.2", "a.log.1", "a.log"],
        ["a.log.6", "a.log.5", "a.log.4", "a.log.3", "a.log.2", "a.log.1"],
        ["a.5", "a.4", "a.3", "a.2", "a.1", "a"],
        ["a-20261020", "a-20261021", "a-20261022", "a-20261023", "a-20261024", "a"],
        [
            "a.2026-10-25_01",
            "a.2026-10-25_02",
            "a.2026-10-25_03",
            "a.2026-10-25_04",
            "a.2026-10-25_05",
            "a",
        ],
        ["part.1", "part.2", "part.3", "part.4", "part.5", "part.6"],
    ] {
        let shell = night(names);
        for files in ["d", "d/*", "d.zip"] {
            let counts = |flags: &str| {
                let script = "nigh distinct -f 2 --time 1 --timezone Europe/Berlin";
                shell.output(&format!("{script} {flags} {files} | cut -f 2 | xargs"))
            };
            assert_eq!(
                [counts("--bucket 1h"), counts("--every 1h")],
                ["1 2 2 1\n", "1 3 5 6\n"],
                "{names:?}"
            );
        }
    }
}

#[test]
fn steps_refuse_a_file_that_belongs_in_the_answers_before_it() {
    let shell = Shell::with("a", "2026-01-01T10:00:00 a\n2026-01-01T12:00:00 a\n");
    shell.write("b", "2026-01-01T10:30:00 b\n").write("c", "2026-01-01T11:59:58 c\n");
    let script = "nigh distinct -f 2 --time 1 --every 1h";
    shell.refuses(&format!("{script} a b > /dev/null"), &["b starts at", "--bucket"]);
    assert_eq!(shell.output(&format!("{script} a c | tail -1 | cut -f 2")), "2\n");
}

#[test]
fn a_link_or_a_packed_copy_does_not_count_twice() {
    let shell = Shell::new();
    shell.output("mkdir d; echo a > d/0.log; ln -s 0.log d/current");
    for files in ["d", "d/*"] {
        assert_eq!(shell.noted(&format!("nigh top {files}"), "same file"), "a\t1\t1\t1\n");
    }
    shell.output("rm d/current; gzip -k d/0.log; python3 -m zipfile -c d.zip d");
    for files in ["d", "d.zip"] {
        shell.refuses(&format!("nigh top {files}"), &["0.log.gz may be a copy"]);
    }
    assert_eq!(shell.noted("nigh top d/*", "may be a copy"), "a\t2\t2\t2\n");
    shell.output("mkdir -p t/n={1,2}; ln -s ../../d/0.log t/n=1; ln -s ../../d/0.log t/n=2");
    assert_eq!(shell.output("nigh top t"), "a\t2\t2\t2\n");
}

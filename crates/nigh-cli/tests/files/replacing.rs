//! How sketch files are written.

use crate::shell::Shell;

#[test]
fn a_run_that_ends_in_the_middle_of_the_write_leaves_the_old_file() {
    let shell = Shell::new();
    shell.output("seq 50000 > n.txt; nigh build bloom -o other.nigh n.txt");
    for command in [
        "build bloom n.txt -o",
        "distinct n.txt --save",
        "dedup n.txt --state",
        "merge other.nigh -o",
        "intersect other.nigh other.nigh -o",
    ] {
        shell.output("rm -f s.nigh; echo a | nigh dedup --state s.nigh");
        let before = shell.read("s.nigh");
        // Passing the limit on a file's size kills the process, unless it ignores the signal.
        let script = format!("ulimit -c 0 -f 1; nigh {command} s.nigh > /dev/null");
        let failing = format!("rm -f .nigh-*; trap '' XFSZ; {script}");
        assert_eq!(shell.run(&format!("{script}; kill -l $?")).stdout, "XFSZ\n");
        shell.refuses(&failing, &["cannot write s.nigh"]);
        assert!(shell.read("s.nigh") == before, "{command}");
        assert_eq!(shell.output("ls -A"), "n.txt\nother.nigh\ns.nigh\n");
    }
}

#[test]
fn bad_input_leaves_the_old_file() {
    let shell = Shell::with("s.nigh", "old");
    shell.refuses("printf '1\\nx\\n' | nigh quantiles --save s.nigh", &["line 2"]);
    shell.refuses("nigh build bloom -o s.nigh absent.txt", &["absent.txt"]);
    assert_eq!(shell.read("s.nigh"), b"old");
}

#[test]
fn permissions_and_links_are_kept() {
    let script = "set -e; umask 027; nigh build bloom -o s.nigh; stat -c %a s.nigh
        chmod 664 s.nigh; ln -s s.nigh link; nigh build top-k -o link; stat -c '%a %F' s.nigh link";
    let shell = Shell::new();
    assert_eq!(shell.output(script), "640\n664 regular file\n777 symbolic link\n");
    assert_eq!(shell.json("nigh inspect s.nigh")[0]["kind"], "top-k");
}

#[test]
fn a_pipe_is_written_to() {
    let script = "seq 7 | nigh build hyperloglog -o /dev/stdout | nigh distinct --load /dev/stdin";
    assert_eq!(Shell::new().output(script), "7\t7\t7\n");
}

#[test]
fn a_bad_destination_is_refused_before_the_input_is_read() {
    let shell = Shell::with("data.txt", "a\n");
    shell.refuses("yes | nigh distinct --save absent/s.nigh", &["folder does not exist"]);
    shell.refuses("yes | nigh build bloom -o .", &["it is a folder"]);
    shell.refuses("nigh build bloom -o ./data.txt data.txt", &["one of the inputs"]);
    assert_eq!(shell.read("data.txt"), b"a\n");
}

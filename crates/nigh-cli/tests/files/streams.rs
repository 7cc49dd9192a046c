//! Compressed input, and the limit on a row.

use crate::shell::Shell;

const MAX_ROW_BYTES: usize = 8 << 20;

#[test]
fn compressed_input_is_known_by_its_content_and_may_have_several_members() {
    let shell = Shell::new();
    for compress in ["gzip", "zstd"] {
        shell.output(&format!("{{ seq 500 | {compress}; seq 400 900 | {compress}; }} > data"));
        assert_eq!(
            shell.output("nigh distinct data; nigh distinct < data"),
            "900\t900\t900\n".repeat(2)
        );
    }
    shell.output("printf 'a\\tb,c\\n1\\t2,3\\n' | zstd > T.TSV.ZST");
    assert_eq!(shell.output("nigh top -c 2 --header T.TSV.ZST"), "2,3\t1\t1\t1\n");
}

#[test]
fn long_windows_padding_and_a_few_layers_are_read() {
    let shell = Shell::new();
    for pack in ["zstd --long=31", "{ gzip; head -c 9000 /dev/zero; }", "gzip | zstd | gzip | gzip"]
    {
        assert_eq!(shell.output(&format!("seq 900 | {pack} | nigh distinct")), "900\t900\t900\n");
    }
    shell.refuses(
        "seq 9 | gzip | gzip | gzip | gzip | gzip | nigh distinct",
        &["4 layers", "limit"],
    );
}

#[test]
fn cut_off_or_damaged_data_is_an_error_and_never_a_smaller_answer() {
    let shell = Shell::new();
    shell.output("seq 300000 > n; gzip -1k n; zstd -q n");
    for name in ["n.gz", "n.zst"] {
        let mut whole = shell.read(name);
        let len = whole.len();
        for kept in [0, 1, 3, 4, 9, 40, len / 2, len - 9, len - 4, len - 1] {
            shell.write(name, &whole[..kept]);
            shell.refuses(&format!("nigh distinct --skip-invalid {name}"), &[name, "cut off"]);
        }
        shell.refuses(&format!("cat {name} | nigh quantiles"), &["standard input", "cut off"]);
        whole[len / 2] ^= 1;
        shell.write(name, whole).refuses(&format!("nigh top {name}"), &[name]);
    }
}

#[test]
fn other_containers_are_named() {
    let shell = Shell::new();
    for (start, what) in [
        (&b"PK\x03\x04\x14\0\0\0"[..], "workbook"),
        (b"PAR1\x15\x04\x15\x10", "Parquet"),
        (b"ORC\x11\0\0\n\x06", "ORC"),
        (b"Obj\x01\x04", "Avro"),
        (b"\x1B\xA2\x01\x80\x04\x9C\x03\xFF", "binary"),
    ] {
        shell.write("data", start).refuses("nigh distinct data", &["data", what]);
    }
    shell.refuses("seq 9 > n; tar cz n | nigh distinct", &["tar archive"]);
    assert_eq!(shell.output("echo ORCHID | nigh distinct"), "1\t1\t1\n");
    shell.refuses("yes | nigh distinct - absent.txt", &["cannot read absent.txt"]);
}

#[test]
fn a_row_has_a_limit() {
    let shell = Shell::new();
    let with_row_of = |len| shell.write("t", format!("a\nb\n{}\nc\n", "x".repeat(len)));
    assert_eq!(with_row_of(MAX_ROW_BYTES).output("nigh distinct t"), "4\t4\t4\n");
    with_row_of(MAX_ROW_BYTES + 1).refuses("nigh distinct t", &["t, line 3", "limit of 8 MiB"]);
    shell.refuses("yes | tr -d '\\n' | nigh dedup", &["line 1", "limit of 8 MiB"]);
    let unclosed = "{ printf 'a,b\\n1,2\\n\"3,4\\n'; yes 5,6; } | nigh top -c a";
    shell.refuses(unclosed, &["line 3", "limit of 8 MiB", "--no-quotes"]);
}

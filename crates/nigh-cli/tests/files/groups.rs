//! Keys and groups of several columns, and the file of groups.

use serde_json::json;

use crate::shell::Shell;

const MONDAY: &str = "day,land,user,page\nmon,DE,a,bc\nmon,DE,ab,c\nmon,FR,a,bc\n";

#[test]
fn several_columns_make_one_key() {
    let shell = Shell::with("t.csv", MONDAY);
    assert_eq!(shell.output("nigh top -c user -c page t.csv"), "a\tbc\t2\t2\t2\nab\tc\t1\t1\t1\n");
    let row = &shell.json("nigh top -c user -c page --by day,land t.csv")[2];
    assert_eq!((&row["group"], &row["item"]), (&json!(["mon", "FR"]), &json!(["a", "bc"])));
    shell.output("nigh build bloom -c user -c page -o pairs.nigh t.csv");
    assert_eq!(
        shell.output("printf 'ab\\tc\\nb\\tc\\n' | nigh query pairs.nigh --matching"),
        "ab\tc\n"
    );
    shell.write("t.csv", "\"day,land\",user\nx,a\n");
    assert_eq!(shell.output("nigh distinct -c user --by day,land t.csv"), "x\t1\t1\t1\n");
}

#[test]
fn daily_files_of_groups_roll_up() {
    let shell = Shell::with("1.csv", MONDAY);
    shell.write("2.csv", "day,land,user,page\ntue,DE,z,1\ntue,NG,a,2\n");
    for command in ["distinct -c user", "top -c page"] {
        shell.output(&format!("for n in 1 2; do nigh {command} --by land --save $n.nigh $n.csv; done; nigh merge [12].nigh -o all.nigh"));
        let (whole, name) = (
            shell.output(&format!("nigh {command} --by land 1.csv 2.csv")),
            &command[..command.len() - 8],
        );
        assert_eq!(shell.output(&format!("nigh {name} --load all.nigh")), whole);
        assert_eq!(shell.output(&format!("nigh {command} --by land --load 1.nigh 2.csv")), whole);
    }
    let described = &shell.json("nigh inspect all.nigh")[0];
    assert_eq!(
        [&described["kind"], &described["groups"], &described["by"]],
        [&json!("top-k"), &json!(3), &json!("land")]
    );
    shell.refuses("nigh top -c page --by day --load all.nigh 1.csv", &["grouped by land"]);
    shell.refuses("nigh top -c page --load all.nigh 1.csv", &["grouped by land"]);
    shell.refuses("nigh distinct --load all.nigh", &["top-k"]);
    shell.refuses("echo a | nigh query all.nigh", &["groups"]);
    shell.output("nigh top -c page --by day --save days.nigh 1.csv");
    shell.refuses("nigh merge all.nigh days.nigh -o x.nigh", &["land", "day"]);
}

#[test]
fn a_hundred_thousand_small_groups_stay_small() {
    let shell = Shell::new();
    shell.output("seq 300000 | awk '{ print $1 % 100000, $1 }' > t");
    for command in ["distinct", "top", "quantiles"] {
        shell.output(&format!("nigh {command} -f 2 --by 1 --save g.nigh t > /dev/null"));
        let memory = shell.json("nigh inspect g.nigh")[0]["bytes"].as_u64().unwrap();
        let stored = shell.read("g.nigh").len();
        assert!(stored < 14_000_000 && memory < 90_000_000, "{command}: {stored}, {memory}");
    }
}

#[test]
fn rows_without_a_key_are_a_group() {
    let shell = Shell::with("t.csv", "land,day,user\nDE,mon,a\n,mon,b\n ,,c\n\\N,,d\n");
    for flags in ["", "--window 1h"] {
        let printed = shell.output(&format!("nigh distinct -c user --by land {flags} t.csv"));
        assert_eq!(printed, "DE\t1\t1\t1\n\\\\N\t1\t1\t1\n\\N\t2\t2\t2\n");
    }
    let rows = shell.json("nigh distinct -c user --by land,day t.csv");
    assert_eq!(
        [&rows[2]["group"], &rows[3]["group"]],
        [&json!([null, "mon"]), &json!([null, null])]
    );
    let printed =
        shell.output("nigh top -k 1 -c day --by user --null a --null b t.csv 2> /dev/null");
    assert_eq!(printed, "\\N\tmon\t2\t2\t2\n");
}

#[test]
fn saved_groups_roll_up_to_any_of_their_keys() {
    let shell = Shell::with("t.csv", format!("{MONDAY}tue,DE,z,c\ntue,\"a\tb\",a,c\n"));
    for (name, column) in [("distinct", "user"), ("top", "page")] {
        shell.output(&format!("nigh {name} -c {column} --by day,land,user --save cube.nigh t.csv"));
        for by in ["land", "LAND,day", "user --by day"] {
            assert_eq!(
                shell.output(&format!("nigh {name} --load cube.nigh --by {by} --save less.nigh")),
                shell.output(&format!("nigh {name} -c {column} --by {by} t.csv")),
            );
        }
    }
    assert_eq!(shell.json("nigh inspect less.nigh")[0]["by"], "user,day");
    shell.refuses("nigh top --load cube.nigh --by page", &["no key \"page\"", "land"]);
    shell.refuses("nigh top --load cube.nigh --by land --save cube.nigh", &["would replace"]);
    shell.refuses("nigh top --load cube.nigh --bucket 1d", &["no buckets"]);
    shell.refuses("nigh top -c page --bucket 1d t.csv", &["--time"]);
}

#[test]
fn saved_buckets_roll_up_to_longer_ones_that_hold_them_whole() {
    // Berlin's clocks go back on the 25th.
    let hours = (0..400)
        .map(|hour| format!("{},u{},{}\n", 1_792_700_000 + 3600 * hour, hour % 50, hour % 2));
    let shell = Shell::with("t.csv", format!("at,user,odd\n{}", String::from_iter(hours)));
    let distinct = "nigh distinct --timezone Europe/Berlin";
    shell.output(&format!("{distinct} -c user --time at --bucket 1h --by odd --save h.nigh t.csv"));
    for keys in ["--bucket 1d --by odd", "--bucket 1mo", "--by odd", "--bucket 1w"] {
        let time = if keys.contains("bucket") { "--time at" } else { "" };
        assert_eq!(
            shell.output(&format!("{distinct} --load h.nigh {keys} --save w.nigh")),
            shell.output(&format!("{distinct} -c user {time} {keys} t.csv")),
        );
    }
    shell.refuses(&format!("{distinct} --load w.nigh --bucket 1mo"), &["cannot be split"]);
    shell.refuses("nigh distinct --load h.nigh --bucket 1d", &["--timezone"]);
}

#[test]
fn the_keys_of_saved_groups_that_pandas_wrote_as_floats_need_a_decision() {
    let shell = Shell::with("t.csv", "shop,ms\n7.0,3\n8.0,4\n");
    for command in ["distinct", "quantiles"] {
        let save = format!("nigh {command} -c ms --by shop --save s.nigh t.csv");
        shell.refuses(&save, &["line 2", "--keys typed"]);
        assert_eq!(shell.output(&format!("{save} --keys typed | cut -f1 | uniq")), "7\n8\n");
    }
}

//! The rule for the items of a sketch that is exchanged with DataSketches, by every path that they take.

use nigh::host::{supported_levels, with_level};
use nigh::items::{Integers, integers};
use nigh::{
    Contents, ErrorDetail, ErrorKind, Groups, ItemRule, Kind, Layout, Rows, Sketch, Spec, Theta,
    datasketches,
};

use crate::support::refusal;
use crate::traffic::{PANE, START, window};

const RULES: [ItemRule; 3] = [ItemRule::Text, ItemRule::Integers, ItemRule::Unknown];

type Path<'a> = &'a dyn Fn(&mut Sketch) -> nigh::Result<()>;

fn specs(rule: ItemRule) -> [Spec; 2] {
    [Kind::Theta, Kind::HyperLogLog]
        .map(|it| Spec::new(it).layout(Layout::DataSketches).items(rule))
}

fn filled(spec: Spec, rows: Rows<'_>) -> Sketch {
    let mut sketch = spec.build().unwrap();
    sketch.add_rows(rows).unwrap();
    sketch
}

fn image(sketch: &Sketch) -> Vec<u8> {
    match sketch {
        Sketch::Theta(sketch) => sketch.to_datasketches(),
        other => other.downcast_ref::<datasketches::HyperLogLog>().unwrap().to_datasketches(),
    }
}

/// Runs a method that both types have.
macro_rules! on_either {
    ($sketch:expr, $it:ident => $work:expr) => {
        match $sketch {
            Sketch::Theta($it) => $work,
            Sketch::DataSketchesHyperLogLog($it) => $work,
            _ => unreachable!(),
        }
    };
}

#[test]
fn an_integer_is_its_eight_bytes_by_every_path() {
    let ids = Vec::from_iter((-300..9000).map(|id| id * 7919).chain([i64::MIN, i64::MAX, -1]));
    let unsigned = Vec::from_iter(ids.iter().map(|id| id.cast_unsigned()));
    let words = Vec::from_iter(ids.iter().map(|id| id.to_le_bytes()));
    let texts = Vec::from_iter(ids.iter().map(i64::to_string));
    let texts = Vec::from_iter(texts.iter().map(String::as_bytes));
    for (spec, of_text) in specs(ItemRule::Integers).into_iter().zip(specs(ItemRule::Text)) {
        let words = Vec::from_iter(words.iter().map(|word| &word[..]));
        let (empty, expected) =
            (spec.build().unwrap(), image(&filled(of_text, Rows::items(&words))));
        let (signed, hasher) =
            (Rows::integers(Integers::Signed(&ids)), empty.item_hasher().unwrap());
        let paths: [Path<'_>; 10] = [
            &|it| it.add_rows(signed),
            &|it| it.add_rows(Rows::integers(Integers::Unsigned(&unsigned))),
            &|it| it.add_rows(Rows::items(&texts)),
            &|it| it.add_rows(Rows::default().hashed(&signed.hash(hasher))),
            &|it| it.add_rows(Rows::of_hashes(&hasher, Rows::items(&texts).hash(hasher).hashes()?)),
            &|it| texts.iter().try_for_each(|text| it.add_item(text).map(drop)),
            &|it| it.as_insert().unwrap().insert_items(&texts),
            &|it| on_either!(it, it => it.insert_iter(integers(&ids)).map(drop)),
            &|it| on_either!(it, it => it.insert_iter(&texts).map(drop)),
            &|it| on_either!(it, it => it.insert_many(&Vec::from_iter(integers(&unsigned))).map(drop)),
        ];
        for level in supported_levels() {
            for (index, path) in paths.iter().enumerate() {
                let mut sketch = empty.clone();
                with_level(level, || path(&mut sketch)).unwrap();
                assert!(image(&sketch) == expected, "{spec}, path {index} at {level:?}");
            }
        }
    }
}

#[test]
fn text_spells_an_integer_with_a_sign_and_digits_alone() {
    let spellings = [
        ("007", 7),
        ("+7", 7),
        ("-0", 0),
        ("-007", -7),
        ("0000000000000000000000007", 7),
        ("-9223372036854775808", i64::MIN),
        ("18446744073709551615", -1),
    ];
    let others = [
        "",
        " 7",
        "7 ",
        "7.0",
        "7e0",
        "1_000",
        "0x7",
        "-",
        "+",
        "--7",
        "+-7",
        "seven",
        "\u{667}",
        "-9223372036854775809",
        "18446744073709551616",
    ];
    for spec in specs(ItemRule::Integers) {
        for (text, id) in spellings {
            let expected = filled(spec, Rows::integers(Integers::Signed(&[id])));
            assert_eq!(filled(spec, Rows::items(&[text.as_bytes()])), expected, "{text}");
        }
        let mut sketch = spec.build().unwrap();
        for text in others {
            let outcome = sketch.add_item(text.as_bytes());
            assert_eq!(refusal(outcome), Some(ErrorKind::InvalidArgument), "{text}");
        }
        let error = sketch.add_item(&b"\x1B[2J\r\n".repeat(999)).unwrap_err().to_string();
        assert!(
            sketch.is_empty() && error.len() < 200 && !error.contains(char::is_control),
            "{error}"
        );
    }
    for spec in specs(ItemRule::Text) {
        assert!(filled(spec, Rows::items(&[&b""[..]; 70])).is_empty());
        assert_eq!(filled(spec, Rows::items(&[b"7", b"007", b""])).summary().items, Some(2));
    }
}

#[test]
fn a_refused_item_leaves_the_rows_before_it_or_nothing_of_a_batch() {
    let mut texts = Vec::from_iter((0..1000).map(|id| id.to_string()));
    (texts[700], texts[900]) = ("ada".into(), "ben".into());
    let texts = Vec::from_iter(texts.iter().map(String::as_bytes));
    let times = Vec::from_iter((0..1000).map(|row| (START + row / 350) * PANE));
    for spec in specs(ItemRule::Integers) {
        let (plain, ring) = (spec.build().unwrap(), spec.window(window(3)).build().unwrap());
        let (rows, hasher) = (Rows::items(&texts), plain.item_hasher().unwrap());
        let hashed = rows.hash(hasher);
        assert!(hashed.hashes().is_err());
        let targets: [(Contents, _); 3] = [
            (plain.clone().into(), rows),
            (ring.into(), rows.times(&times)),
            (Groups::new(["id"], plain.clone()).into(), rows.keys(&texts)),
        ];
        for (empty, rows) in targets {
            let mut expected = empty.clone();
            nigh::Feed::new().add(&mut expected, rows.slice(0..700)).unwrap();
            for rows in [rows, rows.hashed(&hashed)] {
                let mut target = empty.clone();
                let error = nigh::Feed::new().add(&mut target, rows).unwrap_err();
                assert!(target == expected && error.to_string().contains("\"ada\""), "{error}");
            }
        }
        let mut sketch = plain.clone();
        assert!(on_either!(&mut sketch, it => it.insert_many(&texts)).is_err() && sketch == plain);
        assert!(on_either!(&mut sketch, it => it.insert_iter(&texts)).is_err());
        assert_eq!(sketch, filled(spec, rows.slice(0..700)));
    }
}

#[test]
fn sketches_combine_only_under_one_rule() {
    let rows = Rows::items(&[b"1", b"2"]);
    let of_rule = |kind: usize, rule| {
        let Sketch::Theta(sample) = filled(specs(ItemRule::Text)[0], rows) else { unreachable!() };
        let counter = image(&filled(specs(ItemRule::Text)[1], rows));
        let imported: [Sketch; 2] = [
            Theta::from_datasketches(&sample.to_datasketches()).unwrap().into(),
            datasketches::HyperLogLog::from_datasketches(&counter).unwrap().into(),
        ];
        imported[kind].clone().with_items(rule).unwrap()
    };
    for (kind, ours, theirs) in
        (0..2).flat_map(|it| RULES.map(|a| RULES.map(|b| (it, a, b)))).flatten()
    {
        let (a, b) = (of_rule(kind, ours), of_rule(kind, theirs));
        let ring = |rule| specs(rule)[kind].window(window(3)).build().unwrap();
        let Sketch::Windowed(mut panes) = ring(ours) else { unreachable!() };
        let mut outcomes = vec![
            a.clone().merge(&b),
            a.clone().merge(&b.empty_like().unwrap()),
            a.empty_like().unwrap().unite(&b),
            ring(ours).merge(&ring(theirs)),
            panes.merge_at(START * PANE, &b),
        ];
        match (&a, &b) {
            (Sketch::Theta(first), Sketch::Theta(second)) => {
                assert_eq!(first.jaccard(second).estimate.is_nan(), ours != theirs);
                outcomes.extend([a.clone().intersect(&b), a.clone().subtract(&b)]);
                outcomes.push(first.try_jaccard(second).map(drop));
                outcomes.push(Theta::union(&[first, second]).map(drop));
            }
            _ => outcomes.push(a.intersection_size(&[&b]).map(drop)),
        }
        for outcome in outcomes {
            assert_eq!(outcome.is_ok(), ours == theirs, "{ours} and {theirs}: {outcome:?}");
            let Err(error) = outcome else { continue };
            let needs_option = error.detail() == Some(&ErrorDetail::UnknownItemRule);
            assert_eq!(needs_option, [ours, theirs].contains(&ItemRule::Unknown), "{error}");
            assert!(error.kind() == ErrorKind::Mismatch && error.to_string().contains("items"));
        }
        let restated = a.with_items(theirs);
        assert_eq!(restated.is_ok(), ours == theirs || ours == ItemRule::Unknown);
    }
}

#[test]
fn a_sketch_of_unknown_rule_takes_no_item_by_any_path() {
    let (texts, ids) = (Rows::items(&[b"7"]), Rows::integers(Integers::Signed(&[7])));
    for spec in specs(ItemRule::Unknown) {
        let mut sketch = spec.build().unwrap();
        let (hasher, mut ring) =
            (sketch.item_hasher().unwrap(), spec.window(window(3)).build().unwrap());
        let outcomes = [
            sketch.add_rows(texts),
            sketch.add_rows(ids),
            sketch.add_rows(Rows::default().hashed(&ids.hash(hasher))),
            texts.hash(hasher).hashes().map(drop),
            ids.hash(hasher).hashes().map(drop),
            sketch.add_item(b"7").map(drop),
            sketch.as_insert().unwrap().insert_items(&[b"7"]),
            on_either!(&mut sketch, it => it.insert_iter(integers([7])).map(drop)),
            ring.add_rows(texts.at(START * PANE)),
            Groups::new(["id"], sketch.clone()).add_rows(texts.key(b"a")),
        ];
        for outcome in outcomes {
            assert_eq!(outcome.unwrap_err().detail(), Some(&ErrorDetail::UnknownItemRule));
        }
        assert!(sketch.is_empty() && ring.is_empty());
    }
}

#[test]
fn hashes_of_another_rule_are_refused() {
    for (ours, theirs) in specs(ItemRule::Integers).into_iter().zip(specs(ItemRule::Text)) {
        let hashed = Rows::items(&[b"7"]).hash(theirs.build().unwrap().item_hasher().unwrap());
        assert!(ours.build().unwrap().add_rows(Rows::default().hashed(&hashed)).is_err());
    }
}

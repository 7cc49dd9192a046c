//! DataSketches' images that come in by conversion, and those that are refused.

use nigh::{
    Contents, ErrorKind, Groups, Import, ItemRule, Sketch, TDigest, TopK, ValueType, Windowed,
    with_memory_budget,
};

use crate::support::refusal;
use crate::traffic::{PANE, START, window};

/// Made by `fixtures/images/make.py`.
pub(crate) fn image(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/images/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub(crate) fn import(image: &[u8], values: &str) -> nigh::Result<Sketch> {
    Sketch::from_datasketches(
        image,
        Import::default().items(ItemRule::Text).values(values.parse::<ValueType>().ok()),
    )
}

pub(crate) fn imported<T: TryFrom<Sketch, Error = nigh::Error>>(name: &str) -> T {
    import(&image(name), name.split_once('.').unwrap().1).unwrap().try_into().unwrap()
}

fn complaint(image: &[u8], values: &str) -> String {
    import(image, values).unwrap_err().to_string()
}

fn error(digest: &TDigest) -> f64 {
    digest.summary().error.unwrap()
}

/// Each holds the numbers from 0 to 999.
const QUANTILES: [&str; 5] =
    ["kll.double", "kll.float", "kll.int", "t-digest.double", "t-digest.float"];
/// What DataSketches states for k = 24.
const KLL_ERROR: f64 = 0.122;

#[test]
fn quantiles_are_within_the_stated_error() {
    for name in QUANTILES {
        let digest: TDigest = imported(name);
        assert_eq!((digest.len(), digest.min(), digest.max()), (1000, Some(0.0), Some(999.0)));
        assert!(!digest.distribution().is_exact() && !digest.is_past_error(), "{name}");
        for q in (0..=100).map(|it| f64::from(it) / 100.0) {
            let off = (digest.quantile(q).unwrap() / 1000.0 - q).abs();
            assert!(off <= error(&digest).min(KLL_ERROR), "{name} at {q}: {off}");
        }
    }
}

#[test]
fn the_error_of_the_source_stays_stated() {
    let kll: TDigest = imported("kll.double");
    let is_share = |digest: &TDigest, share: f64| (error(digest) - share * KLL_ERROR).abs() < 1e-3;
    assert!(is_share(&kll, 1.0) && is_share(&TDigest::from_bytes(&kll.to_bytes()).unwrap(), 1.0));

    // Exact values dilute it, whichever side they are on.
    for weight in [250, 3000] {
        let mut exact = TDigest::with_compression(1000).unwrap();
        exact.insert_weighted(5.0, weight).unwrap();
        for (mut ours, theirs) in [(exact.clone(), &kll), (kll.clone(), &exact)] {
            ours.merge(theirs).unwrap();
            assert!(is_share(&ours, 1000.0 / (1000 + weight) as f64), "{}", error(&ours));
        }
    }

    let mut ring = Windowed::new(Sketch::from(TDigest::default()), window(3)).unwrap();
    let mut exact = TDigest::default();
    exact.insert_weighted(5.0, 1000).unwrap();
    ring.merge_at(START * PANE, &kll.clone().into()).unwrap();
    ring.merge_at((START + 1) * PANE, &exact.into()).unwrap();
    let ring = Windowed::<Sketch>::from_bytes(&ring.to_bytes()).unwrap();
    let at = |pane| TDigest::try_from(ring.merged((START + pane) * PANE).unwrap()).unwrap();
    assert!(is_share(&at(1), 0.5) && is_share(&at(4), 0.0));

    let mut groups = Groups::new(["day"], TDigest::default());
    groups.entry(b"monday").merge(&kll.clone().into()).unwrap();
    let groups = Contents::from_bytes(&groups.to_bytes()).unwrap();
    assert!(groups.summary().error >= Some(error(&kll)));

    // A fine digest cuts coarse centroids into parts, which look more accurate than they are.
    let (coarse, mut fine) = (imported::<TDigest>("t-digest.double"), TDigest::new(0.01).unwrap());
    fine.insert_many(&Vec::from_iter((0..1000).map(f64::from))).unwrap();
    fine.merge(&coarse).unwrap();
    assert!(error(&fine) > error(&coarse) / 4.0);

    let mut cleared = kll;
    cleared.clear();
    assert_eq!(cleared, TDigest::default());
}

/// Java's forms, which the Python package does not write.
#[test]
fn longs_the_updatable_form_and_buffers_are_read() {
    let longs = |values: &[i64]| Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes()));
    let ints = |values: &[u32]| Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes()));
    let preamble =
        |version| [&[5, version, 15, 0, 8, 0, 8, 0][..], &longs(&[5]), &[8, 0, 2, 0]].concat();
    let compact = [preamble(1), ints(&[2, 3]), longs(&[-9, 40, 7, -3, 1 << 5])].concat();
    let updatable = [preamble(3), ints(&[2, 3, 5]), longs(&[-9, 40, 0, 0, 7, -3, 1 << 5])].concat();
    assert_eq!(import(&compact, "long"), import(&updatable, "long"));
    let digest = TDigest::try_from(import(&compact, "long").unwrap()).unwrap();
    let values = Vec::from_iter((0..5).filter_map(|rank| digest.value_at_rank(rank)));
    assert_eq!(values, [-9.0, -3.0, 7.0, 32.0, 40.0]);

    let doubles = [1.0f64, 3.0, 2.0, f64::from_bits(1), 3.0, 1.0].map(f64::to_le_bytes).concat();
    let buffered = [&[2, 1, 20, 100, 0, 0, 0, 0][..], &ints(&[1, 2]), &doubles].concat();
    let digest = TDigest::try_from(import(&buffered, "").unwrap()).unwrap();
    assert_eq!((digest.len(), digest.quantile(0.5), error(&digest)), (3, Some(2.0), 0.0));
}

#[test]
fn a_digest_of_repeats_leaves_and_comes_back_exact() {
    for values in [&[][..], &[(4.0, 1)], &[(4.0, 2)], &[(1.0, 2), (2.5, 1), (3.0, 70), (9.0, 3)]] {
        let mut digest = TDigest::default();
        digest.insert_weighted_many(values).unwrap();
        let back: TDigest =
            import(&digest.to_datasketches().unwrap(), "").unwrap().try_into().unwrap();
        assert_eq!((back.len(), back.compression(), error(&back)), (digest.len(), 100, 0.0));
        assert!(
            (0..digest.len()).all(|rank| back.value_at_rank(rank) == digest.value_at_rank(rank))
        );
    }
}

#[test]
fn any_digest_fits_the_room_that_java_makes() {
    for (compression, len) in [(1, 1000), (100, 300), (100, 100_000), (40_000, 130_000)] {
        let mut digest = TDigest::with_compression(compression).unwrap();
        (0..len).for_each(|value| digest.insert_weighted(f64::from(value), 3).unwrap());
        let image = digest.to_datasketches().unwrap();
        let k = i16::from_le_bytes([image[3], image[4]]);
        assert!(k >= 10 && (image.len() - 32) / 16 <= 2 * k as usize, "{compression}");
        let back = TDigest::try_from(import(&image, "double").unwrap()).unwrap();
        assert_eq!(
            (back.len(), back.min(), back.max()),
            (digest.len(), digest.min(), digest.max())
        );
    }
}

#[test]
fn frequent_items_keep_true_bounds() {
    let theirs: TopK = imported("frequent.string");
    assert!(theirs.error_bound() > 0 && theirs.top()[0].item == b"1");
    let holds = |top: &TopK, truth: &dyn Fn(u64) -> u64| {
        assert_eq!(TopK::from_bytes(&top.to_bytes()).as_ref(), Ok(top));
        assert_eq!(top.total(), (1..6000).map(truth).sum::<u64>());
        for item in 1..6000 {
            let (low, high) = top.bounds(item.to_string());
            assert!((low..=high).contains(&truth(item)), "{item}: {low} to {high}");
        }
    };
    let imported_count = |item: u64| if item < 40 { 200 / item } else { 0 };
    holds(&theirs, &imported_count);
    holds(&imported("frequent.long"), &imported_count);

    let more = |top: &mut TopK| {
        (1..6000u64).for_each(|it| top.insert_weighted(it.to_string(), 1 + it % 3).unwrap());
    };
    let mut grown = theirs.clone();
    more(&mut grown);
    holds(&grown, &|it| imported_count(it) + 1 + it % 3);
    for counters in [4, 50, 8192] {
        let mut ours = TopK::with_counters(2, counters).unwrap();
        more(&mut ours);
        for (mut first, second) in [(ours.clone(), &grown), (grown.clone(), &ours)] {
            first.merge(second).unwrap();
            more(&mut first);
            holds(&first, &|it| imported_count(it) + 3 * (1 + it % 3));
        }
    }
}

#[test]
fn a_type_is_asked_for_and_checked() {
    for (name, values, cause) in [
        ("kll.double", "", "give the option `values` as double or long"),
        ("kll.int", "", "give the option `values` as float or int"),
        ("kll.float", "double", "are float or int, and not double"),
        ("kll.int", "float", "its values are not float"),
        ("kll.double", "string", "of strings cannot become a t-digest"),
        ("t-digest.float", "double", "are float, and not double"),
        ("frequent.long", "double", "string, long or int, and not double"),
        ("frequent.long", "string", "its values are not string"),
        ("frequent.string", "long", "its values are not long"),
    ] {
        let complaint = complaint(&image(name), values);
        assert!(complaint.contains(cause), "{name} as {values}: {complaint}");
    }
    let longs =
        |items| Sketch::from_datasketches(&image("frequent.long"), Import::default().items(items));
    assert!(longs(None).unwrap_err().to_string().contains("`values` as string, long or int"));
    assert_eq!(longs(Some(ItemRule::Integers)), import(&image("frequent.long"), "long"));
    let infinite = [&[2, 2, 15, 4, 200, 0, 8, 0][..], &f64::INFINITY.to_le_bytes()].concat();
    assert!(complaint(&infinite, "double").contains("infinite"));
}

#[test]
fn other_bytes_are_named() {
    for (bytes, name) in [
        (&b"\x02\x01\x10\x0b\0\x06\xcc\x93"[..], "DataSketches CPC image"),
        (b"\x11\x8b\x7f", "a postgresql-hll value, which nigh cannot read"),
        (b"\x12\x8b\x7f\x04\x05\x06\x07\x08\x09\x0a\x0b", "a postgresql-hll value"),
        (b"\\x118b7f\n", "hex text of a postgresql-hll value"),
        (b"\xef\xbb\xbf\"\\\\x148B7F0000\"", "hex text of a postgresql-hll value"),
        (b"EYt/", "base64 text of a postgresql-hll value"),
        (b"0201070C03080108", "hex text of a DataSketches HLL image: decode it"),
        (b"\"AgEHDAMIAQg=\"", "base64 text of a DataSketches HLL image: decode it"),
        (b"AAAAAQ==", "base64 text of a DataSketches t-digest image"),
    ] {
        let as_file = [Sketch::from_bytes(bytes), Sketch::read_from(bytes)];
        for error in as_file.into_iter().chain([import(bytes, "")]).map(Result::unwrap_err) {
            assert!(error.to_string().contains(name), "{error}");
        }
    }
    let as_file = Sketch::from_bytes(&image("kll.int")).unwrap_err().to_string();
    assert!(as_file.contains("a DataSketches KLL image: import it"), "{as_file}");
    assert!(complaint(&TDigest::default().to_bytes(), "").contains("a nigh sketch file"));
    for text in ["", "x", "ada,ben\n", "1\n2\n3\n"] {
        assert_eq!(complaint(text.as_bytes(), ""), "not a DataSketches image");
    }
}

#[test]
fn an_import_is_charged_to_the_budget() {
    for name in QUANTILES.into_iter().chain(["frequent.string"]) {
        let (image, values) = (image(name), name.split_once('.').unwrap().1);
        let outcome = with_memory_budget(64, || import(&image, values));
        assert_eq!(refusal(outcome), Some(ErrorKind::OutOfMemory), "{name}");
    }
}

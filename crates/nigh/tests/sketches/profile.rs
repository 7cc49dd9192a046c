//! Profiles of tables, and their file.

use nigh::{CellValue, ColumnChunk, ColumnType, Contents, ErrorKind, Number, Profile};

fn read(cell: &[u8]) -> CellValue {
    let text = str::from_utf8(cell).unwrap();
    match (text.parse::<i128>(), text.parse()) {
        (Ok(_), Ok(number)) => CellValue::Integer(number),
        (_, Ok(number)) => CellValue::Number(number),
        _ => CellValue::Text,
    }
}

/// Each column's cells are separated by commas.
fn profile(columns: &[(&str, &str)]) -> Profile {
    let mut profile = Profile::default();
    profile.add_rows(columns[0].1.split(',').count() as u64).unwrap();
    for (name, cells) in columns {
        let cells = Vec::from_iter(cells.split(',').map(str::as_bytes));
        profile
            .add_cells(name.as_bytes(), ColumnChunk::new(&cells, cells.len(), read).unwrap())
            .unwrap();
    }
    profile
}

fn sample() -> Profile {
    let mut all = profile(&[("id", "-9007199254740993,7,9007199254740995"), ("ms", "1.5,NaN,inf")]);
    all.merge(&profile(&[("land", "DE,DE,,NG"), ("ms", "-inf,2,2,")])).unwrap();
    all
}

#[test]
fn the_stored_profile_opens_whole() {
    let stored = include_bytes!("../fixtures/profiles/table.nigh");
    let profile = Profile::from_bytes(stored).unwrap();
    assert_eq!((&profile, &profile.to_bytes()[..]), (&sample(), &stored[..]));
    let [id, ms, land] = profile.columns() else { panic!("{profile:?}") };
    assert_eq!((profile.rows(), [id, ms, land].map(|it| it.nulls()), ms.nans()), (7, [4, 1, 4], 1));
    assert_eq!(id.quantile(0.0), Some(Number::Wide(-9_007_199_254_740_993)));
    let quantiles = [0.2, 0.4, 0.8, 0.81].map(|q| ms.quantile(q).unwrap());
    assert_eq!(quantiles, [f64::NEG_INFINITY, 1.5, 2.0, f64::INFINITY].map(Number::Real));
    assert_eq!(land.commonest(), [(&b"DE"[..], 2), (b"NG", 1)]);
    assert_eq!(Contents::from_bytes(stored).unwrap_err().kind(), ErrorKind::Mismatch);
}

#[test]
fn a_changed_file_is_refused_or_can_be_used() {
    let file = sample().to_bytes();
    let (mut accepted, body) = (0, &file[..file.len() - 8]);
    for (at, flip) in (14..body.len()).flat_map(|at| [1, 0x20, 0xFF].map(|flip| (at, flip))) {
        let mut changed = body.to_vec();
        changed[at] ^= flip;
        changed.extend(nigh::hash(&changed, 0).to_le_bytes());
        let Ok(mut profile) = Profile::from_bytes(&changed) else { continue };
        accepted += 1;
        assert!(profile.compare(&sample()).iter().all(|it| (0.0..=1.0).contains(&it.drift)));
        let before = profile.clone();
        assert!(profile.merge(&before).is_ok() || profile == before);
        assert_eq!(Profile::from_bytes(&profile.to_bytes()).unwrap().rows(), profile.rows());
    }
    assert!((1..3 * body.len()).contains(&accepted));
}

#[test]
fn a_column_that_turns_out_to_be_text_has_no_quantiles() {
    let mut mixed = profile(&[("n", "1,NaN")]);
    mixed.merge(&profile(&[("n", "2,x")])).unwrap();
    let column = &Profile::from_bytes(&mixed.to_bytes()).unwrap().columns()[0].clone();
    assert_eq!(
        (column.column_type(), column.quantile(0.5), column.nans()),
        (ColumnType::Text, None, 0)
    );
}

#[test]
fn stored_text_keeps_the_numbers_among_its_cells() {
    let stored = Profile::from_bytes(include_bytes!("../fixtures/profiles/dirty.nigh")).unwrap();
    assert_eq!(stored, profile(&[("n", "1,2,x,3,4")]));
    assert_eq!(stored.compare(&profile(&[("n", "3,4,x,5,6")]))[0].ks, Some(0.5));
}

#[test]
fn cells_need_their_rows_and_columns_have_a_limit() {
    let (mut profile, chunk) = (Profile::default(), || ColumnChunk::new(&[b"1"], 1, read).unwrap());
    assert_eq!(
        profile.clone().add_cells(b"n", chunk()).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    profile.add_rows(1).unwrap();
    (0..1000u32).for_each(|name| profile.add_cells(&name.to_le_bytes(), chunk()).unwrap());
    let before = profile.clone();
    assert_eq!(profile.merge(&sample()).unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(profile, before);
}
